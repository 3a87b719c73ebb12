//! Subscriptions: queues that belong to a topic, and are bound to it.

use std::sync::Arc;
use std::task::Waker;

use super::state::State;
use super::{Attachment, Destination, Host, Ticket};
use crate::topology::{EntityId, Role, shortened};
use crate::{Address, EntityKind, Lifetime, QueueSettings, Refusal, Rule, Sharing};

/// The subscription that a consumer asks for.
#[derive(Clone, Debug)]
pub struct Claim {
    /// Unique in the host, whatever the topic. With none, the subscription is the link's alone.
    pub name: Option<String>,
    /// Whether it stays, and collects, while it has no consumer.
    pub is_durable: bool,
    /// How many consumers it may have.
    pub sharing: Sharing,
    /// What it collects.
    pub rule: Rule,
}

impl Host {
    /// Creates a durable subscription, or gives the one of that name these settings and this rule. Its
    /// backlog stays, and so do its rules of other names.
    pub fn declare_subscription(
        &self,
        topic: &str,
        name: &str,
        settings: QueueSettings,
        rule: Rule,
    ) -> Result<(), Refusal> {
        let address = Address { subscription: Some(name), ..Address::of(EntityKind::Topic, topic) };
        match self.create(address, settings.clone(), vec![rule.clone()]) {
            Err(Refusal::Exists(_)) => {
                self.update(address, settings).and_then(|_| self.set_rule(address, rule))
            }
            created => created.map(drop),
        }
    }

    /// Joins the subscription, or creates it. One of that name that has another topic or rule is
    /// replaced, with its backlog, unless it has consumers.
    pub fn subscribe(&self, topic: &Destination, claim: Claim, waker: &Waker) -> Result<Attachment, Refusal> {
        claim.name.as_deref().map_or(Ok(()), Address::check_name)?;
        let lifetime = if claim.is_durable { Lifetime::Durable } else { Lifetime::Links };
        let name = claim.name.unwrap_or_else(|| self.temporary_name());
        self.operate(|state| {
            let parent =
                state.entities.get(&topic.id()).ok_or_else(|| Refusal::Deleted(topic.name().into()))?;
            match (state.claims.get(&name, false), parent.subscriptions.get(&name, false).is_some()) {
                (Some(id), _) => {
                    let (old_topic, sharing) = state.claim_of(id);
                    let is_durable = state.is_durable(id);
                    if (sharing, is_durable) != (claim.sharing, claim.is_durable) {
                        let kind = match sharing {
                            _ if sharing == claim.sharing && is_durable => "durable",
                            _ if sharing == claim.sharing => "not durable",
                            Sharing::Shared => "shared",
                            Sharing::Exclusive => "not shared",
                        };
                        return Err(Refusal::NotAllowed(format!(
                            "the subscription '{name}' exists, and is {kind}"
                        )));
                    }
                    let is_same = old_topic == topic.id() && state.has_only_rule(id, &claim.rule);
                    if !is_same || sharing == Sharing::Exclusive {
                        state.check_unused(id, 0)?;
                    }
                    if is_same {
                        return Ok(self.link(state, id, None, waker));
                    }
                    // It takes the places of the old one and of its rule, if that has any.
                    state.check_room_for(usize::from(state.entities[&id].bindings.is_empty()))?;
                    state.delete(id);
                    // A wildcard that the caller holds no link to goes with its last subscription.
                    if topic.is_deleted() {
                        return Err(Refusal::Deleted(topic.name().into()));
                    }
                }
                (None, true) => {
                    return Err(Refusal::NotAllowed(format!(
                        "the topic has another subscription named '{name}'"
                    )));
                }
                (None, false) => state.check_room_for(2)?,
            }
            let settings = QueueSettings::default();
            let id = state.create_subscription(
                topic.id(),
                &name,
                Some(claim.sharing),
                lifetime,
                settings,
                vec![claim.rule],
            );
            let ticket = claim.is_durable.then(|| state.ticket());
            Ok(self.link_as_creator(state, id, ticket, waker))
        })
    }

    /// The subscription of this name that a consumer has made, on whichever topic.
    pub fn claimed(&self, name: &str) -> Option<Destination> {
        self.operate(|state| state.claims.get(name, false).map(|id| self.destination(state, id)))
    }

    /// Joins a durable subscription that a consumer made, by its name alone. Returns its topic and terms too.
    pub fn resume_subscription(
        &self,
        name: &str,
        waker: &Waker,
    ) -> Result<(Attachment, Destination, Claim), Refusal> {
        self.operate(|state| {
            let id = state.claims.get(name, false).filter(|id| state.is_durable(*id));
            let id = id.ok_or_else(|| Refusal::NotFound(shortened(name)))?;
            let (topic, sharing) = state.claim_of(id);
            if sharing == Sharing::Exclusive {
                state.check_unused(id, 0)?;
            }
            let rule =
                state.entities[&id].bindings.values().next().map(|it| it.rule.clone()).unwrap_or_default();
            let claim = Claim { name: Some(name.to_owned()), is_durable: true, sharing, rule };
            Ok((self.link(state, id, None, waker), self.destination(state, topic), claim))
        })
    }
}

impl Attachment {
    /// Deletes the entity and its messages, unless it has other links.
    pub fn delete(&self) -> Result<Ticket, Refusal> {
        let id = self.destination().id();
        self.destination().host.operate(|state| {
            state.check_unused(id, 1)?;
            state.delete(id);
            Ok(state.ticket())
        })
    }
}

impl State {
    pub(super) fn create_subscription(
        &mut self,
        topic: EntityId,
        name: &str,
        claim: Option<Sharing>,
        lifetime: Lifetime,
        settings: QueueSettings,
        rules: Vec<Rule>,
    ) -> EntityId {
        let parent = &self.entities[&topic].definition;
        let path = Address { name: &parent.name, subscription: Some(name), ..Address::default() }.to_string();
        let id = self.create(
            &path,
            Role::Subscription { parent: topic, name: Arc::from(name), claim },
            lifetime,
            settings,
        );
        rules.into_iter().for_each(|rule| self.bind(topic, id, rule));
        id
    }

    fn claim_of(&self, id: EntityId) -> (EntityId, Sharing) {
        match self.entities[&id].definition.role {
            Role::Subscription { parent, claim: Some(sharing), .. } => (parent, sharing),
            _ => unreachable!("only claimed subscriptions are among the claims"),
        }
    }

    fn has_only_rule(&self, id: EntityId, rule: &Rule) -> bool {
        self.entities[&id].bindings.values().map(|binding| &binding.rule).eq([rule])
    }

    fn check_unused(&self, id: EntityId, own_links: usize) -> Result<(), Refusal> {
        match self.entities.get(&id) {
            Some(entity) if entity.links.len() > own_links => {
                Err(Refusal::InUse(entity.definition.name.to_string()))
            }
            _ => Ok(()),
        }
    }
}
