//! Counts a stored queue again from its chunks, and compares that with its summary.

use std::collections::BTreeMap;
use std::sync::Arc;

use amqp10_codec::MessageView;

use super::ledger::Ledger;
use super::segment::{Segment, State};
use crate::store::blob::Blob;
use crate::store::encoding::Reader;
use crate::store::keys::{Key, Kind};
use crate::store::load::StoredChunk;
use crate::{Budget, Log, QueueSettings, StoreError, Timestamp};

/// One queue's summary, and the totals of the chunks that it has been shown, in order.
#[derive(Default)]
pub(crate) struct Audit {
    summary: Ledger,
    first_alarm: Option<Timestamp>,
    end: u64,
    pub(crate) messages: u64,
    bytes: u64,
    delayed: u64,
    deferred: u64,
    parked_bytes: u64,
    /// By priority.
    ready: BTreeMap<u8, u64>,
}

/// What a chunk needs beside it, and what is wrong with it.
pub(crate) struct Findings {
    pub(crate) index_entries: Vec<Key>,
    pub(crate) hold: Option<Blob>,
    pub(crate) faults: Vec<&'static str>,
}

impl Audit {
    /// A queue that has never changed has no summary.
    pub(crate) fn new(summary: Option<&[u8]>) -> Result<Self, StoreError> {
        let Some(summary) = summary else { return Ok(Self::default()) };
        let mut reader = Reader::new(summary, "queue summary");
        let first_alarm = reader.option()?.map(Timestamp);
        let _unreviewed = reader.number::<u64>()?..reader.number()?;
        Ok(Self { summary: Ledger::decode(&mut reader)?, first_alarm, ..Self::default() })
    }

    pub(crate) fn add(
        &mut self,
        queue: u64,
        stored: &StoredChunk,
        settings: &QueueSettings,
        cache: &Arc<Budget>,
    ) -> Result<Findings, StoreError> {
        let segment = Segment::restore(stored, settings, cache)?;
        let (span, key) = (segment.span(), segment.key());
        let is_live = |sequence: u64| segment.slots[segment.index(sequence)].state != State::Settled;
        let is_malformed = |at| MessageView::locate(stored.chunk.record(segment.index(at)).message).is_err();
        let rings_late = |alarm| self.first_alarm.is_none_or(|first| first > alarm);
        let faults = [
            (span.start < self.end, "overlaps the one before it"),
            (!self.summary.live.covers(span.clone()), "lies outside the ranges that the summary names"),
            (span.end > self.summary.next_sequence(), "has numbers that the queue would give out again"),
            (segment.unsettled == 0, "holds only settled messages"),
            (span.clone().any(|at| is_live(at) && is_malformed(at)), "holds a malformed message"),
            (!segment.notes.keys().all(|at| is_live(*at)), "has a note on a settled message"),
            (segment.alarm.is_some_and(rings_late), "is due before the summary's first alarm"),
            (settings.log == Some(Log::Stream) && segment.origin.is_none(), "has no time of arrival"),
        ];
        self.end = span.end;
        self.count(&segment);

        let lanes = segment.lanes().into_iter().filter(|lane| *lane != settings.plain_lane());
        let index_entries = (lanes.map(|lane| Kind::Priority.of(queue).and(lane.into())))
            .chain(segment.indexed_groups.iter().map(|group| Kind::Group.of(queue).and(*group)))
            .chain(segment.alarm.map(|time| Kind::Alarm.of(queue).and(time.0)))
            .map(|prefix| prefix.and(key))
            .collect();
        let faults = faults.into_iter().filter_map(|(is_so, fault)| is_so.then_some(fault)).collect();
        Ok(Findings { index_entries, hold: segment.blob, faults })
    }

    fn count(&mut self, segment: &Segment) {
        for slot in &segment.slots {
            match slot.state {
                State::Settled => continue,
                State::Ready | State::Locked => *self.ready.entry(slot.lane).or_default() += 1,
                State::Parked => self.delayed += 1,
                State::Deferred => self.deferred += 1,
            }
            self.messages += 1;
            self.bytes += u64::from(slot.size);
            self.parked_bytes += if slot.state == State::Ready { 0 } else { slot.size.into() };
        }
    }

    /// Where the summary and the chunks differ, once all of those have been added.
    pub(crate) fn differences(&self) -> Vec<String> {
        let counts = &self.summary.counts;
        let totals = [
            ("messages", counts.messages, self.messages),
            ("bytes", counts.bytes, self.bytes),
            ("delayed messages", counts.delayed, self.delayed),
            ("deferred messages", counts.deferred, self.deferred),
            ("delayed or deferred bytes", self.summary.parked_bytes, self.parked_bytes),
        ];
        let mut differences: Vec<_> = (totals.into_iter().filter(|(_, said, found)| said != found))
            .map(|(what, said, found)| {
                format!("its summary counts {said} {what}, and its chunks hold {found}")
            })
            .collect();
        let lanes = self.summary.lanes.iter().filter(|lane| lane.ready > 0);
        let said: BTreeMap<_, _> = lanes.map(|lane| (lane.priority, lane.ready)).collect();
        if differences.is_empty() && said != self.ready {
            let found = &self.ready;
            differences
                .push(format!("its summary counts {said:?} by priority, and its chunks hold {found:?}"));
        }
        differences
    }
}
