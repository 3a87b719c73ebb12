//! Consumers that come before others: by rank, or because a queue has a single active one.

use std::cmp::Reverse;
use std::task::Waker;

use super::ledger::Lane;
use super::line::{ConsumerId, Line, Locking};

impl Line {
    /// The credit of consumers above `rank` that has no quota yet, and that they could use.
    pub(super) fn reserved_above(&self, rank: i32, lanes: &[Lane], end: u64) -> u64 {
        if !self.has_ranks {
            return 0;
        }
        let above = self
            .readers
            .values()
            .filter(|it| it.rank > rank && it.locking != Locking::None && !it.is_held_back);
        above.filter(|it| it.has_candidates(lanes, end)).map(|it| it.credit.saturating_sub(it.quota)).sum()
    }

    /// The consumer that should be the single active one: of the highest rank, the one that came first.
    fn favourite(&self) -> Option<ConsumerId> {
        let takers = self.readers.iter().filter(|(_, reader)| reader.locking != Locking::None);
        takers.max_by_key(|(id, reader)| (reader.rank, Reverse(**id))).map(|(id, _)| *id)
    }

    /// Makes the favourite the active consumer, once the last one holds nothing, so that order is kept.
    pub(super) fn elect(&mut self, wakers: &mut Vec<Waker>) {
        let favourite = self.favourite();
        let is_busy = self.active.and_then(|id| self.readers.get(&id)).is_some_and(|it| it.held > 0);
        if is_busy && self.active != favourite {
            self.is_handing_over = true;
        } else if std::mem::take(&mut self.is_handing_over) || self.active != favourite {
            // It may be the same one again, if its successor has left.
            self.active = favourite;
            wakers.extend(favourite.and_then(|id| self.readers.get(&id)).map(|reader| reader.waker.clone()));
        }
    }

    pub(super) fn is_active(&self, consumer: ConsumerId) -> bool {
        self.active == Some(consumer) && !self.is_handing_over
    }
}
