//! RocksDB, and everything about how data lies in it.
//!
//! Nothing is written except as a [`Batch`](batch::Batch), in one synced write.

pub(crate) mod batch;
pub(crate) mod blob;
mod checkpoint;
pub(crate) mod chunk;
mod directory;
pub(crate) mod encoding;
mod files;
pub(crate) mod groups;
pub(crate) mod keys;
pub(crate) mod load;
mod offline;
mod open;
mod reclaim;
mod replica;
mod restore;
mod shredder;
mod transcript;
mod tuning;

use std::ops::Range;

use parking_lot::Mutex;
use rocksdb::{
    ColumnFamily, DB, DBPinnableSlice, ErrorKind, FlushOptions, ReadOptions, WriteBatch, WriteOptions,
};

use self::batch::Batch;
pub use self::checkpoint::Checkpoint;
use self::directory::Directory;
pub use self::files::{Survey, Watermark};
use self::keys::{Family, Key, Kind, tail};
use self::reclaim::Debris;
pub use self::replica::{Journal, Replica};
pub use self::restore::Restore;
use self::shredder::Shredder;
use self::transcript::Step;
use crate::StoreError;

const LOG_FAMILY: &str = "log";

/// What keeps a write through a crash.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Durability {
    /// RocksDB's write-ahead log.
    Own,
    /// A cluster's log.
    Replicated,
}

pub(crate) struct Store {
    db: DB,
    durability: Durability,
    /// None if the store is open only to be read.
    watermark: Option<Watermark>,
    debris: Mutex<Debris>,
    shredder: Mutex<Shredder>,
    // Declared last, so that the lock outlives the database.
    pub(crate) directory: Directory,
}

fn failed(error: rocksdb::Error) -> StoreError {
    StoreError::Database(error.into_string())
}

impl Store {
    fn failed(&self, error: rocksdb::Error) -> StoreError {
        files::blame_table(self.db.path(), error)
    }

    fn family(&self, key: &Key) -> &ColumnFamily {
        self.handle(key.family())
    }

    fn handle(&self, family: Family) -> &ColumnFamily {
        let name = match family {
            Family::State => rocksdb::DEFAULT_COLUMN_FAMILY_NAME,
            Family::Log => LOG_FAMILY,
        };
        self.db.cf_handle(name).expect("both families are opened with the database")
    }

    /// Writes and syncs the batch, all or nothing. Returns about how many bytes that took.
    pub(crate) fn commit(&self, batch: Batch) -> Result<usize, StoreError> {
        let size = batch.size();
        self.write(batch.steps(), size, batch.dead_bytes).map(|()| size)
    }

    fn write<'a>(
        &self,
        steps: impl Iterator<Item = Step<'a>>,
        size: usize,
        dead_bytes: u64,
    ) -> Result<(), StoreError> {
        let (mut write, mut debris) = (WriteBatch::with_capacity_bytes(size), Debris::of(dead_bytes));
        for step in steps {
            self.note_debris(&step, &mut debris);
            match step {
                Step::Put(key, value) => write.put_cf(self.family(&key), key.bytes(), value),
                Step::Delete(key) => write.delete_cf(self.family(&key), key.bytes()),
                Step::DeleteRange(start, end) => {
                    write.delete_range_cf(self.family(&start), start.bytes(), end.bytes());
                }
            }
        }
        let mut options = WriteOptions::default();
        options.set_sync(self.durability == Durability::Own);
        options.disable_wal(self.durability == Durability::Replicated);
        let first = (!write.is_empty()).then(|| self.db.latest_sequence_number() + 1);
        self.db.write_opt(write, &options).map_err(|error| self.failed(error))?;
        if let (Durability::Own, Some(watermark), Some(first)) = (self.durability, &self.watermark, first) {
            watermark.note_write(first);
        }
        self.debris.lock().add(debris);
        Ok(())
    }

    /// Both families together: a replica is whole only so, and a write-ahead log stays until both are.
    fn flush(&self) -> Result<(), StoreError> {
        let families = [Family::State, Family::Log].map(|family| self.handle(family));
        match self.db.flush_cfs_opt(&families, &FlushOptions::default()) {
            Err(error) if error.kind() == ErrorKind::ShutdownInProgress => Err(StoreError::Stopping),
            flushed => flushed.map(|()| self.note_manifest()).map_err(|error| self.failed(error)),
        }
    }

    fn note_manifest(&self) {
        self.watermark.iter().for_each(Watermark::note_manifest);
    }

    pub(crate) fn get(&self, key: &Key) -> Result<Option<DBPinnableSlice<'_>>, StoreError> {
        self.db
            .get_pinned_cf_opt(self.family(key), key.bytes(), &read_options(key))
            .map_err(|error| self.failed(error))
    }

    /// Visits keys and values in order, for as long as `visit` returns true.
    pub(crate) fn scan(
        &self,
        keys: Range<Key>,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool, StoreError>,
    ) -> Result<(), StoreError> {
        let mut options = read_options(&keys.start);
        // Without a bound, the iterator would walk every tombstone beyond the last key.
        options.set_iterate_upper_bound(keys.end.bytes());
        let mut iterator = self.db.raw_iterator_cf_opt(self.family(&keys.start), options);
        iterator.seek(keys.start.bytes());
        while let Some((key, value)) = iterator.item() {
            if !visit(key, value)? {
                break;
            }
            iterator.next();
        }
        iterator.status().map_err(|error| self.failed(error))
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
}

fn read_options(key: &Key) -> ReadOptions {
    let mut options = ReadOptions::default();
    // Bodies have a cache of their own.
    options.fill_cache(key.family() == Family::State);
    options
}
