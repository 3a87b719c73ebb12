//! What a queue knows without reading a chunk: its counts, and where its messages may be.
//!
//! Invariant: every change of a slot's state goes through [`Ledger::shift`], so the counts are exact.

mod front;

use std::collections::BTreeSet;

use self::front::Front;
use super::log::Positions;
use super::segment::{Segment, Slot, State};
use crate::Timestamp;
use crate::ranges::Ranges;
use crate::router::Traffic;
use crate::store::encoding::{Put, Reader};

/// Sequence numbers that a reader has yet to look at.
pub(super) type Places = Ranges<256>;
/// Sequence numbers that may have gone to a consumer.
pub(super) type Reach = Ranges<8>;

/// A queue's size, and how its messages have left it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Counts {
    /// Messages ever stored. It equals `messages` plus every exit.
    pub published: u64,
    /// Messages in the queue, in any state.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
    /// Of those, the ones that consumers have taken from the line, and hold.
    pub locked: u64,
    /// Their size.
    pub locked_bytes: u64,
    /// The ones that wait for their time to come.
    pub delayed: u64,
    /// The ones that consumers have set aside.
    pub deferred: u64,
    /// Exits by a consumer's acceptance.
    pub consumed: u64,
    /// Exits at an administrator's request.
    pub purged: u64,
    /// Exits from a stream that has a newer message of the same group.
    pub compacted: u64,
    /// Exits to a dead-letter queue.
    pub dead_lettered: u64,
    /// Exits by expiry, with no dead letter.
    pub expired: u64,
    /// Exits by a length limit, with no dead letter.
    pub dropped: u64,
    /// Exits by rejection or the delivery limit, from a queue that keeps no dead letters.
    pub discarded: u64,
    /// Deliveries of a message that had been delivered before.
    pub redelivered: u64,
    /// Messages that a stream's readers, or this group, skipped because retention had removed them.
    pub missed: u64,
}

impl Counts {
    pub(crate) const TOTALS: usize = 10;

    /// The messages that wait in the line for a consumer.
    pub fn ready(&self) -> u64 {
        self.messages - self.locked - self.delayed - self.deferred
    }

    /// The ones that only rise.
    pub(crate) fn totals(&mut self) -> [&mut u64; Self::TOTALS] {
        [
            &mut self.published,
            &mut self.consumed,
            &mut self.purged,
            &mut self.compacted,
            &mut self.dead_lettered,
            &mut self.expired,
            &mut self.dropped,
            &mut self.discarded,
            &mut self.redelivered,
            &mut self.missed,
        ]
    }

    /// The ones that are stored, in their stored order.
    fn stored(&mut self) -> [&mut u64; 14] {
        let Self {
            published,
            messages,
            bytes,
            delayed,
            deferred,
            consumed,
            purged,
            dead_lettered,
            expired,
            dropped,
            missed,
            redelivered,
            compacted,
            discarded,
            ..
        } = self;
        [
            published,
            messages,
            bytes,
            delayed,
            deferred,
            consumed,
            purged,
            dead_lettered,
            expired,
            dropped,
            missed,
            redelivered,
            compacted,
            discarded,
        ]
    }
}

/// The messages of one priority.
#[derive(Debug, Default)]
pub(super) struct Lane {
    pub(super) priority: u8,
    pub(super) ready: u64,
    pub(super) locked: u64,
    /// Holds every ready message of the lane.
    pub(super) places: Places,
    /// What the next commit will record as perhaps delivered.
    pub(super) reach: Reach,
    /// What the commit under way records.
    pub(super) reach_syncing: Reach,
    /// What the disk records. Nothing durable is delivered from outside it.
    pub(super) reach_stored: Reach,
    /// What an earlier run may have delivered before it crashed.
    pub(super) suspect: Reach,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) counts: Counts,
    /// Messages of a shared chunk that were for other queues take numbers too.
    last_sequence: u64,
    /// The size of the parked and deferred messages.
    pub(super) parked_bytes: u64,
    pub(super) positions: Positions,
    /// Since when the message at the front has waited, as of the last commit. Zero if none waits.
    pub(super) oldest: Timestamp,
    pub(super) front: Front,
    /// The totals as the router's traffic has them.
    tallied: [u64; Counts::TOTALS],
    /// Highest priority first.
    pub(super) lanes: Vec<Lane>,
    /// Holds every chunk that exists, so that reads start clear of tombstones.
    pub(super) live: Ranges<16>,
    /// Each segment that has timed locks, by when the first may run out.
    pub(super) lapses: BTreeSet<(Timestamp, u64)>,
    /// The keys of the segments that have changes for the open batch.
    pub(super) dirty_segments: Vec<u64>,
    /// Whether the ledger itself has.
    pub(super) dirty: bool,
}

