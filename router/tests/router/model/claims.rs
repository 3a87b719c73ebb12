//! Random use of a queue whose groups are claimed, checked against a list for each group.

use std::collections::{BTreeMap, BTreeSet};

use amqp10_router::{Departure, QueueSettings, Refusal, Verb};
use fastrand::Rng;

use super::seeds;
use crate::harness::{HOUR, Letter, QUEUE, Received, Rig, Signal, Taker, ids, want};

const GROUPS: u64 = 40;
const STEPS: usize = 600;

struct Claimant {
    taker: Taker,
    group: u64,
    held: Vec<Received>,
    skipped: BTreeSet<u64>,
}

struct Model {
    rng: Rng,
    claimants: Vec<Claimant>,
    /// They have asked for any group, and wait.
    seekers: Vec<Taker>,
    rig: Rig,
    /// The group of each message that nobody holds.
    ready: BTreeMap<u64, u64>,
    next_id: u64,
}

impl Model {
    fn is_claimed(&self, group: u64) -> bool {
        self.claimants.iter().any(|it| it.group == group)
    }

    fn publish(&mut self) {
        let (groups, confirmed) = (self.rng.u64(1..=GROUPS), self.rng.bool());
        let mut letters = Vec::new();
        for _ in 0..self.rng.choice([1, 5, 100]).unwrap() {
            let group = self.rng.u64(..groups);
            letters.push(
                Letter::new(self.next_id).size(self.rng.usize(16..3000)).group(group).confirmed(confirmed),
            );
            self.ready.insert(self.next_id, group);
            self.next_id += 1;
        }
        assert_eq!(self.rig.offer(QUEUE, letters).refused, []);
    }

    fn claim_by_name(&mut self) {
        let group = self.rng.u64(..GROUPS);
        match self.rig.claim(QUEUE, group) {
            Ok(taker) => self.admit(taker, group),
            Err(refusal) => assert!(self.is_claimed(group) && matches!(refusal, Refusal::GroupHeld(_))),
        }
    }

    fn admit(&mut self, taker: Taker, group: u64) {
        assert!(!self.is_claimed(group), "group {group} has two claimants");
        self.claimants.push(Claimant { taker, group, held: Vec::new(), skipped: BTreeSet::new() });
    }

    /// If a free group has a message, wake-ups alone must give some seeker the group of the oldest.
    fn seek(&mut self) {
        if self.seekers.len() < 3 {
            self.seekers.push(self.rig.lessee(QUEUE));
        }
        let Some(oldest) = self.ready.values().copied().find(|group| !self.is_claimed(*group)) else {
            return assert!(
                self.seekers.iter_mut().all(|it| !it.is_awake() || it.try_claim_next().is_none())
            );
        };
        loop {
            Signal::wait_until("a free group", || self.seekers.iter().any(Taker::is_awake));
            let at = self.seekers.iter().position(Taker::is_awake).unwrap();
            if let Some(group) = self.seekers[at].try_claim_next() {
                assert_eq!(group, oldest);
                let taker = self.seekers.remove(at);
                return self.admit(taker, group);
            }
        }
    }

    fn take(&mut self, at: usize) {
        let Claimant { taker, group, held, skipped } = &mut self.claimants[at];
        let own = self.ready.iter().filter(|(id, other)| *other == group && !skipped.contains(id));
        let owed: Vec<u64> = own.map(|(id, _)| *id).take(self.rng.usize(1..30)).collect();
        if owed.is_empty() {
            assert!(taker.grant(want(5)).is_empty());
        } else if held.len() < 200 {
            let received = taker.receive(owed.len());
            assert_eq!(ids(&received), owed);
            self.ready.retain(|id, _| !owed.contains(id));
            held.extend(received);
        }
    }

    fn settle(&mut self, at: usize) {
        let Claimant { taker, group, held, skipped } = &mut self.claimants[at];
        let chosen: Vec<_> = held.extract_if(.., |_| self.rng.bool()).collect();
        let verb = match self.rng.u8(..8) {
            0 => Verb::Fail,
            1 => Verb::Skip { failed: false },
            _ => Verb::Complete,
        };
        self.ready.extend(chosen.iter().filter(|_| verb != Verb::Complete).map(|it| (it.id, *group)));
        skipped.extend(ids(&chosen).into_iter().filter(|_| matches!(verb, Verb::Skip { .. })));
        taker.settle(&chosen, verb);
    }

    fn leave(&mut self, at: usize) {
        let Claimant { taker, group, held, .. } = self.claimants.swap_remove(at);
        taker.leave(self.rng.choice([Departure::Release, Departure::Fail, Departure::Keep]).unwrap());
        self.ready.extend(held.iter().map(|it| (it.id, group)));
    }

    fn step(&mut self) {
        let claimant = self.rng.choice(0..self.claimants.len());
        match (self.rng.u8(..200), claimant) {
            (0..25, _) => self.publish(),
            (25..35, _) => self.claim_by_name(),
            (35..39, _) => self.rig.evict(),
            (39, _) => {
                self.rig.restart();
                self.seekers.clear();
                (0..self.claimants.len()).for_each(|_| self.leave(0));
            }
            (40..65, _) | (_, None) => self.seek(),
            (65..125, Some(at)) => self.take(at),
            (125..168, Some(at)) => self.settle(at),
            (_, Some(at)) => self.leave(at),
        }
    }

    fn finish(mut self) {
        (0..self.claimants.len()).for_each(|_| self.leave(0));
        let listed = BTreeSet::from_iter(self.rig.groups(QUEUE, None, 0, usize::MAX));
        assert_eq!(listed, self.ready.values().copied().collect());
        while !self.ready.is_empty() {
            self.seek();
            let Claimant { mut taker, group, .. } = self.claimants.remove(0);
            let owed: Vec<u64> =
                self.ready.extract_if(.., |_, other| *other == group).map(|(id, _)| id).collect();
            assert_eq!(ids(&taker.consume(owed.len())), owed);
        }
        assert_eq!(self.rig.leftovers(), [].into());
    }
}

#[test]
fn claimed_groups_behave_like_a_list_each() {
    for seed in seeds() {
        println!("seed {seed}");
        let rig = Rig::with_queue(QueueSettings {
            requires_group: true,
            max_deliveries: None,
            lock_duration: Some(HOUR),
            ..QueueSettings::default()
        });
        let (claimants, seekers, ready) = Default::default();
        let mut model = Model { rng: Rng::with_seed(seed), claimants, seekers, rig, ready, next_id: 0 };
        (0..STEPS).for_each(|_| model.step());
        model.finish();
    }
}
