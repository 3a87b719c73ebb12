//! Giving back the disk space of deleted chunks and pieces.
//!
//! RocksDB compacts as it is written to. Deletions are too small to fill a memtable, so without this a
//! drained backlog would keep its files until other traffic came.

use std::collections::BTreeMap;
use std::ops::Range;

use rocksdb::LiveFile;
use rocksdb::properties::LIVE_SST_FILES_SIZE;

use super::keys::{Family, Key, Kind};
use super::recent::Step;
use super::{LOG_FAMILY, Store, failed};
use crate::StoreError;

/// Less than this is not worth a compaction.
const LEAST_DEAD_BYTES: u64 = 8 << 20;
/// One byte in this many must be dead, which bounds what is rewritten for each byte that is freed.
const DEAD_SHARE: u64 = 4;
/// With more than this written between two looks, RocksDB soon flushes and compacts by itself.
const QUIET_BYTES: u64 = 1 << 20;
/// While deleting goes on, a compaction would rewrite much that is about to go. It waits for this many looks.
const PATIENCE: u32 = 30;
/// The journal keeps its files for this many looks without a message, since the next burst is faster in them.
const IDLE_LOOKS: u32 = 30;
/// About the most that RocksDB writes before it removes what that replaces: one compaction of up to 25 files of
/// 64 MiB, and one into the first level.
const MOST_REWRITTEN: u64 = 2 << 30;

/// What has been deleted from the log family since space was last reclaimed. It is not stored.
#[derive(Debug, Default)]
pub(super) struct Debris {
    dead_bytes: u64,
    /// For each kind of key, the lowest and the highest that were deleted.
    spans: BTreeMap<u8, (Vec<u8>, Vec<u8>)>,
    written: u64,
    written_since_look: u64,
    dead_at_look: u64,
    /// The looks at which it has been due, and has waited.
    waited: u32,
    idle_looks: u32,
}

impl Debris {
    pub(super) fn of(dead_bytes: u64, written: u64) -> Self {
        Self { dead_bytes, written, written_since_look: written, ..Self::default() }
    }

    fn cover(&mut self, low: &[u8], high: &[u8]) {
        let span = self.spans.entry(low[0]).or_insert_with(|| (low.to_vec(), high.to_vec()));
        if low < &span.0[..] {
            low.clone_into(&mut span.0);
        }
        if high > &span.1[..] {
            high.clone_into(&mut span.1);
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.dead_bytes += other.dead_bytes;
        self.written += other.written;
        self.written_since_look += other.written_since_look;
        other.spans.values().for_each(|(low, high)| self.cover(low, high));
    }

    /// Where consumers keep up, only the few messages under way at each flush ever reach a table.
    fn is_of_a_backlog(&self) -> bool {
        self.dead_bytes >= self.written / DEAD_SHARE
    }

    pub(super) fn look_if_idle(&mut self) -> bool {
        self.idle_looks = if self.written_since_look == 0 { self.idle_looks.saturating_add(1) } else { 0 };
        self.idle_looks >= IDLE_LOOKS
    }

    fn take_if_due(&mut self, file_bytes: u64, free_bytes: u64) -> Option<Self> {
        let has_room = free_bytes >= file_bytes.saturating_sub(self.dead_bytes).min(MOST_REWRITTEN);
        let is_quiet = std::mem::take(&mut self.written_since_look) <= QUIET_BYTES;
        let is_worthwhile = self.dead_bytes >= LEAST_DEAD_BYTES.max(file_bytes / DEAD_SHARE);
        let is_growing =
            self.dead_bytes - std::mem::replace(&mut self.dead_at_look, self.dead_bytes) > QUIET_BYTES;
        self.waited += u32::from(is_worthwhile && is_growing);
        let has_waited = !is_growing || self.waited > PATIENCE;
        (is_quiet && is_worthwhile && has_waited && has_room).then(|| std::mem::take(self))
    }
}

impl Store {
    pub(super) fn note_debris(&self, step: &Step<'_>, debris: &mut Debris) {
        match step {
            Step::Delete(key) if key.family() == Family::Log => debris.cover(key.bytes(), key.bytes()),
            Step::DeleteRange(start, end) if start.family() == Family::Log => {
                debris.cover(start.bytes(), end.bytes());
                debris.dead_bytes += self.bytes_in_files(&(*start..*end));
            }
            _ => {}
        }
    }

    fn bytes_in_files(&self, keys: &Range<Key>) -> u64 {
        let range = rocksdb::Range::new(keys.start.bytes(), keys.end.bytes());
        self.db.get_approximate_sizes_cf(self.family(&keys.start), &[range]).into_iter().sum()
    }

    fn table_bytes(&self, family: Family) -> u64 {
        self.property(family, LIVE_SST_FILES_SIZE).unwrap_or(0)
    }

    /// The free space that compactions may need. One that fails for want of it leaves a drained backlog with its
    /// files, and producers held for good.
    pub(crate) fn room_to_compact(&self) -> u64 {
        (self.table_bytes(Family::State) + self.table_bytes(Family::Log)).min(MOST_REWRITTEN)
    }

    /// Takes what the tables hold beyond `live_bytes` for what earlier runs have deleted.
    pub(crate) fn estimate_debris(&self, live_bytes: u64) {
        let dead_bytes = self.table_bytes(Family::Log).saturating_sub(live_bytes);
        let mut debris = self.debris.lock();
        if dead_bytes >= LEAST_DEAD_BYTES.max(debris.dead_bytes) {
            debris.dead_bytes = dead_bytes;
            for kind in [Kind::Chunk, Kind::Piece] {
                debris.cover(kind.of(0).bytes(), kind.of(u64::MAX).bytes());
            }
        }
    }

