//! Bounds what one connection puts into a batch.
//!
//! Read without a pause, a producer's whole window joins one batch. The cores then idle while that is synced, and
//! the disk while it is answered. In several batches, the steps overlap.

use amqp10_router::Ticket;

/// Writing this much takes several times as long as an empty sync.
const LEAST: usize = 1 << 20;
/// A portion may be larger than the last by this part of it, so that it grows to suit a disk with slow syncs.
const GROWTH_PART: usize = 4;

#[derive(Default)]
pub(super) struct Portion<T = Ticket> {
    batch: T,
    bytes: usize,
    /// What it put into the batch before.
    earlier: usize,
}

impl<T: Copy + Ord> Portion<T> {
    pub(super) fn note(&mut self, bytes: usize, batch: T) {
        if batch > self.batch {
            *self = Self { batch, bytes, earlier: self.bytes };
        } else if batch == self.batch {
            self.bytes = self.bytes.saturating_add(bytes);
        }
    }

    /// The batch that should take no more from this connection.
    pub(super) fn filled(&self) -> Option<T> {
        (self.bytes >= LEAST.max(self.earlier.saturating_add(self.earlier / GROWTH_PART)))
            .then_some(self.batch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn portions_grow_while_they_are_filled_and_start_again_after_a_small_one() {
        const READ: usize = LEAST / 4;
        let mut portion = Portion::<u64>::default();
        let mut fill = |batch, most_reads| {
            (1..=most_reads).find(|_| {
                portion.note(READ, batch);
                portion.filled() == Some(batch)
            })
        };
        assert_eq!([1, 2, 3, 4].map(|batch| fill(batch, 100)), [4, 5, 7, 9].map(Some));
        assert_eq!([fill(5, 2), fill(6, 100)], [None, Some(4)]);
    }
}
