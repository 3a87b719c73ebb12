//! Copying the data of a running router.

use crate::{Checkpoint, Router, StoreError};

impl Router {
    /// The data as of one commit, no earlier than the last that was confirmed before the call. It blocks
    /// its own thread while RocksDB flushes, and no other. A failure leaves the router as it was.
    pub fn checkpoint(&self) -> Result<Checkpoint, StoreError> {
        let store = self.services.store.upgrade().ok_or(StoreError::Stopping)?;
        store.checkpoint(self.services.new_id())
    }
}
