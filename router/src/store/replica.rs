//! The store of a cluster's member. It outlives the routers that run on it, and changes only by transcripts.
//!
//! Its journal stays empty, since the cluster's log is synced instead. So after a
//! crash the data is that of some earlier batch, together with that batch's bookmark.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

use super::batch::Batch;
use super::directory::Directory;
use super::keys::Kind;
use super::{Checkpoint, Store};
use crate::{Options, StoreError};

/// How long a router that has been given up may take to let go of the store.
const RELEASE_PATIENCE: Duration = Duration::from_secs(60);
const RELEASE_PAUSE: Duration = Duration::from_millis(10);

/// Where a router on a [`Replica`] sends its batches.
pub trait Journal: Send + 'static {
    /// Blocks until the transcript is committed, and [applied](Replica::apply) here. After an error its
    /// fate is unknown.
    fn commit(&self, transcript: Vec<u8>) -> Result<(), String>;
}

/// One member's copy of a cluster's data. Clones share it. Every call may block on the disk.
#[derive(Clone)]
pub struct Replica(Arc<Inner>);

struct Inner {
    /// Empty while a checkpoint is being installed, and for good if that fails.
    store: RwLock<Option<Arc<Store>>>,
    /// Keeps a flush and an installation apart.
    turn: Mutex<()>,
    memory: usize,
    checkpoints: AtomicU64,
}

fn closed() -> StoreError {
    StoreError::Database("the store is closed".to_owned())
}

impl Replica {
    /// The folder, within a data directory, that a member keeps its log in.
    pub const LOG_FOLDER: &str = "raft";
    /// A file in that folder, once the node has entered a cluster. A lone node refuses a directory that has it.
    pub const MEMBER_MARK: &str = "member";

    /// Opens or creates a data directory, which may have been a lone node's.
    pub fn open(path: &Path, options: &Options) -> Result<Self, StoreError> {
        // A lone node's store has a sixteenth more, which here is the log's.
        let memory = options.memory_limit / 4;
        let store = Store::open_in(Directory::open(path)?, memory)?;
        let store = RwLock::new(Some(Arc::new(store)));
        Ok(Self(Arc::new(Inner { store, turn: Mutex::default(), memory, checkpoints: AtomicU64::new(0) })))
    }

    pub(crate) fn store(&self) -> Result<Arc<Store>, StoreError> {
        self.0.store.read().clone().ok_or_else(closed)
    }

    /// Whether it holds any entity.
    pub fn has_data(&self) -> Result<bool, StoreError> {
        let mut has_data = false;
        self.store()?.scan(Kind::Entity.of(0)..Kind::Entity.of(u64::MAX), |_, _| {
            has_data = true;
            Ok(false)
        })?;
        Ok(has_data)
    }

    /// The bookmark of the last [`apply`](Self::apply) that it still holds.
    pub fn bookmark(&self) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.store()?.get(&Kind::Bookmark.of(0))?.map(|value| value.to_vec()))
    }

    /// Writes a transcript and a bookmark of the caller's, all or nothing.
    pub fn apply(&self, transcript: Option<&[u8]>, bookmark: &[u8]) -> Result<(), StoreError> {
        let mut batch = transcript.map(Batch::read).transpose()?.unwrap_or_default();
        batch.put(Kind::Bookmark.of(0), bookmark.to_vec());
        self.store()?.apply(None, batch)
    }

    /// Makes all that has been applied durable. If a checkpoint is being installed, it waits for that instead.
    pub fn flush(&self) -> Result<(), StoreError> {
        let _turn = self.0.turn.lock();
        self.store()?.flush()
    }

    /// Gives back the space of deleted messages, if that is due. Call it about once a second while no
    /// router does.
    pub fn reclaim(&self) -> Result<(), StoreError> {
        self.store().map_or(Ok(()), |store| store.reclaim(|| self.0.store.read().is_none()))
    }

    /// Flushes, and ends any compaction. Nothing may be applied afterwards.
    pub fn close(&self) -> Result<(), StoreError> {
        let store = self.0.store.write().take().ok_or_else(closed)?;
        let flushed = store.flush();
        store.stop_compacting();
        flushed
    }

    /// All that has been applied, as files.
    pub fn checkpoint(&self) -> Result<Checkpoint, StoreError> {
        self.store()?.checkpoint(self.next_number())
    }

    /// A checkpoint with no files, to be [filled](Checkpoint::create) with another member's.
    pub fn empty_checkpoint(&self) -> Result<Checkpoint, StoreError> {
        Checkpoint::empty(&self.store()?.directory.path, self.next_number())
    }

    /// A router numbers its own checkpoints with ids, which are far higher.
    fn next_number(&self) -> u64 {
        self.0.checkpoints.fetch_add(1, Ordering::Relaxed)
    }

    /// Replaces all data with a checkpoint whose files are synced. A crash leaves the old data or the new.
    pub fn install(&self, checkpoint: &Checkpoint) -> Result<(), StoreError> {
        let _turn = self.0.turn.lock();
        let mut shared = self.0.store.write().take().ok_or_else(closed)?;
        shared.stop_compacting();
        let deadline = Instant::now() + RELEASE_PATIENCE;
        let Store { db, directory, .. } = loop {
            shared = match Arc::try_unwrap(shared) {
                Ok(store) => break store,
                Err(_) if Instant::now() > deadline => {
                    return Err(StoreError::Database("the old data is still in use".to_owned()));
                }
                Err(shared) => shared,
            };
            thread::sleep(RELEASE_PAUSE);
        };
        drop(db);
        directory.replace_database(&checkpoint.path)?;
        let store = Store::open_in(directory, self.0.memory)?;
        *self.0.store.write() = Some(Arc::new(store));
        Ok(())
    }
}
