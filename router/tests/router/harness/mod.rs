//! A router in a directory of its own, and blocking stand-ins for the node's links.
//!
//! Only the harness calls the router to declare, publish or consume.

mod catalogue;
mod copies;
mod entities;
mod inspecting;
mod message;
mod sending;
mod signal;
mod streams;
mod taker;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use amqp10_router::{
    Address, Counts, Host, Lifetime, Listener, Options, QueueSettings, Router, Ticket, Timestamp,
};
use tempfile::TempDir;

pub(crate) use self::catalogue::rule;
pub(crate) use self::entities::{Link, Terms};
pub(crate) use self::message::{Letter, Received, ids, locks, sequences};
pub(crate) use self::sending::Work;
pub(crate) use self::signal::Signal;
pub(crate) use self::streams::{GROUP, STREAM, offsets};
pub(crate) use self::taker::{Taker, want};

/// How long anything may take before it counts as a stall.
const PATIENCE: Duration = Duration::from_secs(20);
/// Leaves one queue 96 KiB of cache, so that a small backlog is already on disk alone.
const MEMORY_LIMIT: usize = 2 << 20;

pub(crate) const QUEUE: &str = "orders";
pub(crate) const TOPIC: &str = "prices";
pub(crate) const DEAD_LETTERS: &str = "orders/$DeadLetterQueue";

/// Longer than any test.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(crate) fn after(count: u64) -> Timestamp {
    Timestamp::now() + millis(count)
}

/// Waits until the clock that the router reads is past `time`.
pub(crate) fn await_time(time: Timestamp) {
    while Timestamp::now() <= time {
        std::thread::sleep(time.since(Timestamp::now()));
    }
}

pub(crate) fn open(directory: &Path) -> Result<Router, amqp10_router::StoreError> {
    Router::open(directory, Options { memory_limit: MEMORY_LIMIT, min_free_disk: 0, ..Options::default() })
}

pub(crate) struct Rig {
    host: Host,
    router: Router,
    directory: TempDir,
}

impl Rig {
    pub(crate) fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let router = open(directory.path()).unwrap();
        Self { host: router.host("test"), router, directory }
    }

    /// With [`QUEUE`] declared.
    pub(crate) fn with_queue(settings: QueueSettings) -> Self {
        let rig = Self::new();
        rig.declare(QUEUE, settings);
        rig
    }

    pub(crate) fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// To the next run, a consumer that is still attached looks like one that a crash took.
    pub(crate) fn restart(&mut self) {
        self.restart_after(|_| {});
    }

    fn restart_after<T>(&mut self, while_closed: impl FnOnce(&Path) -> T) -> T {
        self.router.close().unwrap();
        let result = while_closed(self.directory());
        self.router = open(self.directory()).unwrap();
        self.host = self.router.host("test");
        result
    }

    /// Restarts, and returns the kinds of key on disk beyond those of empty entities.
    pub(crate) fn leftovers(&mut self) -> BTreeSet<char> {
        self.stored().into_keys().filter(|kind| !"BEJQR".contains(*kind)).collect()
    }

    /// Restarts, and returns the bytes of the values on disk for each kind of key.
    pub(crate) fn stored(&mut self) -> BTreeMap<char, usize> {
        // A deleted queue's holds are released by later commits, one queue in each.
        (0..10).for_each(|_| self.commit());
        self.restart_after(|directory| {
            let (options, families) = (rocksdb::Options::default(), ["default", "log"]);
            let db = rocksdb::DB::open_cf(&options, directory.join("db"), families).unwrap();
            let mut sizes = BTreeMap::new();
            for family in families.map(|name| db.cf_handle(name).unwrap()) {
                for (key, value) in db.iterator_cf(family, rocksdb::IteratorMode::Start).map(Result::unwrap) {
                    *sizes.entry(char::from(key[0])).or_default() += value.len();
                }
            }
            sizes
        })
    }

    pub(crate) fn wait_for(&self, ticket: Ticket) {
        let (signal, mut listener) = (Signal::new(), Listener::default());
        while !self.host.poll_synced(ticket, &mut listener, &signal.waker()) {
            signal.wait("a commit");
        }
    }

    /// Waits for a commit that starts after this call.
    pub(crate) fn commit(&self) {
        drop(self.temporary(Lifetime::Creator));
        self.wait_for(self.host.flush());
    }

    /// Overruns the cache for two commits, which evicts every chunk that is stored.
    pub(crate) fn evict(&self) {
        let queue = self.temporary(Lifetime::Creator);
        let _ballast = self.prepare(queue.destination(), (0..10).map(|id| Letter::new(id).size(60_000)));
        (0..2).for_each(|_| self.commit());
    }

    /// Has the backlog on disk alone, in one way or the other.
    pub(crate) fn forget(&mut self, by_restart: bool) {
        if by_restart { self.restart() } else { self.evict() }
    }

    /// A queue's counts, which must add up.
    pub(crate) fn counts(&self, path: &str) -> Counts {
        let counts = self.host.counts(Address::parse(path)).unwrap();
        let exits = counts.consumed
            + counts.purged
            + counts.compacted
            + counts.dead_lettered
            + counts.expired
            + counts.dropped
            + counts.discarded;
        assert_eq!(counts.published, counts.messages + exits, "{counts:?}");
        counts
    }

    /// Counts wake nobody, so this wait polls.
    #[track_caller]
    pub(crate) fn await_counts(&self, path: &str, is_reached: impl Fn(Counts) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_reached(self.counts(path)) {
            assert!(Instant::now() < deadline, "'{path}' is stuck at {:?}", self.counts(path));
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
