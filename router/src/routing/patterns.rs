//! Finds the dotted patterns that match a name. `*` stands for one word, and `#` for any number.
//!
//! A match follows every live branch of a trie at once, so its cost depends on the name and on the
//! patterns that match some start of it, and cannot be exponential.

use std::collections::HashMap;

const ROOT: usize = 0;

/// Whether `name` has a word that stands for others.
pub(crate) fn is_pattern(name: &str) -> bool {
    name.split('.').any(|word| word == "*" || word == "#")
}

/// The empty name has no words.
fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split('.').filter(move |_| !name.is_empty())
}

#[derive(Clone, Debug)]
struct Node<T> {
    parent: usize,
    word: Box<str>,
    literal: HashMap<Box<str>, usize>,
    one: Option<usize>,
    many: Option<usize>,
    values: Vec<T>,
}

impl<T> Node<T> {
    fn new(parent: usize, word: &str) -> Self {
        Self { parent, word: word.into(), literal: HashMap::new(), one: None, many: None, values: Vec::new() }
    }

    fn child(&self, word: &str) -> Option<usize> {
        match word {
            "*" => self.one,
            "#" => self.many,
            _ => self.literal.get(word).copied(),
        }
    }

    fn set_child(&mut self, word: &str, child: Option<usize>) {
        match (word, child) {
            ("*", _) => self.one = child,
            ("#", _) => self.many = child,
            (_, Some(child)) => drop(self.literal.insert(word.into(), child)),
            (_, None) => drop(self.literal.remove(word)),
        }
    }

    fn is_bare(&self) -> bool {
        self.values.is_empty() && self.literal.is_empty() && self.one.or(self.many).is_none()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Patterns<T> {
    nodes: Vec<Node<T>>,
    vacant: Vec<usize>,
}

impl<T> Default for Patterns<T> {
    fn default() -> Self {
        Self { nodes: vec![Node::new(ROOT, "")], vacant: Vec::new() }
    }
}

impl<T> Patterns<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.nodes[ROOT].is_bare()
    }

    pub(crate) fn insert(&mut self, pattern: &str, value: T) {
        let mut at = ROOT;
        for word in words(pattern) {
            at = self.nodes[at].child(word).unwrap_or_else(|| {
                let child = self.vacant.pop().unwrap_or(self.nodes.len());
                match self.nodes.get_mut(child) {
                    Some(vacant) => *vacant = Node::new(at, word),
                    None => self.nodes.push(Node::new(at, word)),
                }
                self.nodes[at].set_child(word, Some(child));
                child
            });
        }
        self.nodes[at].values.push(value);
    }

    pub(crate) fn remove(&mut self, pattern: &str, value: &T)
    where
        T: PartialEq,
    {
        self.remove_if(pattern, |other| other == value);
    }

    pub(crate) fn remove_if(&mut self, pattern: &str, is_meant: impl Fn(&T) -> bool) {
        let Some(mut at) = words(pattern).try_fold(ROOT, |at, word| self.nodes[at].child(word)) else {
            return;
        };
        self.nodes[at].values.retain(|value| !is_meant(value));
        while at != ROOT && self.nodes[at].is_bare() {
            let Node { parent, word, .. } = std::mem::replace(&mut self.nodes[at], Node::new(ROOT, ""));
            self.nodes[parent].set_child(&word, None);
            self.vacant.push(at);
            at = parent;
        }
    }

    /// Visits the value of each matching pattern, once.
    pub(crate) fn find(&self, name: &str, visit: impl FnMut(&T)) {
        if self.is_empty() {
            return;
        }
        let (mut live, mut next) = (Vec::new(), Vec::new());
        self.enter(Some(ROOT), &mut live);
        for word in words(name) {
            for at in live.drain(..) {
                let node = &self.nodes[at];
                self.enter(node.literal.get(word).copied(), &mut next);
                self.enter(node.one, &mut next);
                self.enter((&*node.word == "#").then_some(at), &mut next);
            }
            next.sort_unstable();
            next.dedup();
            std::mem::swap(&mut live, &mut next);
        }
        live.iter().flat_map(|at| &self.nodes[*at].values).for_each(visit);
    }

    /// Adds a node, and the `#`s after it, which may stand for nothing.
    fn enter(&self, node: Option<usize>, live: &mut Vec<usize>) {
        live.extend(std::iter::successors(node, |at| self.nodes[*at].many));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &[&str], name: &[&str]) -> bool {
        match (pattern, name) {
            (["#", rest @ ..], _) => (0..=name.len()).any(|skipped| matches(rest, &name[skipped..])),
            ([first, rest @ ..], [word, more @ ..]) => {
                (*first == "*" || first == word) && matches(rest, more)
            }
            _ => pattern.is_empty() && name.is_empty(),
        }
    }

    #[test]
    fn agrees_with_backtracking_and_frees_what_is_removed() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut make = |from: &[&'static str]| -> Vec<&str> {
            (0..random.usize(..5)).map(|_| from[random.usize(..from.len())]).collect()
        };
        let all: Vec<_> = (0..200).map(|_| make(&["a", "b", "*", "#"])).collect();
        let mut patterns = Patterns::default();
        all.iter().enumerate().for_each(|(index, pattern)| patterns.insert(&pattern.join("."), index));
        (0..100).for_each(|index| patterns.remove(&all[index].join("."), &index));
        for _ in 0..500 {
            let (name, mut found) = (make(&["a", "b", "c"]), Vec::new());
            patterns.find(&name.join("."), |index| found.push(*index));
            found.sort_unstable();
            assert_eq!(found, (100..200).filter(|index| matches(&all[*index], &name)).collect::<Vec<_>>());
        }
        (100..200).for_each(|index| patterns.remove(&all[index].join("."), &index));
        assert_eq!(patterns.vacant.len(), patterns.nodes.len() - 1);
    }

    #[test]
    fn many_wildcards_that_fail_late_end() {
        let mut patterns = Patterns::default();
        patterns.insert(&format!("{}b", "#.a.".repeat(100)), ());
        patterns.find(&["a"; 400].join("."), |()| panic!("it has no b"));
    }
}
