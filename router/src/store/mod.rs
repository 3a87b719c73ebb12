//! The data directory, and everything about how data lies in it.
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
mod journal;
pub(crate) mod keys;
pub(crate) mod load;
mod offline;
mod open;
mod read;
mod recent;
mod reclaim;
mod replica;
mod restore;
mod room;
mod sharing;
mod shredder;
mod stall;
#[cfg(test)]
mod tests;
mod transcript;
mod tuning;
mod upkeep;
mod write;

use std::sync::atomic::AtomicUsize;

use parking_lot::{Mutex, RwLock};
use rocksdb::properties::PropName;
use rocksdb::{ColumnFamily, DB, ErrorKind};

pub use self::checkpoint::Checkpoint;
use self::directory::Directory;
pub use self::files::{Survey, Watermark};
use self::journal::JournalFiles;
use self::keys::{Family, Key};
use self::recent::Recent;
use self::reclaim::Debris;
pub use self::replica::{Journal, Replica};
pub use self::restore::Restore;
use self::room::Patience;
use self::sharing::SharedChunks;
use self::shredder::Shredder;
pub use self::stall::write_after_stall;
use self::tuning::Shares;
use crate::StoreError;

const LOG_FAMILY: &str = "log";

/// Locks are taken in the order of the fields.
pub(crate) struct Store {
    shredder: Mutex<Shredder>,
    /// Or why nothing can be committed.
    journal: Mutex<Result<JournalFiles, StoreError>>,
    recent: RwLock<Recent>,
    debris: Mutex<Debris>,
    shared_chunks: Mutex<SharedChunks>,
    /// None if the store is open only to be read.
    watermark: Option<Watermark>,
    shares: Shares,
    patience: Patience,
    /// The bytes that have gone to the memtables since the store last had them flushed.
    unflushed: AtomicUsize,
    db: DB,
    // Declared last, so that the lock outlives the database.
    pub(crate) directory: Directory,
}

fn failed(error: rocksdb::Error) -> StoreError {
    StoreError::Database(error.into_string())
}

impl Store {
    fn failed(&self, error: rocksdb::Error) -> StoreError {
        match error.kind() {
            ErrorKind::ShutdownInProgress => StoreError::Stopping,
            ErrorKind::IOError if error.as_ref().contains("No space left on device") => {
                StoreError::NoRoom(error.into_string())
            }
            _ => files::blame_table(self.db.path(), error),
        }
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

    fn property(&self, family: Family, name: &PropName) -> Option<u64> {
        self.db.property_int_value_cf(self.handle(family), name).ok().flatten()
    }

    fn note_manifest(&self) {
        self.watermark.iter().for_each(Watermark::note_manifest);
    }
}
