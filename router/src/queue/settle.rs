//! What becomes of a locked message: the verbs that every dialect's outcomes map to.

use std::time::Duration;

use super::line::ConsumerId;
use super::segment::State;
use super::{Death, DeathReason, Effects, Queue};
use crate::Edits;

/// An alarm passes over locked messages, so one that comes back is looked at again after this.
const EXPIRY_RECHECK: Duration = Duration::from_secs(1);

/// Names one delivery of one message. Once that delivery is settled, it names nothing.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Lock {
    /// The message's number in its queue, from 1.
    pub sequence: u64,
    /// Differs between deliveries of the same message.
    pub serial: u32,
}

impl Lock {
    /// A transaction holds a lock under another serial, so that nothing else can settle it.
    fn enlisted(self) -> Self {
        Self { serial: self.serial ^ (1 << 31), ..self }
    }
}

/// What to do with a locked message.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Verb {
    /// It is done with: remove it.
    Complete,
    /// Put it back as if it had not been taken: the consumer never saw it.
    Restore,
    /// Put it back in its place, with no blame.
    Release,
    /// Put it back and count a failed delivery.
    Fail,
    /// Put it back for other consumers only.
    Skip {
        /// Whether this counts as a failed delivery.
        failed: bool,
    },
    /// Move it to the dead-letter queue.
    DeadLetter(Death),
}

/// A verb, and changes for the message to carry from then on.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// What to do.
    pub verb: Verb,
    /// Merged into the message's earlier edits.
    pub edits: Edits,
}

impl From<Verb> for Verdict {
    fn from(verb: Verb) -> Self {
        Self { verb, edits: Edits::default() }
    }
}

/// What a consumer's leaving means for the messages that it holds.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Departure {
    /// They go back with no blame.
    Release,
    /// Each counts a failed delivery.
    Fail,
    /// The consumer vanished. Each counts a failed delivery, but only the oldest, which it was most
    /// likely working on, comes closer to the dead-letter queue.
    Lost,
}

/// How a returned message's counts change.
#[derive(Clone, Copy, Default, Eq, PartialEq)]
struct Blame {
    failure: bool,
    strike: bool,
    loss: bool,
}

impl Queue {
    /// Applies the verdict to each lock that still holds. Returns how many did.
    pub(crate) fn settle(&mut self, locks: &[Lock], verdict: &Verdict, effects: &mut Effects) -> usize {
        let failed = matches!(verdict.verb, Verb::Fail | Verb::Skip { failed: true });
        let blame = Blame { failure: failed, strike: failed, loss: false };
        let settled = locks.iter().filter(|lock| self.settle_one(**lock, verdict, blame, effects)).count();
        if verdict.verb != Verb::Complete {
            self.enforce_length(effects);
        }
        if verdict.verb != Verb::Complete || self.groups.has_freed {
            self.allot(effects);
        }
        settled
    }

    /// Takes the locks that still hold from their consumers, for a transaction. Returns which did.
    pub(crate) fn enlist(&mut self, locks: &[Lock], effects: &mut Effects) -> Vec<Lock> {
        let enlist = |lock: &Lock| {
            let Some(slot) = self.segments.locked_by(*lock) else { return false };
            if let Some(reader) = self.line.readers.get_mut(&slot.holder) {
                reader.let_go(lock.sequence, &mut effects.wakers);
            }
            (slot.holder, slot.serial) = (ConsumerId::NOBODY, lock.enlisted().serial);
            true
        };
        locks.iter().copied().filter(enlist).collect()
    }

    /// Undoes `enlist`.
    pub(crate) fn hand_back(&mut self, locks: &[Lock], consumer: ConsumerId) {
        self.reassign(locks, consumer, |lock| lock);
    }

    /// Has a consumer, if it is still there, hold enlisted locks under the name that `rename` gives.
    fn reassign(&mut self, locks: &[Lock], consumer: ConsumerId, rename: fn(Lock) -> Lock) {
        let Some(reader) = self.line.readers.get_mut(&consumer) else { return };
        for lock in locks {
            if let Some(slot) = self.segments.locked_by(lock.enlisted()).filter(|it| it.holder != consumer) {
                (slot.holder, slot.serial) = (consumer, rename(*lock).serial);
                reader.hold(lock.sequence);
            }
        }
    }

    /// Settles the locks that were enlisted from `consumer`.
    pub(crate) fn discharge(
        &mut self,
        locks: &[Lock],
        consumer: ConsumerId,
        verdict: &Verdict,
        effects: &mut Effects,
    ) {
        if matches!(verdict.verb, Verb::Skip { .. }) {
            // A skip is its holder's.
            self.reassign(locks, consumer, Lock::enlisted);
        }
        self.settle(&locks.iter().map(|lock| lock.enlisted()).collect::<Vec<_>>(), verdict, effects);
        self.retract_reach();
    }

