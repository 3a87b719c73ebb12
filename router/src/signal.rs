//! How the router's threads wake each other, and the tasks that wait for them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

/// A number that only rises, and the tasks that wait for it to reach some value.
#[derive(Debug, Default)]
pub(crate) struct Beacon {
    value: AtomicU64,
    waiting: Mutex<Vec<(u64, Waker)>>,
}

/// Remembers what its task already waits for, so that polling again adds no second entry.
#[derive(Debug, Default)]
pub struct Listener(u64);

impl Beacon {
    pub(crate) fn value(&self) -> u64 {
        self.value.load(Ordering::Acquire)
    }

    /// Whether `target` is reached. If not, `waker` is woken when it is.
    pub(crate) fn poll(&self, target: u64, listener: &mut Listener, waker: &Waker) -> bool {
        if self.value() < target && listener.0 != target {
            let mut waiting = self.waiting.lock();
            if self.value() < target {
                waiting.push((target, waker.clone()));
                listener.0 = target;
            }
        }
        self.value() >= target
    }

    pub(crate) fn raise(&self, value: u64) {
        let mut waiting = self.waiting.lock();
        self.value.fetch_max(value, Ordering::AcqRel);
        let due: Vec<_> = waiting.extract_if(.., |(target, _)| *target <= value).collect();
        drop(waiting);
        due.into_iter().for_each(|(_, waker)| waker.wake());
    }
}

/// Wakes one thread at the earliest time that anybody has asked for.
#[derive(Debug, Default)]
pub(crate) struct Bell {
    state: Mutex<BellState>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct BellState {
    due: Option<Instant>,
    stopped: bool,
}

impl Bell {
    pub(crate) fn ring_at(&self, due: Instant) {
        let mut state = self.state.lock();
        if state.due.is_none_or(|earlier| due < earlier) {
            state.due = Some(due);
            drop(state);
            self.changed.notify_one();
        }
    }

    pub(crate) fn stop(&self) {
        self.state.lock().stopped = true;
        self.changed.notify_one();
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.state.lock().stopped
    }

    /// Blocks until the bell rings. Returns false once it is stopped.
    pub(crate) fn wait(&self) -> bool {
        let mut state = self.state.lock();
        while !state.stopped {
            match state.due {
                Some(due) if due <= Instant::now() => {
                    state.due = None;
                    return true;
                }
                Some(due) => drop(self.changed.wait_until(&mut state, due)),
                None => self.changed.wait(&mut state),
            }
        }
        false
    }
}
