//! Opening the store for a node, and recovering from a crash.

use std::path::Path;

use parking_lot::Mutex;
use rocksdb::{DB, DBRecoveryMode, ErrorKind};

use super::directory::Directory;
use super::{Durability, Replica, Store, failed, tuning};
use crate::StoreError;

/// Opens the database. If its log ends in a torn write, that is dropped, and comes back as an error.
pub(super) fn recover(
    open: impl Fn(DBRecoveryMode) -> Result<DB, rocksdb::Error>,
) -> Result<(DB, Option<rocksdb::Error>), rocksdb::Error> {
    // RocksDB's default would drop, in silence, all of the log that follows a bad checksum.
    match open(DBRecoveryMode::AbsoluteConsistency) {
        Err(strict) if strict.kind() == ErrorKind::Corruption => {
            Ok((open(DBRecoveryMode::TolerateCorruptedTailRecords)?, Some(strict)))
        }
        other => Ok((other?, None)),
    }
}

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
        let open = |recovery| {
            let (mut options, families) = tuning::options(memory, directory.is_new(), recovery);
            options.set_atomic_flush(durability == Durability::Replicated);
            DB::open_cf_descriptors(&options, directory.database(), families)
        };
        let (db, tear) = recover(open).map_err(failed)?;
        if let Some(cause) = tear {
            tracing::warn!(%cause, "the log ends in a torn write, which was never confirmed: dropped it");
        }
        if directory.is_new() {
            directory.record_format()?;
        }
        Ok(Self { db, durability, debris: Mutex::default(), shredder: Mutex::default(), directory })
    }
}
