//! Which entities get series of their own, when there are too many for all to.
//!
//! Half of the places go to those that were created first, which so never lose their series. The others go to
//! those in the most trouble, and then by age again: a new entity displaces another only by being in trouble.
//! It takes one pass, and holds no more entities than there are places.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::Duration;

use amqp10_router::{EntityInfo, Lifetime, Timestamp};

use super::entities::{Entities, Figures, Named};
use crate::admin::api::kind_of;
use crate::admin::model::Kind;

/// A queue whose front has waited less than this is keeping up.
const LONG_WAIT: Duration = Duration::from_secs(60);

/// The later, the more it needs to be seen.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Trouble {
    None,
    /// It has lost a message at some time. This never passes, so the counter that shows it stays.
    Losses,
    /// It has dead letters or a backlog. The order changes only when their number doubles or halves.
    Backlog {
        doublings: u32,
    },
}

impl Trouble {
    fn of(kind: Kind, figures: &Figures) -> Self {
        let counts = &figures.counts;
        // A stream is meant to keep its messages, until retention removes them.
        let is_stream = kind == Kind::Stream;
        let waiting = match figures.lag {
            lag @ 1.. if figures.consumers == 0 => lag,
            lag if figures.wait >= LONG_WAIT && !is_stream => lag.max(counts.ready() + counts.locked),
            _ => 0,
        };
        let removed = if is_stream { 0 } else { counts.expired + counts.dropped + counts.discarded };
        match (waiting + figures.dead_letters).checked_ilog2() {
            Some(doublings) => Self::Backlog { doublings },
            None if removed + counts.missed + figures.unroutable > 0 => Self::Losses,
            None => Self::None,
        }
    }
}

/// The greatest is the first to give up its place.
struct Candidate {
    trouble: Trouble,
    created: Timestamp,
    entity: Box<Named>,
}

impl Candidate {
    fn rank(&self) -> impl Ord {
        let Named { host, kind, name, .. } = &*self.entity;
        (Reverse(self.trouble), self.created, host, name, *kind as usize)
    }
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

struct Places {
    most: usize,
    taken: BinaryHeap<Candidate>,
}

impl Places {
    /// Returns the one that is left without a place, if any.
    fn offer(&mut self, candidate: Candidate) -> Option<Candidate> {
        if self.taken.len() < self.most {
            self.taken.push(candidate);
            return None;
        }
        match self.taken.peek_mut() {
            Some(mut last) if candidate < *last => Some(std::mem::replace(&mut *last, candidate)),
            _ => Some(candidate),
        }
    }
}

pub(super) struct Choice {
    by_age: Places,
    by_trouble: Places,
    entities: Entities,
}

impl Choice {
    pub(super) fn new(most: usize) -> Self {
        let places = |most| Places { most, taken: BinaryHeap::new() };
        Self { by_age: places(most / 2), by_trouble: places(most.div_ceil(2)), entities: Entities::default() }
    }

    pub(super) fn offer_all(&mut self, host: &str, entities: impl Iterator<Item = EntityInfo>) {
        let (host, now) = (Arc::<str>::from(host), Timestamp::now());
        for entity in entities {
            let (kind, figures) = (kind_of(&entity), Figures::of(&entity, now));
            // Each name would be a new series, for as long as Prometheus keeps any.
            if entity.lifetime != Lifetime::Durable {
                self.entities.add_temporary(kind, &figures);
                continue;
            }
            let named = Box::new(Named { host: Arc::clone(&host), kind, name: entity.path, figures });
            self.offer(Candidate { trouble: Trouble::None, created: entity.created, entity: named });
        }
    }

    fn offer(&mut self, candidate: Candidate) {
        let Some(mut younger) = self.by_age.offer(candidate) else { return };
        younger.trouble = Trouble::of(younger.entity.kind, &younger.entity.figures);
        if let Some(Candidate { entity, .. }) = self.by_trouble.offer(younger) {
            self.entities.leave_out(entity.kind, &entity.figures);
        }
    }

    pub(super) fn finish(self) -> Entities {
        let chosen = self.by_age.taken.into_iter().chain(self.by_trouble.taken);
        self.entities.with_named(chosen.map(|it| *it.entity).collect())
    }
}
