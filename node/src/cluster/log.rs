//! Raft's log and vote, in a RocksDB of their own, so that a snapshot can replace the data beside them.
//!
//! A write is readable at once. One thread then syncs all that waits, and reports in order.

use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use amqp10_router::{Replica, Survey, Watermark, write_after_stall};
use futures_util::{Stream, StreamExt, stream};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use rocksdb::{
    BlockBasedOptions, Cache, ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType, LogLevel, Options,
    ReadOptions, WriteBatch, properties,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::types::{Entry, LogId, Types, Vote, blocking, decode, encode};

/// The keys of the default family, which holds one record each. Entries are keyed by their index.
pub(super) const IDENTITY: &str = "identity";
const VOTE: &str = "vote";
const PURGED: &str = "purged";
const ENTRIES: &str = "entries";

/// Entries are read, sent and applied in pages of this size, plus one entry.
const PAGE_BYTES: usize = 2 << 20;
/// About what RocksDB adds to an entry.
const ENTRY_OVERHEAD: u64 = 32;

type Report = Box<dyn FnOnce(io::Result<()>) + Send>;

/// Clones share it.
#[derive(Clone)]
pub(super) struct Log {
    db: Arc<DB>,
    syncs: mpsc::Sender<Report>,
    written: Arc<AtomicU64>,
    watermark: Arc<Watermark>,
}

fn options(memory: usize, create: bool, survey: &Survey) -> (Options, Options) {
    let mut database = Options::default();
    database.create_if_missing(create);
    database.create_missing_column_families(create);
    database.set_wal_recovery_mode(survey.recovery());
    database.set_track_and_verify_wals_in_manifest(true);
    database.set_max_total_wal_size(2 * memory as u64);
    database.set_max_open_files(128);
    database.set_avoid_unnecessary_blocking_io(true);
    database.set_bytes_per_sync(1 << 20);
    database.set_log_level(LogLevel::Warn);
    database.set_keep_log_file_num(3);
    database.set_stats_dump_period_sec(0);

    let mut table = BlockBasedOptions::default();
    table.set_block_cache(&Cache::new_lru_cache(1 << 20));
    table.set_block_size(64 << 10);
    let mut entries = Options::default();
    entries.set_block_based_table_factory(&table);
    entries.set_write_buffer_size((memory / 2).min(64 << 20));
    entries.set_compression_type(DBCompressionType::None);
    (database, entries)
}

impl Log {
    /// `memory` is for its memtables.
    pub(super) fn open(path: &Path, memory: usize) -> io::Result<Self> {
        let is_new = !path.join(Replica::MEMBER_MARK).exists() && !Survey::has_data(path);
        let survey = if is_new { Survey::default() } else { Survey::of(path).map_err(io::Error::other)? };
        // The others count on each entry and vote that this member has confirmed.
        if let Some(loss) = survey.loss() {
            return Err(io::Error::other(loss));
        }
        survey.repair().map_err(io::Error::other)?;
        let (mut database, entries) = options(memory, is_new, &survey);
        let database = database.get_options_from_string("db_host_id=").map_err(io::Error::other)?;
        let db = DB::open_cf_descriptors(&database, path, [ColumnFamilyDescriptor::new(ENTRIES, entries)]);
        let db = Arc::new(db.map_err(|error| io::Error::other(survey.explain(error)))?);
        survey.warn();
        let watermark = Arc::new(Watermark::begin(path).map_err(io::Error::other)?);
        // What the last run wrote and did not sync now counts as stored.
        db.flush_wal(true).map_err(io::Error::other)?;
        File::open(path.join(".."))?.sync_all()?;
        let (syncs, requests) = mpsc::channel::<Report>();
        let (weak, synced_to) = (Arc::downgrade(&db), Arc::clone(&watermark));
        thread::Builder::new().name("raft-sync".to_owned()).spawn(move || {
            while let (Ok(first), Some(db)) = (requests.recv(), weak.upgrade()) {
                let reports: Vec<_> = [first].into_iter().chain(requests.try_iter()).collect();
                let sequence = db.latest_sequence_number();
                let synced = db.flush_wal(true).inspect(|()| synced_to.note_write(sequence));
                drop(db);
                reports.into_iter().for_each(|report| report(synced.clone().map_err(io::Error::other)));
            }
        })?;
        let log = Self { db, syncs, written: Arc::default(), watermark };
        log.written.store(log.size(), Relaxed);
        Ok(log)
    }

    fn entries(&self) -> &ColumnFamily {
        self.db.cf_handle(ENTRIES).expect("the family is opened with the database")
    }

    /// About how many bytes it holds.
    pub(super) fn size(&self) -> u64 {
        [properties::LIVE_SST_FILES_SIZE, properties::CUR_SIZE_ALL_MEM_TABLES]
            .into_iter()
            .filter_map(|name| self.db.property_int_value_cf(self.entries(), name).ok()?)
            .sum()
    }

    /// Its size when it was opened, and all that has been appended since.
    pub(super) fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    /// Keeps a lone node out of the data directory, where it would write what no other member has.
    pub(super) async fn mark_as_member(&self) -> io::Result<()> {
        let folder = self.db.path().to_owned();
        blocking(move || {
            File::create(folder.join(Replica::MEMBER_MARK))?;
            File::open(folder)?.sync_all()
        })
        .await
    }

    pub(super) fn record<T: DeserializeOwned>(&self, key: &str) -> io::Result<Option<T>> {
        self.db.get_pinned(key).map_err(io::Error::other)?.map(|value| decode(&value)).transpose()
    }

    /// Returns once it is synced.
    pub(super) async fn set_record(&self, key: &str, value: &impl Serialize) -> io::Result<()> {
        let (key, value) = (key.to_owned(), encode(value)?);
        self.write_synced(move |batch, _| batch.put(&key, &value)).await
    }

    async fn write(
        &self,
        fill: impl Fn(&mut WriteBatch, &ColumnFamily) + Send + 'static,
        report: Report,
    ) -> io::Result<()> {
        let log = self.clone();
        blocking(move || {
            let build = || {
                let mut batch = WriteBatch::default();
                fill(&mut batch, log.entries());
                batch
            };
            write_after_stall(&log.db, true, build).map_err(io::Error::other)?;
            log.syncs.send(report).map_err(|_| io::Error::other("the log's thread has ended"))
        })
        .await
    }

    async fn write_synced(
        &self,
        fill: impl Fn(&mut WriteBatch, &ColumnFamily) + Send + 'static,
    ) -> io::Result<()> {
        let (report, synced) = oneshot::channel();
        self.write(fill, Box::new(|result| drop(report.send(result)))).await?;
        synced.await.map_err(io::Error::other)?
    }

    /// The entries of `first..end`, up to the one that passes `most_bytes`.
    fn read(&self, first: u64, end: u64, most_bytes: usize) -> io::Result<Vec<Entry>> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        if first.checked_add(1) == Some(end) {
            let value = self.db.get_pinned_cf_opt(self.entries(), first.to_be_bytes(), &options);
            return value.map_err(io::Error::other)?.iter().map(|value| decode(value)).collect();
        }
        options.set_iterate_upper_bound(end.max(first).to_be_bytes());
        let mut iterator = self.db.raw_iterator_cf_opt(self.entries(), options);
        iterator.seek(first.to_be_bytes());
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while let Some(value) = iterator.value().filter(|_| bytes < most_bytes) {
            entries.push(decode(value)?);
            bytes += value.len();
            iterator.next();
        }
        iterator.status().map_err(io::Error::other).map(|()| entries)
    }

    /// One entry is nearly always the newest, and in memory. More may be a long way back.
    async fn read_page(&self, first: u64, end: u64) -> io::Result<Vec<Entry>> {
        if end <= first.saturating_add(1) {
            return self.read(first, end, PAGE_BYTES);
        }
        let log = self.clone();
        blocking(move || log.read(first, end, PAGE_BYTES)).await
    }
}

