//! The way back to each node whose temporary addresses have been seen.
//!
//! Such an address holds the tag of its node. A request's `reply-to` shows which neighbour that node lies
//! behind, so each node on the request's way learns where to pass the reply.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::RwLock;

use super::Desk;

/// Beyond this many nodes that are not neighbours, the one that was learnt first is forgotten.
const MOST_DISTANT: usize = 16_384;

#[derive(Default)]
pub(crate) struct Paths(RwLock<Table>);

#[derive(Default)]
struct Table {
    /// By tag and connection, with the user that the connection logged in as.
    neighbours: BTreeMap<(u64, u64), (Option<String>, Arc<Desk>)>,
    /// The neighbour that each other node lies behind.
    distant: HashMap<u64, u64>,
    oldest_first: VecDeque<u64>,
}

impl Table {
    /// The newest connection of the user who claimed the tag first, so that no other can take its replies.
    fn neighbour(&self, tag: u64) -> Option<&Arc<Desk>> {
        let claims = || self.neighbours.range((tag, 0)..=(tag, u64::MAX)).map(|(_, claim)| claim);
        let (first, _) = claims().next()?;
        claims().rfind(|(user, _)| user == first).map(|(_, desk)| desk)
    }

    fn to(&self, tag: u64) -> Option<&Arc<Desk>> {
        self.neighbour(tag).or_else(|| self.neighbour(*self.distant.get(&tag)?))
    }
}

impl Paths {
    pub(crate) fn add_neighbour(&self, tag: u64, connection: u64, user: Option<&str>, desk: &Arc<Desk>) {
        self.0.write().neighbours.insert((tag, connection), (user.map(str::to_owned), Arc::clone(desk)));
    }

    pub(crate) fn remove_neighbour(&self, tag: u64, connection: u64) {
        self.0.write().neighbours.remove(&(tag, connection));
    }

    /// A path that works is kept.
    pub(crate) fn learn(&self, tag: u64, neighbour: u64) {
        if self.0.read().to(tag).is_some() {
            return;
        }
        let table = &mut *self.0.write();
        if table.distant.insert(tag, neighbour).is_none() {
            table.oldest_first.push_back(tag);
        }
        if table.oldest_first.len() > MOST_DISTANT {
            table.oldest_first.pop_front().map(|oldest| table.distant.remove(&oldest));
        }
    }

    pub(super) fn to(&self, tag: u64) -> Option<Arc<Desk>> {
        self.0.read().to(tag).cloned()
    }
}
