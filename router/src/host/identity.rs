//! What may be known of an entity without the host's lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::RwLock;

use crate::topology::{Definition, EntityId};
use crate::{EntityKind, Timestamp};

#[derive(Debug)]
pub(crate) struct Identity {
    pub(crate) id: EntityId,
    pub(crate) name: Arc<str>,
    /// A child has none.
    pub(crate) kind: Option<EntityKind>,
    pub(super) is_deleted: AtomicBool,
    /// A copy of the one under the lock.
    pub(super) definition: RwLock<Arc<Definition>>,
    last_send: AtomicU64,
    /// Since the node started: the messages that a topic had no queue for, and those that it had one for.
    routings: [AtomicU64; 2],
    /// And those that it did not store, because it had seen their ids.
    pub(super) duplicates: AtomicU64,
}

impl Identity {
    pub(super) fn new(id: EntityId, definition: &Arc<Definition>) -> Self {
        Self {
            id,
            name: Arc::clone(&definition.name),
            kind: definition.role.kind(),
            is_deleted: AtomicBool::new(false),
            definition: RwLock::new(Arc::clone(definition)),
            last_send: AtomicU64::new(0),
            routings: Default::default(),
            duplicates: AtomicU64::new(0),
        }
    }

    pub(crate) fn definition(&self) -> Arc<Definition> {
        Arc::clone(&self.definition.read())
    }

    pub(crate) fn note_send(&self, now: Timestamp) {
        self.last_send.store(now.0, Ordering::Relaxed);
    }

    pub(super) fn count_routings(&self, counts: [u64; 2]) {
        for (total, count) in self.routings.iter().zip(counts) {
            total.fetch_add(count, Ordering::Relaxed);
        }
    }

    pub(super) fn routings(&self, is_wanted: bool) -> u64 {
        self.routings[usize::from(is_wanted)].load(Ordering::Relaxed)
    }

    pub(super) fn last_send(&self) -> Timestamp {
        Timestamp(self.last_send.load(Ordering::Relaxed))
    }
}
