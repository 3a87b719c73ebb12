//! Creating, finding and deleting a host's entities.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use rustc_hash::FxHashMap;

use super::Host;
use super::state::State;
use crate::queue::Queue;
use crate::routing::is_pattern;
use crate::store::keys::Kind;
use crate::topology::{Binding, BindingId, Definition, EntityId, Role, TEMPORARY_PREFIX};
use crate::{Address, Counts, EntityKind, Lifetime, QueueSettings, Refusal, Rule, StoreError, Timestamp};

/// What may be known of an entity without the lock.
#[derive(Debug)]
pub(super) struct Identity {
    pub(super) id: EntityId,
    pub(super) name: Arc<str>,
    /// A child has none.
    pub(super) kind: Option<EntityKind>,
    pub(super) is_deleted: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Entity {
    pub(super) identity: Arc<Identity>,
    pub(super) definition: Definition,
    /// A topic's stays empty.
    pub(super) queue: Queue,
    dead_letters: Option<EntityId>,
    pub(super) subscriptions: BTreeMap<Arc<str>, EntityId>,
    /// Those that it is either end of.
    pub(super) bindings: BTreeMap<BindingId, Arc<Binding>>,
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
    /// Creates a durable entity, or gives the one of that kind and name these settings.
    pub fn declare(&self, kind: EntityKind, name: &str, settings: QueueSettings) -> Result<(), Refusal> {
        Address::check_name(name)?;
        self.operate(|state| match state.names[kind as usize].get(name) {
            Some(&id) => state.configure(id, settings),
            None => _ = state.create(name, kind.into(), Lifetime::Durable, settings),
        });
        Ok(())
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
    /// With `create`, what is missing is made, and a queue or subscription gets those settings.
    pub(super) fn find(
        &mut self,
        address: Address,
        create: Option<&QueueSettings>,
    ) -> Result<EntityId, Refusal> {
        let create = create.filter(|_| !address.name.starts_with(TEMPORARY_PREFIX));
        let mut kinds = EntityKind::ALL.into_iter().filter(|kind| address.kind.is_none_or(|it| it == *kind));
        let found = kinds.find_map(|kind| self.names[kind as usize].get(address.name).copied());
        let is_whole = |id: &EntityId| {
            address.subscription.is_none_or(|it| self.entities[id].subscriptions.contains_key(it))
        };
        if found.filter(is_whole).is_none() {
            create.ok_or_else(|| address.not_found())?;
            [address.name].into_iter().chain(address.subscription).try_for_each(Address::check_name)?;
        }
        let settings = || create.cloned().unwrap_or_default();
        let mut id = found.unwrap_or_else(|| {
            self.create(
                address.name,
                address.kind.unwrap_or(EntityKind::Queue).into(),
                Lifetime::Durable,
                settings(),
            )
        });
        if let Some(name) = address.subscription {
            id = match self.entities[&id].subscriptions.get(name) {
                Some(subscription) => *subscription,
                None => {
                    self.create_subscription(id, name, None, Lifetime::Durable, settings(), Rule::default())
                }
            };
        }
        if address.dead_letters {
            self.dead_letter_queue(id).ok_or_else(|| address.not_found())
        } else {
            Ok(id)
        }
    }

    /// It is made when it is first needed: most queues never have a dead letter.
    pub(super) fn dead_letter_queue(&mut self, parent: EntityId) -> Option<EntityId> {
        let entity = self.entities.get(&parent).filter(|it| it.definition.role != Role::Topic)?;
        entity.dead_letters.or_else(|| {
            let Definition { name, lifetime, .. } = &self.entities.get(&parent)?.definition;
            let path = Address { name, dead_letters: true, ..Address::default() }.to_string();
            Some(self.create(
                &path,
                Role::DeadLetters { parent },
                *lifetime,
                QueueSettings::for_dead_letters(),
            ))
        })
    }

    pub(super) fn create(
        &mut self,
        name: &str,
        role: Role,
        lifetime: Lifetime,
        settings: QueueSettings,
    ) -> EntityId {
        let id = self.services.new_id();
        let (host, settings) = (self.name.clone(), Arc::new(settings));
        self.insert(id, Definition { host, name: name.into(), role, lifetime, settings });
        self.store_definition(id);
        id
    }

    pub(super) fn configure(&mut self, id: EntityId, mut settings: QueueSettings) {
        let Some(Entity { definition, .. }) = self.entities.get_mut(&id).map(Box::as_mut) else { return };
        let fixed = definition.settings.max_priority;
        if std::mem::replace(&mut settings.max_priority, fixed) != fixed {
            let queue = &*definition.name;
            tracing::warn!(queue, "max_priority stays {fixed}: it is fixed when a queue is created");
        }
        if *definition.settings != settings {
            definition.settings = Arc::new(settings);
            let settings = Arc::clone(&definition.settings);
            self.store_definition(id);
            self.with_queue(id, |queue, effects| queue.configure(settings, effects));
        }
    }

    fn insert(&mut self, id: EntityId, definition: Definition) {
        self.set_name(&definition, Some(id));
        if definition.role == Role::Topic {
            self.routes.add_topic(id, &definition.name);
        }
        let (name, kind) = (Arc::clone(&definition.name), definition.role.kind());
        let entity = Entity {
            identity: Arc::new(Identity { id, name, kind, is_deleted: AtomicBool::new(false) }),
            queue: Queue::new(id, Arc::clone(&definition.settings), &self.services.cache),
            definition,
            dead_letters: None,
            subscriptions: BTreeMap::new(),
            bindings: BTreeMap::new(),
            links: FxHashMap::default(),
            creator: None,
            is_in_batch: false,
            timer: None,
            cache_visit: None,
        };
        self.entities.insert(id, Box::new(entity));
    }

    /// Has the definition's name lead to `id`, or to nothing.
    fn set_name(&mut self, definition: &Definition, id: Option<EntityId>) {
        macro_rules! set {
            ($names:expr, $name:expr) => {
                match id {
                    Some(id) => _ = $names.insert(Arc::clone($name), id),
                    None => _ = $names.remove($name),
                }
            };
        }
        match &definition.role {
            Role::DeadLetters { parent } => {
                _ = self.entities.entry(*parent).and_modify(|it| it.dead_letters = id)
            }
            Role::Subscription { parent, name, claim } => {
                self.entities.entry(*parent).and_modify(|topic| set!(topic.subscriptions, name));
                if claim.is_some() {
                    set!(self.claims, name);
                }
            }
            role => {
                role.kind().into_iter().for_each(|kind| set!(self.names[kind as usize], &definition.name))
            }
        }
    }

    fn store_definition(&mut self, id: EntityId) {
        let json = serde_json::to_vec(&self.entities[&id].definition).expect("a definition is plain data");
        self.open.batch.put(Kind::Entity.of(id), json);
    }

    /// Deletes an entity with its messages, its bindings and its children, and wakes its links.
    pub(super) fn delete(&mut self, id: EntityId) {
        let Some(entity) = self.entities.remove(&id) else { return };
        self.set_name(&entity.definition, None);
        if entity.definition.role == Role::Topic {
            self.routes.remove_topic(id, &entity.definition.name);
        }
        entity.bindings.iter().for_each(|(id, binding)| self.unbind(*id, binding));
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
        entity.subscriptions.into_values().chain(entity.dead_letters).for_each(|child| self.delete(child));
        if let Role::Subscription { parent, .. } = entity.definition.role {
            self.delete_if_idle_wildcard(parent);
        }
    }

    /// A topic whose name is a pattern exists only for its subscribers.
    pub(super) fn delete_if_idle_wildcard(&mut self, id: EntityId) {
        let Some(topic) = self.entities.get(&id).filter(|it| it.definition.role == Role::Topic) else {
            return;
        };
        if topic.links.is_empty() && topic.bindings.is_empty() && is_pattern(&topic.definition.name) {
            self.delete(id);
        }
    }
}
