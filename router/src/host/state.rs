//! What a host's lock guards, and how a queue's effects reach the rest of it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Ticket;
use super::duplicates::RecentIds;
use super::entities::Entity;
use super::quota::Usage;
use crate::message::{Parcel, pack_dead_letters};
use crate::queue::{Effects, Queue};
use crate::router::Services;
use crate::routing::Routes;
use crate::store::batch::Batch;
use crate::store::chunk::{Chunk, Packer, Record};
use crate::store::load::Load;
use crate::time::earliest;
use crate::topology::{EntityId, Names, Role};
use crate::{Charge, EntityKind, QueueSettings, Timestamp};

/// A batch of this size is worth a sync of its own.
const WORTH_A_SYNC: usize = 16 << 10;

/// How soon a batch is committed, unless an earlier commit takes it along.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Haste {
    /// Nobody waits for it.
    Lazy,
    /// More is likely to join it in a moment.
    Soon,
    Now,
}

impl Haste {
    pub(super) fn delay(self) -> Duration {
        match self {
            Self::Lazy => Duration::from_millis(10),
            Self::Soon => Duration::from_millis(1),
            Self::Now => Duration::ZERO,
        }
    }
}

/// The changes that the next commit will hold.
#[derive(Debug)]
pub(super) struct OpenBatch {
    /// Batches count from 1.
    pub(super) number: u64,
    /// Changes that belong to no queue.
    pub(super) batch: Batch,
    pub(super) queues: Vec<EntityId>,
    /// Its messages' bytes, against the journal's backlog.
    pub(super) charge: Charge,
    /// How soon it is committed if nothing makes it urgent, and how soon the journal has been called for.
    haste: Haste,
    announced: Option<Haste>,
}

impl OpenBatch {
    pub(super) fn new(number: u64, services: &Services) -> Self {
        let charge = services.backlog.charge(0);
        Self {
            number,
            batch: Batch::default(),
            queues: Vec::new(),
            charge,
            haste: Haste::Lazy,
            announced: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queues.is_empty() && self.batch.is_empty()
    }

    pub(super) fn add_bytes(&mut self, bytes: usize) {
        self.charge.set(self.charge.bytes() + bytes);
    }
}

/// What an operation leaves to be done once the lock is released.
pub(super) struct Errands {
    pub(super) wakers: Vec<Waker>,
    pub(super) loads: Vec<(EntityId, Load)>,
    /// The entities that have messages to forward.
    pub(super) forwards: Vec<EntityId>,
    pub(super) commit: Option<Haste>,
    pub(super) tick: Option<Timestamp>,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) name: String,
    pub(super) services: Arc<Services>,
    pub(super) entities: FxHashMap<EntityId, Box<Entity>>,
    /// The entities that are nobody's children, for each kind.
    pub(super) names: [Names; EntityKind::ALL.len()],
    /// The subscriptions that consumers have made.
    pub(super) claims: Names,
    /// Those of the newest entity. The next shares them if its own are the same, as they mostly are.
    pub(super) last_settings: Arc<QueueSettings>,
    pub(super) usage: Usage,
    pub(super) recent_ids: RecentIds,
    pub(super) documents: BTreeMap<String, (u64, Arc<str>)>,
    pub(super) routes: Arc<Routes>,
    pub(super) effects: Effects,
    pub(super) open: OpenBatch,
    /// Each queue's next deadline.
    pub(super) timers: BTreeSet<(Timestamp, EntityId)>,
    /// The queues that have something in the cache, in the order in which eviction visits them.
    pub(super) cached: VecDeque<EntityId>,
    /// Streams, each with a group that may need something from it, before the lock is released.
    pub(super) groups_to_feed: Vec<(EntityId, EntityId)>,
    /// Entities to delete before the lock is released. A chain of them may be too long to recurse along.
    pub(super) unused: Vec<EntityId>,
    pub(super) next_tick: Option<Timestamp>,
    loads: Vec<(EntityId, Load)>,
    forwards: Vec<EntityId>,
}

impl State {
    pub(super) fn new(name: &str, services: &Arc<Services>, routes: &Arc<Routes>) -> Self {
        Self {
            name: name.to_owned(),
            services: Arc::clone(services),
            entities: FxHashMap::default(),
            names: Default::default(),
            claims: Names::default(),
            last_settings: Arc::default(),
            usage: Usage::default(),
            recent_ids: RecentIds::default(),
            routes: Arc::clone(routes),
            effects: Effects::default(),
            open: OpenBatch::new(1, services),
            timers: BTreeSet::new(),
            cached: VecDeque::new(),
            groups_to_feed: Vec::new(),
            unused: Vec::new(),
            documents: BTreeMap::new(),
            next_tick: None,
            loads: Vec::new(),
            forwards: Vec::new(),
        }
    }

