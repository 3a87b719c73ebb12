//! One topic's bindings, indexed so that those which cannot match a message cost it nothing.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use super::patterns::Patterns;
use crate::filter::Subject;
use crate::host::Identity;
use crate::topology::{Binding, BindingId};
use crate::{Key, Rule};

#[derive(Debug)]
pub(super) struct Entry {
    id: BindingId,
    pub(super) binding: Arc<Binding>,
    pub(super) destination: Arc<Identity>,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    /// Those that every message is shown to. A change copies them if a publisher is still reading.
    unindexed: Arc<BTreeMap<BindingId, Arc<Entry>>>,
    by_key: HashMap<String, Vec<Arc<Entry>>>,
    by_pattern: Patterns<Arc<Entry>>,
    /// Those whose filter passes only messages that have one of some terms.
    by_term: HashMap<u64, Vec<Arc<Entry>>>,
    terms_of: HashMap<BindingId, Vec<u64>>,
}

/// The bindings whose rules have yet to be applied to a message.
#[derive(Default)]
pub(super) struct Candidates {
    shared: Vec<Arc<BTreeMap<BindingId, Arc<Entry>>>>,
    picked: Vec<Arc<Entry>>,
    /// An index was asked, which may give others for another message.
    pub(super) depend_on_message: bool,
}

impl Candidates {
    /// Each once, though several keys or terms may have led to it.
    pub(super) fn iter(&mut self) -> impl Iterator<Item = &Arc<Entry>> {
        self.picked.sort_unstable_by_key(|entry| entry.id);
        self.picked.dedup_by_key(|entry| entry.id);
        self.shared.iter().flat_map(|entries| entries.values()).chain(&self.picked)
    }
}

fn remove_from<K: Eq + Hash>(index: &mut HashMap<K, Vec<Arc<Entry>>>, key: &K, id: BindingId) {
    let Some(entries) = index.get_mut(key) else { return };
    entries.retain(|entry| entry.id != id);
    if entries.is_empty() {
        index.remove(key);
    }
}

impl Table {
    pub(super) fn insert(&mut self, id: BindingId, binding: &Arc<Binding>, destination: &Arc<Identity>) {
        let entry =
            Arc::new(Entry { id, binding: Arc::clone(binding), destination: Arc::clone(destination) });
        let crowd = |term| self.by_term.get(&term).map_or(0, Vec::len);
        let terms = binding
            .rule
            .filter
            .as_ref()
            .filter(|_| binding.rule.key.is_none())
            .and_then(|filter| filter.terms(&crowd));
        self.terms_of.extend(terms.clone().map(|terms| (id, terms)));
        match (&binding.rule.key, terms) {
            (Some(Key::Exact(key)), _) => self.by_key.entry(key.clone()).or_default().push(entry),
            (Some(Key::Pattern(pattern)), _) => self.by_pattern.insert(pattern, entry),
            (None, Some(terms)) => terms
                .into_iter()
                .for_each(|term| self.by_term.entry(term).or_default().push(Arc::clone(&entry))),
            (None, None) => _ = Arc::make_mut(&mut self.unindexed).insert(id, entry),
        }
    }

    pub(super) fn remove(&mut self, id: BindingId, rule: &Rule) {
        match (&rule.key, self.terms_of.remove(&id)) {
            (Some(Key::Exact(key)), _) => remove_from(&mut self.by_key, key, id),
            (Some(Key::Pattern(pattern)), _) => self.by_pattern.remove_if(pattern, |entry| entry.id == id),
            (None, Some(terms)) => terms.iter().for_each(|term| remove_from(&mut self.by_term, term, id)),
            (None, None) => _ = Arc::make_mut(&mut self.unindexed).remove(&id),
        }
    }

    pub(super) fn pick(&self, message: &Subject<'_>, candidates: &mut Candidates) {
        candidates.shared.extend((!self.unindexed.is_empty()).then(|| Arc::clone(&self.unindexed)));
        let (picked, has_keys) =
            (&mut candidates.picked, !self.by_key.is_empty() || !self.by_pattern.is_empty());
        candidates.depend_on_message |= has_keys || !self.by_term.is_empty();
        if has_keys {
            for key in message.message().routing_keys() {
                picked.extend(self.by_key.get(key).into_iter().flatten().cloned());
                self.by_pattern.find(key, |entry| picked.push(Arc::clone(entry)));
            }
        }
        if !self.by_term.is_empty() {
            message
                .for_each_term(|term| picked.extend(self.by_term.get(&term).into_iter().flatten().cloned()));
        }
    }
}
