//! The message at the front of a queue, and since when it has waited.
//!
//! A message waits while it is ready, or is with a consumer that took it from the line. The front is found at each
//! commit, among the segments in memory. Only a queue that nobody reads has to read a chunk for it.

use std::ops::Range;
use std::time::Duration;

use crate::queue::Queue;
use crate::queue::segment::{Segment, State};
use crate::store::encoding::{Put, Reader};
use crate::store::load::Index;
use crate::{StoreError, Timestamp};

/// A consumer or a purge has this long to bring the front into memory, before it is read for its own sake.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub(in crate::queue) struct Front {
    /// No waiting message lies before this one.
    from: u64,
    /// The message that `Ledger::oldest` is of, while that waits.
    sequence: Option<u64>,
    /// The first waiting message from `from` on has yet to be looked at.
    is_sought: bool,
    read_at: Option<Timestamp>,
}

impl Front {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put(self.from);
        out.put_option(self.sequence.filter(|_| !self.is_sought));
    }

    /// A summary may end before it.
    pub(super) fn decode(reader: &mut Reader) -> Result<Self, StoreError> {
        let (from, sequence) =
            if reader.rest().is_empty() { (0, None) } else { (reader.number()?, reader.option()?) };
        Ok(Self { from, sequence, is_sought: sequence.is_none(), read_at: None })
    }

    /// When a chunk is due to be read for it.
    pub(in crate::queue) fn read_at(&self) -> Option<Timestamp> {
        self.read_at
    }
}

enum Finding {
    /// Its number, and since when it has waited.
    Message(u64, Timestamp),
    Nothing,
    /// It may be among these, which have to be read.
    OnDisk(Range<u64>),
}

impl Segment {
    fn first_waiting(&self, from: u64) -> Option<u64> {
        let from = from.max(self.first);
        let slots = self.slots.get(self.index(from)..).filter(|_| self.unsettled > 0)?;
        slots.iter().position(|slot| slot.rest == State::Ready).map(|at| from + at as u64)
    }
}

impl Queue {
    /// Takes in the changes of the open batch, whose segments are all in memory.
    pub(in crate::queue) fn move_front(&mut self) {
        let front = &mut self.ledger.front;
        let known_end = front.from.max(front.sequence.unwrap_or(0));
        let changed = self.ledger.dirty_segments.iter().filter_map(|key| self.segments.0.get(key));
        let returned = changed.filter(|it| it.first < known_end).filter_map(|it| it.first_waiting(0)).min();
        if let Some(returned) = returned.filter(|it| *it < known_end) {
            (front.from, front.is_sought) = (front.from.min(returned), true);
        }
        front.sequence.take_if(|sequence| {
            self.segments.holding(*sequence).is_some_and(|it| it.slot(*sequence).rest != State::Ready)
        });
        front.is_sought |= front.sequence.is_none();
        self.seek_front();
    }

    /// Goes on with a search that memory could not end, and reads for it once that is due.
    pub(in crate::queue) fn pursue_front(&mut self, now: Timestamp) {
        let Some(span) = self.seek_front() else { return };
        if *self.ledger.front.read_at.get_or_insert(now + PATIENCE) <= now && self.loads.is_idle() {
            self.request_span(span, Index::All);
        }
    }

    /// Returns what has to be read, if anything. Until then `oldest` stays as it was.
    fn seek_front(&mut self) -> Option<Range<u64>> {
        if !self.ledger.front.is_sought {
            return None;
        }
        let (sequence, since) = match self.find_waiting() {
            Finding::Message(sequence, since) => (Some(sequence), since),
            Finding::Nothing => (None, Timestamp(0)),
            Finding::OnDisk(span) => return Some(span),
        };
        let ledger = &mut self.ledger;
        // A delayed message that comes due goes ahead of those that have waited longer.
        if ledger.front.sequence.is_none() || since < ledger.oldest {
            (ledger.front.sequence, ledger.oldest) = (sequence, since);
        }
        (ledger.front.is_sought, ledger.front.read_at) = (false, None);
        None
    }

    /// Each round passes a segment that is in memory, and the next search starts where this one ends.
    fn find_waiting(&mut self) -> Finding {
        while self.ledger.counts.ready() + self.ledger.counts.locked > 0 {
            let from = self.ledger.front.from;
            let segment = self.segments.0.range(from..).next().map(|(_, segment)| segment);
            // A locked message keeps its segment in memory, so one that is on disk alone is ready.
            let lanes = self.ledger.lanes.iter().filter(|lane| lane.ready > 0);
            let ready = lanes.filter_map(|lane| lane.places.run_from(from)).map(|run| run.start).min();
            let unread_end = segment.map_or(self.stored_end, |it| it.first.min(self.stored_end));
            if let Some(run) = ready.and_then(|it| self.next_live(it)).filter(|run| run.start < unread_end) {
                self.ledger.front.from = run.start;
                return Finding::OnDisk(run);
            }
            let Some(segment) = segment else { break };
            let Some(sequence) = segment.first_waiting(from) else {
                self.ledger.front.from = segment.span().end;
                continue;
            };
            self.ledger.front.from = sequence;
            let Some(chunk) = &segment.chunk else { return Finding::OnDisk(sequence..sequence + 1) };
            let record = chunk.record(segment.index(sequence));
            // A stream and its groups apply no delay.
            let due = record.not_before.filter(|_| self.settings.log.is_none());
            return Finding::Message(sequence, record.enqueued.max(due.unwrap_or_default()));
        }
        self.ledger.front.from = self.ledger.next_sequence();
        Finding::Nothing
    }
}
