//! How many spans a node holds, open or waiting for export, and how many it has lost.

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Each kind of loss is warned of at most this often.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Ledger {
    places: usize,
    taken: AtomicUsize,
    /// Those that found no place.
    pub(super) skipped: Losses,
    /// Those that the collector did not take.
    pub(super) unsent: Losses,
}

#[derive(Debug, Default)]
pub(super) struct Losses(Mutex<Unreported>);

#[derive(Debug, Default)]
struct Unreported {
    count: usize,
    last_warning: Option<Instant>,
}

impl Ledger {
    pub(super) fn new(places: usize) -> Self {
        Self { places, taken: AtomicUsize::new(0), skipped: Losses::default(), unsent: Losses::default() }
    }

    pub(super) fn places(&self) -> usize {
        self.places
    }

    /// Returns whether a place was free.
    pub(super) fn take(&self) -> bool {
        let had_room = self.taken.fetch_add(1, Relaxed) < self.places;
        if !had_room {
            self.give_back(1);
        }
        had_room
    }

    pub(super) fn give_back(&self, count: usize) {
        self.taken.fetch_sub(count, Relaxed);
    }

    /// Warns of the losses that are not yet reported. Whatever is still held is among them.
    pub(super) fn close(&self) {
        let count = self.taken.load(Relaxed) + self.skipped.0.lock().count + self.unsent.0.lock().count;
        if count > 0 {
            tracing::warn!(count, "lost spans: the node stops without having exported them");
        }
    }
}

impl Losses {
    pub(super) fn add(&self, count: usize, cause: impl Display) {
        let mut unreported = self.0.lock();
        unreported.count += count;
        if unreported.last_warning.is_none_or(|time| time.elapsed() >= WARNING_INTERVAL) {
            unreported.last_warning = Some(Instant::now());
            let count = std::mem::take(&mut unreported.count);
            drop(unreported);
            tracing::warn!(count, "lost spans: {cause}");
        }
    }
}
