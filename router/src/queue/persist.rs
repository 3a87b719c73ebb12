//! A queue's part in each commit, and its return from the last one.

use std::task::Waker;

use super::ledger::Ledger;
use super::segment::{Segment, State, Stored};
use super::{Effects, Queue};
use crate::store::batch::Batch;
use crate::store::encoding::{Put, Reader};
use crate::store::keys::Kind;
use crate::store::load::AlarmKey;
use crate::time::earliest;
use crate::{Log, QueueSettings, StoreError, Timestamp};

/// What becomes true when the commit under way is done.
#[derive(Debug, Default)]
pub(super) struct Syncing {
    end: u64,
    /// How many ready messages it lets consumers see.
    pub(super) hidden: u64,
    segments: Vec<u64>,
    first_alarm: Option<AlarmKey>,
}

impl Queue {
    /// Whether the queue has changes for the open batch.
    pub(crate) fn is_dirty(&self) -> bool {
        self.ledger.dirty
    }

    /// Adds the changes since the last commit to `batch`. `committed` must follow before the next call.
    pub(crate) fn collect(&mut self, batch: &mut Batch) {
        self.move_front();
        self.ledger.tally(&self.traffic);
        self.collect_segments(batch);
        self.ledger.dirty = false;
        self.log.showing = self.ledger.positions.reached;
        self.syncing.end = self.ledger.next_sequence();
        self.syncing.hidden = std::mem::take(&mut self.hidden);
        let oldest = self.ledger.live.first().unwrap_or(self.syncing.end);
        for lane in &mut self.ledger.lanes {
            lane.suspect.remove(0..oldest);
            lane.reach.remove(0..oldest);
            lane.reach_syncing.clone_from(&lane.reach);
        }
        let alarm = earliest(earliest(self.next_alarm, self.loads.alarms_from()), self.syncing.first_alarm);
        let mut summary = Vec::with_capacity(64);
        summary.put_option(alarm.map(|(time, _)| time.0));
        summary.put(self.unreviewed.start);
        summary.put(self.unreviewed.end);
        self.ledger.encode(&mut summary);
        batch.put(Kind::Summary.of(self.id), summary);
    }

    fn collect_segments(&mut self, batch: &mut Batch) {
        self.syncing.segments = std::mem::take(&mut self.ledger.dirty_segments);
        for key in &self.syncing.segments {
            if let Some(segment) = self.segments.0.get_mut(key) {
                segment.collect(self.id, &self.settings, batch);
                // Even an unchanged alarm: it may have rung, and been set to the same millisecond again.
                let alarm = segment.stored.alarm.map(|time| (time, *key));
                self.syncing.first_alarm = earliest(self.syncing.first_alarm, alarm);
            }
        }
    }

    pub(crate) fn committed(&mut self, effects: &mut Effects) {
        let Syncing { end, segments, first_alarm, .. } = std::mem::take(&mut self.syncing);
        let first_new = std::mem::replace(&mut self.stored_end, end);
        let first_visible = self.visible_end;
        self.visible_end = first_visible.max(end);
        self.wake_claimants(first_visible, effects);
        self.next_alarm = earliest(self.next_alarm, first_alarm);
        self.ledger.lanes.iter_mut().for_each(|lane| lane.reach_stored.clone_from(&lane.reach_syncing));
        // Finished segments go first. Then, if the queue is still too large, the newest: the head stays.
        for &key in &segments {
            let Some(segment) = self.segments.0.get_mut(&key) else { continue };
            segment.syncing = false;
            if segment.unsettled == 0 || segment.chunk.is_none() {
                self.evict(key);
            }
        }
        self.log.shown = self.log.showing;
        if self.settings.log == Some(Log::Stream) {
            // Most readers of a stream are at its tail.
            (self.tick, self.log.has_news) = (self.tick + 1, true);
            self.stay_within_share();
        }
        for &key in segments.iter().rev().filter(|key| **key >= first_new) {
            if self.is_over_share() {
                self.evict(key);
            }
        }
        if self.segments.0.is_empty() {
            self.cached = 0;
        }
        self.pursue_front(effects.now);
        self.line.disk_answered(&mut effects.wakers);
        self.allot(effects);
    }

    /// Takes on the state that an earlier run stored.
    pub(crate) fn recover(&mut self, summary: &[u8], effects: &mut Effects) -> Result<(), StoreError> {
        let mut reader = Reader::new(summary, "queue summary");
        self.next_alarm = reader.option()?.map(|time| (Timestamp(time), 0));
        self.unreviewed = reader.number()?..reader.number()?;
        self.ledger = Ledger::decode(&mut reader)?;
        self.recovered_at = effects.now;
        (self.log.shown, self.log.next_trim) =
            (self.ledger.positions.reached, self.settings.log.map(|_| Timestamp(0)));
        self.stored_end = self.ledger.next_sequence();
        self.visible_end = self.stored_end;
        // Messages that were locked count towards the length limit again.
        self.enforce_length(effects);
        self.pursue_front(effects.now);
        Ok(())
    }

