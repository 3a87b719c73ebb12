//! What a router can say of itself, for those who watch it. All but the gauges is counted once for each commit.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::Router;
use crate::Counts;

const SYNC_MICROS: [u64; 16] = [
    100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000,
    5_000_000, 10_000_000,
];
const BATCH_BYTES: [u64; 10] =
    [1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24, 1 << 26];

/// A router as it is now. Its counts are since it was opened.
#[derive(Clone, Debug)]
pub struct Vitals {
    /// How many microseconds each commit took to write and sync.
    pub sync_micros: Histogram,
    /// How large each was.
    pub batch_bytes: Histogram,
    /// Whether producers get no credit, because the journal is behind or the disk is nearly full.
    pub holds_producers_back: bool,
    /// The time of the commits that ended with the journal so far behind.
    pub time_behind: Duration,
    /// What the data directory takes on disk.
    pub stored_bytes: u64,
    /// What has entered and left all its queues, with those that are gone. It has no depths.
    pub traffic: Counts,
    /// The messages that went with their queues.
    pub deleted: u64,
}

/// Measurements, counted by their size.
#[derive(Clone, Debug)]
pub struct Histogram {
    /// Rising bounds, each with the count of those that are at most that and over the bound before.
    pub buckets: Vec<(u64, u64)>,
    /// The count of those over the last bound.
    pub beyond: u64,
    /// The sum of them all.
    pub sum: u64,
}

#[derive(Debug)]
struct Tally {
    bounds: &'static [u64],
    /// One more than there are bounds.
    counts: Vec<AtomicU64>,
    sum: AtomicU64,
}

impl Tally {
    fn new(bounds: &'static [u64]) -> Self {
        Self {
            bounds,
            counts: (0..=bounds.len()).map(|_| AtomicU64::new(0)).collect(),
            sum: AtomicU64::new(0),
        }
    }

    fn add(&self, value: u64) {
        self.counts[self.bounds.partition_point(|bound| *bound < value)].fetch_add(1, Relaxed);
        self.sum.fetch_add(value, Relaxed);
    }

    fn read(&self) -> Histogram {
        let mut counts = self.counts.iter().map(|count| count.load(Relaxed));
        let buckets = self.bounds.iter().copied().zip(&mut counts).collect();
        Histogram { buckets, beyond: counts.sum(), sum: self.sum.load(Relaxed) }
    }
}

/// What the journal has done.
#[derive(Debug)]
pub(crate) struct Commits {
    micros: Tally,
    bytes: Tally,
    micros_behind: AtomicU64,
}

impl Default for Commits {
    fn default() -> Self {
        let (micros, bytes) = (Tally::new(&SYNC_MICROS), Tally::new(&BATCH_BYTES));
        Self { micros, bytes, micros_behind: AtomicU64::new(0) }
    }
}

impl Commits {
    pub(crate) fn add(&self, bytes: usize, time: Duration, is_behind: bool) {
        let micros = time.as_micros() as u64;
        self.micros.add(micros);
        self.bytes.add(bytes as u64);
        if is_behind {
            self.micros_behind.fetch_add(micros, Relaxed);
        }
    }
}

/// The sums of the queues' totals. Adding up the queues that exist would give sums that fall.
#[derive(Debug, Default)]
pub(crate) struct Traffic {
    totals: [AtomicU64; Counts::TOTALS],
    deleted: AtomicU64,
}

impl Traffic {
    /// Adds how far one queue's totals have risen.
    pub(crate) fn add(&self, before: [u64; Counts::TOTALS], after: [u64; Counts::TOTALS]) {
        for (sum, (before, after)) in self.totals.iter().zip(before.into_iter().zip(after)) {
            if after > before {
                sum.fetch_add(after - before, Relaxed);
            }
        }
    }

    pub(crate) fn add_deleted(&self, messages: u64) {
        self.deleted.fetch_add(messages, Relaxed);
    }
}

impl Router {
    /// It lists the data directory, and so blocks.
    pub fn vitals(&self) -> Vitals {
        let (services, mut traffic) = (&self.services, Counts::default());
        for (total, sum) in traffic.totals().into_iter().zip(&services.traffic.totals) {
            *total = sum.load(Relaxed);
        }
        Vitals {
            sync_micros: services.commits.micros.read(),
            batch_bytes: services.commits.bytes.read(),
            holds_producers_back: services.backlog.is_spent() || self.disk_is_low(),
            time_behind: Duration::from_micros(services.commits.micros_behind.load(Relaxed)),
            stored_bytes: disk_usage(&self.directory, 1),
            traffic,
            deleted: services.traffic.deleted.load(Relaxed),
        }
    }
}

/// Of the files in a folder, and in those down to `depth` below it. One that goes meanwhile is left out.
fn disk_usage(folder: &Path, depth: u8) -> u64 {
    const BLOCK: u64 = 512;
    let usage = |entry: fs::DirEntry| match entry.metadata().ok()? {
        file if !file.is_dir() => Some(file.blocks() * BLOCK),
        _ => Some(disk_usage(&entry.path(), depth.checked_sub(1)?)),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(usage).sum()
}
