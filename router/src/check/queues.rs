//! Each queue's chunks against its summary, and against the marks, notes, indexes and holds beside them.

use std::sync::Arc;

use super::{Checker, name};
use crate::queue::Audit;
use crate::store::blob::Blob;
use crate::store::encoding::Reader;
use crate::store::keys::{Kind, tail};
use crate::store::load::StoredChunk;
use crate::topology::{Definition, EntityId};
use crate::{Budget, QueueSettings, StoreError};

/// The kinds of record that exist only for a chunk.
const COMPANIONS: [Kind; 6] = [Kind::Marks, Kind::Note, Kind::Priority, Kind::Group, Kind::Alarm, Kind::Hold];

struct Queue<'a> {
    id: EntityId,
    name: &'a str,
    settings: &'a QueueSettings,
    cache: &'a Arc<Budget>,
    audit: Audit,
    /// How many of each of the companions a chunk has accounted for.
    claimed: [u64; COMPANIONS.len()],
}

impl Queue<'_> {
    fn claim(&mut self, kind: Kind, count: usize) {
        if let Some(at) = COMPANIONS.iter().position(|companion| *companion == kind) {
            self.claimed[at] += count as u64;
        }
    }
}

impl Checker<'_> {
    pub(super) fn check_queues(&mut self) -> Result<(), StoreError> {
        let cache = Budget::new(0);
        self.store.scan_all(Kind::Entity, |id, json| {
            // The first pass has reported a definition that does not parse.
            let Ok(definition) = serde_json::from_slice(json) else { return Ok(()) };
            self.report.entities += 1;
            self.check_queue(id, &definition, &cache)
        })
    }

    fn check_queue(
        &mut self,
        id: EntityId,
        definition: &Definition,
        cache: &Arc<Budget>,
    ) -> Result<(), StoreError> {
        let (name, summary) = (&name(definition), self.store.get(&Kind::Summary.of(id))?);
        let Some(audit) = self.report.parsed(name, Audit::new(summary.as_deref()))? else { return Ok(()) };
        let settings = &*definition.settings;
        let mut queue = Queue { id, name, settings, cache, audit, claimed: Default::default() };
        let mut is_whole = true;
        self.store.scan(Kind::Chunk.of(id)..Kind::Chunk.of(id + 1), |key, value| {
            let [last] = tail(key)?;
            self.advance(value.len());
            let checked = self.check_chunk(&mut queue, last, value);
            let place = format_args!("{name}, the chunk that ends with message {last}");
            is_whole &= self.report.parsed(place, checked)?.is_some();
            Ok(true)
        })?;
        self.report.messages += queue.audit.messages;
        // With a chunk left out, the totals are bound to differ.
        if is_whole {
            queue.audit.differences().into_iter().for_each(|difference| self.report.add(name, difference));
            self.check_strays(&queue)?;
        }
        Ok(())
    }

    fn check_chunk(&mut self, queue: &mut Queue, last: u64, value: &[u8]) -> Result<(), StoreError> {
        let stored = self.read_chunk(queue, last, value)?;
        let findings = queue.audit.add(queue.id, &stored, queue.settings, queue.cache)?;
        let mut faults: Vec<_> = findings.faults.into_iter().map(str::to_owned).collect();
        queue.claim(Kind::Marks, stored.marks.iter().len());
        queue.claim(Kind::Note, stored.notes.len());
        for entry in findings.index_entries {
            match self.store.get(&entry)? {
                Some(_) => queue.claim(entry.kind(), 1),
                None => faults.push(format!("is missing from the {:?} index", entry.kind())),
            }
        }
        if let Some(blob) = findings.hold {
            let hold = self.store.get(&Kind::Hold.of(queue.id).and(last))?;
            queue.claim(Kind::Hold, hold.iter().len());
            if hold.and_then(|hold| Blob::read(&mut Reader::new(&hold, "hold")).ok()) != Some(blob) {
                faults.push(format!("has no hold on blob {}, which it needs", blob.id));
            }
        }
        for fault in faults {
            self.report
                .add(queue.name, format_args!("the chunk of messages {} to {last} {fault}", stored.first));
        }
        Ok(())
    }

    fn read_chunk(&self, queue: &Queue, last: u64, value: &[u8]) -> Result<StoredChunk, StoreError> {
        let damaged = || StoreError::Damaged("chunk");
        let key = |kind: Kind, sequence| kind.of(queue.id).and(sequence);
        let chunk =
            self.store.resolve_chunk(key(Kind::Chunk, last), value, queue.cache)?.ok_or_else(damaged)?;
        let end = last.checked_add(1).ok_or_else(damaged)?;
        let first = end.checked_sub(chunk.len() as u64).ok_or_else(damaged)?;
        let marks = self.store.get(&key(Kind::Marks, last))?.map(|marks| marks.to_vec());
        let mut notes = Vec::new();
        self.store.scan(key(Kind::Note, first)..key(Kind::Note, end), |key, note| {
            // The first pass has reported a key of another length, whose tail may lie outside the chunk.
            let [sequence] = tail(key)?;
            notes.extend((first..end).contains(&sequence).then(|| (sequence, note.to_vec())));
            Ok(true)
        })?;
        Ok(StoredChunk { first, chunk, marks, notes })
    }

    fn check_strays(&mut self, queue: &Queue) -> Result<(), StoreError> {
        for (kind, claimed) in COMPANIONS.into_iter().zip(queue.claimed) {
            let mut stored = 0;
            self.store.scan(kind.of(queue.id)..kind.of(queue.id + 1), |_, _| {
                stored += 1;
                Ok(true)
            })?;
            if stored > claimed {
                let fault = format!("it has {stored} {kind:?} records, and its chunks account for {claimed}");
                self.report.add(queue.name, fault);
            }
        }
        Ok(())
    }
}
