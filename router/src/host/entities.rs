//! Creating, finding and deleting a host's entities.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::state::State;
use super::{Host, Identity};
use crate::queue::Queue;
use crate::routing::is_pattern;
use crate::store::keys::Kind;
use crate::topology::{Binding, BindingId, Definition, EntityId, GROUPS, Names, Role, TEMPORARY_PREFIX};
use crate::{Address, EntityKind, Lifetime, QueueSettings, Refusal, Rule, StoreError, Timestamp};

const WARNING_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Entity {
    pub(super) identity: Arc<Identity>,
    pub(super) definition: Arc<Definition>,
    /// A topic's holds its scheduled messages.
    pub(super) queue: Queue,
    pub(super) dead_letters: Option<EntityId>,
    /// A topic's subscriptions, or a stream's groups.
    pub(super) subscriptions: Names,
    /// When it last logged a warning.
    last_warning: Timestamp,
    /// The messages that readers have missed since.
    unreported: u64,
    /// Those that it is either end of.
    pub(super) bindings: BTreeMap<BindingId, Arc<Binding>>,
    /// Its attachments, to be woken if it is deleted.
    pub(super) links: FxHashMap<u64, Waker>,
    /// For each origin that has sent to it in this run, the reception that may go on.
    pub(super) receptions: BTreeMap<String, u64>,
    /// The attachment that created it, if it is temporary.
    pub(super) creator: Option<u64>,
    /// Its share of the host's usage.
    pub(super) counted_bytes: u64,
    pub(super) is_in_batch: bool,
    /// The forwarder has been called for it.
    pub(super) is_forwarding: bool,
    /// When it last had a consumer, was declared, or was recovered.
    pub(super) last_use: Timestamp,
    /// Its entry in the host's timers.
    pub(super) timer: Option<Timestamp>,
    /// If it is on eviction's round: its last use, as of the last visit.
    pub(super) cache_visit: Option<u64>,
}

impl Entity {
    /// When it is deleted, unless it is used before.
    pub(super) fn idle_deadline(&self) -> Option<Timestamp> {
        let limit = self.definition.settings.idle_limit.filter(|_| self.queue.consumers() == 0)?;
        let last_send = if limit.counts_sends { self.identity.last_send() } else { Timestamp::default() };
        Some(self.last_use.max(last_send) + limit.after)
    }

    /// True at most once in each `period`.
    pub(super) fn may_warn(&mut self, period: Duration, now: Timestamp) -> bool {
        (now.since(self.last_warning) >= period).then(|| self.last_warning = now).is_some()
    }

    /// A reader that stays behind misses something all the time, so this warns only now and then. Returns
    /// when it has more to say.
    pub(super) fn report_missed(&mut self, missed: u64, now: Timestamp) -> Option<Timestamp> {
        self.unreported += missed;
        if self.unreported > 0 && self.may_warn(WARNING_PERIOD, now) {
            let (name, missed, in_all) =
                (&*self.definition.name, std::mem::take(&mut self.unreported), self.queue.counts().missed);
            tracing::warn!(
                name,
                missed,
                in_all,
                "a reader fell behind retention, and goes on from the oldest message"
            );
        }
        (self.unreported > 0).then(|| self.last_warning + WARNING_PERIOD)
    }

    pub(super) fn has_outlived_its_use(&self) -> bool {
        let Some(creator) = self.creator else { return false };
        let is_empty = self.queue.counts().messages == 0;
        match self.definition.lifetime {
            Lifetime::Durable | Lifetime::Restart => false,
            Lifetime::Creator => !self.links.contains_key(&creator),
            Lifetime::Links => self.links.is_empty(),
            Lifetime::Messages => !self.links.contains_key(&creator) && is_empty,
            Lifetime::LinksAndMessages => self.links.is_empty() && is_empty,
        }
    }
}

