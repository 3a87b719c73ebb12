//! Reading a store that no node is using, without changing a byte of it.

use std::fs::{self, File};
use std::path::Path;

use rocksdb::DB;
use rocksdb::properties::{CUR_SIZE_ALL_MEM_TABLES, LIVE_SST_FILES_SIZE};

use super::batch::Batch;
use super::directory::{Directory, unusable};
use super::keys::Family;
use super::tuning::{self, Shares};
use super::{Store, Survey};
use crate::StoreError;

/// A sixth is for blocks. The journal is replayed into memory whatever this says, and has a bound of its own.
const MEMORY: usize = 80 << 20;

impl Store {
    /// Damage is [`StoreError::Database`].
    pub(crate) fn open_to_read(path: &Path) -> Result<(Self, Survey), StoreError> {
        let (store, mut survey) = Self::open_tables(Directory::open_to_read(path)?)?;
        store.replay(&mut survey, |_, it| Batch::read(it).map(|batch| store.recent.write().add(batch)))?;
        Ok((store, survey))
    }

    /// Finds whatever would keep a node from starting.
    pub(super) fn survey(directory: &Directory) -> Result<Survey, StoreError> {
        let (store, mut survey) = Self::open_tables(Directory::unlocked(&directory.path))?;
        store.replay(&mut survey, |_, _| Ok(())).map(|_| survey)
    }

    fn open_tables(directory: Directory) -> Result<(Self, Survey), StoreError> {
        let (folder, shares) = (directory.database(), Shares::of(MEMORY));
        let mut survey = Survey::of_tables(&folder)?;
        // RocksDB would report a file that may not be read as if it were damaged.
        let open_all = || fs::read_dir(&folder)?.try_for_each(|entry| File::open(entry?.path()).map(drop));
        open_all().map_err(|cause| unusable(&directory.path, cause))?;
        let folder = survey.readable().map_err(|cause| unusable(&directory.path, cause))?;
        let (options, families) = tuning::options(shares, false)?;
        let db = DB::open_cf_descriptors_read_only(&options, &folder, families, false);
        Ok((Self::around(db.map_err(|error| survey.explain(error))?, directory, shares), survey))
    }

    /// About how many bytes its records take.
    pub(crate) fn size(&self, family: Family) -> u64 {
        let stored = [LIVE_SST_FILES_SIZE, CUR_SIZE_ALL_MEM_TABLES].map(|name| self.property(family, name));
        stored.into_iter().flatten().sum::<u64>() + self.recent.read().bytes_of(family)
    }
}
