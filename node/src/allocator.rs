//! Keeps a member's freed buffers from piling up.
//!
//! A batch is copied several times on its way through the log, on many threads. glibc raises its threshold for
//! mapping a block to the largest that it has freed, and then keeps such blocks in the arena of each thread.

#[cfg(target_env = "gnu")]
pub(crate) fn return_large_blocks() {
    // Above a memtable's blocks and a usual batch, for which mapping would cost a fault for every page.
    const LARGE: i32 = 3 << 19;
    for (option, value) in
        [(libc::M_MMAP_THRESHOLD, LARGE), (libc::M_TRIM_THRESHOLD, 4 * LARGE), (libc::M_ARENA_MAX, 2)]
    {
        #[expect(unsafe_code, reason = "mallopt takes two integers and the allocator's lock")]
        unsafe {
            libc::mallopt(option, value);
        }
    }
}

#[cfg(not(target_env = "gnu"))]
pub(crate) fn return_large_blocks() {}
