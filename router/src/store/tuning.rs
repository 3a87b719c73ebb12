//! RocksDB's options, and why each departs from its default.

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, ColumnFamilyDescriptor, DBCompressionType, DBRecoveryMode,
    DEFAULT_COLUMN_FAMILY_NAME, LogLevel, Options,
};

use super::{LOG_FAMILY, failed};
use crate::StoreError;

const MOST_MEMTABLE: usize = 64 << 20;
const MOST_COMPACTED: u64 = 256 << 20;

/// How the store's memory is used.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    part: usize,
    /// The most bytes among the recent changes.
    pub(super) recent: usize,
    /// The journal switches files, and has RocksDB flush, once this much has gone to the memtables.
    pub(super) unflushed: usize,
    /// Or else once its file has this much, which bounds the time that recovery takes. Each flush writes the
    /// messages that are under way, so the fewer the better.
    pub(super) journal_file: u64,
}

impl Shares {
    /// Twelve parts: two log memtables, two state memtables of one, two for blocks and one for recent changes.
    /// A log memtable may take four, so that RocksDB does not flush it before the journal asks at three.
    pub(super) fn of(memory: usize) -> Self {
        let part = memory / 12;
        Self {
            part,
            recent: part.min(16 << 20),
            unflushed: (3 * part).min(48 << 20),
            journal_file: (6 * part as u64).min(96 << 20),
        }
    }

    pub(super) fn log_memtable(self) -> usize {
        (4 * self.part).min(MOST_MEMTABLE)
    }
}

pub(super) fn options(
    shares @ Shares { part, .. }: Shares,
    create: bool,
) -> Result<(Options, [ColumnFamilyDescriptor; 2]), StoreError> {
    let blocks = Cache::new_lru_cache(2 * part);

    let mut database = Options::default();
    database.create_if_missing(create);
    database.create_missing_column_families(create);
    // Nothing is written to RocksDB's logs, so nothing in them matters.
    database.set_wal_recovery_mode(DBRecoveryMode::SkipAnyCorruptedRecord);
    // With no log of its own, only this keeps the two families at the same batch.
    database.set_atomic_flush(true);
    database.set_max_background_jobs(3);
    database.set_max_open_files(512);
    database.set_max_file_opening_threads(2);
    database.set_skip_stats_update_on_db_open(true);
    database.set_allow_concurrent_memtable_write(false);
    database.set_avoid_unnecessary_blocking_io(true);
    // A flush that leaves all its pages dirty to the end would stall the journal's next sync.
    database.set_bytes_per_sync(1 << 20);
    database.set_log_level(LogLevel::Warn);
    database.set_keep_log_file_num(3);
    database.set_max_log_file_size(4 << 20);
    database.set_stats_dump_period_sec(0);

    let family = |name: &str, memtable: usize, block: usize, compression| {
        let mut table = BlockBasedOptions::default();
        table.set_block_cache(&blocks);
        table.set_block_size(block);
        // Otherwise indexes would stay in memory, and grow with the backlog.
        table.set_cache_index_and_filter_blocks(true);
        table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
        if name != LOG_FAMILY {
            // Nearly every look-up of a message id is for one that is not there.
            table.set_bloom_filter(10.0, false);
            table.set_partition_filters(true);
        }
        let mut options = Options::default();
        options.set_block_based_table_factory(&table);
        options.set_write_buffer_size(memtable);
        options.set_max_write_buffer_number(2);
        options.set_compression_type(compression);
        // Nearly every key is deleted soon; a file with a long run of deletions is compacted at once. A short one
        // is not worth rewriting every entity's records for. Among bodies that would rewrite a draining backlog
        // at each flush, so there `reclaim` picks the time.
        if name != LOG_FAMILY {
            options.add_compact_on_deletion_collector_factory(32_768, 16_384, 0.0);
        }
        options
    };
    let state = family(DEFAULT_COLUMN_FAMILY_NAME, part.min(MOST_MEMTABLE), 4 << 10, DBCompressionType::Lz4);
    let mut log = family(LOG_FAMILY, shares.log_memtable(), 32 << 10, DBCompressionType::None);
    // One small table may span a whole backlog, from its deleted head to a later queue's chunks. A compaction cuts
    // it at the backlog, which is then not rewritten. But RocksDB cuts no table that it only meant to move down:
    // naming each level's compression turns off such moves in bulk, and the limit bounds what the others span.
    log.set_compression_per_level(&[DBCompressionType::None]);
    log.set_max_compaction_bytes(MOST_COMPACTED);
    // A queue's chunks are put and deleted in order, so the memtable starts where it was for that kind and owner.
    let log =
        log.get_options_from_string("memtable_insert_with_hint_prefix_extractor=rocksdb.CappedPrefix.9");
    // Each table, and so each backup, would hold the machine's name. And each would take 70 MiB as soon as it is
    // begun, which on a low disk is the room that was kept for the journal.
    let database = database.get_options_from_string("db_host_id=;allow_fallocate=false");
    let families = [(DEFAULT_COLUMN_FAMILY_NAME, state), (LOG_FAMILY, log.map_err(failed)?)];
    Ok((
        database.map_err(failed)?,
        families.map(|(name, options)| ColumnFamilyDescriptor::new(name, options)),
    ))
}
