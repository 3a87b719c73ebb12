//! A batch's way to the tables: into the journal, among the recent changes, and later to RocksDB.
//!
//! RocksDB logs nothing itself. Both families are flushed in one step, so after a crash the tables are as of some
//! earlier batch, whose number they hold. The journal has the rest.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLockUpgradableReadGuard;
use rocksdb::properties::NUM_IMMUTABLE_MEM_TABLE;
use rocksdb::{ErrorKind, FlushOptions, WriteBatch};

use super::Store;
use super::batch::Batch;
use super::encoding::Put;
use super::journal::JournalFiles;
use super::keys::{Family, Kind};
use super::recent::{Recent, Step};
use super::reclaim::Debris;
use super::shredder::free_in_steps;
use super::stall::write_after_stall;
use crate::StoreError;

/// About what RocksDB's batch takes for a change, besides its value.
const CHANGE_BYTES: usize = 48;

impl Store {
    /// After an error the files and their numbers are in doubt, so every later use gets that error too.
    fn with_journal<T>(
        &self,
        work: impl FnOnce(&mut JournalFiles) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut journal = self.journal.lock();
        let result = journal.as_mut().map_err(|error| error.clone()).and_then(work);
        result.inspect_err(|error| *journal = Err(error.clone()))
    }

    /// Writes and syncs the batch, all or nothing. Returns about how many bytes that took.
    pub(crate) fn commit(&self, batch: Batch) -> Result<usize, StoreError> {
        self.with_journal(|journal| {
            let is_flush_due = self.unflushed.load(Relaxed) >= self.shares.unflushed;
            if is_flush_due || journal.used() >= self.shares.journal_file {
                self.make_way(journal)?;
                self.patiently(|| journal.switch())?;
            }
            let (number, size) = (self.patiently(|| journal.append(&batch))?, batch.size());
            self.watermark.iter().for_each(|watermark| watermark.note_batch(number));
            self.apply(Some(number), batch).map(|()| size)
        })
    }

    /// Has reads see a batch that the journal keeps under that number, or else that a cluster's log keeps.
    pub(super) fn apply(&self, number: Option<u64>, batch: Batch) -> Result<(), StoreError> {
        let mut recent = self.recent.write();
        recent.add(batch);
        recent.number = number.or(recent.number);
        let is_full = recent.is_full(self.shares.recent);
        drop(recent);
        if is_full { self.write_back() } else { Ok(()) }
    }

    pub(crate) fn write_back(&self) -> Result<(), StoreError> {
        self.patiently(|| self.try_write_back())
    }

    /// Moves the recent changes to RocksDB's memtables. Reads go on meanwhile, and commits wait.
    pub(super) fn try_write_back(&self) -> Result<(), StoreError> {
        let recent = self.recent.upgradable_read();
        if recent.is_empty() {
            return Ok(());
        }
        let mut debris = Debris::default();
        let build = || {
            debris = Debris::of(recent.dead_bytes, recent.written);
            self.write_batch(&recent, &mut debris)
        };
        write_after_stall(&self.db, false, build).map_err(|error| self.failed(error))?;
        self.debris.lock().add(debris);
        self.unflushed.fetch_add(recent.bytes, Relaxed);
        // They are freed outside the lock.
        let written = std::mem::take(&mut *RwLockUpgradableReadGuard::upgrade(recent));
        drop(written);
        Ok(())
    }

    fn write_batch(&self, recent: &Recent, debris: &mut Debris) -> WriteBatch {
        let mut number = Vec::new();
        let stamp = recent.number.map(|it| {
            number.put(it);
            Step::Put(Kind::Journal.of(0), &number)
        });
        let mut write = WriteBatch::with_capacity_bytes(recent.bytes + CHANGE_BYTES * (recent.count() + 1));
        for step in recent.steps().chain(stamp) {
            self.note_debris(&step, debris);
            match step {
                Step::Put(key, value) => write.put_cf(self.family(&key), key.bytes(), value),
                Step::Delete(key) => write.delete_cf(self.family(&key), key.bytes()),
                Step::DeleteRange(start, end) => {
                    write.delete_range_cf(self.family(&start), start.bytes(), end.bytes());
                }
            }
        }
        write
    }

    /// Returns once the tables hold all that is committed.
    pub(super) fn flush(&self) -> Result<(), StoreError> {
        self.begin_flush(true).map(|()| self.note_manifest())
    }

    fn begin_flush(&self, wait: bool) -> Result<(), StoreError> {
        self.write_back()?;
        self.unflushed.store(0, Relaxed);
        self.patiently(|| self.flush_memtables(wait))
    }

    fn flush_memtables(&self, wait: bool) -> Result<(), StoreError> {
        let mut options = FlushOptions::default();
        options.set_wait(wait);
        match self.db.flush_cfs_opt(&Family::ALL.map(|family| self.handle(family)), &options) {
            // RocksDB has stopped writes until another flush ends.
            Err(error) if error.kind() == ErrorKind::TryAgain && !wait => self.flush_memtables(true),
            flushed => flushed.map_err(|error| self.failed(error)),
        }
    }

    /// Returns once the tables hold all of the older file, and begins to flush the live one.
    fn make_way(&self, journal: &JournalFiles) -> Result<(), StoreError> {
        // The older file's flush was begun so too. A memtable is counted until the manifest has its table.
        let is_flushed = |family| self.property(family, NUM_IMMUTABLE_MEM_TABLE) == Some(0);
        let must_wait = !Family::ALL.into_iter().all(is_flushed);
        // The number is that of the next file's opening, which changes nothing.
        self.apply(Some(journal.next_number()), Batch::default())?;
        self.begin_flush(must_wait)
    }

    pub(super) fn journal_size(&self) -> u64 {
        self.journal.lock().as_ref().map_or(0, JournalFiles::size)
    }

    /// Flushes, and frees the journal's space. Commits go on meanwhile.
    pub(super) fn empty_journal(&self) -> Result<(), StoreError> {
        self.empty_older_file()?;
        self.with_journal(|journal| {
            self.make_way(journal)?;
            self.patiently(|| journal.switch())
        })?;
        self.empty_older_file()
    }

    fn empty_older_file(&self) -> Result<(), StoreError> {
        let opening = self.with_journal(|journal| Ok(journal.opening()))?;
        self.flush()?;
        free_in_steps(|bytes| self.with_journal(|journal| journal.cut_older(opening, bytes)))
    }
}
