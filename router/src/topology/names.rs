//! Entities by name: in alphabetical order, and found with or without regard to case.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::EntityId;

/// Names that differ only in case share an entry, in the order of their creation.
#[derive(Debug, Default)]
pub(crate) struct Names(BTreeMap<Box<str>, Vec<(Arc<str>, EntityId)>>);

impl Names {
    /// An exact match comes first.
    pub(crate) fn get(&self, name: &str, ignores_case: bool) -> Option<EntityId> {
        let alike = self.0.get(name.to_lowercase().as_str())?;
        alike
            .iter()
            .find(|(other, _)| **other == *name)
            .or(alike.first().filter(|_| ignores_case))
            .map(|(_, id)| *id)
    }

    /// Has `name` lead to `id`, or to nothing.
    pub(crate) fn set(&mut self, name: &Arc<str>, id: Option<EntityId>) {
        let folded: Box<str> = name.to_lowercase().into();
        let mut alike = self.0.remove(&folded).unwrap_or_default();
        alike.retain(|(other, _)| other != name);
        alike.extend(id.map(|id| (Arc::clone(name), id)));
        if !alike.is_empty() {
            alike.shrink_to_fit();
            self.0.insert(folded, alike);
        }
    }

    /// The names that begin with `prefix`, whatever their case.
    pub(crate) fn starting_like(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let folded: Box<str> = prefix.to_lowercase().into();
        let alike = self.0.range(folded.clone()..).take_while(move |(name, _)| name.starts_with(&*folded));
        alike.flat_map(|(_, names)| names).map(|(name, _)| &**name)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = EntityId> + '_ {
        self.0.values().flatten().map(|(_, id)| *id)
    }
}
