//! Reading a store that no node is using, without changing a byte of it.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rocksdb::properties::{CUR_SIZE_ALL_MEM_TABLES, LIVE_SST_FILES_SIZE};
use rocksdb::{DB, InfoLogger, LogLevel, ReadOptions};

use super::directory::{Directory, is_numbered, unusable};
use super::keys::Family;
use super::open::recover;
use super::{Store, failed, tuning};
use crate::StoreError;

/// A fifth is for blocks. The log is replayed into memory whatever this says, and has a bound of its own.
const MEMORY: usize = 80 << 20;

/// Also tells whether the log ends in a torn write.
pub(super) fn open_to_read(directory: &Directory) -> Result<(DB, bool), StoreError> {
    let path = directory.database();
    let missing = |what| StoreError::Database(format!("{} {what}", path.display()));
    // The crate would create the folder.
    if !path.is_dir() {
        return Err(missing("is missing"));
    }
    let has_log = has_log(&path).map_err(|cause| unusable(&directory.path, cause))?;
    // The error for a damaged log does not say which it is. RocksDB's warning begins with that.
    let damaged_log = Arc::new(Mutex::new(String::new()));
    let (db, tear) = recover(|recovery| {
        let damaged_log = Arc::clone(&damaged_log);
        damaged_log.lock().clear();
        let logger = InfoLogger::new_callback_logger(LogLevel::Warn, move |_, warning| {
            if let Some((start, _)) = warning.split_once(".log: dropping ") {
                *damaged_log.lock() = format!(" in {}.log", start.rsplit('/').next().unwrap_or(start));
            }
        });
        // These must be the node's own options. RocksDB 11.8 crashes on a read-only open that does not
        // set `track_and_verify_wals_in_manifest`, if the manifest tracks a log.
        let (mut options, families) = tuning::options(MEMORY, false, recovery);
        options.set_info_logger(logger);
        DB::open_cf_descriptors_read_only(&options, &path, families, false)
    })
    .map_err(|error| StoreError::Database(error.into_string() + &damaged_log.lock()))?;
    // There always is an open log, and the manifest tracks only closed ones.
    if !has_log {
        return Err(missing("has no write-ahead log (a file that ends in .log), so its newest data is lost"));
    }
    Ok((db, tear.is_some()))
}

/// It opens every file, since RocksDB would report one that may not be read as if it were damaged.
fn has_log(database: &Path) -> io::Result<bool> {
    let mut found = false;
    for entry in fs::read_dir(database)? {
        let entry = entry?;
        File::open(entry.path())?;
        found |= is_numbered(&entry.file_name().to_string_lossy(), "", ".log");
    }
    Ok(found)
}

impl Store {
    /// Also tells whether the log ends in a torn write. Damage is [`StoreError::Database`].
    pub(crate) fn open_to_read(path: &Path) -> Result<(Self, bool), StoreError> {
        let directory = Directory::open_to_read(path)?;
        let (db, is_torn) = open_to_read(&directory)?;
        Ok((
            Self {
                db,
                durability: super::Durability::Own,
                debris: Mutex::default(),
                shredder: Mutex::default(),
                directory,
            },
            is_torn,
        ))
    }

    /// About how many bytes its records take.
    pub(crate) fn size(&self, family: Family) -> u64 {
        let property = |name| self.db.property_int_value_cf(self.handle(family), name).ok().flatten();
        [LIVE_SST_FILES_SIZE, CUR_SIZE_ALL_MEM_TABLES].into_iter().filter_map(property).sum()
    }

    /// Visits every record, whatever its key. RocksDB verifies the checksum of each block that it reads.
    pub(crate) fn scan_family(
        &self,
        family: Family,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        let mut iterator = self.db.raw_iterator_cf_opt(self.handle(family), options);
        iterator.seek_to_first();
        while let Some((key, value)) = iterator.item() {
            visit(key, value)?;
            iterator.next();
        }
        iterator.status().map_err(failed)
    }
}
