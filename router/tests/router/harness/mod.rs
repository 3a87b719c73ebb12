//! A router in a directory of its own, and blocking stand-ins for the node's links.

mod message;
mod signal;
mod taker;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::task::Waker;
use std::time::{Duration, Instant};

use amqp10_router::{
    Address, Counts, Destination, Host, Listener, Options, Publication, QueueSettings, Receipt, Router,
    Ticket,
};
use tempfile::TempDir;

pub(crate) use self::message::{Letter, Received, ids, locks};
pub(crate) use self::signal::Signal;
pub(crate) use self::taker::{Taker, want};

/// How long anything may take before it counts as a stall.
const PATIENCE: Duration = Duration::from_secs(20);
/// Leaves one queue 96 KiB of cache, so that a small backlog is already on disk alone.
const MEMORY_LIMIT: usize = 2 << 20;

pub(crate) const QUEUE: &str = "orders";
pub(crate) const DEAD_LETTERS: &str = "orders/$DeadLetterQueue";

pub(crate) fn open(directory: &Path) -> Result<Router, amqp10_router::StoreError> {
    Router::open(directory, Options { memory_limit: MEMORY_LIMIT, min_free_disk: 0 })
}

pub(crate) struct Rig {
    pub(crate) host: Host,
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
        rig.host.declare_queue(QUEUE, settings).unwrap();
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

    /// Restarts, and returns the kinds of key on disk beyond those of an empty queue.
    pub(crate) fn leftovers(&mut self) -> BTreeSet<char> {
        self.restart_after(|directory| {
            // Not read-only: RocksDB 11.8 can crash when it so opens a database that tracks its logs.
            let (options, families) = (rocksdb::Options::default(), ["default", "log"]);
            let db = rocksdb::DB::open_cf(&options, directory.join("db"), families).unwrap();
            (families.iter())
                .flat_map(|name| db.iterator_cf(db.cf_handle(name).unwrap(), rocksdb::IteratorMode::Start))
                .map(|entry| char::from(entry.unwrap().0[0]))
                .filter(|kind| !"BEQ".contains(*kind))
                .collect()
        })
    }

    pub(crate) fn destination(&self, path: &str) -> Destination {
        self.host.resolve(Address::parse(path), None).unwrap()
    }

    /// One publication, which is not waited for.
    pub(crate) fn offer(&self, path: &str, letters: impl IntoIterator<Item = Letter>) -> Receipt {
        let mut publication = Publication::new(&self.host);
        letters.into_iter().for_each(|letter| letter.add_to(&mut publication, &self.host));
        self.destination(path).publish(publication)
    }

    /// One publication, all of which must be accepted.
    pub(crate) fn publish(&self, path: &str, letters: impl IntoIterator<Item = Letter>) {
        let receipt = self.offer(path, letters);
        assert_eq!(receipt.refused, []);
        self.wait_for(receipt.ticket);
    }

    /// Publishes messages of 1,000 bytes to [`QUEUE`].
    pub(crate) fn fill(&self, ids: Range<u64>) {
        self.publish(QUEUE, ids.map(|id| Letter::new(id).size(1000)));
    }

    pub(crate) fn wait_for(&self, ticket: Ticket) {
        let (signal, mut listener) = (Signal::new(), Listener::default());
        while !self.host.poll_synced(ticket, &mut listener, &signal.waker()) {
            signal.wait("a commit");
        }
    }

    pub(crate) fn sync(&self) {
        self.wait_for(self.host.flush());
    }

    /// Overruns the cache for two commits, which evicts every chunk that is stored.
    pub(crate) fn evict(&self) {
        let mut ballast = Publication::new(&self.host);
        (0..10).for_each(|id| Letter::new(id).size(60_000).add_to(&mut ballast, &self.host));
        for _ in 0..2 {
            drop(self.host.attach_temporary(amqp10_router::Lifetime::Creator, Waker::noop()));
            self.sync();
        }
    }

    pub(crate) fn consumer(&self, path: &str) -> Taker {
        let signal = Signal::new();
        let attachment = self.host.attach(Address::parse(path), None, &signal.waker()).unwrap();
        Taker::new(&self.host, attachment, signal)
    }

    /// A queue's counts, which must add up.
    pub(crate) fn counts(&self, path: &str) -> Counts {
        let counts = self.host.counts(Address::parse(path)).unwrap();
        let exits =
            counts.consumed + counts.dead_lettered + counts.expired + counts.dropped + counts.discarded;
        assert_eq!(counts.published, counts.messages + exits, "{counts:?}");
        counts
    }

    /// Counts wake nobody, so this is the one wait that polls.
    #[track_caller]
    pub(crate) fn await_counts(&self, path: &str, is_reached: impl Fn(Counts) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_reached(self.counts(path)) {
            assert!(Instant::now() < deadline, "'{path}' is stuck at {:?}", self.counts(path));
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
