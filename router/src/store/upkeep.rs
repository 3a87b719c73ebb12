//! What the store does between commits.

use super::Store;
use crate::StoreError;

/// A smaller journal is not worth a flush.
const LEAST_JOURNAL_BYTES: u64 = 8 << 20;

impl Store {
    /// Writes the recent changes back, and gives back what space it should. Call it about once a second, on a
    /// thread that may block.
    pub(crate) fn reclaim(&self, should_stop: impl Fn() -> bool) -> Result<(), StoreError> {
        // RocksDB removes files in the background, so some go only after the last compaction has returned.
        let mut shredder = std::mem::take(&mut *self.shredder.lock());
        shredder.shred(&should_stop);
        drop(shredder);
        let tidy = || {
            self.write_back()?;
            self.note_manifest();
            let is_idle = self.debris.lock().look_if_idle();
            if is_idle && self.journal_size() >= LEAST_JOURNAL_BYTES {
                self.empty_journal()?;
            }
            self.compact_debris(should_stop)
        };
        match tidy() {
            Err(StoreError::Stopping) => Ok(()),
            tidied => tidied,
        }
    }

    /// Ends any compaction, so that closing does not wait for it. RocksDB flushes first. Nothing may be
    /// committed afterwards.
    pub(crate) fn stop_compacting(&self) {
        self.db.cancel_all_background_work(false);
        self.note_manifest();
    }
}
