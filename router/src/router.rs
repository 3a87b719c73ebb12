//! Opening a data directory, and closing it.

mod vitals;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use parking_lot::{Mutex, RwLock};

use self::vitals::Commits;
pub(crate) use self::vitals::Traffic;
pub use self::vitals::{Histogram, Vitals};
use crate::host::Document;
use crate::signal::{Beacon, Bell};
use crate::store::Store;
use crate::store::batch::Batch;
use crate::store::blob::Graveyard;
use crate::store::encoding::{Put, Reader};
use crate::store::keys::Kind;
use crate::topology::{Binding, Definition};
use crate::workers::{self, Forward, Read, Sink};
use crate::{Budget, Host, Journal, Listener, Replica, StoreError};

/// An id is the number of the run that made it, then a count of this many bits.
const ID_BITS: u32 = 40;

/// What a router may use.
#[derive(Clone, Debug)]
pub struct Options {
    /// For the whole process. The router takes about 70% of it, and leaves the rest for connections.
    pub memory_limit: usize,
    /// Producers are held back while the disk has less than this free.
    pub min_free_disk: u64,
    /// The most entities and bindings in one virtual host. Dead-letter queues do not count.
    pub entities_per_host: usize,
    /// A virtual host refuses new messages while those in its queues add up to this.
    pub bytes_per_host: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory_limit: 256 << 20,
            min_free_disk: 256 << 20,
            entities_per_host: 1_000_000,
            bytes_per_host: None,
        }
    }
}

/// What every host of a router shares.
#[derive(Debug)]
pub(crate) struct Services {
    pub(crate) options: Options,
    /// Chunks and their state.
    pub(crate) cache: Arc<Budget>,
    /// Bytes that wait for the journal.
    pub(crate) backlog: Arc<Budget>,
    /// Messages of which only a part has arrived.
    pub(crate) intake: Arc<Budget>,
    /// What open transactions hold. Their chunks count against the cache too.
    pub(crate) transactions: Arc<Budget>,
    pub(crate) disk_is_low: AtomicBool,
    /// Half of the margin has gone too, to credit that was already granted.
    pub(crate) disk_is_critical: AtomicBool,
    /// Rises whenever producers that were held back should look again.
    pub(crate) relief: Beacon,
    pub(crate) journal: Bell,
    pub(crate) commits: Commits,
    pub(crate) traffic: Arc<Traffic>,
    pub(crate) clock: Bell,
    pub(crate) compactor: Bell,
    pub(crate) reads: mpsc::Sender<Read>,
    pub(crate) forwards: mpsc::Sender<Forward>,
    /// The threads own it, so that it is released when they end.
    pub(crate) store: Weak<Store>,
    /// How many times the store has been opened.
    pub(crate) boot: u64,
    pub(crate) tag: u64,
    next_id: AtomicU64,
    failure: OnceLock<StoreError>,
    failed: Beacon,
}

impl Services {
    pub(crate) fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Reads on the caller's thread. `None` if the router is closed, or fails by this.
    pub(crate) fn read_now<T>(&self, read: impl FnOnce(&Store) -> Result<T, StoreError>) -> Option<T> {
        read(&*self.store.upgrade()?).map_err(|error| self.fail(error)).ok()
    }

    pub(crate) fn failure(&self) -> Option<&StoreError> {
        self.failure.get()
    }

    /// Memory is now ahead of the disk for good: nothing more may be written or confirmed.
    pub(crate) fn fail(&self, error: StoreError) {
        let _ = self.failure.set(error);
        self.journal.stop();
        self.failed.raise(1);
    }
}

/// The virtual hosts, by name.
pub(crate) type Hosts = Arc<RwLock<BTreeMap<String, Host>>>;

/// The entities and messages of one data directory, and the threads that serve them.
#[derive(Debug)]
pub struct Router {
    pub(crate) services: Arc<Services>,
    hosts: Hosts,
    threads: Mutex<Vec<JoinHandle<()>>>,
    directory: PathBuf,
}

