//! Writing to a RocksDB that may have stalled its writers.
//!
//! A writer that waits inside RocksDB is not told when the flush that it waits for finds the disk full. RocksDB's
//! recovery then waits for that writer, and both hang for good. So the waiting is done out here.

use std::thread;
use std::time::Duration;

use rocksdb::{DB, Error, ErrorKind, WriteBatch, WriteOptions};

const PAUSE: Duration = Duration::from_millis(1);

fn is_stalled(result: &Result<(), Error>) -> bool {
    result
        .as_ref()
        .is_err_and(|it| it.kind() == ErrorKind::Incomplete && it.as_ref().ends_with("Write stall"))
}

/// Writes what `build` makes, once any stall has ended. It waits as long as RocksDB's flushes and compactions take.
pub fn write_after_stall(
    db: &DB,
    is_logged: bool,
    mut build: impl FnMut() -> WriteBatch,
) -> Result<(), Error> {
    let write = |batch, is_logged: bool| {
        let mut options = WriteOptions::default();
        options.set_no_slowdown(true);
        options.disable_wal(!is_logged);
        db.write_opt(batch, &options)
    };
    loop {
        let written = write(build(), is_logged);
        if !is_stalled(&written) {
            return written;
        }
        // A write uses up its batch, and an empty one costs nothing to make again.
        while is_stalled(&write(WriteBatch::default(), false)) {
            thread::sleep(PAUSE);
        }
    }
}
