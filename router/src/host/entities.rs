//! Creating, finding and deleting a host's entities.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use rustc_hash::FxHashMap;

use super::Host;
use super::state::State;
use crate::queue::Queue;
use crate::store::keys::Kind;
use crate::topology::{Definition, EntityId, TEMPORARY_PREFIX};
use crate::{Address, Child, Counts, Lifetime, QueueSettings, Refusal, StoreError, Timestamp};

/// What may be known of an entity without the lock.
#[derive(Debug)]
pub(super) struct Identity {
    pub(super) id: EntityId,
    pub(super) name: Arc<str>,
    pub(super) lifetime: Lifetime,
    pub(super) is_child: bool,
    pub(super) is_deleted: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Entity {
    pub(super) identity: Arc<Identity>,
    pub(super) definition: Definition,
    pub(super) queue: Queue,
    dead_letters: Option<EntityId>,
    /// Its attachments, to be woken if it is deleted.
    pub(super) links: FxHashMap<u64, Waker>,
    /// The attachment that created it, if it is temporary.
    pub(super) creator: Option<u64>,
    pub(super) is_in_batch: bool,
    /// Its entry in the host's timers.
    pub(super) timer: Option<Timestamp>,
    /// If it is on eviction's round: its last use, as of the last visit.
    pub(super) cache_visit: Option<u64>,
}

impl Entity {
    pub(super) fn has_outlived_its_use(&self) -> bool {
        let Some(creator) = self.creator else { return false };
        let is_empty = self.queue.counts().messages == 0;
        match self.definition.lifetime {
            Lifetime::Durable => false,
            Lifetime::Creator => !self.links.contains_key(&creator),
            Lifetime::Links => self.links.is_empty(),
            Lifetime::Messages => !self.links.contains_key(&creator) && is_empty,
            Lifetime::LinksAndMessages => self.links.is_empty() && is_empty,
        }
    }
}

impl Host {
    /// Creates a durable queue, or gives the one of that name these settings.
    pub fn declare_queue(&self, name: &str, mut settings: QueueSettings) -> Result<(), Refusal> {
        Address::check_name(name)?;
        self.operate(|state| {
            let Some(entity) = state.names.get(name).and_then(|id| state.entities.get_mut(id)) else {
                state.create(name, None, Lifetime::Durable, settings);
                return Ok(());
            };
            let fixed = entity.definition.settings.max_priority;
            if std::mem::replace(&mut settings.max_priority, fixed) != fixed {
                tracing::warn!(
                    queue = name,
                    "max_priority stays {fixed}: it is fixed when a queue is created"
                );
            }
            if *entity.definition.settings != settings {
                let (id, settings) = (entity.identity.id, Arc::new(settings));
                entity.definition.settings = Arc::clone(&settings);
                state.store_definition(id);
                state.with_queue(id, |queue, effects| queue.configure(settings, effects));
            }
            Ok(())
        })
    }

    /// The size and the exits of a queue.
    pub fn counts(&self, address: Address) -> Result<Counts, Refusal> {
        self.operate(|state| state.find(address, None).map(|id| state.entities[&id].queue.counts()))
    }

    pub(crate) fn recover(
        &self,
        id: EntityId,
        definition: Definition,
        summary: Option<&[u8]>,
    ) -> Result<(), StoreError> {
        self.operate(|state| {
            state.insert(id, definition);
            let recover = |summary| state.with_queue(id, |queue, effects| queue.recover(summary, effects));
            summary.and_then(recover).unwrap_or(Ok(()))
        })
    }

    /// Temporary entities are stored like any other, so that they can outgrow memory; none survives a restart.
    pub(crate) fn delete_temporaries(&self) {
        self.operate(|state| {
            let temporary =
                state.entities.iter().filter(|(_, it)| it.definition.lifetime != Lifetime::Durable);
            for id in temporary.map(|(id, _)| *id).collect::<Vec<_>>() {
                state.delete(id);
            }
        });
    }
}

impl State {
    /// With `create`, a missing queue is made with those settings.
    pub(super) fn find(
        &mut self,
        address: Address,
        create: Option<&QueueSettings>,
    ) -> Result<EntityId, Refusal> {
        let id = match (self.names.get(address.name), create) {
            (Some(id), _) => *id,
            (None, Some(settings)) if !address.name.starts_with(TEMPORARY_PREFIX) => {
                Address::check_name(address.name)?;
                self.create(address.name, None, Lifetime::Durable, settings.clone())
            }
            (None, _) => return Err(address.not_found()),
        };
        match address.child {
            None => Ok(id),
            Some(Child::DeadLetters) => self.dead_letter_queue(id).ok_or_else(|| address.not_found()),
        }
    }

    /// It is made when it is first needed: most queues never have a dead letter.
    pub(super) fn dead_letter_queue(&mut self, parent: EntityId) -> Option<EntityId> {
        let entity = self.entities.get(&parent)?;
        entity.dead_letters.or_else(|| {
            let Definition { name, lifetime, .. } = &self.entities.get(&parent)?.definition;
            let path = Address { name, child: Some(Child::DeadLetters) }.to_string();
            Some(self.create(&path, Some(parent), *lifetime, QueueSettings::for_dead_letters()))
        })
    }

    pub(super) fn create(
        &mut self,
        name: &str,
        parent: Option<EntityId>,
        lifetime: Lifetime,
        settings: QueueSettings,
    ) -> EntityId {
        let id = self.services.new_id();
        let (host, settings) = (self.name.clone(), Arc::new(settings));
        self.insert(id, Definition { host, name: name.into(), parent, lifetime, settings });
        self.store_definition(id);
        id
    }

    fn insert(&mut self, id: EntityId, definition: Definition) {
        match definition.parent.and_then(|parent| self.entities.get_mut(&parent)) {
            Some(parent) => parent.dead_letters = Some(id),
            None => drop(self.names.insert(Arc::clone(&definition.name), id)),
        }
        let identity = Identity {
            id,
            name: Arc::clone(&definition.name),
            lifetime: definition.lifetime,
            is_child: definition.parent.is_some(),
            is_deleted: AtomicBool::new(false),
        };
        let entity = Entity {
            identity: Arc::new(identity),
            queue: Queue::new(id, Arc::clone(&definition.settings), &self.services.cache),
            definition,
            dead_letters: None,
            links: FxHashMap::default(),
            creator: None,
            is_in_batch: false,
            timer: None,
            cache_visit: None,
        };
        self.entities.insert(id, Box::new(entity));
    }

    fn store_definition(&mut self, id: EntityId) {
        let json = serde_json::to_vec(&self.entities[&id].definition).expect("a definition is plain data");
        self.open.batch.put(Kind::Entity.of(id), json);
    }

    /// Deletes an entity with its messages and its children, and wakes its links.
    pub(super) fn delete(&mut self, id: EntityId) {
        let Some(entity) = self.entities.remove(&id) else { return };
        if entity.definition.parent.is_none() {
            self.names.remove(&entity.definition.name);
        }
        entity.timer.map(|time| self.timers.remove(&(time, id)));
        entity.identity.is_deleted.store(true, Ordering::Release);
        self.effects.wakers.extend(entity.links.into_values());
        self.open.batch.delete(Kind::Entity.of(id));
        tracing::debug!(
            name = &*entity.definition.name,
            messages = entity.queue.counts().messages,
            "deleted"
        );
        entity.queue.destroy(&mut self.open.batch);
        entity.dead_letters.into_iter().for_each(|child| self.delete(child));
    }
}