impl Host {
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
        // A group's path is no name for a new stream.
        let is_group = address.kind == Some(EntityKind::Stream) && address.group().is_some();
        let create = create.filter(|_| !address.name.starts_with(TEMPORARY_PREFIX) && !is_group);
        let mut kinds = EntityKind::ALL.into_iter().filter(|kind| address.admits(*kind));
        let found = kinds.find_map(|kind| self.names[kind as usize].get(address.name, address.ignores_case));
        let stream = address.group().and_then(|(stream, group)| {
            Some((self.names[EntityKind::Stream as usize].get(stream, address.ignores_case)?, group))
        });
        let found = match stream {
            Some((stream, group)) if found.is_none() => Some(
                self.entities[&stream]
                    .subscriptions
                    .get(group, address.ignores_case)
                    .ok_or_else(|| address.not_found())?,
            ),
            _ => found,
        };
        let is_whole = |id: &EntityId| {
            address
                .subscription
                .is_none_or(|it| self.entities[id].subscriptions.get(it, address.ignores_case).is_some())
        };
        if found.filter(is_whole).is_none() {
            create.ok_or_else(|| address.not_found())?;
            [address.name].into_iter().chain(address.subscription).try_for_each(Address::check_name)?;
            // A subscription comes with one binding.
            self.check_room_for(usize::from(found.is_none()) + address.subscription.map_or(0, |_| 2))?;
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
            id = match self.entities[&id].subscriptions.get(name, address.ignores_case) {
                Some(subscription) => subscription,
                None => self.create_subscription(
                    id,
                    name,
                    None,
                    Lifetime::Durable,
                    settings(),
                    vec![Rule::default()],
                ),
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
            let Definition { name, lifetime, settings, .. } =
                &*Arc::clone(&self.entities.get(&parent)?.definition);
            let path = Address { name, dead_letters: true, ..Address::default() }.to_string();
            Some(self.create(&path, Role::DeadLetters { parent }, *lifetime, settings.for_dead_letters()))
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
        if role == Role::Stream {
            let hides = |queue: &&str| {
                queue.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(GROUPS))
            };
            for queue in self.names[EntityKind::Queue as usize].starting_like(name).filter(hides) {
                tracing::warn!(
                    queue,
                    stream = name,
                    "this address goes on meaning a queue that is there already, and not the stream"
                );
            }
        }
        let (host, settings) = (self.name.clone(), Arc::new(role.fit(settings)));
        let (created, updated, id_generations) = (self.effects.now, self.effects.now, Default::default());
        self.insert(
            id,
            Definition {
                host,
                name: name.into(),
                role,
                lifetime,
                settings,
                created,
                updated,
                id_generations,
            },
        );
        self.redefine(id, |_| {});
        id
    }

    pub(super) fn configure(&mut self, id: EntityId, settings: QueueSettings) {
        let Some(entity) = self.entities.get_mut(&id) else { return };
        let mut settings = entity.definition.role.fit(settings);
        let groups: Vec<_> = entity.subscriptions.ids().filter(|_| settings.log.is_some()).collect();
        entity.last_use = self.effects.now;
        let (old, name) = (&entity.definition.settings, &*entity.definition.name);
        if std::mem::replace(&mut settings.requires_group, old.requires_group) != old.requires_group {
            tracing::warn!(
                queue = name,
                "requires_group stays {}: it is fixed when a queue is created",
                old.requires_group
            );
        }
        if std::mem::replace(&mut settings.max_priority, old.max_priority) != old.max_priority
            && !old.requires_group
        {
            tracing::warn!(
                queue = name,
                "max_priority stays {}: it is fixed when a queue is created",
                old.max_priority
            );
        }
        if **old != settings {
            let (settings, now, dead_letters) = (Arc::new(settings), self.effects.now, entity.dead_letters);
            self.redefine(id, |definition| {
                (definition.settings, definition.updated) = (Arc::clone(&settings), now)
            });
            dead_letters.into_iter().for_each(|child| self.configure(child, settings.for_dead_letters()));
            groups.into_iter().for_each(|group| self.configure(group, settings.for_group()));
            self.with_queue(id, |queue, effects| queue.configure(settings, effects));
        }
    }

    /// Begins the count of its idle time again.
    pub(super) fn note_use(&mut self, id: EntityId) {
        self.entities.entry(id).and_modify(|entity| entity.last_use = self.effects.now);
    }

    /// Before an entity is deleted as idle: the use of its children is its own, and so is a send still to come.
    pub(super) fn review_use(&mut self, id: EntityId) {
        let entity = self.entities.get(&id);
        let Some(entity) =
            entity.filter(|it| it.idle_deadline().is_some_and(|time| time <= self.effects.now))
        else {
            return;
        };
        let counts_sends = entity.definition.settings.idle_limit.is_some_and(|limit| limit.counts_sends);
        let awaits_send = counts_sends && entity.queue.counts().delayed > 0;
        let last_use = if awaits_send { self.effects.now } else { self.last_use_within(entity) };
        self.entities.entry(id).and_modify(|entity| entity.last_use = last_use);
    }

