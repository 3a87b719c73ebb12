//! How a link holds on to an entity.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;

use super::state::State;
use super::{Host, Identity, Ticket};
use crate::routing::{Routes, is_pattern};
use crate::topology::{EntityId, TEMPORARY_PREFIX};
use crate::{Address, EntityKind, Lifetime, QueueSettings, Refusal};

/// An entity, as somewhere to publish to. It does not keep the entity alive.
#[derive(Clone, Debug)]
pub struct Destination {
    pub(super) host: Host,
    pub(super) identity: Arc<Identity>,
}

impl Destination {
    /// The entity's path.
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// Whether the entity has been deleted.
    pub fn is_deleted(&self) -> bool {
        self.identity.is_deleted.load(Ordering::Acquire)
    }

    /// What it is, unless it is another entity's child.
    pub fn kind(&self) -> Option<EntityKind> {
        self.identity.kind
    }

    /// Refuses an entity that only the node itself puts messages into.
    pub fn check_publishable(&self) -> Result<(), Refusal> {
        if self.settings().is_internal {
            return Err(Refusal::NotAllowed(format!(
                "'{}' is internal: only other entities may send to it",
                self.name()
            )));
        }
        self.check_reachable()
    }

    /// Refuses an entity that no other may pass messages to.
    pub(super) fn check_reachable(&self) -> Result<(), Refusal> {
        let why = match self.kind() {
            None => "can be received from, but not sent to",
            Some(EntityKind::Topic) if is_pattern(self.name()) => "has a wildcard, so it cannot be sent to",
            Some(_) => return Ok(()),
        };
        Err(Refusal::NotAllowed(format!("'{}' {why}", self.name())))
    }

    pub(crate) fn id(&self) -> EntityId {
        self.identity.id
    }

    /// Its settings as they are now.
    pub fn settings(&self) -> Arc<QueueSettings> {
        Arc::clone(&self.identity.definition.read().settings)
    }

    /// A number that no other entity of the node has, or will have.
    pub fn serial(&self) -> u64 {
        self.identity.id
    }

    /// Tells this queue's locks from another's, and from those that it gave before a restart.
    pub fn lock_epoch(&self) -> u32 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((self.identity.id, self.host.services().boot))
            as u32
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.identity
    }

    pub(crate) fn routes(&self) -> &Routes {
        &self.host.0.routes
    }
}

impl PartialEq for Destination {
    fn eq(&self, other: &Self) -> bool {
        self.identity.id == other.identity.id
    }
}

/// One link's hold on an entity. Dropping it may end a temporary entity's life.
#[derive(Debug)]
pub struct Attachment {
    destination: Destination,
    key: u64,
    created: Option<Ticket>,
}

impl Attachment {
    /// The entity.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// If attaching changed something durable: the ticket to wait for before the peer is told.
    pub fn pending(&self) -> Option<Ticket> {
        self.created
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let id = self.destination.identity.id;
        self.destination.host.operate(|state| {
            if let Some(entity) = state.entities.get_mut(&id) {
                entity.links.remove(&self.key);
                if entity.links.is_empty() {
                    entity.links.shrink_to_fit();
                }
                if entity.has_outlived_its_use() {
                    state.delete(id);
                }
                state.delete_if_idle_wildcard(id);
            }
        });
    }
}

impl Host {
    /// Finds an entity. With `create`, what is missing is made, and a queue or subscription gets those settings.
    pub fn resolve(&self, address: Address, create: Option<&QueueSettings>) -> Result<Destination, Refusal> {
        self.operate(|state| state.find(address, create).map(|id| self.destination(state, id)))
    }

    /// Like [`Self::resolve`], for a link. `waker` is woken if the entity is deleted.
    pub fn attach(
        &self,
        address: Address,
        create: Option<&QueueSettings>,
        waker: &Waker,
    ) -> Result<Attachment, Refusal> {
        self.operate(|state| {
            let before = state.entities.len();
            let id = state.find(address, create)?;
            let created = (state.entities.len() != before).then(|| state.ticket());
            Ok(self.link(state, id, created, waker))
        })
    }

    /// Makes an entity with a name of its own, and attaches to it.
    pub fn attach_temporary(
        &self,
        kind: EntityKind,
        lifetime: Lifetime,
        waker: &Waker,
    ) -> Result<Attachment, Refusal> {
        let name = self.temporary_name();
        self.operate(|state| {
            state.check_room_for(1)?;
            let id = state.create(&name, kind.into(), lifetime, QueueSettings::default());
            Ok(self.link_as_creator(state, id, None, waker))
        })
    }

    /// Creates a queue or topic that a restart ends, if its lifetime has not before, and attaches to it.
    pub fn attach_new(
        &self,
        address: Address,
        lifetime: Lifetime,
        settings: QueueSettings,
        waker: &Waker,
    ) -> Result<Attachment, Refusal> {
        Address::check_name(address.name)?;
        self.operate(|state| {
            if state.find(address, None).is_ok() {
                return Err(Refusal::Exists(address.name.to_owned()));
            }
            state.check_room_for(1)?;
            let id = state.create(
                address.name,
                address.kind.unwrap_or(EntityKind::Queue).into(),
                lifetime,
                settings,
            );
            Ok(self.link_as_creator(state, id, None, waker))
        })
    }

    /// It cannot be guessed.
    pub(super) fn temporary_name(&self) -> String {
        let unique = self.services().new_id();
        format!(
            "{TEMPORARY_PREFIX}{:016x}-{unique:x}-{:016x}",
            self.services().tag,
            RandomState::new().hash_one(unique)
        )
    }

    pub(super) fn link_as_creator(
        &self,
        state: &mut State,
        id: EntityId,
        created: Option<Ticket>,
        waker: &Waker,
    ) -> Attachment {
        let attachment = self.link(state, id, created, waker);
        state.entities.entry(id).and_modify(|entity| entity.creator = Some(attachment.key));
        attachment
    }

    pub(super) fn destination(&self, state: &State, id: EntityId) -> Destination {
        Destination { host: self.clone(), identity: Arc::clone(&state.entities[&id].identity) }
    }

    pub(super) fn link(
        &self,
        state: &mut State,
        id: EntityId,
        created: Option<Ticket>,
        waker: &Waker,
    ) -> Attachment {
        let key = state.services.new_id();
        state.entities.entry(id).and_modify(|entity| drop(entity.links.insert(key, waker.clone())));
        Attachment { destination: self.destination(state, id), key, created }
    }
}
