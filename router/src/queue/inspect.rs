//! Reaching messages by their numbers, outside the line.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Waker};

use super::segment::{Segment, State};
use super::{ConsumerId, Lock, Queue, STEPS_PER_HOLD};
use crate::store::load::{Index, Loaded};
use crate::{Delivery, Standing, StoreError, Timestamp};

/// A search for one message. While it lasts, the message's chunk is not evicted.
#[derive(Debug)]
pub(crate) struct Lookup {
    pub(super) sequence: u64,
    /// A load has found that no chunk holds it.
    pub(super) is_in_vain: AtomicBool,
}

impl Lookup {
    pub(crate) fn new(sequence: u64) -> Arc<Self> {
        Arc::new(Self { sequence, is_in_vain: AtomicBool::new(false) })
    }
}

/// The messages that a consumer has taken, and not settled.
#[derive(Clone, Debug, Default)]
pub struct Holding {
    /// How many there are.
    pub count: u32,
    /// The numbers of the oldest.
    pub sequences: Vec<u64>,
    /// If there are any: since when it has had some, and settled none.
    pub stalled_since: Option<Timestamp>,
}

impl Queue {
    /// It names at most `most` messages, and fewer if others' locks lie thick between them.
    pub(crate) fn holding(&self, consumer: ConsumerId, most: usize) -> Holding {
        let Some(reader) = self.line.readers.get(&consumer).filter(|reader| reader.held > 0) else {
            return Holding::default();
        };
        let segments = self.segments.0.range(reader.held_span.start..).map(|(_, segment)| segment);
        let slots =
            segments.take(STEPS_PER_HOLD).filter(|it| it.locked > 0).flat_map(|it| it.span().zip(&it.slots));
        let own = slots
            .take(STEPS_PER_HOLD)
            .filter(|(_, slot)| slot.state == State::Locked && slot.holder == consumer);
        Holding {
            count: reader.held,
            sequences: own.map(|(sequence, _)| sequence).take(most.min(reader.held as usize)).collect(),
            stalled_since: Some(reader.holding_since.max(reader.progress.1)),
        }
    }

    /// The stored numbers from `from` on at which there may be messages.
    pub(crate) fn stored_span(&self, from: u64) -> Option<std::ops::Range<u64>> {
        let run = self.ledger.live.run_from(from).filter(|run| run.start < self.stored_end)?;
        Some(run.start..run.end.min(self.stored_end))
    }

    /// The unsettled messages of chunks that were read for one look, and do not join the cache.
    pub(crate) fn show(
        &self,
        loaded: &Loaded,
        group: Option<u64>,
        now: Timestamp,
    ) -> Result<Vec<Delivery>, StoreError> {
        let mut shown = Vec::new();
        for stored in &loaded.chunks {
            let restored;
            let segment = match self.segments.0.get(&(stored.span().end - 1)) {
                Some(resident) => resident,
                None => {
                    restored = Segment::restore(stored, &self.settings, &self.cache)?;
                    &restored
                }
            };
            for (sequence, slot) in segment.span().zip(&segment.slots) {
                if slot.state != State::Settled && group.is_none_or(|group| group == segment.group(sequence))
                {
                    let message = segment.preview_in(&stored.chunk, sequence, &self.settings);
                    let is_gone =
                        slot.state == State::Ready && message.expires.is_some_and(|time| time <= now);
                    shown.extend((!is_gone).then_some(message));
                }
            }
        }
        Ok(shown)
    }

    /// Brings the chunk with this message into memory, and says whether there is one. If it has to be read,
    /// others before `until` come with it.
    pub(crate) fn poll_resident(&mut self, lookup: &Arc<Lookup>, until: u64, waker: &Waker) -> Poll<bool> {
        self.tick += 1;
        let sequence = lookup.sequence;
        if self.segments.holding(sequence).is_some_and(|segment| segment.chunk.is_some()) {
            return Poll::Ready(true);
        }
        let may_exist =
            sequence < self.stored_end && self.next_live(sequence).is_some_and(|run| run.start == sequence);
        if lookup.is_in_vain.load(Relaxed) || !may_exist {
            return Poll::Ready(false);
        }
        if Arc::weak_count(lookup) == 0 {
            self.loads.lookups.push(Arc::downgrade(lookup));
        }
        self.request_span(sequence..until, Index::All);
        self.line.bystanders.push(waker.clone());
        Poll::Pending
    }

    /// The first visible number from `from` on at which there may be a message.
    pub(crate) fn next_visible(&self, from: u64) -> Option<u64> {
        self.next_live(from).map(|run| run.start).filter(|start| *start < self.visible_end)
    }

    /// The messages that are not locked, from this one to the end of its chunk, and where that ends.
    pub(crate) fn unlocked_from(&mut self, sequence: u64) -> (Vec<Delivery>, u64) {
        let Some(segment) = self.segments.holding(sequence) else { return (Vec::new(), sequence + 1) };
        let is_free =
            |it: &u64| !matches!(segment.slots[segment.index(*it)].state, State::Locked | State::Settled);
        let messages = (sequence..segment.span().end)
            .filter(is_free)
            .filter_map(|it| segment.preview(it, &self.settings));
        (messages.collect(), segment.span().end)
    }

    /// Takes a leased lock on a message in memory that has this standing and no lock.
    pub(crate) fn lock_aside(
        &mut self,
        sequence: u64,
        standing: Standing,
        now: Timestamp,
    ) -> Option<Delivery> {
        let segment = self.segments.holding(sequence)?;
        segment.used = self.tick;
        let is_free = !matches!(segment.slot(sequence).state, State::Locked | State::Settled);
        let message =
            segment.preview(sequence, &self.settings).filter(|it| is_free && it.standing == standing)?;
        let (lock, until) = (Lock::new(sequence, self.tick), now + self.settings.lease());
        self.ledger.shift(segment, sequence, State::Locked);
        self.ledger.lease(segment, sequence, until);
        let slot = segment.slot(sequence);
        (slot.holder, slot.serial) = (ConsumerId::NOBODY, lock.serial);
        Some(Delivery { lock, locked_until: Some(until), ..message })
    }
}
