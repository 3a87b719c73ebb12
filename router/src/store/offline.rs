//! Reading a store that no node is using, without changing a byte of it.

use std::fs::{self, File};
use std::path::Path;

use parking_lot::Mutex;
use rocksdb::properties::{CUR_SIZE_ALL_MEM_TABLES, LIVE_SST_FILES_SIZE};
use rocksdb::{DB, ReadOptions};

use super::directory::{Directory, unusable};
use super::keys::Family;
use super::{Store, Survey, tuning};
use crate::StoreError;

/// A fifth is for blocks. The log is replayed into memory whatever this says, and has a bound of its own.
const MEMORY: usize = 80 << 20;

pub(super) fn open_to_read(directory: &Directory) -> Result<(DB, Survey), StoreError> {
    let folder = directory.database();
    let mut survey = Survey::of(&folder)?;
    // RocksDB would report a file that may not be read as if it were damaged.
    let open_all = || fs::read_dir(&folder)?.try_for_each(|entry| File::open(entry?.path()).map(drop));
    open_all().map_err(|cause| unusable(&directory.path, cause))?;
    let folder = survey.readable().map_err(|cause| unusable(&directory.path, cause))?;
    // These must be the node's own options. RocksDB 11.8 crashes on a read-only open that does not
    // set `track_and_verify_wals_in_manifest`, if the manifest tracks a log.
    let (options, families) = tuning::options(MEMORY, false, survey.recovery())?;
    let db = DB::open_cf_descriptors_read_only(&options, &folder, families, false);
    Ok((db.map_err(|error| survey.explain(error))?, survey))
}

impl Store {
    /// Damage is [`StoreError::Database`].
    pub(crate) fn open_to_read(path: &Path) -> Result<(Self, Survey), StoreError> {
        let directory = Directory::open_to_read(path)?;
        let (db, survey) = open_to_read(&directory)?;
        Ok((
            Self {
                db,
                durability: super::Durability::Own,
                watermark: None,
                debris: Mutex::default(),
                shredder: Mutex::default(),
                directory,
            },
            survey,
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
        iterator.status().map_err(|error| self.failed(error))
    }
}
