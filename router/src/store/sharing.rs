//! The shared chunks that were read and are still in memory, so that the next queue to need one does not read it again.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::chunk::Chunk;

/// Fewer entries are not worth a sweep.
const LEAST_SWEPT: usize = 256;

/// It keeps no chunk alive, and has at most twice as many entries as lived at its last sweep.
#[derive(Default)]
pub(super) struct SharedChunks {
    /// An id is never reused, and a blob never changes.
    by_blob: FxHashMap<u64, Weak<Chunk>>,
    sweep_at: usize,
}

impl SharedChunks {
    pub(super) fn get(&self, blob: u64) -> Option<Arc<Chunk>> {
        self.by_blob.get(&blob)?.upgrade()
    }

    pub(super) fn insert(&mut self, blob: u64, chunk: &Arc<Chunk>) {
        if self.by_blob.len() >= self.sweep_at {
            self.by_blob.retain(|_, chunk| chunk.strong_count() > 0);
            self.sweep_at = LEAST_SWEPT.max(2 * self.by_blob.len());
        }
        self.by_blob.insert(blob, Arc::downgrade(chunk));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Budget;
    use crate::store::chunk::{Packer, Record};

    #[test]
    fn chunk_is_found_while_it_lives_and_the_dead_do_not_pile_up() {
        let cache = Budget::new(usize::MAX);
        let chunk = || {
            let mut packer = Packer::new(&cache);
            packer.push(&Record::default(), &[]);
            packer.finish().remove(0)
        };
        let (mut shared, kept) = (SharedChunks::default(), chunk());
        shared.insert(0, &kept);
        (1..10_000).for_each(|blob| shared.insert(blob, &chunk()));
        assert!(shared.get(0).is_some_and(|it| Arc::ptr_eq(&it, &kept)));
        assert!(shared.get(9_999).is_none());
        assert!(shared.by_blob.len() <= LEAST_SWEPT);
    }
}
