//! The changes of one commit, as plain puts and deletes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::blob::Blob;
use super::chunk::{Chunk, reference_to};
use super::keys::Key;

#[derive(Debug)]
pub(crate) enum Change {
    Put(Key, Vec<u8>),
    /// Shares the cache's copy, so that nothing is copied under a host's lock. The store must not have the key yet.
    PutChunk(Key, Arc<Chunk>),
    Delete(Key),
    DeleteRange(Range<Key>),
}

#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub(super) changes: Vec<Change>,
    /// Changes to holder counts. The journal turns them into puts and deletes.
    pub(super) holds: Vec<(Blob, i64)>,
    /// Chunks that are stored as blobs, by blob id. Each is written when it gets its first holder.
    pub(super) shared: HashMap<u64, Arc<Chunk>>,
    pub(super) graves: Vec<u64>,
    /// The size of the chunks and pieces that it discards.
    pub(super) dead_bytes: u64,
}

impl Batch {
    pub(crate) fn put(&mut self, key: Key, value: Vec<u8>) {
        self.changes.push(Change::Put(key, value));
    }

    pub(crate) fn put_chunk(&mut self, key: Key, chunk: Arc<Chunk>) {
        match chunk.shared() {
            Some(blob) => {
                self.put(key, reference_to(blob));
                self.shared.insert(blob.id, chunk);
            }
            None => self.changes.push(Change::PutChunk(key, chunk)),
        }
    }

    pub(crate) fn delete(&mut self, key: Key) {
        self.changes.push(Change::Delete(key));
    }

    /// Deletes a chunk or a piece of about that size.
    pub(crate) fn discard(&mut self, key: Key, bytes: u64) {
        self.delete(key);
        self.dead_bytes += bytes;
    }

    pub(crate) fn delete_range(&mut self, keys: Range<Key>) {
        self.changes.push(Change::DeleteRange(keys));
    }

    pub(crate) fn append(&mut self, other: &mut Self) {
        self.changes.append(&mut other.changes);
        self.holds.append(&mut other.holds);
        self.shared.extend(other.shared.drain());
        self.graves.append(&mut other.graves);
        self.dead_bytes += std::mem::take(&mut other.dead_bytes);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.holds.is_empty()
    }

    /// About how many bytes the journal takes for it.
    pub(crate) fn size(&self) -> usize {
        let value = |change: &Change| match change {
            Change::Put(_, value) => value.len(),
            Change::PutChunk(_, chunk) => chunk.bytes().len(),
            Change::Delete(_) | Change::DeleteRange(_) => 0,
        };
        self.changes.iter().map(|change| 40 + value(change)).sum()
    }
}
