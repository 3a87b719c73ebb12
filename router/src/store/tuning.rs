//! RocksDB's options, and why each departs from its default.

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, ColumnFamilyDescriptor, DBCompressionType, DBRecoveryMode,
    DEFAULT_COLUMN_FAMILY_NAME, LogLevel, Options,
};

use super::{LOG_FAMILY, failed};
use crate::StoreError;

pub(super) fn options(
    memory: usize,
    create: bool,
    recovery: DBRecoveryMode,
) -> Result<(Options, [ColumnFamilyDescriptor; 2]), StoreError> {
    // Twelve parts: two log memtables of four, two state memtables of one, and two for blocks. A flush writes only
    // what is still unsettled, so the larger a log memtable, the less of it reaches a table.
    let part = memory / 12;
    let blocks = Cache::new_lru_cache(2 * part);

    let mut database = Options::default();
    database.create_if_missing(create);
    database.create_missing_column_families(create);
    database.set_wal_recovery_mode(recovery);
    // A deleted or shortened log file is then reported, not skipped.
    database.set_track_and_verify_wals_in_manifest(true);
    // Bounds the time that recovery takes.
    database.set_max_total_wal_size((8 * part as u64).min(128 << 20));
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
        options.set_write_buffer_size(memtable.min(64 << 20));
        options.set_max_write_buffer_number(2);
        options.set_compression_type(compression);
        // Nearly every key is deleted soon; a file that is mostly deletions is compacted at once. Among bodies
        // that would rewrite a draining backlog at each flush, so there `reclaim` picks the time.
        if name != LOG_FAMILY {
            options.add_compact_on_deletion_collector_factory(4096, 2048, 0.5);
        }
        options
    };
    let state = family(DEFAULT_COLUMN_FAMILY_NAME, part, 4 << 10, DBCompressionType::Lz4);
    let mut log = family(LOG_FAMILY, 4 * part, 32 << 10, DBCompressionType::None);
    // A queue's chunks are put and deleted in order, so the memtable starts where it was for that kind and owner.
    let log =
        log.get_options_from_string("memtable_insert_with_hint_prefix_extractor=rocksdb.CappedPrefix.9");
    // Each table, and so each backup, would hold the machine's name. And each would take 70 MiB as soon as it is
    // begun, which on a low disk is the room that was kept for the log.
    let database = database.get_options_from_string("db_host_id=;allow_fallocate=false");
    let families = [(DEFAULT_COLUMN_FAMILY_NAME, state), (LOG_FAMILY, log.map_err(failed)?)];
    Ok((
        database.map_err(failed)?,
        families.map(|(name, options)| ColumnFamilyDescriptor::new(name, options)),
    ))
}
