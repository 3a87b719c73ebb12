//! Making and removing bindings. They are stored, kept at both ends, and copied to the routing tables.

use std::sync::Arc;

use super::Host;
use super::state::State;
use crate::message::route::KEY_BYTES;
use crate::store::keys::Kind;
use crate::topology::{Binding, BindingId, EntityId, Role, shortened};
use crate::{Address, EntityKind, Key, Refusal, Rule, StoreError, Timestamp};

/// Of one subscription. Every message to its topic is shown to each.
const MOST_RULES: usize = Rule::MOST_PER_SUBSCRIPTION;

/// A binding: for a subscription, one of its rules.
#[derive(Clone, Debug)]
pub struct RuleInfo {
    /// The topic that it leads from.
    pub source: Arc<str>,
    /// The path of the entity that it leads to.
    pub destination: Arc<str>,
    /// The kind of that entity, unless it is a subscription.
    pub destination_kind: Option<EntityKind>,
    /// The rule.
    pub rule: Rule,
    /// When it was added.
    pub created: Timestamp,
}

/// What is to become of a subscription's rule of some name.
enum Change {
    Add(Rule),
    Set(Rule),
    Remove,
}

impl Host {
    /// A subscription's rules, the oldest first.
    pub fn rules(&self, subscription: Address) -> Result<Vec<RuleInfo>, Refusal> {
        self.operate(|state| {
            let (_, id) = state.find_subscription(subscription)?;
            let bindings = state.entities[&id].bindings.values();
            Ok(bindings.map(|it| state.rule_info(it)).collect())
        })
    }

    /// Adds a rule, unless the subscription has one of that name.
    pub fn add_rule(&self, subscription: Address, rule: Rule) -> Result<(), Refusal> {
        self.change_rule(subscription, &rule.name.clone(), Change::Add(rule))
    }

    /// Adds a rule, or puts it in the place of the one of that name. No message falls between the two.
    pub fn set_rule(&self, subscription: Address, rule: Rule) -> Result<(), Refusal> {
        self.change_rule(subscription, &rule.name.clone(), Change::Set(rule))
    }

    /// Removes a rule. A subscription with none gets no messages.
    pub fn remove_rule(&self, subscription: Address, name: &str) -> Result<(), Refusal> {
        self.change_rule(subscription, name, Change::Remove)
    }

    /// The bindings from a topic, or those to any other entity, the oldest first.
    pub fn bindings(&self, address: Address) -> Result<Vec<RuleInfo>, Refusal> {
        self.operate(|state| {
            let id = state.find(address, None)?;
            let is_topic = state.entities[&id].definition.role == Role::Topic;
            Ok(state.entities[&id]
                .bindings
                .values()
                .filter(|it| !is_topic || it.source == id)
                .map(|it| state.rule_info(it))
                .collect())
        })
    }

    /// The bindings from a topic to one entity.
    pub fn bindings_between(&self, topic: Address, destination: Address) -> Result<Vec<RuleInfo>, Refusal> {
        self.operate(|state| {
            Ok(state.between(topic, destination)?.iter().map(|(_, it)| state.rule_info(it)).collect())
        })
    }

    /// Removes the binding between the two whose rule has this name.
    pub fn unbind(&self, topic: Address, destination: Address, name: &str) -> Result<(), Refusal> {
        self.operate(|state| {
            let found =
                state.between(topic, destination)?.into_iter().find(|(_, binding)| binding.rule.name == name);
            found
                .map(|(id, binding)| state.unbind(id, &binding))
                .ok_or_else(|| Refusal::NotFound(shortened(name)))
        })
    }

    /// Has a topic feed a queue, a stream or another topic. It takes the place of a binding between the two
    /// whose rule has the same name.
    pub fn bind(&self, topic: Address, destination: Address, rule: Rule) -> Result<(), Refusal> {
        self.resolve(destination, None)?.check_reachable()?;
        if matches!(&rule.key, Some(Key::Exact(key) | Key::Pattern(key)) if key.len() > KEY_BYTES) {
            return Err(Refusal::OverLimit(format!("a binding's key may have {KEY_BYTES} bytes")));
        }
        let topic = Address {
            kind: Some(EntityKind::Topic),
            subscription: None,
            dead_letters: false,
            takes_stream: false,
            ..topic
        };
        self.operate(|state| {
            let (source, destination) = (state.find(topic, None)?, state.find(destination, None)?);
            let is_same = |it: &Binding| {
                (it.source, it.destination, &it.rule.name) == (source, destination, &rule.name)
            };
            match state.entities[&destination].bindings.iter().find(|(_, it)| is_same(it)) {
                Some((_, old)) if old.rule == rule => {}
                Some((id, old)) => state.store_binding(*id, Binding { rule, ..Binding::clone(old) }),
                None => {
                    state.check_room_for(1)?;
                    state.bind(source, destination, rule);
                }
            }
            Ok(())
        })
    }