    /// Runs an operation on a queue, if that still exists, and follows it up. Every change to a queue
    /// goes through here.
    pub(super) fn with_queue<T>(
        &mut self,
        id: EntityId,
        operation: impl FnOnce(&mut Queue, &mut Effects) -> T,
    ) -> Option<T> {
        let entity = self.entities.get_mut(&id)?;
        if entity.queue.consumers() > 0 {
            entity.last_use = self.effects.now;
        }
        let result = operation(&mut entity.queue, &mut self.effects);

        if entity.definition.role.has_own_messages() {
            let bytes = entity.queue.counts().bytes;
            self.usage.bytes = self.usage.bytes + bytes - std::mem::replace(&mut entity.counted_bytes, bytes);
        }
        if entity.queue.is_dirty() && !std::mem::replace(&mut entity.is_in_batch, true) {
            self.open.queues.push(id);
        }
        if entity.queue.is_cached() && entity.cache_visit.is_none() {
            entity.cache_visit = Some(0);
            self.cached.push_back(id);
        }
        match entity.definition.role {
            Role::Stream if entity.queue.take_news() => {
                self.groups_to_feed.extend(entity.subscriptions.ids().map(|group| (id, group)))
            }
            Role::Group { parent, .. } => self.groups_to_feed.push((parent, id)),
            _ => {}
        }
        let warning = entity.report_missed(std::mem::take(&mut self.effects.missed), self.effects.now);
        self.loads.extend(entity.queue.next_load().map(|load| (id, load)));
        if entity.definition.forwards()
            && entity.queue.can_forward()
            && !std::mem::replace(&mut entity.is_forwarding, true)
        {
            self.forwards.push(id);
        }
        let deadline = earliest(earliest(entity.queue.deadline(), warning), entity.idle_deadline());
        if deadline != entity.timer {
            std::mem::replace(&mut entity.timer, deadline).map(|old| self.timers.remove(&(old, id)));
            self.timers.extend(deadline.map(|new| (new, id)));
        }
        let is_over = entity.has_outlived_its_use();
        let due = std::mem::take(&mut self.effects.due);

        if !self.effects.dead.is_empty() {
            self.keep_dead_letters(id);
        }
        if !due.is_empty() {
            self.requeue(id, due);
        } else if is_over {
            self.delete(id);
        }
        Some(result)
    }

    /// Puts scheduled messages at the tail of their queue, in the order of their times.
    fn requeue(&mut self, id: EntityId, mut due: Vec<(Arc<Chunk>, usize)>) {
        due.sort_by_key(|(chunk, index)| chunk.record(*index).not_before);
        let mut packer = Packer::new(&self.services.cache);
        for (chunk, index) in due {
            let record = chunk.record(index);
            let late = self.effects.now.since(record.not_before.unwrap_or_default());
            let (enqueued, expires) = (self.effects.now, record.expires.map(|expires| expires + late));
            packer.push(&Record { enqueued, expires, ..record.without_times() }, &[]);
        }
        self.append_moved(id, packer.finish());
    }

    fn keep_dead_letters(&mut self, source: EntityId) {
        let dead = std::mem::take(&mut self.effects.dead);
        let Some(target) = self.dead_letter_queue(source) else { return };
        let chunks = pack_dead_letters(dead, &self.entities[&source].definition.name, &self.services.cache);
        self.append_moved(target, chunks);
    }

    pub(super) fn append_moved(&mut self, target: EntityId, chunks: Vec<Arc<Chunk>>) {
        self.open.add_bytes(chunks.iter().map(|chunk| chunk.memory()).sum());
        let parcels: Vec<Parcel> = chunks.into_iter().map(Parcel::from).collect();
        self.with_queue(target, |queue, effects| queue.append(&parcels, false, effects));
    }

    /// A ticket for everything so far. Its holder waits, so the commit becomes urgent.
    pub(super) fn ticket(&mut self) -> Ticket {
        self.effects.urgent = true;
        Ticket(self.open.number - u64::from(self.open.is_empty()))
    }

    /// What this operation has made urgent so far can wait a moment.
    pub(super) fn relax(&mut self) {
        if self.open.charge.bytes() < WORTH_A_SYNC && std::mem::take(&mut self.effects.urgent) {
            self.open.haste = Haste::Soon;
        }
    }

    pub(super) fn errands(&mut self) -> Errands {
        let is_large = self.open.charge.bytes() > self.services.backlog.limit() / 4;
        let is_urgent = std::mem::take(&mut self.effects.urgent) || is_large;
        let haste = Some(if is_urgent { Haste::Now } else { self.open.haste });
        let commit = haste.filter(|_| !self.open.is_empty() && haste > self.open.announced);
        self.open.announced = commit.or(self.open.announced);

        let first_timer = self.timers.first().map(|(time, _)| *time);
        let tick = first_timer.filter(|time| self.next_tick.is_none_or(|planned| *time < planned));
        self.next_tick = tick.or(self.next_tick);

        let (wakers, loads) = (std::mem::take(&mut self.effects.wakers), std::mem::take(&mut self.loads));
        Errands { wakers, loads, forwards: std::mem::take(&mut self.forwards), commit, tick }
    }

    /// Evicts the queues that have not been read since the last visit, until the cache fits.
    pub(super) fn trim_cache(&mut self) {
        // Twice round: the first visit may only find that a queue was in use.
        for _ in 0..2 * self.cached.len() {
            if !self.services.cache.is_spent() {
                break;
            }
            let Some(id) = self.cached.pop_front() else { break };
            let Some(entity) = self.entities.get_mut(&id) else { continue };
            let last_use = entity.queue.last_use();
            if entity.cache_visit.replace(last_use) == Some(last_use) {
                entity.queue.evict_all();
            }
            if entity.queue.is_cached() {
                self.cached.push_back(id);
            } else {
                entity.cache_visit = None;
            }
        }
    }
}
