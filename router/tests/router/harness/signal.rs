//! A waker that a test's thread can wait for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use super::PATIENCE;

pub(crate) struct Signal {
    fired: AtomicBool,
    owner: Thread,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.fired.store(true, SeqCst);
        self.owner.unpark();
    }
}

impl Signal {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { fired: AtomicBool::new(false), owner: thread::current() })
    }

    pub(crate) fn waker(self: &Arc<Self>) -> Waker {
        Arc::clone(self).into()
    }

    pub(crate) fn has_fired(&self) -> bool {
        self.fired.load(SeqCst)
    }

    pub(crate) fn reset(&self) {
        self.fired.store(false, SeqCst);
    }

    #[track_caller]
    pub(crate) fn wait(&self, what: &str) {
        Self::wait_until(what, || self.fired.swap(false, SeqCst));
    }

    /// Looks again whenever one of this thread's signals fires.
    #[track_caller]
    pub(crate) fn wait_until(what: &str, is_done: impl Fn() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_done() {
            assert!(Instant::now() < deadline, "never woken for {what}");
            thread::park_timeout(deadline.saturating_duration_since(Instant::now()));
        }
    }
}