impl Ledger {
    /// Sequence numbers count from 1.
    pub(super) fn next_sequence(&self) -> u64 {
        self.last_sequence + 1
    }

    pub(super) fn lane(&mut self, priority: u8) -> &mut Lane {
        let at = self.lanes.partition_point(|lane| lane.priority > priority);
        if self.lanes.get(at).is_none_or(|lane| lane.priority != priority) {
            self.lanes.reserve_exact(1);
            self.lanes.insert(at, Lane { priority, ..Lane::default() });
        }
        &mut self.lanes[at]
    }

    pub(super) fn ready(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.ready).sum()
    }

    pub(super) fn ready_bytes(&self) -> u64 {
        self.counts.bytes - self.counts.locked_bytes - self.parked_bytes
    }

    /// Counts a new segment. Its settled messages were never this queue's.
    pub(super) fn admit(&mut self, segment: &mut Segment) {
        for run in segment.slots.chunk_by(|one, next| (one.lane, one.state) == (next.lane, next.state)) {
            let (count, bytes) = (run.len() as u64, run.iter().map(|slot| u64::from(slot.size)).sum::<u64>());
            match run[0].state {
                State::Settled => continue,
                State::Parked => {
                    self.counts.delayed += count;
                    self.parked_bytes += bytes;
                }
                State::Ready | State::Locked | State::Deferred => {
                    let lane = self.lane(run[0].lane);
                    lane.ready += count;
                    lane.places.insert(segment.span());
                }
            }
            self.counts.published += count;
            self.counts.messages += count;
            self.counts.bytes += bytes;
        }
        self.last_sequence = segment.key();
        self.live.insert(segment.span());
        self.touch(segment);
    }

    /// Puts the segment into the open batch.
    pub(super) fn touch(&mut self, segment: &mut Segment) {
        self.dirty = true;
        if !std::mem::replace(&mut segment.dirty, true) {
            self.dirty_segments.push(segment.key());
        }
    }

    /// Has the segment looked at by `time`, if not earlier.
    pub(super) fn set_alarm(&mut self, segment: &mut Segment, time: Timestamp) {
        if segment.alarm.is_none_or(|alarm| time < alarm) {
            segment.alarm = Some(time);
            self.touch(segment);
        }
    }

    /// Has a lock run out at `until`.
    pub(super) fn lease(&mut self, segment: &mut Segment, sequence: u64, until: Timestamp) {
        segment.set_lease(sequence, until);
        if segment.first_lapse.is_none_or(|first| until < first) {
            self.set_lapse(segment, Some(until));
        }
    }

    pub(super) fn set_lapse(&mut self, segment: &mut Segment, time: Option<Timestamp>) {
        std::mem::replace(&mut segment.first_lapse, time)
            .map(|old| self.lapses.remove(&(old, segment.key())));
        self.lapses.extend(time.map(|time| (time, segment.key())));
    }

    pub(super) fn shift(&mut self, segment: &mut Segment, sequence: u64, to: State) {
        let index = segment.index(sequence);
        let before = segment.slots[index];
        let after = Slot { state: to, rest: if to == State::Locked { before.rest } else { to }, ..before };
        segment.slots[index] = after;
        self.count(before, -1);
        self.count(after, 1);
        if before.state == State::Locked {
            segment.locked -= 1;
            segment.leases.get_mut(index).map(Option::take);
            if segment.locked == 0 && segment.first_lapse.is_some() {
                self.set_lapse(segment, None);
            }
        }
        match to {
            State::Locked => return segment.locked += 1,
            State::Ready => self.lane(after.lane).places.insert(sequence..sequence + 1),
            State::Settled => {
                segment.unsettled -= 1;
                if segment.unsettled == 0 {
                    self.forget(segment.span());
                }
            }
            State::Parked | State::Deferred => {}
        }
        self.touch(segment);
    }

    /// Adds a message to the counts of its state, or with a `change` of -1 takes it out.
    #[inline]
    fn count(&mut self, slot: Slot, change: i64) {
        let add =
            |count: &mut u64, amount: u32| *count = count.wrapping_add_signed(change * i64::from(amount));
        match slot.rest {
            State::Settled => return,
            State::Parked => add(&mut self.counts.delayed, 1),
            State::Deferred => add(&mut self.counts.deferred, 1),
            _ if slot.state == State::Locked => {
                add(&mut self.lane(slot.lane).locked, 1);
                add(&mut self.counts.locked, 1);
                add(&mut self.counts.locked_bytes, slot.size);
            }
            _ => add(&mut self.lane(slot.lane).ready, 1),
        }
        if slot.rest != State::Ready {
            add(&mut self.parked_bytes, slot.size);
        }
        add(&mut self.counts.messages, 1);
        add(&mut self.counts.bytes, slot.size);
    }

    /// No chunk lies in `span`.
    pub(super) fn forget(&mut self, span: std::ops::Range<u64>) {
        self.lanes.iter_mut().for_each(|lane| lane.places.remove(span.clone()));
        self.live.remove(span);
    }

    /// Adds what has happened since the last call to the router's traffic.
    pub(super) fn tally(&mut self, traffic: &Traffic) {
        let totals = self.counts.totals().map(|total| *total);
        traffic.add(std::mem::replace(&mut self.tallied, totals), totals);
    }

    pub(super) fn encode(&mut self, out: &mut Vec<u8>) {
        self.counts.stored().into_iter().for_each(|count| out.put(*count));
        out.put(self.last_sequence);
        out.put(self.parked_bytes);
        out.put(self.oldest.0);
        self.positions.stored().into_iter().for_each(|position| out.put(*position));
        out.put_ranges(&self.live);
        out.put(self.lanes.len() as u64);
        for lane in &self.lanes {
            out.put(lane.priority.into());
            out.put(lane.ready + lane.locked);
            out.put_ranges(&lane.reach);
        }
        self.front.encode(out);
    }

    pub(super) fn decode(reader: &mut Reader) -> Result<Self, crate::StoreError> {
        let mut ledger = Self::default();
        for count in ledger.counts.stored() {
            *count = reader.number()?;
        }
        ledger.last_sequence = reader.number()?;
        ledger.parked_bytes = reader.number()?;
        ledger.oldest = Timestamp(reader.number()?);
        for position in ledger.positions.stored() {
            *position = reader.number()?;
        }
        ledger.live = reader.ranges()?;
        for _ in 0..reader.number::<u16>()? {
            let (priority, ready) = (reader.number()?, reader.number()?);
            let mut reach: Reach = reader.ranges()?;
            reach.remove(ledger.next_sequence()..u64::MAX);
            ledger.lanes.reserve_exact(1);
            ledger.lanes.push(Lane {
                priority,
                ready,
                locked: 0,
                places: ledger.live.iter().filter(|_| ready > 0).collect(),
                reach_syncing: reach.clone(),
                reach_stored: reach.clone(),
                suspect: reach.clone(),
                reach,
            });
        }
        ledger.front = Front::decode(reader)?;
        ledger.tallied = ledger.counts.totals().map(|total| *total);
        Ok(ledger)
    }
}
