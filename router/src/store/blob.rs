//! Bytes that are stored once, in pieces, for as long as any chunk holds them.
//!
//! Holder counts live on disk alone. Only the journal's thread writes, so it can read a count,
//! change it and put it back.

use std::collections::{BTreeMap, VecDeque};

use super::Store;
use super::batch::{Batch, Change};
use super::encoding::{Put, Reader};
use super::keys::{Kind, tail};
use crate::StoreError;

/// How many holds of a deleted queue one commit releases.
const HOLDS_PER_SWEEP: usize = 1024;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Blob {
    pub(crate) id: u64,
    pub(crate) pieces: u32,
    pub(crate) length: u64,
}

impl Blob {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.put(self.id);
        out.put(self.pieces.into());
        out.put(self.length);
    }

    pub(crate) fn read(reader: &mut Reader) -> Result<Self, StoreError> {
        Ok(Self { id: reader.number()?, pieces: reader.number()?, length: reader.number()? })
    }
}

impl Batch {
    pub(crate) fn add_piece(&mut self, blob: &mut Blob, piece: Vec<u8>) {
        if blob.pieces == 0 {
            self.put(Kind::Upload.of(blob.id), Vec::new());
        }
        blob.length += piece.len() as u64;
        self.put(Kind::Piece.of(blob.id).and(blob.pieces.into()), piece);
        blob.pieces += 1;
    }

    /// From here on only holders keep the blob: with none, it goes.
    pub(crate) fn end_upload(&mut self, blob: Blob) {
        self.holds.push((blob, 0));
    }

    pub(crate) fn hold(&mut self, queue: u64, chunk: u64, blob: Blob) {
        let mut value = Vec::new();
        blob.write(&mut value);
        self.put(Kind::Hold.of(queue).and(chunk), value);
        self.holds.push((blob, 1));
    }

    pub(crate) fn release(&mut self, queue: u64, chunk: u64, blob: Blob) {
        self.delete(Kind::Hold.of(queue).and(chunk));
        self.holds.push((blob, -1));
    }

    /// Releases whatever a deleted queue still holds, over the commits that follow.
    pub(crate) fn release_all(&mut self, queue: u64) {
        self.put(Kind::Grave.of(queue), Vec::new());
        self.graves.push(queue);
    }
}

/// Deleted queues whose holds are still to be released, each with the chunk to go on from.
#[derive(Debug, Default)]
pub(crate) struct Graveyard(VecDeque<(u64, u64)>);

impl Graveyard {
    /// Finds the graves of an earlier run, and drops the uploads that it never finished.
    pub(crate) fn recover(store: &Store, batch: &mut Batch) -> Result<Self, StoreError> {
        store.scan_all(Kind::Upload, |blob, _| {
            batch.delete(Kind::Upload.of(blob));
            batch.delete_range(Kind::Piece.of(blob)..Kind::Piece.of(blob + 1));
            Ok(())
        })?;
        let mut graves = VecDeque::new();
        store.scan_all(Kind::Grave, |queue, _| {
            graves.push_back((queue, 0));
            Ok(())
        })?;
        Ok(Self(graves))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Completes `batch` with some of the graves' releases, and with every changed holder count.
    pub(crate) fn settle_holds(&mut self, store: &Store, batch: &mut Batch) -> Result<(), StoreError> {
        self.sweep(store, batch)?;
        // The new graves wait for the next commit, when the disk shows what they still hold.
        self.0.extend(batch.graves.drain(..).map(|queue| (queue, 0)));
        let mut changes = BTreeMap::new();
        for (blob, change) in batch.holds.drain(..) {
            *changes.entry(blob).or_insert(0) += change;
        }
        for (blob, change) in changes {
            let key = Kind::Holders.of(blob.id);
            let before: i64 = match store.get(&key)? {
                Some(value) => Reader::new(&value, "holder count").number()?,
                None => 0,
            };
            match batch.shared.remove(&blob.id) {
                _ if before > 0 => {}
                Some(chunk) => batch.changes.push(Change::PutChunk(Kind::Piece.of(blob.id).and(0), chunk)),
                None => batch.delete(Kind::Upload.of(blob.id)),
            }
            if before + change > 0 {
                let mut value = Vec::new();
                value.put((before + change).unsigned_abs());
                batch.put(key, value);
            } else {
                batch.delete(key);
                let pieces = u64::from(blob.pieces);
                (0..pieces)
                    .for_each(|at| batch.discard(Kind::Piece.of(blob.id).and(at), blob.length / pieces));
            }
        }
        Ok(())
    }

    fn sweep(&mut self, store: &Store, batch: &mut Batch) -> Result<(), StoreError> {
        let Some((queue, mut from)) = self.0.pop_front() else { return Ok(()) };
        let mut released = 0;
        store.scan(Kind::Hold.of(queue).and(from)..Kind::Hold.of(queue + 1), |key, value| {
            let [chunk] = tail(key)?;
            batch.release(queue, chunk, Blob::read(&mut Reader::new(value, "hold"))?);
            (from, released) = (chunk + 1, released + 1);
            Ok(released < HOLDS_PER_SWEEP)
        })?;
        if released < HOLDS_PER_SWEEP {
            batch.delete(Kind::Grave.of(queue));
        } else {
            self.0.push_back((queue, from));
        }
        Ok(())
    }
}
