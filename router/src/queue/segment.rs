//! The state of one chunk's messages in one queue, while it is in memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::groups::UNGROUPED;
use super::line::ConsumerId;
use super::note::Note;
use crate::store::blob::Blob;
use crate::store::chunk::Chunk;
use crate::store::encoding::{Put, Reader};
use crate::store::load::StoredChunk;
use crate::{Budget, Charge, Delivery, Lock, Log, QueueSettings, Standing, StoreError, Timestamp};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum State {
    Ready,
    /// With a consumer. Locks are never stored: on disk it has the state that it was locked in.
    Locked,
    /// Out of the line until an alarm or a request brings it back.
    Parked,
    /// Out of the line for good, to be asked for by its number.
    Deferred,
    Settled,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) state: State,
    /// The state that it was locked in, while it is locked; otherwise the same as `state`.
    pub(super) rest: State,
    pub(super) lane: u8,
    /// A consumer has had it, and gave it back.
    pub(super) acquired: bool,
    pub(super) size: u32,
    /// Its lock counts among those of its group.
    pub(super) holds_group: bool,
    pub(super) holder: ConsumerId,
    /// Tells this lock from earlier ones on the same message.
    pub(super) serial: u32,
}

impl Slot {
    /// Sets a state that the ledger has yet to count.
    pub(super) fn start_as(&mut self, state: State) {
        (self.state, self.rest) = (state, state);
    }
}

/// What the disk holds of a segment, once the open batch is committed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stored {
    pub(super) chunk: bool,
    pub(super) marks: bool,
    pub(super) alarm: Option<Timestamp>,
}

#[derive(Debug)]
pub(super) struct Segment {
    pub(super) first: u64,
    /// Absent when it was evicted while the slots had to stay.
    pub(super) chunk: Option<Arc<Chunk>>,
    /// A large message's body, or the chunk itself if that is shared.
    pub(super) blob: Option<Blob>,
    /// The blob that the disk has it as, when compaction has given it another.
    pub(super) replaced: Option<Blob>,
    /// In a stream, when it was appended. In a stream's group, the stream's number of its first message.
    pub(super) origin: Option<u64>,
    pub(super) slots: Vec<Slot>,
    /// The hash of each message's group, as far as the last that has one.
    groups: Vec<u64>,
    /// The groups that the index on disk names this chunk for, in rising order.
    pub(super) indexed_groups: Vec<u64>,
    /// When each lock runs out. Empty until one is timed.
    pub(super) leases: Vec<Option<Timestamp>>,
    /// No lease runs out earlier.
    pub(super) first_lapse: Option<Timestamp>,
    /// By sequence number. A note stays, unread, until the batch that deletes it is collected.
    pub(super) notes: BTreeMap<u64, Note>,
    pub(super) unsettled: u32,
    pub(super) locked: u32,
    /// When the segment must next be looked at, for an expiry or a parked message.
    pub(super) alarm: Option<Timestamp>,
    /// Some message in it expires.
    pub(super) mortal: bool,
    /// It was offered to consumers without waiting for the sync.
    pub(super) volatile: bool,
    pub(super) stored: Stored,
    /// It has changes for the open batch.
    pub(super) dirty: bool,
    /// It has changes in the batch that is being written.
    pub(super) syncing: bool,
    /// The queue's tick when it was last read.
    pub(super) used: u64,
    charge: Charge,
}

impl Segment {
    pub(super) fn new(first: u64, chunk: Arc<Chunk>, settings: &QueueSettings, cache: &Arc<Budget>) -> Self {
        let slots: Vec<Slot> = (chunk.entries().iter())
            .map(|entry| Slot {
                state: State::Ready,
                rest: State::Ready,
                lane: settings.lane(entry.priority),
                acquired: false,
                size: entry.size,
                holds_group: false,
                holder: ConsumerId::NOBODY,
                serial: 0,
            })
            .collect();
        Self {
            first,
            blob: chunk.blob().or(chunk.shared()),
            groups: chunk.groups().to_vec(),
            indexed_groups: Vec::new(),
            leases: Vec::new(),
            first_lapse: None,
            replaced: None,
            origin: None,
            notes: BTreeMap::new(),
            unsettled: slots.len() as u32,
            locked: 0,
            alarm: None,
            mortal: (chunk.first_expiry().is_some() || settings.ttl.is_some()) && settings.log.is_none(),
            volatile: false,
            stored: Stored::default(),
            dirty: false,
            syncing: false,
            used: 0,
            // Twice its size, for its place in the queue's tree and what the allocator adds to each part.
            charge: cache
                .charge(2 * size_of::<Self>() + size_of_val(&*slots) + 2 * size_of_val(chunk.groups())),
            chunk: Some(chunk),
            slots,
        }
    }