    /// Compacts every chunk and piece, since that estimate misses debris beside bodies that several queues share.
    /// Returns whether there was room to.
    pub(crate) fn reclaim_uncounted(&self) -> bool {
        let has_room = self.directory.free_bytes() >= Some(self.room_to_compact());
        if has_room {
            self.db.compact_range_cf(self.handle(Family::Log), None::<&[u8]>, None::<&[u8]>);
        }
        has_room
    }

    /// Compacts what was deleted, if that is due.
    pub(super) fn compact_debris(&self, should_stop: impl Fn() -> bool) -> Result<(), StoreError> {
        let log = self.family(&Kind::Chunk.of(0));
        let free_bytes = self.directory.free_bytes().unwrap_or(u64::MAX);
        let Some(debris) = self.debris.lock().take_if_due(self.table_bytes(Family::Log), free_bytes) else {
            return Ok(());
        };
        let is_covered = |file: &LiveFile| {
            debris.spans.values().any(|(low, high)| {
                file.start_key.as_ref() <= Some(high) && file.end_key.as_ref() >= Some(low)
            })
        };
        let mut files = self.db.live_files().map_err(failed)?;
        files.retain(|file| file.column_family_name == LOG_FAMILY && is_covered(file));
        let mut shredder = self.shredder.lock();
        let paths = files.iter().map(|file| self.db.path().join(file.name.trim_start_matches('/')));
        shredder.hold(paths, free_bytes);
        // The flush may set off RocksDB's own compactions, so the files are held first.
        if debris.is_of_a_backlog() { self.empty_journal() } else { self.flush() }?;
        for (low, high) in debris.spans.values() {
            // It returns no error: RocksDB keeps that, and fails the journal's next write with it.
            self.db.compact_range_cf(log, Some(low), Some(high));
        }
        shredder.shred(should_stop);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::batch::Batch;
    use super::*;

    const MIB: u64 = 1 << 20;
    const CHUNKS: u64 = 24;

    fn filled(directory: &std::path::Path) -> Store {
        let store = Store::open(directory, 64 << 20).expect("open");
        for (queue, chunks) in [(1, 1), (2, CHUNKS), (3, 1)] {
            let mut batch = Batch::default();
            (0..chunks).for_each(|at| batch.put(Kind::Chunk.of(queue).and(at), vec![7; MIB as usize]));
            store.commit(batch).expect("commit");
        }
        store.flush().expect("flush");
        store.reclaim(|| false).expect("reclaim");
        store
    }

    #[test]
    fn deleted_chunks_give_their_space_back_and_their_neighbours_stay() {
        let one_by_one =
            |batch: &mut Batch| (0..CHUNKS).for_each(|at| batch.discard(Kind::Chunk.of(2).and(at), MIB));
        let as_a_range = |batch: &mut Batch| batch.delete_range(Kind::Chunk.of(2)..Kind::Chunk.of(3));
        for delete in [one_by_one, as_a_range] {
            let directory = tempfile::tempdir().expect("a directory");
            let (store, mut batch) = (filled(directory.path()), Batch::default());
            let size = || store.bytes_in_files(&(Kind::Chunk.of(0)..Kind::Chunk.of(4)));
            assert!(size() > CHUNKS * MIB);
            delete(&mut batch);
            store.commit(batch).expect("commit");
            (0..2).for_each(|_| store.reclaim(|| false).expect("reclaim"));
            assert!(size() < 3 * MIB, "{} bytes remain", size());
            for queue in [1, 3] {
                assert!(store.get(&Kind::Chunk.of(queue).and(0)).expect("read").is_some());
            }
        }
    }

    #[test]
    fn space_is_reclaimed_once_much_is_dead_and_writing_has_eased() {
        for (case, dead, files, written, is_due) in [
            ("a quarter is dead", 25, 100, 0, true),
            ("a small share", 24, 100, 0, false),
            ("a small amount", 7, 7, 0, false),
            ("no room for what lives", 100, 200, 0, false),
            ("busy", 100, 100, 2, false),
        ] {
            let mut debris = Debris {
                dead_bytes: dead * MIB,
                dead_at_look: dead * MIB,
                written_since_look: written * MIB,
                ..Debris::default()
            };
            assert_eq!(debris.take_if_due(files * MIB, 80 * MIB).is_some(), is_due, "{case}");
            assert_eq!(
                debris.take_if_due(files * MIB, 80 * MIB).is_some(),
                case == "busy",
                "{case}, a look later"
            );
        }
    }

    #[test]
    fn journal_keeps_its_files_after_a_burst_until_it_has_been_idle() {
        assert!(Debris::of(90 * MIB, 100 * MIB).is_of_a_backlog());
        let mut debris = Debris::of(15 * MIB, 100 * MIB);
        assert!(!debris.is_of_a_backlog());
        let idle = (0..100).find(|_| {
            let is_idle = debris.look_if_idle();
            debris.take_if_due(u64::MAX, 0);
            is_idle
        });
        assert_eq!(idle, Some(IDLE_LOOKS));
    }

    #[test]
    fn a_long_drain_has_its_space_back_now_and_then() {
        let mut debris = Debris::default();
        let due = (1..100).find(|_| {
            debris.dead_bytes += 10 * MIB;
            debris.take_if_due(40 * MIB, u64::MAX).is_some()
        });
        assert_eq!(due, Some(PATIENCE + 1));
    }
}
