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
use crate::filter::Subject;
use crate::host::Identity;
use crate::topology::{Binding, BindingId, EntityId, TEMPORARY_PREFIX};
use crate::{Death, DeathReason, Edits, Publisher, Rule};

/// A change copies it if a publisher is still reading it.
type Bindings = Arc<BTreeMap<BindingId, (Arc<Binding>, Arc<Identity>)>>;

/// How a binding lets a message through.
#[derive(Debug, PartialEq)]
pub(crate) enum Passage {
    Unchanged,
    Edited(Box<Edits>),
    /// Its rule could not be applied to the message.
    Failed(Death),
}

impl Rule {
    fn pass(&self, message: &Subject<'_>, publisher: &Publisher) -> Option<Passage> {
        if self.not_from.as_ref().is_some_and(|sender| sender.is(publisher)) {
            return None;
        }
        let failed =
            |reason, cause| Passage::Failed(Death::new(reason, &format!("rule '{}': {cause}", self.name)));
        match (self.filter.as_ref().map_or(Ok(true), |filter| filter.evaluate(message)), &self.action) {
            (Err(cause), _) => Some(failed(DeathReason::FilterError, cause)),
            (Ok(false), _) => None,
            (Ok(true), None) => Some(Passage::Unchanged),
            (Ok(true), Some(action)) => Some(match action.apply(message) {
                Ok(edits) => Passage::Edited(Box::new(edits)),
                Err(cause) => failed(DeathReason::ActionError, cause),
            }),
        }
    }
}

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

    pub(crate) fn bind(&self, id: BindingId, binding: &Arc<Binding>, destination: &Arc<Identity>) {
        if let Some(bindings) = self.0.write().topics.get_mut(&binding.source) {
            Arc::make_mut(bindings).insert(id, (Arc::clone(binding), Arc::clone(destination)));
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
        mut visit: impl FnMut(&Arc<Identity>, Passage),
    ) {
        let tables = self.0.read();
        let (own, mut others) = (tables.topics.get(&topic).cloned(), Vec::new());
        if !name.starts_with(TEMPORARY_PREFIX) {
            tables.wildcards.find(name, |wildcard| others.extend(tables.topics.get(wildcard).cloned()));
        }
        drop(tables);
        for (binding, destination) in own.iter().chain(&others).flat_map(|bindings| bindings.values()) {
            if let Some(passage) = binding.rule.pass(message, publisher) {
                visit(destination, passage);
            }
        }
    }
}