impl Router {
    /// Opens or creates a data directory. It reads definitions and counts, and no messages.
    pub fn open(directory: &Path, options: Options) -> Result<Self, StoreError> {
        let store = Store::open(directory, options.memory_limit / 16 * 6)?;
        Self::start(Arc::new(store), Sink::Store, options)
    }

    /// Opens a router whose batches go through `journal`. The replica must have applied all earlier ones.
    pub fn replicated(
        replica: &Replica,
        journal: impl Journal,
        options: Options,
    ) -> Result<Self, StoreError> {
        Self::start(replica.store()?, Sink::Cluster(Box::new(journal)), options)
    }

    fn start(store: Arc<Store>, sink: Sink, options: Options) -> Result<Self, StoreError> {
        let memory = options.memory_limit;
        let mut batch = Batch::default();
        let boot = count_boot(&store, &mut batch)?;
        let graveyard = Graveyard::recover(&store, &mut batch)?;
        sink.commit(&store, batch)?;

        let (reads, requests) = mpsc::channel();
        let (forwards, to_forward) = mpsc::channel();
        let services = Arc::new(Services {
            options,
            cache: Budget::new(memory / 16 * 3),
            // A cluster holds several copies of a batch while it passes through the log.
            backlog: Budget::new(memory / if matches!(sink, Sink::Store) { 32 } else { 128 }),
            intake: Budget::new(memory / 16),
            transactions: Budget::new(memory / 8),
            disk_is_low: AtomicBool::new(false),
            disk_is_critical: AtomicBool::new(false),
            relief: Beacon::default(),
            journal: Bell::default(),
            commits: Commits::default(),
            traffic: Arc::default(),
            clock: Bell::default(),
            compactor: Bell::default(),
            reads,
            forwards,
            store: Arc::downgrade(&store),
            boot,
            tag: uuid::Uuid::new_v4().as_u64_pair().1,
            next_id: AtomicU64::new(boot << ID_BITS),
            failure: OnceLock::new(),
            failed: Beacon::default(),
        });
        let router = Self {
            services,
            hosts: Hosts::default(),
            threads: Mutex::default(),
            directory: store.directory.path.clone(),
        };
        router.recover(&store)?;
        workers::check_disk(&store, &router.services);
        router.services.journal.ring_at(Instant::now());
        router.services.clock.ring_at(Instant::now());

        router.spawn("journal", &store, move |work| {
            work.run_journal(&sink, graveyard).and_then(|()| sink.finish(&work.store))
        })?;
        router.spawn("reader", &store, move |work| work.run_reader(&requests))?;
        router.spawn("forwarder", &store, move |work| work.run_forwarder(&to_forward))?;
        router.spawn("compactor", &store, |work| work.run_compactor())?;
        router.spawn("clock", &store, |work| work.run_clock())?;
        Ok(router)
    }

    fn recover(&self, store: &Store) -> Result<(), StoreError> {
        let mut summaries = BTreeMap::new();
        store.scan_all(Kind::Summary, |id, summary| {
            summaries.insert(id, summary.to_vec());
            Ok(())
        })?;
        // Ids rise, so a parent comes before its children.
        store.scan_all(Kind::Entity, |id, json| {
            let definition: Definition =
                serde_json::from_slice(json).map_err(|_| StoreError::Damaged("entity"))?;
            self.host(&definition.host).recover(id, definition, summaries.remove(&id).as_deref())
        })?;
        store.scan_all(Kind::Binding, |id, json| {
            let binding: Binding =
                serde_json::from_slice(json).map_err(|_| StoreError::Damaged("binding"))?;
            self.host(&binding.host).recover_binding(id, binding)
        })?;
        store.scan_all(Kind::Document, |id, json| {
            let document: Document =
                serde_json::from_slice(json).map_err(|_| StoreError::Damaged("document"))?;
            self.host(&document.host.clone()).recover_document(id, document);
            Ok(())
        })?;
        self.hosts.read().values().for_each(Host::delete_temporaries);
        Ok(())
    }

