//! The router's threads: the journal, which writes; the reader; the forwarder; the compactor; and the clock.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::router::{Hosts, Services};
use crate::store::Store;
use crate::store::batch::Batch;
use crate::store::blob::Graveyard;
use crate::store::load::Load;
use crate::topology::EntityId;
use crate::{Host, Journal, StoreError};

/// The clock runs at least this often, for the disk, the cache, and a system clock that was set.
const CLOCK_PERIOD: Duration = Duration::from_secs(1);
/// The forwarder waits this long at a time for the journal to catch up.
const FORWARDER_PAUSE: Duration = Duration::from_millis(1);
/// The compactor, while it waits for the disk, looks this often whether the router is closing.
const STOP_CHECK: Duration = Duration::from_millis(50);
/// The journal also looks at the free space each time that it has written this much.
const BYTES_PER_DISK_CHECK: usize = 8 << 20;

/// A look at the disk, which delivers its own result.
pub(crate) type Job = Box<dyn FnOnce(&Store) -> Result<(), StoreError> + Send>;

/// A request to the reader. Each queue, and each link, has at most one.
pub(crate) enum Read {
    Chunks { host: Host, queue: EntityId, load: Load },
    Job(Job),
    Stop,
}

/// An entity that has messages to forward, or none to stop the forwarder. Each is waiting at most once.
pub(crate) type Forward = Option<(Host, EntityId)>;

/// Where batches are committed.
pub(crate) enum Sink {
    Store,
    Cluster(Box<dyn Journal>),
}

impl Sink {
    /// Returns once the batch is durable and can be read from `store`, with about its size.
    pub(crate) fn commit(&self, store: &Store, batch: Batch) -> Result<usize, StoreError> {
        match self {
            Self::Store => store.commit(batch),
            Self::Cluster(journal) => {
                journal.commit(batch.transcribe()).map(|()| batch.size()).map_err(StoreError::Replication)
            }
        }
    }

    /// Leaves all in the tables, so that the next start needs no journal. A replica goes on without its router.
    pub(crate) fn finish(&self, store: &Store) -> Result<(), StoreError> {
        match self {
            Self::Store => store.write_back().map(|()| store.stop_compacting()),
            Self::Cluster(_) => Ok(()),
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub(crate) struct Work {
    pub(crate) store: Arc<Store>,
    pub(crate) services: Arc<Services>,
    pub(crate) hosts: Hosts,
}

impl Work {
    /// A worker that stops early fails the router; otherwise its clients would wait for ever.
    pub(crate) fn supervise(self, run: impl FnOnce(&Self) -> Result<(), StoreError>) {
        match catch_unwind(AssertUnwindSafe(|| run(&self))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.services.fail(error),
            Err(_) => self.services.fail(StoreError::Database("a storage thread panicked".to_owned())),
        }
    }

    fn hosts(&self) -> Vec<Host> {
        self.hosts.read().values().cloned().collect()
    }

    /// Commits all that is waiting as one synced write, over and over. Batches form by themselves:
    /// whatever arrives during one sync goes into the next.
    pub(crate) fn run_journal(&self, sink: &Sink, mut graveyard: Graveyard) -> Result<(), StoreError> {
        let mut written = 0;
        loop {
            let running = self.services.journal.wait();
            if self.services.failure().is_some() {
                return Ok(());
            }
            let mut batch = Batch::default();
            let commits: Vec<_> =
                self.hosts().into_iter().filter_map(|host| host.collect(&mut batch)).collect();
            graveyard.settle_holds(&self.store, &mut batch)?;
            if !batch.is_empty() {
                let started = Instant::now();
                let bytes = sink.commit(&self.store, batch)?;
                self.services.commits.add(bytes, started.elapsed(), self.services.backlog.is_spent());
                written += bytes;
            }
            commits.into_iter().for_each(|commit| commit.complete());
            if !running {
                return Ok(());
            }
            if written >= BYTES_PER_DISK_CHECK {
                written = 0;
                check_disk(&self.store, &self.services);
            }
            self.services.relief.raise(self.services.relief.value() + 1);
            if !graveyard.is_empty() {
                self.services.journal.ring_at(Instant::now());
            }
        }
    }

    pub(crate) fn run_reader(&self, requests: &mpsc::Receiver<Read>) -> Result<(), StoreError> {
        for request in requests {
            match request {
                Read::Chunks { host, queue, load } => {
                    host.install(queue, self.store.load(queue, &load, &self.services.cache)?)?;
                }
                Read::Job(job) => job(&self.store)?,
                Read::Stop => break,
            }
        }
        Ok(())
    }

    pub(crate) fn run_forwarder(&self, requests: &mpsc::Receiver<Forward>) -> Result<(), StoreError> {
        while let Ok(Some((host, id))) = requests.recv() {
            while self.services.backlog.is_spent() && !self.services.journal.is_stopped() {
                thread::sleep(FORWARDER_PAUSE);
            }
            host.forward(id);
        }
        Ok(())
    }

    pub(crate) fn run_compactor(&self) -> Result<(), StoreError> {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let mut rounds = HashMap::new();
        let mut has_uncounted_debris = self.services.boot > 1;
        self.store.estimate_debris(self.hosts().iter().map(Host::live_bytes).sum());
        self.services.compactor.ring_at(Instant::now());
        while self.services.compactor.wait() {
            let earlier = std::mem::take(&mut rounds);
            for host in self.hosts() {
                let mut work = pin!(host.compact_streams(&mut rounds, &earlier));
                while work.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
                    if self.services.journal.is_stopped() {
                        return Ok(());
                    }
                    thread::park_timeout(STOP_CHECK);
                }
            }
            // With producers held, nothing else would ever start a compaction.
            if has_uncounted_debris && self.services.disk_is_low.load(Relaxed) {
                has_uncounted_debris = !self.store.reclaim_uncounted();
            }
            self.store.reclaim(|| self.services.journal.is_stopped())?;
            self.services.compactor.ring_at(Instant::now() + CLOCK_PERIOD);
        }
        Ok(())
    }

    pub(crate) fn run_clock(&self) -> Result<(), StoreError> {
        while self.services.clock.wait() {
            self.services.clock.ring_at(Instant::now() + CLOCK_PERIOD);
            self.hosts().iter().for_each(Host::tick);
            check_disk(&self.store, &self.services);
        }
        Ok(())
    }
}

pub(crate) fn check_disk(store: &Store, services: &Services) {
    let Some(free) = store.directory.free_bytes() else { return };
    let min_free_disk = services.options.min_free_disk;
    let for_compaction = store.room_to_compact();
    let spare = free.saturating_sub(for_compaction);
    let (is_low, is_critical) =
        (spare < min_free_disk || store.is_waiting_for_room(), spare < min_free_disk / 2);
    if services.disk_is_critical.swap(is_critical, Relaxed) && !is_critical {
        services.journal.ring_at(Instant::now());
    }
    match (services.disk_is_low.swap(is_low, Relaxed), is_low) {
        (false, true) => {
            tracing::warn!(
                free,
                for_compaction,
                min_free_disk,
                "the disk is nearly full: producers get no credit"
            )
        }
        (true, false) => {
            tracing::info!(free, "the disk has room again: producers go on");
            services.journal.ring_at(Instant::now());
        }
        _ => {}
    }
}
