//! Creating, changing, listing and deleting entities by name, as an administrator does.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::MutexGuard;

use super::Host;
use super::state::State;
use crate::topology::{EntityId, Role, shortened};
use crate::{Address, Counts, EntityKind, Lifetime, QueueSettings, Refusal, Rule, Timestamp};

/// How many entities a survey describes in one hold of the lock.
const ENTITIES_PER_HOLD: usize = 64;

/// An entity as it is now.
#[derive(Clone, Debug)]
pub struct EntityInfo {
    /// Its whole path, as it was spelled at creation.
    pub path: Arc<str>,
    /// A child has none.
    pub kind: Option<EntityKind>,
    /// The kind and name of a subscription's topic, or of a group's stream.
    pub parent: Option<(EntityKind, Arc<str>)>,
    /// Its settings.
    pub settings: Arc<QueueSettings>,
    /// When it is deleted unasked.
    pub lifetime: Lifetime,
    /// Its messages. Those of a topic are the scheduled ones.
    pub counts: Counts,
    /// How many messages its dead-letter queue has.
    pub dead_letters: u64,
    /// For a stream: the offsets that its messages lie between.
    pub offsets: Option<Range<u64>>,
    /// For a stream's group: how many messages it has yet to settle.
    pub lag: Option<u64>,
    /// How many subscriptions or groups it has.
    pub subscriptions: usize,
    /// Since the node started: the messages that a topic has had a queue for.
    pub routed: u64,
    /// And those that it has had none for.
    pub unroutable: u64,
    /// And those that were not stored, because their ids had been seen.
    pub duplicates: u64,
    /// When its first ready or locked message was taken in.
    pub oldest: Option<Timestamp>,
    /// How many consumers it has.
    pub consumers: usize,
    /// When it was created.
    pub created: Timestamp,
    /// When its settings last changed.
    pub updated: Timestamp,
    /// When it was last sent to or had a consumer, or else when the node started.
    pub used: Timestamp,
}

impl EntityInfo {
    /// What names it and no other.
    pub fn address(&self) -> Address<'_> {
        self.kind.map_or_else(|| Address::parse(&self.path), |kind| Address::of(kind, &self.path))
    }
}

impl Host {
    /// Creates a durable queue, topic or subscription, unless one of that kind and name exists. A
    /// subscription's topic must exist, and `rules` are its rules.
    pub fn create(
        &self,
        address: Address,
        settings: QueueSettings,
        rules: Vec<Rule>,
    ) -> Result<EntityInfo, Refusal> {
        Address::check_name(address.subscription.unwrap_or(address.name))?;
        if address.dead_letters {
            return Err(Refusal::NotAllowed("a dead-letter queue comes with its parent".to_owned()));
        }
        let kind = address.kind.unwrap_or(EntityKind::Queue);
        self.operate(|state| {
            if state.find(Address { kind: Some(kind), ..address }, None).is_ok() {
                return Err(Refusal::Exists(shortened(&address.to_string())));
            }
            let id = match address.subscription {
                None => {
                    state.check_room_for(1)?;
                    state.create(address.name, kind.into(), Lifetime::Durable, settings)
                }
                Some(name) => {
                    let topic = state.find(Address { subscription: None, ..address }, None)?;
                    state.check_room_for(1 + rules.len())?;
                    state.create_subscription(topic, name, None, Lifetime::Durable, settings, rules)
                }
            };
            Ok(state.describe(id))
        })
    }

    /// Gives an entity these settings, but for those that are fixed at creation.
    pub fn update(&self, address: Address, settings: QueueSettings) -> Result<EntityInfo, Refusal> {
        self.operate(|state| {
            let id = state.find_own(address)?;
            if matches!(state.entities[&id].definition.role, Role::Group { .. }) {
                return Err(Refusal::NotAllowed("a consumer group has its stream's settings".to_owned()));
            }
            state.configure(id, settings);
            state.entities.contains_key(&id).then(|| state.describe(id)).ok_or_else(|| address.not_found())
        })
    }

    /// Creates a durable entity, or gives the one of that kind and name these settings.
    pub fn declare(&self, kind: EntityKind, name: &str, settings: QueueSettings) -> Result<(), Refusal> {
        match self.create(Address::of(kind, name), settings.clone(), Vec::new()) {
            Err(Refusal::Exists(_)) => self.update(Address::of(kind, name), settings).map(drop),
            created => created.map(drop),
        }
    }

    /// Deletes an entity with its messages and its children, and ends its links. Returns what it was.
    pub fn remove(&self, address: Address) -> Result<EntityInfo, Refusal> {
        self.operate(|state| {
            let id = state.find_own(address)?;
            let last = state.describe(id);
            state.delete(id);
            Ok(last)
        })
    }

