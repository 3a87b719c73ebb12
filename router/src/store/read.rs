//! Reading what is committed: the recent changes, over what RocksDB has.

use std::ops::{Deref, Range};

use rocksdb::{DBPinnableSlice, DBRawIterator, ReadOptions};

use super::Store;
use super::keys::{Family, Key, Kind, tail};
use super::recent::{Overlay, Recent, Value};
use crate::StoreError;

/// Up to this many keys are likely to share their block with other queues', so that is cached.
const MOST_CACHED: u64 = 16;
/// Up to this many are looked up one by one. A scan opens every recent table, and so costs more as the store
/// grows; a look-up opens only those that may have its key.
const MOST_LOOKED_UP: u64 = 4;

pub(crate) enum Found<'a> {
    Recent(Value),
    Stored(DBPinnableSlice<'a>),
}

impl Deref for Found<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Recent(value) => value,
            Self::Stored(value) => value,
        }
    }
}

impl Store {
    pub(crate) fn get(&self, key: &Key) -> Result<Option<Found<'_>>, StoreError> {
        self.get_with(&read_options(key), key)
    }

    fn get_with(&self, options: &ReadOptions, key: &Key) -> Result<Option<Found<'_>>, StoreError> {
        if let Some(value) = self.recent.read().get(key) {
            return Ok(value.map(Found::Recent));
        }
        let value = self.db.get_pinned_cf_opt(self.family(key), key.bytes(), options);
        value.map(|value| value.map(Found::Stored)).map_err(|error| self.failed(error))
    }

    /// Visits keys and values in order, as of one commit, for as long as `visit` returns true.
    pub(crate) fn scan(
        &self,
        keys: Range<Key>,
        visit: impl FnMut(&[u8], &[u8]) -> Result<bool, StoreError>,
    ) -> Result<(), StoreError> {
        self.scan_with(read_options(&keys.start), keys, visit)
    }

    /// Visits the keys that add one of `numbers` to `prefix`, in order, but perhaps not as of one commit. Returns
    /// false if `visit` did.
    pub(super) fn scan_numbers(
        &self,
        prefix: Key,
        numbers: Range<u64>,
        mut visit: impl FnMut(u64, &[u8]) -> Result<bool, StoreError>,
    ) -> Result<bool, StoreError> {
        let count = numbers.end.saturating_sub(numbers.start);
        let options = if count <= MOST_CACHED { ReadOptions::default() } else { read_options(&prefix) };
        let mut goes_on = true;
        if count > MOST_LOOKED_UP {
            self.scan_with(options, prefix.and(numbers.start)..prefix.and(numbers.end), |key, value| {
                let [number] = tail(key)?;
                visit(number, value).inspect(|answer| goes_on = *answer)
            })?;
            return Ok(goes_on);
        }
        for number in numbers {
            if let Some(value) = self.get_with(&options, &prefix.and(number))?
                && !visit(number, &value)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn scan_with(
        &self,
        mut options: ReadOptions,
        keys: Range<Key>,
        visit: impl FnMut(&[u8], &[u8]) -> Result<bool, StoreError>,
    ) -> Result<(), StoreError> {
        // Without a bound, the iterator would walk every tombstone beyond the last key.
        options.set_iterate_upper_bound(keys.end.bytes());
        let (mut stored, overlay) =
            self.snapshot(keys.start.family(), options, |recent| recent.within(&keys));
        stored.seek(keys.start.bytes());
        self.merge(stored, overlay, visit)
    }

    /// Visits every owner and value of a kind whose keys hold nothing but the owner.
    pub(crate) fn scan_all(
        &self,
        kind: Kind,
        mut visit: impl FnMut(u64, &[u8]) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        self.scan(kind.of(0)..kind.of(u64::MAX), |key, value| {
            let [owner] = tail(key)?;
            visit(owner, value).map(|()| true)
        })
    }

    /// Visits every record, whatever its key. RocksDB verifies the checksum of each block that it reads.
    pub(crate) fn scan_family(
        &self,
        family: Family,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        let (mut stored, overlay) = self.snapshot(family, options, |recent| recent.of_family(family));
        stored.seek_to_first();
        self.merge(stored, overlay, |key, value| visit(key, value).map(|()| true))
    }

    /// Under one hold of the lock, no write-back comes between the two.
    fn snapshot(
        &self,
        family: Family,
        options: ReadOptions,
        copy: impl FnOnce(&Recent) -> Overlay,
    ) -> (DBRawIterator<'_>, Overlay) {
        let recent = self.recent.read();
        (self.db.raw_iterator_cf_opt(self.handle(family), options), copy(&recent))
    }

    fn merge(
        &self,
        mut stored: DBRawIterator<'_>,
        Overlay { values, gaps }: Overlay,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool, StoreError>,
    ) -> Result<(), StoreError> {
        let mut values = values.into_iter().peekable();
        loop {
            let item = stored.item();
            // Going on with the recent values would pass over what could not be read.
            if item.is_none() {
                stored.status().map_err(|error| self.failed(error))?;
            }
            let mut is_replaced = false;
            while let Some((key, value)) =
                values.next_if(|it| item.is_none_or(|(key, _)| it.0.bytes() <= key))
            {
                is_replaced = item.is_some_and(|(stored, _)| stored == key.bytes());
                if !value.map_or(Ok(true), |value| visit(key.bytes(), &value))? {
                    return Ok(());
                }
            }
            let Some((key, value)) = item else { return Ok(()) };
            match gaps.around(key) {
                Some(end) => stored.seek(end.bytes()),
                None if is_replaced || visit(key, value)? => stored.next(),
                None => return Ok(()),
            }
        }
    }
}

fn read_options(key: &Key) -> ReadOptions {
    let mut options = ReadOptions::default();
    // Bodies have a cache of their own.
    options.fill_cache(key.family() == Family::State);
    options
}
