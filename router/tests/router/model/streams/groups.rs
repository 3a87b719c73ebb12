//! A consumer group: it gets every message, and each key in order with one member at a time.

use std::collections::BTreeSet;

use amqp10_router::{Death, DeathReason, Start, Verb, Want};
use fastrand::Rng;

use super::{Fate, Log};
use crate::harness::{Received, Rig, STREAM, Signal, Taker, want};

struct Member {
    taker: Taker,
    held: Vec<Received>,
    /// This many of those are from before a rewind, and do not come again.
    void: usize,
}

pub(super) struct Group {
    path: String,
    members: Vec<Member>,
    /// The offsets that it has yet to hand out. Those below the floor were given back, and need not come.
    waiting: BTreeSet<usize>,
    end: usize,
    dead_letters: u64,
}

fn must_come(log: &Log, offset: usize) -> bool {
    offset >= log.floor && log.entries[offset].fate == Fate::Kept
}

impl Group {
    pub(super) fn new(rig: &Rig, log: &Log, number: usize, start: Start) -> Self {
        let (path, end) = (format!("{STREAM}/groups/{number}"), log.entries.len());
        let members = vec![Member { taker: rig.member(&path, start), held: Vec::new(), void: 0 }];
        Self { path, members, waiting: (log.locate(start)..end).collect(), end, dead_letters: 0 }
    }

    pub(super) fn follow(&mut self, log: &Log, has_trimmed: bool) {
        self.waiting.extend(std::mem::replace(&mut self.end, log.entries.len())..log.entries.len());
        self.waiting.retain(|offset| !has_trimmed || *offset >= log.floor);
    }

    pub(super) fn lose_members(&mut self, log: &Log) {
        while !self.members.is_empty() {
            self.leave(log, 0);
        }
    }

    fn leave(&mut self, log: &Log, at: usize) {
        let member = self.members.remove(at);
        self.waiting.extend(member.held[member.void..].iter().map(|it| log.offset_of(it)));
    }

    fn accept(&mut self, log: &Log, at: usize, received: Vec<Received>) {
        let key_of = |offset: usize| log.entries[offset].letter.group;
        for message in received {
            let offset = log.offset_of(&message);
            assert!(self.waiting.remove(&offset), "{offset} came out of order, or twice");
            if let Some(key) = key_of(offset) {
                let others = self.members.iter().enumerate().filter(|(other, _)| *other != at);
                let mut held = others.flat_map(|(_, member)| &member.held);
                assert!(held.all(|it| key_of(log.offset_of(it)) != Some(key)), "two members hold key {key}");
                self.waiting.retain(|&earlier| {
                    let is_passed = earlier < offset && key_of(earlier) == Some(key);
                    assert!(!(is_passed && must_come(log, earlier)), "{offset} came before {earlier}");
                    !is_passed
                });
            }
            self.members[at].held.push(message);
        }
    }

    /// Settles the oldest that a member holds.
    fn settle(&mut self, log: &Log, at: usize, count: usize, verb: Verb) {
        let member = &mut self.members[at];
        let (settled, void): (Vec<_>, _) = (member.held.drain(..count).collect(), member.void.min(count));
        member.void -= void;
        match verb {
            Verb::Complete => {}
            Verb::DeadLetter(_) => self.dead_letters += count as u64,
            _ => self.waiting.extend(settled[void..].iter().map(|it| log.offset_of(it))),
        }
        member.taker.settle(&settled, verb);
    }

    fn join(&mut self, rig: &Rig) {
        self.members.push(Member { taker: rig.member(&self.path, Start::Next), held: Vec::new(), void: 0 });
    }

    pub(super) fn step(&mut self, rig: &Rig, log: &Log, rng: &mut Rng, start: Start) {
        let at = rng.usize(..3);
        let Some(member) = self.members.get_mut(at) else { return self.join(rig) };
        let some = rng.usize(..=member.held.len());
        match rng.u8(..100) {
            0..45 => {
                let received = member.taker.grant(Want { drain: rng.bool(), ..want(rng.u32(1..60)) });
                self.accept(log, at, received);
            }
            45..62 => self.settle(log, at, some, Verb::Complete),
            62..69 => self.settle(log, at, some, Verb::Release),
            69..76 => self.settle(log, at, some, Verb::Fail),
            76..80 => self.settle(log, at, some, Verb::DeadLetter(Death::new(DeathReason::Rejected, "no"))),
            80..87 => self.leave(log, at),
            87..95 => {
                rig.rewind(&self.path, start);
                self.waiting = (log.locate(start)..self.end).collect();
                self.members.iter_mut().for_each(|member| member.void = member.held.len());
            }
            _ => self.catch_up(rig, log),
        }
    }

    /// Once every member has credit, wake-ups alone must bring all that is due.
    pub(super) fn catch_up(&mut self, rig: &Rig, log: &Log) {
        self.join(rig);
        for at in 0..self.members.len() {
            let received = self.members[at].taker.grant(want(20));
            self.accept(log, at, received);
            self.settle(log, at, self.members[at].held.len(), Verb::Complete);
        }
        while self.waiting.iter().any(|offset| must_come(log, *offset)) {
            Signal::wait_until("a group's messages", || self.members.iter().any(|it| it.taker.is_awake()));
            for at in 0..self.members.len() {
                if self.members[at].taker.is_awake() {
                    let (received, _) = self.members[at].taker.take(want(20));
                    self.accept(log, at, received);
                    self.settle(log, at, self.members[at].held.len(), Verb::Complete);
                }
            }
        }
        self.members.truncate(1);
        let rest = self.members[0].taker.drain();
        self.accept(log, 0, rest);
        self.settle(log, 0, self.members[0].held.len(), Verb::Complete);
        self.waiting.clear();
    }

    pub(super) fn check_lag(&self, rig: &Rig, log: &Log) {
        let held: usize = self.members.iter().map(|member| member.held.len()).sum();
        let due = self.waiting.iter().filter(|offset| must_come(log, **offset)).count();
        rig.await_lag(&self.path, held + due, held + self.waiting.len());
        // A message whose chunk was evicted leaves once that has been read again.
        rig.await_counts(&self.path, |counts| counts.dead_lettered == self.dead_letters);
    }
}
