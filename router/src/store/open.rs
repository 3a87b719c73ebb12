//! Opening the store for a node, and recovering from a crash.

use std::path::Path;
use std::sync::atomic::AtomicUsize;

use parking_lot::{Mutex, RwLock};
use rocksdb::DB;

use super::batch::Batch;
use super::directory::Directory;
use super::encoding::Reader;
use super::journal::{self, JournalFiles, Tail};
use super::keys::Kind;
use super::room::Patience;
use super::tuning::{self, Shares};
use super::{Replica, Store, Survey, Watermark};
use crate::StoreError;

impl Store {
    /// `memory` is the store's share, for recent changes, memtables and blocks.
    pub(crate) fn open(path: &Path, memory: usize) -> Result<Self, StoreError> {
        let directory = Directory::open(path)?;
        if path.join(Replica::LOG_FOLDER).join(Replica::MEMBER_MARK).exists() {
            return Err(StoreError::Member(path.into()));
        }
        Self::open_in(directory, memory)
    }

    pub(super) fn open_in(directory: Directory, memory: usize) -> Result<Self, StoreError> {
        let (folder, is_new, shares) = (directory.database(), directory.is_new(), Shares::of(memory));
        // Opening to write removes the tables that a cut manifest has lost, so any refusal comes first.
        let mut survey = if is_new { Survey::default() } else { Self::survey(&directory)? };
        survey.repair()?;
        let (options, families) = tuning::options(shares, is_new)?;
        let db =
            DB::open_cf_descriptors(&options, &folder, families).map_err(|error| survey.explain(error))?;
        let mut store = Self::around(db, directory, shares);
        let journal = if is_new {
            let journal = JournalFiles::create(&folder, 0)?;
            store.directory.record_format()?;
            journal
        } else {
            let tail = store.replay(&mut survey, |number, it| store.apply(Some(number), Batch::read(it)?))?;
            survey.warn();
            store.apply(Some(tail.last + 1), Batch::default())?;
            store.flush()?;
            JournalFiles::resume(&folder, &tail)?
        };
        store.journal = Mutex::new(Ok(journal));
        store.watermark = Some(Watermark::begin(&folder)?);
        Ok(store)
    }

    /// One that cannot be written yet.
    pub(super) fn around(db: DB, directory: Directory, shares: Shares) -> Self {
        Self {
            shredder: Mutex::default(),
            journal: Mutex::new(Err(StoreError::Database("the store is open only to be read".to_owned()))),
            recent: RwLock::default(),
            debris: Mutex::default(),
            shared_chunks: Mutex::default(),
            watermark: None,
            shares,
            patience: Patience::default(),
            unflushed: AtomicUsize::new(0),
            db,
            directory,
        }
    }

    /// Visits the transcripts that the tables lack, and tells the survey how the journal ends.
    pub(super) fn replay(
        &self,
        survey: &mut Survey,
        visit: impl FnMut(u64, &[u8]) -> Result<(), StoreError>,
    ) -> Result<Tail, StoreError> {
        let folder = self.directory.database();
        let tail = journal::replay(&folder, self.stored_number()?, survey.synced_batch(), visit)?;
        survey.note_journal(tail.file(&folder), tail.is_torn, tail.is_cut);
        Ok(tail)
    }

    /// The number of the journal's last batch that RocksDB has.
    pub(super) fn stored_number(&self) -> Result<u64, StoreError> {
        self.get(&Kind::Journal.of(0))?.map_or(Ok(0), |it| Reader::new(&it, "batch number").number())
    }
}
