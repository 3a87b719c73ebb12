//! Waiting for room on a disk that something else has filled.
//!
//! A write that found no room has confirmed nothing, and can be made again. RocksDB refuses writes after a flush that
//! found none, and takes them again by itself once it has finished that flush.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

use super::Store;
use crate::StoreError;

const PAUSE: Duration = Duration::from_millis(100);
/// More than any write needs. RocksDB asks for a memtable's size before it goes on.
const AMPLE_BYTES: u64 = 512 << 20;
/// After this many tries with that much free, waiting is no cure. RocksDB looks every 5 s.
const MOST_TRIES_WITH_ROOM: u32 = 300;

#[derive(Default)]
pub(super) struct Patience {
    is_wanted: AtomicBool,
    waiting_threads: AtomicUsize,
}

impl Store {
    /// Whether a write waits for room, or fails at once. It does not wait until this is called.
    pub(crate) fn wait_for_room(&self, is_wanted: bool) {
        self.patience.is_wanted.store(is_wanted, Relaxed);
    }

    pub(crate) fn is_waiting_for_room(&self) -> bool {
        self.patience.waiting_threads.load(Relaxed) > 0
    }

    /// Repeats `write` for as long as it finds no room.
    pub(super) fn patiently<T>(
        &self,
        mut write: impl FnMut() -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let Patience { is_wanted, waiting_threads } = &self.patience;
        let must_wait =
            |result: &Result<T, _>| matches!(result, Err(StoreError::NoRoom(_))) && is_wanted.load(Relaxed);
        let mut result = write();
        if !must_wait(&result) {
            return result;
        }
        if let (0, Err(error)) = (waiting_threads.fetch_add(1, Relaxed), &result) {
            let mib = self.shares.log_memtable().div_ceil(1 << 20);
            tracing::error!(cause = %error, "the disk is full: storing waits for room, and may need {mib} MiB of it");
        }
        let mut tries_with_room = 0;
        while must_wait(&result) && tries_with_room < MOST_TRIES_WITH_ROOM {
            thread::sleep(PAUSE);
            tries_with_room += u32::from(self.directory.free_bytes() >= Some(AMPLE_BYTES));
            result = write();
        }
        if waiting_threads.fetch_sub(1, Relaxed) == 1 && result.is_ok() {
            tracing::info!("storing goes on");
        }
        result
    }
}