    fn settle_one(&mut self, lock: Lock, verdict: &Verdict, blame: Blame, effects: &mut Effects) -> bool {
        let Self { ledger, segments, line, settings, .. } = self;
        let sequence = lock.sequence;
        let Some(segment) = segments.holding(sequence) else { return false };
        let slot = *segment.slot(sequence);
        if slot.state != State::Locked || slot.serial != lock.serial {
            return false;
        }
        if let Some(reader) = line.readers.get_mut(&slot.holder) {
            reader.let_go(sequence, &mut effects.wakers);
            if matches!(verdict.verb, Verb::Skip { .. }) {
                reader.skip(sequence);
                self.groups.exempt(sequence, slot.group);
            }
        }
        self.groups.let_go(slot.group);
        if verdict.verb == Verb::Complete {
            self.groups.forget(sequence);
            ledger.counts.consumed += 1;
            ledger.shift(segment, sequence, State::Settled);
            return true;
        }

        segment.slot(sequence).acquired |= verdict.verb != Verb::Restore;
        if blame != Blame::default() || !verdict.edits.is_empty() {
            segment.amend(sequence, |note| {
                note.failures = note.failures.saturating_add(blame.failure.into());
                note.strikes = note.strikes.saturating_add(blame.strike.into());
                note.losses = note.losses.saturating_add(blame.loss.into());
                note.edits = verdict.edits.after(note.edits.take());
            });
        }
        let strikes = segment.note(sequence).filter(|_| blame.strike).map(|note| note.strikes);
        if let Verb::DeadLetter(death) = &verdict.verb {
            ledger.bury(segment, sequence, death.clone(), settings, effects);
        } else if let Some((strikes, limit)) = strikes.zip(settings.max_deliveries)
            && strikes >= limit
        {
            let description = format!("its delivery failed {strikes} times, and the limit is {limit}");
            let death = Death::new(DeathReason::DeliveryLimit, &description);
            ledger.bury(segment, sequence, death, settings, effects);
        } else {
            ledger.shift(segment, sequence, State::Ready);
            line.returned(slot.lane, sequence..sequence + 1);
            if segment.mortal {
                ledger.set_alarm(segment, effects.now + EXPIRY_RECHECK);
            }
        }
        true
    }

    pub(crate) fn leave(&mut self, consumer: ConsumerId, departure: Departure, effects: &mut Effects) {
        self.line.step_out(consumer, 0);
        let mut locks = self.locks_of(consumer);
        self.line.readers.remove(&consumer);
        // In the order in which they were given out.
        locks.sort_by_key(|(lane, lock)| (lock.serial.wrapping_sub((self.tick + 1) as u32), u8::MAX - lane));
        let (failure, loss) = (departure != Departure::Release, departure == Departure::Lost);
        for (index, (_, lock)) in locks.into_iter().enumerate() {
            let blame = Blame { failure, strike: failure && (!loss || index == 0), loss };
            self.settle_one(lock, &Verb::Release.into(), blame, effects);
        }
        self.groups.leave(consumer);
        self.retract_reach();
        self.enforce_length(effects);
        self.allot(effects);
    }

    fn locks_of(&self, consumer: ConsumerId) -> Vec<(u8, Lock)> {
        let Some(reader) = self.line.readers.get(&consumer).filter(|it| it.held > 0) else {
            return Vec::new();
        };
        (self.segments.0.range(reader.held_span.start..).map(|(_, segment)| segment))
            .take_while(|segment| segment.first < reader.held_span.end)
            .filter(|segment| segment.locked > 0)
            .flat_map(|segment| segment.span().zip(&segment.slots))
            .filter(|(_, slot)| slot.state == State::Locked && slot.holder == consumer)
            .map(|(sequence, slot)| (slot.lane, Lock { sequence, serial: slot.serial }))
            .collect()
    }

    /// Once no consumer is left and nothing is locked, a crash puts no message in doubt.
    fn retract_reach(&mut self) {
        if self.ledger.counts.locked > 0 || self.line.readers.values().any(|reader| !reader.is_browsing) {
            return;
        }
        self.lookahead = 0;
        for lane in self.ledger.lanes.iter_mut().filter(|lane| lane.reach != lane.suspect) {
            for reach in [&mut lane.reach, &mut lane.reach_syncing, &mut lane.reach_stored] {
                reach.clone_from(&lane.suspect);
            }
            self.ledger.dirty = true;
        }
    }
}