    /// Adds the deletion of everything that the queue has stored to `batch`.
    pub(crate) fn destroy(mut self, batch: &mut Batch, wakers: &mut Vec<Waker>) {
        wakers.append(&mut self.line.bystanders);
        self.ledger.tally(&self.traffic);
        self.traffic.add_deleted(self.ledger.counts.messages);
        let mut elsewhere = self.ledger.counts.messages;
        for segment in self.segments.0.values_mut() {
            elsewhere -= u64::from(std::mem::take(&mut segment.unsettled));
            segment.collect(self.id, &self.settings, batch);
        }
        batch.delete(Kind::Summary.of(self.id));
        if self.settings.requires_group {
            batch.delete_range(Kind::GroupState.of(self.id)..Kind::GroupState.of(self.id + 1));
        }
        if self.settings.log == Some(Log::Stream) && self.reached() > 0 {
            batch.delete_range(Kind::Newest.of(self.id)..Kind::Newest.of(self.id + 1));
        }
        // Range tombstones slow every later read, so a small queue does without.
        if elsewhere > 0 {
            Kind::OF_A_QUEUE
                .iter()
                .for_each(|kind| batch.delete_range(kind.of(self.id)..kind.of(self.id + 1)));
            batch.release_all(self.id);
        }
    }
}

impl Segment {
    /// Adds the difference between the disk and memory to `batch`.
    fn collect(&mut self, queue: u64, settings: &QueueSettings, batch: &mut Batch) {
        let (key, exists) = (self.key(), self.unsettled > 0);
        let marks = exists.then(|| self.marks()).flatten();
        let before = self.stored;
        self.stored = Stored { chunk: exists, marks: marks.is_some(), alarm: self.alarm.filter(|_| exists) };
        (self.dirty, self.syncing) = (false, true);

        let replaced = self.replaced.take();
        replaced.into_iter().for_each(|old| batch.release(queue, key, old));
        if replaced.is_some() && !exists {
            // The newer one was never held.
            self.blob = None;
        }
        if before.chunk != exists || replaced.is_some() {
            self.collect_chunk(queue, settings.plain_lane(), batch);
        }
        if settings.requires_group {
            self.collect_groups(queue, exists, before.chunk, settings, batch);
        }
        match marks {
            Some(marks) => batch.put(Kind::Marks.of(queue).and(key), marks),
            None if before.marks => batch.delete(Kind::Marks.of(queue).and(key)),
            None => {}
        }
        if before.alarm != self.stored.alarm {
            let alarm_key = |time: Timestamp| Kind::Alarm.of(queue).and(time.0).and(key);
            before.alarm.into_iter().for_each(|time| batch.delete(alarm_key(time)));
            self.stored.alarm.into_iter().for_each(|time| batch.put(alarm_key(time), Vec::new()));
        }
        let (first, slots) = (self.first, &self.slots);
        self.notes.retain(|&sequence, note| {
            let is_live = exists && slots[(sequence - first) as usize].state != State::Settled;
            if !is_live {
                batch.delete(Kind::Note.of(queue).and(sequence));
            } else if std::mem::take(&mut note.dirty) {
                batch.put(Kind::Note.of(queue).and(sequence), note.encode());
            }
            is_live
        });
    }

    /// The index names the chunk for each group that has an unsettled message in it.
    fn collect_groups(
        &mut self,
        queue: u64,
        exists: bool,
        was_stored: bool,
        settings: &QueueSettings,
        batch: &mut Batch,
    ) {
        let (key, live) = (self.key(), if exists { self.live_groups() } else { Vec::new() });
        let entry = |group| Kind::Group.of(queue).and(group).and(key);
        for group in &self.indexed_groups {
            if live.binary_search_by_key(group, |(live, _)| *live).is_err() {
                batch.delete(entry(*group));
            }
        }
        for (group, index) in live.iter().filter(|_| !was_stored) {
            let message =
                self.preview(self.first + *index as u64, settings).expect("it is not stored, so not evicted");
            batch.put(entry(*group), message.message().group_id().unwrap_or_default().into());
        }
        self.indexed_groups = live.into_iter().map(|(group, _)| group).collect();
    }

    /// Writes or deletes the chunk, with its index entries and its hold on a blob.
    fn collect_chunk(&self, queue: u64, plain_lane: u8, batch: &mut Batch) {
        let key = self.key();
        let indexed = self.lanes().into_iter().filter(|lane| *lane != plain_lane);
        let index = indexed.map(|lane| Kind::Priority.of(queue).and(lane.into()).and(key));
        if self.stored.chunk {
            let chunk = self.chunk.clone().expect("a chunk is not evicted before it is stored");
            batch.put_chunk(Kind::Chunk.of(queue).and(key), chunk);
            index.for_each(|entry| batch.put(entry, Vec::new()));
            self.blob.into_iter().for_each(|blob| batch.hold(queue, key, blob));
        } else {
            // A blob is counted when its last holder goes.
            let inline = self.slots.iter().filter(|_| self.blob.is_none());
            batch.discard(Kind::Chunk.of(queue).and(key), inline.map(|slot| u64::from(slot.size)).sum());
            index.for_each(|entry| batch.delete(entry));
            self.blob.into_iter().for_each(|blob| batch.release(queue, key, blob));
        }
    }
}