    fn change_rule(&self, subscription: Address, name: &str, change: Change) -> Result<(), Refusal> {
        if name.len() > 1024 || name.chars().any(char::is_control) {
            return Err(Refusal::BadName {
                name: shortened(name),
                why: "it is too long, or holds a control character",
            });
        }
        self.operate(|state| {
            let (topic, id) = state.find_subscription(subscription)?;
            let bindings = &state.entities[&id].bindings;
            let old = bindings.iter().find(|(_, it)| it.rule.name.eq_ignore_ascii_case(name));
            match (change, old.map(|(id, binding)| (*id, Arc::clone(binding)))) {
                (Change::Remove, None) => return Err(Refusal::NotFound(shortened(name))),
                (Change::Add(_), Some(_)) => return Err(Refusal::Exists(shortened(name))),
                (_, None) if bindings.len() >= MOST_RULES => {
                    return Err(Refusal::OverLimit(format!("a subscription may have {MOST_RULES} rules")));
                }
                (Change::Remove, Some((old, binding))) => state.unbind(old, &binding),
                (Change::Add(rule) | Change::Set(rule), None) => {
                    state.check_room_for(1)?;
                    state.bind(topic, id, rule);
                }
                (Change::Set(rule), Some((_, binding))) if binding.rule == rule => {}
                (Change::Set(rule), Some((old, binding))) => {
                    state.store_binding(old, Binding { rule, ..Binding::clone(&binding) })
                }
            }
            Ok(())
        })
    }

    pub(crate) fn recover_binding(&self, id: BindingId, binding: Binding) -> Result<(), StoreError> {
        self.operate(|state| {
            if ![binding.source, binding.destination].iter().all(|end| state.entities.contains_key(end)) {
                return Err(StoreError::Damaged("binding"));
            }
            state.insert_binding(id, binding);
            Ok(())
        })
    }
}

impl State {
    fn rule_info(&self, binding: &Binding) -> RuleInfo {
        let [source, destination] =
            [binding.source, binding.destination].map(|id| &self.entities[&id].identity);
        RuleInfo {
            source: Arc::clone(&source.name),
            destination: Arc::clone(&destination.name),
            destination_kind: destination.kind,
            rule: binding.rule.clone(),
            created: binding.created,
        }
    }

    fn between(
        &mut self,
        topic: Address,
        destination: Address,
    ) -> Result<Vec<(BindingId, Arc<Binding>)>, Refusal> {
        let ends = (self.find(topic, None)?, self.find(destination, None)?);
        let bindings =
            self.entities[&ends.1].bindings.iter().filter(|(_, it)| (it.source, it.destination) == ends);
        Ok(bindings.map(|(id, binding)| (*id, Arc::clone(binding))).collect())
    }

    /// The ids of a subscription's topic, and of itself.
    fn find_subscription(&mut self, address: Address) -> Result<(EntityId, EntityId), Refusal> {
        let id = self.find(address, None)?;
        match self.entities[&id].definition.role {
            Role::Subscription { parent, .. } => Ok((parent, id)),
            _ => Err(Refusal::NotAllowed(format!("'{address}' is not a subscription, so it has no rules"))),
        }
    }

    pub(super) fn bind(&mut self, source: EntityId, destination: EntityId, rule: Rule) {
        let binding =
            Binding { host: self.name.clone(), source, destination, rule, created: self.effects.now };
        self.store_binding(self.services.new_id(), binding);
    }

    fn store_binding(&mut self, id: BindingId, binding: Binding) {
        let json = serde_json::to_vec(&binding).expect("a binding is plain data");
        self.open.batch.put(Kind::Binding.of(id), json);
        self.insert_binding(id, binding);
    }

    fn insert_binding(&mut self, id: BindingId, binding: Binding) {
        let (old, binding) =
            (self.entities[&binding.destination].bindings.get(&id).cloned(), Arc::new(binding));
        self.usage.entities += usize::from(old.is_none());
        for end in [binding.source, binding.destination] {
            self.entities
                .entry(end)
                .and_modify(|entity| _ = entity.bindings.insert(id, Arc::clone(&binding)));
        }
        self.routes.rebind(
            id,
            old.as_deref(),
            Some((&binding, &self.entities[&binding.destination].identity)),
        );
    }

    pub(super) fn unbind(&mut self, id: BindingId, binding: &Binding) {
        for end in [binding.source, binding.destination] {
            self.entities.entry(end).and_modify(|entity| _ = entity.bindings.remove(&id));
        }
        self.usage.entities -= 1;
        self.routes.rebind(id, Some(binding), None);
        self.open.batch.delete(Kind::Binding.of(id));
        let source = self.entities.get(&binding.source).filter(|topic| topic.definition.settings.auto_delete);
        if source.is_some_and(|topic| topic.bindings.values().all(|other| other.source != binding.source)) {
            self.unused.push(binding.source);
        }
    }
}
