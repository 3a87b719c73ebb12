//! Waiting for room on a disk that something else has filled.
//!
//! A write that found no room has confirmed nothing, and can be made again. RocksDB refuses writes after a flush that
//! found none, and takes them again by itself once it has finished that flush.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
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
    is_waiting: AtomicBool,
}

impl Store {
    /// Whether a write waits for room, or fails at once. It does not wait until this is called.
    pub(crate) fn wait_for_room(&self, is_wanted: bool) {
        self.patience.is_wanted.store(is_wanted, Relaxed);
    }

    /// Repeats `write` for as long as it finds no room.
    pub(super) fn patiently<T>(
        &self,
        mut write: impl FnMut() -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let Patience { is_wanted, is_waiting } = &self.patience;
        let (mut tries_with_room, mut has_waited) = (0, false);
        loop {
            match write() {
                Err(StoreError::NoRoom(cause))
                    if is_wanted.load(Relaxed) && tries_with_room < MOST_TRIES_WITH_ROOM =>
                {
                    if !is_waiting.swap(true, Relaxed) {
                        tracing::error!(cause, "the disk is full: storing waits for room");
                    }
                }
                result => {
                    if has_waited && result.is_ok() && is_waiting.swap(false, Relaxed) {
                        tracing::info!("storing goes on");
                    }
                    return result;
                }
            }
            has_waited = true;
            tries_with_room += u32::from(self.directory.free_bytes() >= Some(AMPLE_BYTES));
            thread::sleep(PAUSE);
        }
    }
}
