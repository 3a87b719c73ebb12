//! Keeps memory that is no longer used from piling up in glibc's allocator.
//!
//! glibc raises its threshold for mapping a block to the largest that it has freed, and then keeps such blocks in
//! the arena of each thread. Nor does it return free pages that lie between blocks in use.

#![expect(unsafe_code, reason = "glibc's allocator is tuned through C functions")]

use std::time::Duration;

/// Under this `memory_limit`, the program and what the arenas keep would take more than the caches leave.
const TIGHT_LIMIT: usize = 128 << 20;
const PERIOD: Duration = Duration::from_secs(1);
/// A period with less CPU time than this is quiet, and it takes more than this to be worth tidying up after.
const LITTLE_WORK: Duration = Duration::from_millis(50);

pub(crate) fn tune(memory_limit: usize, is_member: bool) {
    if memory_limit < TIGHT_LIMIT {
        // Below a piece of a large message, at the cost of a fault for each of its pages.
        return_blocks_from(1 << 19);
    } else if is_member {
        // A batch is copied several times on its way through the log, on many threads. This is above a
        // memtable's blocks and a usual batch.
        return_blocks_from(3 << 19);
    } else {
        // Batches and memtables come and go many times a second. Mapped anew, they cost a fault for every page.
        set(libc::M_MMAP_THRESHOLD, 8 << 20);
        set(libc::M_TRIM_THRESHOLD, (memory_limit / 8).min(128 << 20) as i32);
    }
    if let Err(cause) = std::thread::Builder::new().name("trimmer".to_owned()).spawn(trim_when_quiet) {
        tracing::warn!("free memory will not be returned to the system: {cause}");
    }
}

fn return_blocks_from(size: i32) {
    set(libc::M_MMAP_THRESHOLD, size);
    set(libc::M_TRIM_THRESHOLD, 4 * size);
    set(libc::M_ARENA_MAX, 2);
}

fn set(option: i32, value: i32) {
    // SAFETY: it takes two integers, and the allocator's lock.
    unsafe { libc::mallopt(option, value) };
}

/// Under load, the pages would only be faulted in again.
fn trim_when_quiet() {
    let mut at_last_trim = cpu_time();
    loop {
        let before = cpu_time();
        std::thread::sleep(PERIOD);
        let now = cpu_time();
        if now < before + LITTLE_WORK && now > at_last_trim + LITTLE_WORK {
            // SAFETY: it takes an integer, and the lock of each arena in turn.
            unsafe { libc::malloc_trim(0) };
            at_last_trim = cpu_time();
        }
    }
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes to `time` alone.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
