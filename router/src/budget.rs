//! Shares of the memory limit, and who is using them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A count of bytes in use against a limit. It only counts: its users decide what to do when it is spent.
#[derive(Debug)]
pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    /// An unused budget of `limit` bytes.
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    /// Counts `bytes` as used until the charge is dropped.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        self.used.fetch_add(bytes, Relaxed);
        Charge { budget: Arc::clone(self), bytes }
    }

    /// The limit, in bytes.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The bytes in use.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Whether more than the limit is in use.
    pub fn is_spent(&self) -> bool {
        self.used.load(Relaxed) > self.limit
    }

    /// Whether twice the limit is in use: the gentle remedy has not been enough.
    pub fn is_overdrawn(&self) -> bool {
        self.used.load(Relaxed) / 2 > self.limit
    }
}

/// Bytes counted against a [`Budget`].
#[derive(Debug)]
pub struct Charge {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Charge {
    /// The bytes that are counted.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// What they are counted against.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Counts `bytes` in place of the earlier amount.
    pub fn set(&mut self, bytes: usize) {
        // Wrapping, the sum also subtracts.
        self.budget.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
