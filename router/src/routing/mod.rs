//! Which queues a message to a topic goes to.
//!
//! The tables have a lock of their own, held only to pick out bindings. Filters run under no lock.

mod patterns;
mod table;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{RwLock, RwLockWriteGuard};
use rustc_hash::{FxHashMap, FxHashSet};

use self::patterns::Patterns;
pub(crate) use self::patterns::is_pattern;
use self::table::{Candidates, Table};
use crate::filter::Subject;
use crate::host::Identity;
use crate::topology::{Binding, BindingId, EntityId, TEMPORARY_PREFIX};
use crate::{Death, DeathReason, Edits, EntityKind, Publisher, Rule};

/// How a binding lets a message through.
#[derive(Debug, PartialEq)]
pub(crate) enum Passage {
    Unchanged,
    Edited(Box<Edits>),
    /// Its rule could not be applied to the message.
    Failed(Death),
}

impl Rule {
    fn passes_all(&self) -> bool {
        self.not_from.is_none() && self.filter.is_none() && self.action.is_none()
    }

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
pub(crate) struct Routes {
    tables: RwLock<Tables>,
    /// Rises with each change.
    edition: AtomicU64,
}

#[derive(Debug, Default)]
struct Tables {
    topics: FxHashMap<EntityId, Table>,
    by_name: HashMap<Arc<str>, Arc<Identity>>,
    /// The topics whose names are patterns. Each gets the messages of every topic that it matches.
    wildcards: Patterns<EntityId>,
}

impl Routes {
    fn change(&self) -> RwLockWriteGuard<'_, Tables> {
        let tables = self.tables.write();
        self.edition.fetch_add(1, Ordering::Release);
        tables
    }

    pub(crate) fn edition(&self) -> u64 {
        self.edition.load(Ordering::Acquire)
    }

    pub(crate) fn add_topic(&self, topic: &Arc<Identity>) {
        let mut tables = self.change();
        tables.by_name.insert(Arc::clone(&topic.name), Arc::clone(topic));
        if is_pattern(&topic.name) {
            tables.wildcards.insert(&topic.name, topic.id);
        }
    }

    pub(crate) fn remove_topic(&self, id: EntityId, name: &str) {
        let mut tables = self.change();
        tables.topics.remove(&id);
        tables.by_name.remove(name);
        tables.wildcards.remove(name, &id);
    }

    /// Puts `new` in the place of `old`, in one step.
    pub(crate) fn rebind(
        &self,
        id: BindingId,
        old: Option<&Binding>,
        new: Option<(&Arc<Binding>, &Arc<Identity>)>,
    ) {
        let topics = &mut self.change().topics;
        if let Some((table, old)) = old.and_then(|old| Some((topics.get_mut(&old.source)?, old))) {
            table.remove(id, &old.rule);
        }
        if let Some((binding, destination)) = new {
            topics.entry(binding.source).or_default().insert(id, binding, destination);
        }
    }

    /// Visits each queue or stream that a binding lets the message through to, once for each such binding.
    /// It passes through each topic at most once. Returns whether any other message would have gone the same way.
    pub(crate) fn route(
        &self,
        topic: &Identity,
        message: &Subject<'_>,
        publisher: &Publisher,
        mut visit: impl FnMut(&Arc<Identity>, Passage),
    ) -> bool {
        let (mut onward, mut passed) = (Vec::new(), FxHashSet::default());
        let mut is_uniform = self.route_once(topic, message, publisher, &mut onward, &mut visit);
        while let Some(next) = onward.pop() {
            if next.id != topic.id && passed.insert(next.id) {
                is_uniform &= self.route_once(&next, message, publisher, &mut onward, &mut visit);
            }
        }
        is_uniform
    }

    fn route_once(
        &self,
        topic: &Identity,
        message: &Subject<'_>,
        publisher: &Publisher,
        onward: &mut Vec<Arc<Identity>>,
        visit: &mut impl FnMut(&Arc<Identity>, Passage),
    ) -> bool {
        let (tables, mut candidates) = (self.tables.read(), Candidates::default());
        let mut pick = |id: &EntityId| {
            tables.topics.get(id).into_iter().for_each(|table| table.pick(message, &mut candidates))
        };
        pick(&topic.id);
        if !topic.name.starts_with(TEMPORARY_PREFIX) {
            tables.wildcards.find(&topic.name, pick);
        }
        drop(tables);
        let (mut has_matched, mut is_uniform) = (false, !candidates.depend_on_message);
        for entry in candidates.iter() {
            is_uniform &= entry.binding.rule.passes_all();
            let Some(passage) = entry.binding.rule.pass(message, publisher) else { continue };
            // A wildcard subscriber only looks on, and must not keep a message from the alternate.
            has_matched |= entry.binding.source == topic.id;
            match entry.destination.kind {
                Some(EntityKind::Topic) => onward.push(Arc::clone(&entry.destination)),
                _ => visit(&entry.destination, passage),
            }
        }
        if let Some(alternate) = (!has_matched)
            .then(|| topic.definition())
            .as_ref()
            .and_then(|it| it.settings.alternate.as_deref())
        {
            onward.extend(self.tables.read().by_name.get(alternate).cloned());
        }
        // The alternate is a setting, which changes with no new edition.
        is_uniform && has_matched
    }
}
