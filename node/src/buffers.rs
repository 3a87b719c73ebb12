//! A few large buffers for each thread to lend, so that an idle connection holds none.

use std::cell::RefCell;

/// The capacity of a lent buffer: two of the largest frames.
pub(crate) const CAPACITY: usize = 256 * 1024;
const MOST_KEPT: usize = 4;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// An empty buffer with at least [`CAPACITY`].
pub(crate) fn borrow() -> Vec<u8> {
    SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(|| Vec::with_capacity(CAPACITY))
}

/// Takes any buffer, and keeps it if it is worth keeping.
pub(crate) fn give_back(mut buffer: Vec<u8>) {
    if (CAPACITY..=2 * CAPACITY).contains(&buffer.capacity()) {
        buffer.clear();
        SPARE.with_borrow_mut(|spare| spare.extend((spare.len() < MOST_KEPT).then_some(buffer)));
    }
}