    /// The same, unless it or one of its children has a message or a dead letter.
    pub fn remove_if_empty(&self, address: Address) -> Result<EntityInfo, Refusal> {
        self.operate(|state| {
            let id = state.find_own(address)?;
            let family =
                [id].into_iter().chain(state.entities[&id].subscriptions.ids()).map(|id| state.describe(id));
            let count: u64 = family.map(|it| it.lag.unwrap_or(it.counts.messages) + it.dead_letters).sum();
            if count > 0 {
                return Err(Refusal::NotEmpty { name: shortened(&address.to_string()), count });
            }
            let last = state.describe(id);
            state.delete(id);
            Ok(last)
        })
    }

    /// One entity.
    pub fn describe(&self, address: Address) -> Result<EntityInfo, Refusal> {
        self.operate(|state| state.find(address, None).map(|id| state.describe(id)))
    }

    /// Counts as a use of the entity, against its idle limit.
    pub fn touch(&self, address: Address) {
        self.operate(|state| {
            state
                .find(address, None)
                .map(|id| _ = state.entities.entry(id).and_modify(|it| it.last_use = state.effects.now))
                .ok()
        });
    }

    /// The size and the exits of a queue.
    pub fn counts(&self, address: Address) -> Result<Counts, Refusal> {
        self.describe(address).map(|entity| entity.counts)
    }

    /// A page of the entities of one kind, by name.
    pub fn list(&self, kind: EntityKind, skip: usize, most: usize) -> Vec<EntityInfo> {
        self.operate(|state| {
            state.names[kind as usize].ids().skip(skip).take(most).map(|id| state.describe(id)).collect()
        })
    }

    /// Every entity but the dead-letter queues, in no order. Traffic goes on between one few and the next.
    pub fn survey(&self) -> impl Iterator<Item = EntityInfo> + Send + use<> {
        let (host, ids): (_, Vec<_>) = (self.clone(), self.0.state.lock().entities.keys().copied().collect());
        (0..ids.len()).step_by(ENTITIES_PER_HOLD).flat_map(move |start| {
            let mut state = host.0.state.lock();
            state.effects.now = Timestamp::now();
            let is_listed = |id: &&EntityId| {
                state
                    .entities
                    .get(id)
                    .is_some_and(|it| !matches!(it.definition.role, Role::DeadLetters { .. }))
            };
            let some = ids[start..].iter().take(ENTITIES_PER_HOLD).filter(is_listed);
            let described: Vec<_> = some.map(|id| state.describe(*id)).collect();
            // Otherwise the next hold would begin before a waiting connection had woken.
            MutexGuard::unlock_fair(state);
            described
        })
    }

    /// A page of a topic's subscriptions, or of a stream's groups, by name.
    pub fn list_subscriptions(
        &self,
        topic: Address,
        skip: usize,
        most: usize,
    ) -> Result<Vec<EntityInfo>, Refusal> {
        self.operate(|state| {
            let topic =
                state.find(Address { kind: topic.kind.or(Some(EntityKind::Topic)), ..topic }, None)?;
            Ok(state.entities[&topic]
                .subscriptions
                .ids()
                .skip(skip)
                .take(most)
                .map(|id| state.describe(id))
                .collect())
        })
    }
}

impl State {
    fn find_own(&mut self, address: Address) -> Result<EntityId, Refusal> {
        let id = self.find(address, None)?;
        match self.entities[&id].definition.role {
            Role::DeadLetters { .. } => {
                Err(Refusal::NotAllowed("a dead-letter queue follows its parent".to_owned()))
            }
            _ => Ok(id),
        }
    }

    fn describe(&self, id: EntityId) -> EntityInfo {
        let entity = &self.entities[&id];
        let (definition, consumers) = (&entity.definition, entity.queue.consumers());
        let dead_letters = entity.dead_letters.and_then(|id| self.entities.get(&id));
        EntityInfo {
            path: Arc::clone(&definition.name),
            kind: entity.identity.kind,
            parent: match definition.role {
                Role::Subscription { parent, .. } | Role::Group { parent, .. } => self
                    .entities
                    .get(&parent)
                    .and_then(|it| Some((it.identity.kind?, Arc::clone(&it.identity.name)))),
                Role::Queue | Role::Stream | Role::Topic | Role::DeadLetters { .. } => None,
            },
            settings: Arc::clone(&definition.settings),
            lifetime: definition.lifetime,
            counts: entity.queue.counts(),
            dead_letters: dead_letters.map_or(0, |it| it.queue.counts().messages),
            subscriptions: entity.subscriptions.ids().count(),
            offsets: Some(entity.queue.retained())
                .filter(|_| definition.role == Role::Stream)
                .map(|it| it.start - 1..it.end - 1),
            lag: self.lag(id),
            routed: entity.identity.routings(true),
            unroutable: entity.identity.routings(false),
            duplicates: entity.identity.duplicates.load(std::sync::atomic::Ordering::Relaxed),
            oldest: entity.queue.oldest(),
            consumers,
            created: definition.created,
            updated: definition.updated,
            used: if consumers > 0 {
                self.effects.now
            } else {
                entity.last_use.max(entity.identity.last_send())
            },
        }
    }
}