    pub(super) fn span(&self) -> Range<u64> {
        self.first..self.first + self.slots.len() as u64
    }

    /// The last sequence number, which names the chunk.
    pub(super) fn key(&self) -> u64 {
        self.span().end - 1
    }

    pub(super) fn index(&self, sequence: u64) -> usize {
        (sequence - self.first) as usize
    }

    pub(super) fn slot(&mut self, sequence: u64) -> &mut Slot {
        let index = self.index(sequence);
        &mut self.slots[index]
    }

    /// The hash of a message's group, or [`UNGROUPED`].
    pub(super) fn group(&self, sequence: u64) -> u64 {
        self.groups.get(self.index(sequence)).copied().unwrap_or(UNGROUPED)
    }

    /// Each group that has an unsettled message here, in rising order, with the position of one.
    pub(super) fn live_groups(&self) -> Vec<(u64, usize)> {
        let is_live =
            |(group, at): &(u64, usize)| *group != UNGROUPED && self.slots[*at].state != State::Settled;
        let mut groups: Vec<_> = self.groups.iter().copied().zip(0..).filter(is_live).collect();
        groups.sort_unstable();
        groups.dedup_by_key(|(group, _)| *group);
        groups
    }

    /// The number that a message has in its stream. A dead letter that was sent back to its group has none.
    pub(super) fn stream_number(&self, sequence: u64, log: Log) -> Option<u64> {
        match log {
            Log::Stream => Some(sequence),
            Log::Group => self.origin.map(|first| first + sequence - self.first),
        }
    }

    pub(super) fn set_lease(&mut self, sequence: u64, until: Timestamp) {
        if self.leases.is_empty() {
            self.leases.resize(self.slots.len(), None);
            self.charge.set(self.charge.bytes() + size_of_val(&*self.leases));
        }
        let index = self.index(sequence);
        self.leases[index] = Some(until);
    }

    /// A message as it stands, with no lock. There is none while the chunk is evicted.
    pub(super) fn preview(&self, sequence: u64, settings: &QueueSettings) -> Option<Delivery> {
        Some(self.preview_in(self.chunk.as_ref()?, sequence, settings))
    }

    /// The same, given a copy of its chunk.
    pub(super) fn preview_in(&self, chunk: &Arc<Chunk>, sequence: u64, settings: &QueueSettings) -> Delivery {
        let (index, note) = (self.index(sequence), self.note(sequence));
        let is_mortal = self.mortal || settings.ttl.is_some() && settings.log.is_none();
        Delivery {
            lock: Lock { sequence, serial: 0 },
            chunk: Arc::clone(chunk),
            index,
            expires: is_mortal.then(|| settings.expiry(&chunk.record(index))).flatten(),
            offset: settings.log.and_then(|log| self.stream_number(sequence, log)).map(|number| number - 1),
            locked_until: self.leases.get(index).copied().flatten(),
            standing: match self.slots[index].rest {
                State::Deferred => Standing::Deferred,
                State::Parked if note.is_none_or(|it| it.retry_at.is_none() && it.doom.is_none()) => {
                    Standing::Scheduled
                }
                State::Parked => Standing::Retrying,
                State::Ready | State::Locked | State::Settled => Standing::Active,
            },
            failures: note.map_or(0, |note| note.failures),
            acquired: self.slots[index].acquired,
            was_locked: self.slots[index].state == State::Locked,
            edits: note.and_then(|note| note.edits.clone()),
        }
    }

    pub(super) fn note(&self, sequence: u64) -> Option<&Note> {
        self.notes.get(&sequence)
    }

    /// Changes a message's note, and counts the memory that it then takes.
    pub(super) fn amend(&mut self, sequence: u64, change: impl FnOnce(&mut Note)) {
        let before = self.note(sequence).map_or(0, Note::memory);
        let note = self.notes.entry(sequence).or_default();
        change(note);
        note.dirty = true;
        self.charge.set(self.charge.bytes() + note.memory() - before);
    }

    pub(super) fn memory(&self) -> usize {
        self.charge.bytes() + self.chunk.as_ref().map_or(0, |chunk| chunk.memory())
    }