fn ends(range: &impl RangeBounds<u64>) -> (u64, u64) {
    let first = match range.start_bound() {
        Bound::Included(first) => *first,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(end) => *end,
        Bound::Unbounded => u64::MAX,
    };
    (first, end)
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let (first, end) = ends(&range);
        self.read(first, end, usize::MAX)
    }

    async fn limited_get_log_entries(&mut self, first: u64, end: u64) -> io::Result<Vec<Entry>> {
        self.read_page(first, end).await
    }

    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<Entry>> + Send
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let (first, end) = ends(&range);
        let pages = stream::unfold((self.clone(), first), move |(log, next)| async move {
            if next >= end {
                return None;
            }
            Some(match log.read_page(next, end).await {
                Ok(page) => {
                    let next = page.last()?.log_id.index + 1;
                    (page.into_iter().map(Ok).collect(), (log, next))
                }
                Err(error) => (vec![Err(error)], (log, end)),
            })
        });
        Box::pin(pages.flat_map(stream::iter))
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        self.record(VOTE)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id: Option<LogId> = self.record(PURGED)?;
        let mut iterator = self.db.raw_iterator_cf(self.entries());
        iterator.seek_to_last();
        iterator.status().map_err(io::Error::other)?;
        let last = iterator.value().map(decode::<Entry>).transpose()?.map(|entry| entry.log_id);
        Ok(LogState { last_log_id: last.or(last_purged_log_id), last_purged_log_id })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.set_record(VOTE, vote).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry, IntoIter: Send> + Send,
    {
        let mut records = Vec::new();
        for entry in entries {
            let value = encode(&entry)?;
            self.written.fetch_add(value.len() as u64 + ENTRY_OVERHEAD, Relaxed);
            records.push((entry.log_id.index.to_be_bytes(), value));
        }
        let fill = move |batch: &mut WriteBatch, entries: &ColumnFamily| {
            records.iter().for_each(|(key, value)| batch.put_cf(entries, key, value));
        };
        self.write(fill, Box::new(|result| flushed.io_completed(result))).await
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let [first, end] = [last.map_or(0, |last| last.index + 1), u64::MAX].map(u64::to_be_bytes);
        self.write_synced(move |batch, entries| batch.delete_range_cf(entries, first, end)).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let (purged, [first, end]) = (encode(&last)?, [0, last.index + 1].map(u64::to_be_bytes));
        self.write_synced(move |batch, entries| {
            batch.put(PURGED, &purged);
            batch.delete_range_cf(entries, first, end);
        })
        .await?;
        // Whole files go at once, without waiting for a compaction. Raft does not wait for that either.
        let log = self.clone();
        tokio::task::spawn_blocking(move || {
            let (first, last) = (0_u64.to_be_bytes(), last.index.to_be_bytes());
            if let Err(cause) = log.db.delete_file_in_range_cf(log.entries(), first, last) {
                tracing::warn!("cannot remove the files of a trimmed log: {cause}");
            }
            log.watermark.note_manifest();
        });
        Ok(())
    }
}
