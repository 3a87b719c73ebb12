//! Which queues a message to a topic goes to.
//!
//! The tables have a lock of their own, held only to pick out bindings. Filters run under no lock.

mod patterns;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use self::patterns::Patterns;
pub(crate) use self::patterns::is_pattern;
use crate::Publisher;
use crate::filter::Subject;
use crate::topology::{Binding, BindingId, EntityId, TEMPORARY_PREFIX};

/// A change copies it if a publisher is still reading it.
type Bindings = Arc<BTreeMap<BindingId, Arc<Binding>>>;

#[derive(Debug, Default)]
pub(crate) struct Routes(RwLock<Tables>);

#[derive(Debug, Default)]
struct Tables {
    topics: FxHashMap<EntityId, Bindings>,
    /// The topics whose names are patterns. Each gets the messages of every topic that it matches.
    wildcards: Patterns<EntityId>,
}

impl Routes {
    pub(crate) fn add_topic(&self, id: EntityId, name: &str) {
        let mut tables = self.0.write();
        tables.topics.insert(id, Bindings::default());
        if is_pattern(name) {
            tables.wildcards.insert(name, id);
        }
    }

    pub(crate) fn remove_topic(&self, id: EntityId, name: &str) {
        let mut tables = self.0.write();
        tables.topics.remove(&id);
        tables.wildcards.remove(name, &id);
    }

    pub(crate) fn bind(&self, id: BindingId, binding: &Arc<Binding>) {
        if let Some(bindings) = self.0.write().topics.get_mut(&binding.source) {
            Arc::make_mut(bindings).insert(id, Arc::clone(binding));
        }
    }

    pub(crate) fn unbind(&self, id: BindingId, binding: &Binding) {
        if let Some(bindings) = self.0.write().topics.get_mut(&binding.source) {
            Arc::make_mut(bindings).remove(&id);
        }
    }

    /// Visits the destination of each binding that lets the message through.
    pub(crate) fn route(
        &self,
        (topic, name): (EntityId, &str),
        message: &Subject<'_>,
        publisher: &Publisher,
        mut visit: impl FnMut(EntityId),
    ) {
        let tables = self.0.read();
        let (own, mut others) = (tables.topics.get(&topic).cloned(), Vec::new());
        if !name.starts_with(TEMPORARY_PREFIX) {
            tables.wildcards.find(name, |wildcard| others.extend(tables.topics.get(wildcard).cloned()));
        }
        drop(tables);
        for binding in own.iter().chain(&others).flat_map(|bindings| bindings.values()) {
            let rule = &binding.rule;
            if !rule.not_from.as_ref().is_some_and(|sender| sender.is(publisher))
                && rule.filter.as_ref().is_none_or(|filter| filter.matches(message))
            {
                visit(binding.destination);
            }
        }
    }
}