    fn last_use_within(&self, entity: &Entity) -> Timestamp {
        let own = if entity.queue.consumers() > 0 { self.effects.now } else { entity.last_use };
        let children = entity.subscriptions.ids().chain(entity.dead_letters);
        children.map(|child| self.last_use_within(&self.entities[&child])).fold(own, Ord::max)
    }

    /// Changes a definition, and stores it.
    pub(super) fn redefine(&mut self, id: EntityId, change: impl FnOnce(&mut Definition)) {
        let Some(entity) = self.entities.get_mut(&id) else { return };
        change(Arc::make_mut(&mut entity.definition));
        *entity.identity.definition.write() = Arc::clone(&entity.definition);
        let json = serde_json::to_vec(&entity.definition).expect("a definition is plain data");
        self.open.batch.put(Kind::Entity.of(id), json);
    }

    fn insert(&mut self, id: EntityId, mut definition: Definition) {
        self.set_name(&definition, Some(id));
        if definition.settings != self.last_settings {
            self.last_settings = definition.settings;
        }
        definition.settings = Arc::clone(&self.last_settings);
        let definition = Arc::new(definition);
        let entity = Entity {
            identity: Arc::new(Identity::new(id, &definition)),
            queue: Queue::new(id, Arc::clone(&definition.settings), &self.services),
            definition,
            dead_letters: None,
            last_warning: Timestamp::default(),
            unreported: 0,
            subscriptions: Names::default(),
            bindings: BTreeMap::new(),
            links: FxHashMap::default(),
            receptions: BTreeMap::new(),
            creator: None,
            counted_bytes: 0,
            is_in_batch: false,
            is_forwarding: false,
            last_use: self.effects.now,
            timer: None,
            cache_visit: None,
        };
        if entity.definition.role == Role::Topic {
            self.routes.add_topic(&entity.identity);
        }
        self.usage.entities += usize::from(entity.definition.role.counts_as_entity());
        self.entities.insert(id, Box::new(entity));
        // Starts the count of its idle time.
        self.with_queue(id, |_, _| {});
    }

    /// Has the definition's name lead to `id`, or to nothing.
    fn set_name(&mut self, definition: &Definition, id: Option<EntityId>) {
        match &definition.role {
            Role::DeadLetters { parent } => {
                _ = self.entities.entry(*parent).and_modify(|it| it.dead_letters = id)
            }
            Role::Group { parent, name } => {
                _ = self.entities.entry(*parent).and_modify(|stream| stream.subscriptions.set(name, id))
            }
            Role::Subscription { parent, name, claim } => {
                self.entities.entry(*parent).and_modify(|topic| topic.subscriptions.set(name, id));
                if claim.is_some() {
                    self.claims.set(name, id);
                }
            }
            role => {
                role.kind().into_iter().for_each(|kind| self.names[kind as usize].set(&definition.name, id))
            }
        }
    }

    /// Deletes an entity with its messages, its bindings and its children, and wakes its links.
    pub(super) fn delete(&mut self, id: EntityId) {
        let Some(entity) = self.entities.remove(&id) else { return };
        self.usage.entities -= usize::from(entity.definition.role.counts_as_entity());
        self.usage.bytes -= entity.counted_bytes;
        self.set_name(&entity.definition, None);
        if entity.definition.role == Role::Topic {
            self.routes.remove_topic(id, &entity.definition.name);
        }
        entity.bindings.iter().for_each(|(id, binding)| self.unbind(*id, binding));
        entity.timer.map(|time| self.timers.remove(&(time, id)));
        entity.identity.is_deleted.store(true, Ordering::Release);
        self.effects.wakers.extend(entity.links.into_values());
        self.open.batch.delete(Kind::Entity.of(id));
        self.remove_documents(&super::reception::documents_of(id));
        if entity.definition.id_generations[0].0 > 0 {
            self.open.batch.delete_range(Kind::Seen.of(id)..Kind::Seen.of(id + 1));
        }
        tracing::debug!(
            name = &*entity.definition.name,
            messages = entity.queue.counts().messages,
            "deleted"
        );
        entity.queue.destroy(&mut self.open.batch, &mut self.effects.wakers);
        entity.subscriptions.ids().chain(entity.dead_letters).for_each(|child| self.delete(child));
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