    fn spawn(
        &self,
        name: &str,
        store: &Arc<Store>,
        run: impl FnOnce(&workers::Work) -> Result<(), StoreError> + Send + 'static,
    ) -> Result<(), StoreError> {
        let work = workers::Work {
            store: Arc::clone(store),
            services: Arc::clone(&self.services),
            hosts: Arc::clone(&self.hosts),
        };
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || work.supervise(run));
        let thread =
            thread.map_err(|cause| StoreError::Database(format!("cannot start a thread: {cause}")))?;
        self.threads.lock().push(thread);
        Ok(())
    }

    /// The virtual host of that name. One that has no entities takes no space on disk.
    pub fn host(&self, name: &str) -> Host {
        if let Some(host) = self.hosts.read().get(name) {
            return host.clone();
        }
        self.hosts.write().entry(name.to_owned()).or_insert_with(|| Host::new(name, &self.services)).clone()
    }

    /// The virtual host of that name, if it has something stored or has been asked for in this run.
    pub fn existing_host(&self, name: &str) -> Option<Host> {
        self.hosts.read().get(name).cloned()
    }

    /// All such hosts, by name.
    pub fn hosts(&self) -> Vec<(String, Host)> {
        self.hosts.read().iter().map(|(name, host)| (name.clone(), host.clone())).collect()
    }

    /// A random number, new with each opening. It is in the names of the router's temporary entities.
    pub fn tag(&self) -> u64 {
        self.services.tag
    }

    /// What it was opened with.
    pub fn options(&self) -> &Options {
        &self.services.options
    }

    /// How much room the data directory's disk has.
    pub fn free_disk(&self) -> Option<u64> {
        self.services.store.upgrade()?.directory.free_bytes()
    }

    /// Whether producers are held back, because that, less the room to compact, is under `min_free_disk`.
    pub fn disk_is_low(&self) -> bool {
        self.services.disk_is_low.load(Ordering::Relaxed)
    }

    /// From now until the router closes, a write that finds the disk full waits for room, and does not fail it.
    pub fn wait_for_room(&self) {
        self.services.store.upgrade().inspect(|store| store.wait_for_room(true));
    }

    /// Whether a write is waiting so.
    pub fn is_waiting_for_room(&self) -> bool {
        self.services.store.upgrade().is_some_and(|store| store.is_waiting_for_room())
    }

    /// Whether the store has failed.
    pub fn has_failed(&self) -> bool {
        self.services.failure().is_some()
    }

    /// Ready once the store has failed. From then on no ticket completes, and the router must be closed.
    pub fn poll_failure(&self, listener: &mut Listener, waker: &Waker) -> Poll<StoreError> {
        self.services.failed.poll(1, listener, waker);
        self.services.failure().cloned().map_or(Poll::Pending, Poll::Ready)
    }

    /// Fails the router, because others may now be writing: it stores and confirms nothing more.
    pub fn abandon(&self, why: &str) {
        self.services.fail(StoreError::Replication(why.to_owned()));
    }

    /// Commits what is left and releases the directory. It blocks. Later changes are not stored.
    pub fn close(&self) -> Result<(), StoreError> {
        self.services.store.upgrade().inspect(|store| store.wait_for_room(false));
        self.services.clock.stop();
        self.services.compactor.stop();
        self.services.journal.stop();
        let _ = self.services.reads.send(Read::Stop);
        let _ = self.services.forwards.send(None);
        for thread in self.threads.lock().drain(..) {
            // A worker that panicked has recorded that as the failure.
            let _ = thread.join();
        }
        self.services.failure().cloned().map_or(Ok(()), Err)
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

fn count_boot(store: &Store, batch: &mut Batch) -> Result<u64, StoreError> {
    let earlier: u64 = match store.get(&Kind::Boot.of(0))? {
        Some(value) => Reader::new(&value, "boot count").number()?,
        None => 0,
    };
    let mut value = Vec::new();
    value.put(earlier + 1);
    batch.put(Kind::Boot.of(0), value);
    Ok(earlier + 1)
}
