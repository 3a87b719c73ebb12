//! How much a queue reads from the disk at once.
//!
//! Many queues that each read as much as one alone could would evict each other's chunks before those are used, and
//! so read them many times over. Each therefore reads a little more every time, and much less once it was evicted.

use crate::store::load::LOAD_BYTES;

const FIRST_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Appetite(usize);

impl Default for Appetite {
    fn default() -> Self {
        Self(FIRST_BYTES)
    }
}

impl Appetite {
    /// A load stops at the chunk that reaches this.
    pub(super) fn bytes(self) -> usize {
        self.0
    }

    /// The next load starts when less than this lies ahead of a consumer.
    pub(super) fn bytes_ahead(self) -> usize {
        self.0 / 4 * 3
    }

    /// A load stopped at its bound, with this much.
    pub(super) fn note_full_load(&mut self, bytes: usize) {
        self.0 = (bytes + bytes / 8).clamp(self.0, LOAD_BYTES);
    }

    pub(super) fn note_eviction(&mut self) {
        self.0 /= 4;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_soon_recovers_from_any_number_of_evictions() {
        for (chunk, most_loads) in [(64 << 10, 16), (400, 60)] {
            let mut appetite = Appetite::default();
            (0..100).for_each(|_| appetite.note_eviction());
            assert_eq!(appetite.bytes(), 0);
            for _ in 0..most_loads {
                appetite.note_full_load(appetite.bytes().max(1).next_multiple_of(chunk));
            }
            assert_eq!(appetite.bytes(), LOAD_BYTES);
        }
    }
}