    /// Whether the disk has all that memory has.
    pub(super) fn is_clean(&self) -> bool {
        !self.dirty && !self.syncing
    }

    /// Each lane that has, or had, a message here.
    pub(super) fn lanes(&self) -> Vec<u8> {
        let mut lanes: Vec<u8> =
            self.slots.chunk_by(|a, b| a.lane == b.lane).map(|run| run[0].lane).collect();
        lanes.sort_unstable();
        lanes.dedup();
        lanes
    }

    /// The stored form of the alarm and the slots, or none if they are as the chunk was written.
    pub(super) fn marks(&self) -> Option<Vec<u8>> {
        let bitmaps = [
            self.bitmap(|slot| slot.state == State::Settled),
            self.bitmap(|slot| slot.rest == State::Parked),
            self.bitmap(|slot| slot.rest == State::Deferred),
            self.bitmap(|slot| slot.acquired),
        ];
        (self.alarm.is_some() || self.origin.is_some() || bitmaps.iter().any(|bitmap| !bitmap.is_empty()))
            .then(|| {
                let mut marks = Vec::new();
                marks.put_option(self.origin);
                marks.put_option(self.alarm.map(|alarm| alarm.0));
                bitmaps.iter().for_each(|bitmap| marks.put_bytes(bitmap));
                marks
            })
    }

    fn bitmap(&self, is_set: impl Fn(&Slot) -> bool) -> Vec<u8> {
        let byte =
            |slots: &[Slot]| slots.iter().rev().fold(0, |byte, slot| byte << 1 | u8::from(is_set(slot)));
        let mut bitmap: Vec<u8> = self.slots.chunks(8).map(byte).collect();
        bitmap.truncate(bitmap.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        bitmap
    }

    /// A chunk that has been read back, with what the disk holds beside it.
    pub(super) fn restore(
        stored: &StoredChunk,
        settings: &QueueSettings,
        cache: &Arc<Budget>,
    ) -> Result<Self, StoreError> {
        let mut segment = Self::new(stored.first, Arc::clone(&stored.chunk), settings, cache);
        segment.take_on(stored.marks.as_deref(), &stored.notes)?;
        if settings.requires_group {
            segment.indexed_groups = segment.live_groups().into_iter().map(|(group, _)| group).collect();
        }
        Ok(segment)
    }

    fn take_on(&mut self, marks: Option<&[u8]>, notes: &[(u64, Vec<u8>)]) -> Result<(), StoreError> {
        if let Some(marks) = marks {
            let mut reader = Reader::new(marks, "marks");
            self.origin = reader.option()?;
            self.alarm = reader.option()?.map(Timestamp);
            let [settled, parked, deferred, acquired] =
                [reader.bytes()?, reader.bytes()?, reader.bytes()?, reader.bytes()?];
            for (index, slot) in self.slots.iter_mut().enumerate() {
                let is_set =
                    |bitmap: &[u8]| bitmap.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1);
                slot.acquired = is_set(acquired);
                if is_set(settled) {
                    slot.start_as(State::Settled);
                    self.unsettled -= 1;
                } else if is_set(parked) {
                    slot.start_as(State::Parked);
                } else if is_set(deferred) {
                    slot.start_as(State::Deferred);
                }
            }
        }
        for (sequence, bytes) in notes {
            let note = Note::decode(bytes)?;
            self.charge.set(self.charge.bytes() + note.memory());
            self.notes.insert(*sequence, note);
        }
        self.stored = Stored { chunk: true, marks: marks.is_some(), alarm: self.alarm };
        Ok(())
    }
}

/// A queue's segments that are in memory, by key. They are boxed since a tree's node has room for eleven,
/// and most queues have one or none.
#[derive(Debug, Default)]
pub(super) struct Segments(pub(super) BTreeMap<u64, Box<Segment>>);

impl Segments {
    pub(super) fn locked_by(&mut self, lock: Lock) -> Option<&mut Slot> {
        let slot = self.holding(lock.sequence)?.slot(lock.sequence);
        (slot.state == State::Locked && slot.serial == lock.serial).then_some(slot)
    }

    pub(super) fn holding(&mut self, sequence: u64) -> Option<&mut Segment> {
        let (_, segment) = self.0.range_mut(sequence..).next()?;
        (segment.first <= sequence).then_some(&mut **segment)
    }
}
