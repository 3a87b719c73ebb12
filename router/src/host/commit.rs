//! What the router's threads ask of a host.

use super::Host;
use super::state::OpenBatch;
use crate::store::batch::Batch;
use crate::store::load::Loaded;
use crate::topology::EntityId;
use crate::{StoreError, Timestamp};

/// How many queues' deadlines one hold of the lock serves.
const TIMERS_PER_HOLD: usize = 256;

/// About what a message's record and its share of a chunk's key add to it.
const RECORD_OVERHEAD: u64 = 32;

/// A host's part of the batch that is being written.
pub(crate) struct Commit {
    host: Host,
    closed: OpenBatch,
}

impl Host {
    /// Closes the open batch and adds its changes to `batch`. The commit must complete before the next.
    pub(crate) fn collect(self, batch: &mut Batch) -> Option<Commit> {
        let mut guard = self.0.state.lock();
        let state = &mut *guard;
        if state.open.is_empty() {
            return None;
        }
        let next = OpenBatch::new(state.open.number + 1, &state.services);
        let mut closed = std::mem::replace(&mut state.open, next);
        batch.append(&mut closed.batch);
        for id in &closed.queues {
            if let Some(entity) = state.entities.get_mut(id) {
                entity.is_in_batch = false;
                entity.queue.collect(batch);
            }
        }
        drop(guard);
        self.0.closed.raise(closed.number);
        Some(Commit { host: self, closed })
    }

    /// About the most that its messages take on disk. A shared body counts for each queue.
    pub(crate) fn live_bytes(&self) -> u64 {
        let state = self.0.state.lock();
        let counts = state.entities.values().map(|entity| entity.queue.counts());
        counts.map(|counts| counts.bytes + counts.messages * RECORD_OVERHEAD).sum()
    }

    pub(crate) fn install(&self, queue: EntityId, loaded: Loaded) -> Result<(), StoreError> {
        self.operate(|state| {
            // Room is made first, so that what was just read is there when its consumer comes.
            state.trim_cache();
            state.with_queue(queue, |queue, effects| queue.install(loaded, effects)).unwrap_or(Ok(()))
        })
    }

    pub(crate) fn tick(&self) {
        self.operate(|state| {
            state.recent_ids.age(self.0.synced.value(), true);
            let due = state.timers.range(..(Timestamp(state.effects.now.0 + 1), 0)).take(TIMERS_PER_HOLD);
            for id in due.map(|(_, id)| *id).collect::<Vec<_>>() {
                state.review_use(id);
                state.with_queue(id, |queue, effects| queue.wake(effects));
                let idle_deadline = state.entities.get(&id).and_then(|entity| entity.idle_deadline());
                if idle_deadline.is_some_and(|deadline| deadline <= state.effects.now) {
                    tracing::info!(
                        name = &*state.entities[&id].definition.name,
                        "deleting an entity that has been idle"
                    );
                    state.delete(id);
                }
            }
            state.next_tick = None;
            state.trim_cache();
            if state.cached.len() > 2 * state.entities.len() {
                state.cached.retain(|id| state.entities.contains_key(id));
            }
        });
    }
}

impl Commit {
    /// The batch is on disk: consumers may see it, and its tickets are done.
    pub(crate) fn complete(self) {
        let Self { host, closed } = self;
        host.operate(|state| {
            for id in closed.queues {
                state.with_queue(id, |queue, effects| queue.committed(effects));
            }
            state.recent_ids.age(closed.number, false);
            state.trim_cache();
        });
        drop(closed.charge);
        host.0.synced.raise(closed.number);
    }
}
