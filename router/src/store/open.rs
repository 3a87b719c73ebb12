//! Opening the store for a node, and recovering from a crash.

use std::path::Path;

use parking_lot::Mutex;
use rocksdb::DB;

use super::directory::Directory;
use super::{Durability, Replica, Store, Survey, Watermark, tuning};
use crate::StoreError;

impl Store {
    /// `memory` is the store's share, for memtables and blocks.
    pub(crate) fn open(path: &Path, memory: usize) -> Result<Self, StoreError> {
        let directory = Directory::open(path)?;
        if path.join(Replica::LOG_FOLDER).join(Replica::MEMBER_MARK).exists() {
            return Err(StoreError::Member(path.into()));
        }
        Self::open_in(directory, memory, Durability::Own)
    }

    pub(super) fn open_in(
        directory: Directory,
        memory: usize,
        durability: Durability,
    ) -> Result<Self, StoreError> {
        let folder = directory.database();
        let survey = if directory.is_new() { Survey::default() } else { Survey::of(&folder)? };
        survey.repair()?;
        let (mut options, families) = tuning::options(memory, directory.is_new(), survey.recovery())?;
        options.set_atomic_flush(durability == Durability::Replicated);
        let db =
            DB::open_cf_descriptors(&options, &folder, families).map_err(|error| survey.explain(error))?;
        survey.warn();
        if directory.is_new() {
            directory.record_format()?;
        }
        let watermark = Some(Watermark::begin(&folder)?);
        Ok(Self {
            db,
            durability,
            watermark,
            debris: Mutex::default(),
            shredder: Mutex::default(),
            directory,
        })
    }
}
