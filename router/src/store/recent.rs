//! The changes that are committed and not yet in RocksDB. Reads see them first.
//!
//! Only a key's last change is kept, so a chunk that is soon consumed never reaches RocksDB.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::batch::{Batch, Change};
use super::chunk::Chunk;
use super::keys::{Family, Key};

/// There is room for one key for each this many bytes. That bounds how long a write-back takes, and what a scan copies.
const BYTES_PER_KEY: usize = 512;

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Bytes(Arc<Vec<u8>>),
    Chunk(Arc<Chunk>),
}

impl Deref for Value {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Chunk(chunk) => chunk.bytes(),
        }
    }
}

#[derive(Debug)]
struct Latest {
    /// None if it is deleted.
    value: Option<Value>,
    /// RocksDB does not have the key, so deleting it leaves nothing to write.
    is_new: bool,
}

/// A change that borrows its value.
pub(super) enum Step<'a> {
    Put(Key, &'a [u8]),
    Delete(Key),
    DeleteRange(Key, Key),
}

/// Deleted ranges by their starts. None touches another.
#[derive(Clone, Debug, Default)]
pub(super) struct Gaps(BTreeMap<Key, Key>);

impl Gaps {
    fn add(&mut self, Range { mut start, mut end }: Range<Key>) {
        while let Some((&low, &high)) = self.0.range(..=end).next_back().filter(|(_, high)| **high >= start) {
            self.0.remove(&low);
            (start, end) = (start.min(low), end.max(high));
        }
        self.0.insert(start, end);
    }

    /// The end of the gap that a key lies in.
    pub(super) fn around(&self, key: &[u8]) -> Option<Key> {
        use std::ops::Bound::{Included, Unbounded};
        let (_, end) = self.0.range::<[u8], _>((Unbounded, Included(key))).next_back()?;
        (key < end.bytes()).then_some(*end)
    }
}

/// A copy of the changes to some keys. The values are later than the gaps.
pub(super) struct Overlay {
    pub(super) values: Vec<(Key, Option<Value>)>,
    pub(super) gaps: Gaps,
}

#[derive(Debug, Default)]
pub(super) struct Recent {
    keys: BTreeMap<Key, Latest>,
    gaps: Gaps,
    /// The size of the values.
    pub(super) bytes: usize,
    /// The size of the chunks and pieces that RocksDB has, and that these changes discard.
    pub(super) dead_bytes: u64,
    /// The size of the chunks and pieces that were put, even if they have gone again.
    pub(super) written: u64,
    /// The journal's number of the last batch.
    pub(super) number: Option<u64>,
}

impl Recent {
    pub(super) fn add(&mut self, batch: Batch) {
        self.dead_bytes += batch.dead_bytes;
        for change in batch.changes {
            match change {
                Change::Put(key, bytes) => self.set(key, Some(Value::Bytes(Arc::new(bytes)))),
                Change::PutChunk(key, chunk) => self.set(key, Some(Value::Chunk(chunk))),
                Change::Delete(key) => self.set(key, None),
                Change::DeleteRange(keys) if keys.is_empty() => {}
                Change::DeleteRange(keys) => {
                    let gone = self.keys.extract_if(keys.clone(), |_, _| true);
                    self.bytes -= gone.filter_map(|(_, it)| it.value).map(|it| it.len()).sum::<usize>();
                    self.gaps.add(keys);
                }
            }
        }
    }

    fn set(&mut self, key: Key, value: Option<Value>) {
        let (size, is_body) = (value.as_deref().map_or(0, <[u8]>::len), key.family() == Family::Log);
        self.bytes += size;
        self.written += if is_body { size as u64 } else { 0 };
        let earlier = match self.keys.entry(key) {
            Entry::Vacant(place) => {
                place.insert(Latest { is_new: matches!(value, Some(Value::Chunk(_))), value });
                None
            }
            Entry::Occupied(place) if value.is_none() && place.get().is_new => place.remove().value,
            Entry::Occupied(mut place) => std::mem::replace(&mut place.get_mut().value, value),
        };
        let freed = earlier.map_or(0, |it| it.len());
        self.bytes -= freed;
        self.dead_bytes = self.dead_bytes.saturating_sub(if is_body { freed as u64 } else { 0 });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count() == 0 && self.number.is_none()
    }

    pub(super) fn count(&self) -> usize {
        self.keys.len() + self.gaps.0.len()
    }

    pub(super) fn is_full(&self, most_bytes: usize) -> bool {
        self.bytes >= most_bytes || self.count() >= most_bytes / BYTES_PER_KEY
    }

    /// None if RocksDB has the answer.
    pub(super) fn get(&self, key: &Key) -> Option<Option<Value>> {
        match self.keys.get(key) {
            Some(latest) => Some(latest.value.clone()),
            None => self.gaps.around(key.bytes()).map(|_| None),
        }
    }

    pub(super) fn within(&self, keys: &Range<Key>) -> Overlay {
        let values = self.keys.range(keys.start..).take_while(|(key, _)| **key < keys.end);
        let gaps = self.gaps.0.range(..keys.end).rev().take_while(|(_, end)| **end > keys.start);
        Overlay {
            values: values.map(|(key, latest)| (*key, latest.value.clone())).collect(),
            gaps: Gaps(gaps.map(|(start, end)| (*start, *end)).collect()),
        }
    }

    pub(super) fn of_family(&self, family: Family) -> Overlay {
        let values = self.keys.iter().filter(|(key, _)| key.family() == family);
        Overlay {
            values: values.map(|(key, it)| (*key, it.value.clone())).collect(),
            gaps: self.gaps.clone(),
        }
    }

    pub(super) fn bytes_of(&self, family: Family) -> u64 {
        let latest = self.keys.iter().filter(|(key, _)| key.family() == family);
        latest.filter_map(|(_, it)| it.value.as_deref()).map(|value| value.len() as u64).sum()
    }

    /// What brings RocksDB up to date.
    pub(super) fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let gaps = self.gaps.0.iter().map(|(start, end)| Step::DeleteRange(*start, *end));
        gaps.chain(self.keys.iter().map(|(key, latest)| match &latest.value {
            Some(value) => Step::Put(*key, value),
            None => Step::Delete(*key),
        }))
    }
}
