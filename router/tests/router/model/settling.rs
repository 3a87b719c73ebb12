//! How messages leave their consumers: by a verdict, by a transaction, or by a departure.

use amqp10_router::{Death, DeathReason, Departure, Edits, Verb, Verdict};

use super::{Client, MAX_DELIVERIES, Model};
use crate::harness::{Letter, Work};

/// Keeps a transaction under its cap.
const MOST_ENLISTED: usize = 500;

/// A verdict on one message, and the number of the client that gave it.
#[derive(Clone)]
pub(super) struct Settlement {
    id: u64,
    sequence: u64,
    client: usize,
    verb: Verb,
    edit: Option<String>,
}

pub(super) struct Open {
    work: Work,
    pub(super) settlements: Vec<Settlement>,
}

impl Model {
    pub(super) fn settle(&mut self, client: usize) {
        let verb = match self.rng.u8(..16) {
            0 => Verb::Restore,
            1 => Verb::Release,
            2..5 => Verb::Fail,
            5 => Verb::Skip { failed: self.rng.bool() },
            6 => Verb::DeadLetter(Death::new(DeathReason::Rejected, "no")),
            7 => Verb::Defer,
            _ => Verb::Complete,
        };
        let edit = (self.rng.u8(..5) == 0).then(|| self.rng.u32(..).to_string());
        let annotations = edit.iter().map(|edit| ("x-edit", edit.as_str())).collect();
        let verdict = Verdict { verb, edits: Edits { annotations, ..Edits::default() }, retry_at: None };
        let share = self.rng.choice([0.1, 0.5, 1.0]).unwrap();
        let Client { taker, held, number, .. } = &mut self.clients[client];
        let (ids, locks): (Vec<_>, Vec<_>) = held.extract_if(.., |_| self.rng.f32() < share).unzip();
        let settlement = Settlement { id: 0, sequence: 0, client: *number, verb: verdict.verb.clone(), edit };
        let mut settlements: Vec<_> = ids
            .into_iter()
            .zip(&locks)
            .map(|(id, lock)| Settlement { id, sequence: lock.sequence, ..settlement.clone() })
            .collect();
        match &mut self.open {
            Some(open) if self.rng.bool() && open.settlements.len() + locks.len() < MOST_ENLISTED => {
                assert_eq!(open.work.try_settle(taker, &locks, verdict), locks.len());
                open.settlements.append(&mut settlements);
            }
            _ => assert_eq!(taker.try_settle(&locks, &verdict), locks.len()),
        }
        assert_eq!(taker.try_settle(&locks, &Verb::Complete.into()), 0, "a lock is settled only once");
        settlements.into_iter().for_each(|settlement| self.apply(settlement));
    }

    fn apply(&mut self, Settlement { id, sequence, client, verb, edit }: Settlement) {
        let expected = self.live.get_mut(&id).unwrap();
        expected.edit = edit.or(expected.edit.take());
        match verb {
            Verb::Complete => {
                self.live.remove(&id);
                self.consumed += 1;
            }
            Verb::Purge => unreachable!("no consumer purges"),
            Verb::Defer => {
                expected.deferred_as = Some(sequence);
                self.put_back(id, true, false);
            }
            Verb::Restore => expected.is_held = false,
            Verb::Release => self.put_back(id, false, false),
            Verb::Fail => self.put_back(id, true, true),
            Verb::Skip { failed } => {
                if let Some(client) = self.clients.iter_mut().find(|it| it.number == client) {
                    client.skipped.insert(id);
                    expected.has_left_group = true;
                }
                self.put_back(id, failed, failed);
            }
            Verb::DeadLetter(_) => self.bury(id, "rejected"),
        }
    }

    /// Begins a transaction, or ends the open one.
    pub(super) fn transact(&mut self) {
        let Some(Open { mut work, settlements }) = self.open.take() else {
            self.open = Some(Open { work: self.rig.begin(), settlements: Vec::new() });
            return;
        };
        // Sent last, so that ids rise in the order of the queue.
        let small = |letter: Letter| letter.size(letter.size.min(10_000));
        let letters: Vec<_> = (0..self.rng.u8(..8)).map(|_| small(self.compose(true, true))).collect();
        work.send(&self.rig, self.entrance, letters.iter().copied()).unwrap();
        if self.rng.u8(..3) > 0 {
            work.commit(&self.rig).unwrap();
            letters.into_iter().for_each(|letter| self.expect(letter));
            settlements.into_iter().for_each(|settlement| self.apply(settlement));
        } else {
            drop(work);
            settlements.into_iter().for_each(|settlement| self.put_back(settlement.id, true, true));
        }
        self.free_groups();
    }

    /// A group is free once its consumer has left and none of it is held.
    fn free_groups(&mut self) {
        self.owners.retain(|group, owner| {
            self.clients.iter().any(|client| client.number == *owner)
                || self.live.values().any(|it| it.is_held && it.group() == Some(*group))
        });
    }

    pub(super) fn put_back(&mut self, id: u64, failure: bool, strike: bool) {
        let expected = self.live.get_mut(&id).unwrap();
        (expected.is_held, expected.is_acquired) = (false, true);
        expected.failures += u32::from(failure);
        expected.strikes += u32::from(strike);
        if expected.strikes == MAX_DELIVERIES {
            self.bury(id, "delivery-limit");
        }
    }

    pub(super) fn bury(&mut self, id: u64, reason: &'static str) {
        self.dead.insert(id, (self.live.remove(&id).unwrap(), reason));
    }

    pub(super) fn leave(&mut self, client: usize) {
        let departure = self.rng.choice([Departure::Release, Departure::Fail, Departure::Lost]).unwrap();
        let Client { taker, held, .. } = self.clients.swap_remove(client);
        taker.leave(departure);
        let (failure, is_lost) = (departure != Departure::Release, departure == Departure::Lost);
        for (index, (id, _)) in held.into_iter().enumerate() {
            self.live.get_mut(&id).unwrap().losses += u32::from(is_lost);
            self.put_back(id, failure, failure && (!is_lost || index == 0));
        }
        self.free_groups();
    }
}
