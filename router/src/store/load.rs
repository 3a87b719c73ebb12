//! Reading a queue's chunks back, with their marks and notes. Runs off the async threads.

use std::ops::Range;
use std::sync::Arc;

use super::Store;
use super::chunk::{CHUNK_MESSAGES, Chunk, reference};
use super::encoding::Reader;
use super::keys::{Key, Kind, tail};
use crate::{Budget, StoreError, Timestamp};

/// One load stops at whichever of these it reaches first.
pub(crate) const LOAD_BYTES: usize = 1 << 20;
const LOAD_CHUNKS: usize = 512;
/// Nor is it more than this part of the cache, or two loads would evict each other before either is used.
const CACHE_PARTS: usize = 16;

/// A place in a queue's alarm index: a time, and a chunk's last sequence number.
pub(crate) type AlarmKey = (Timestamp, u64);

/// Which chunks a reader has a use for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Index {
    All,
    Priority(u8),
    Group(u64),
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Load {
    /// The first chunks in `span` that the index names, up to the one that reaches `most_bytes`.
    Span { span: Range<u64>, index: Index, most_bytes: usize },
    /// The first chunks whose alarms lie between the two.
    Alarms { from: AlarmKey, until: Timestamp },
}

impl Load {
    /// As much of a span as any load may take.
    pub(crate) fn of(span: Range<u64>, index: Index) -> Self {
        Self::Span { span, index, most_bytes: LOAD_BYTES }
    }
}

#[derive(Debug)]
pub(crate) struct StoredChunk {
    pub(crate) first: u64,
    pub(crate) chunk: Arc<Chunk>,
    pub(crate) marks: Option<Vec<u8>>,
    pub(crate) notes: Vec<(u64, Vec<u8>)>,
}

impl StoredChunk {
    pub(crate) fn span(&self) -> Range<u64> {
        self.first..self.first + self.chunk.len() as u64
    }
}

#[derive(Debug, Default)]
pub(crate) struct Loaded {
    pub(crate) chunks: Vec<StoredChunk>,
    /// Whether the load stopped at its own bound, so that more may follow the last chunk.
    pub(crate) cut_short: bool,
    /// The first alarm that was not loaded.
    pub(crate) next_alarm: Option<AlarmKey>,
    pub(crate) bytes: usize,
    most_bytes: usize,
}

impl Loaded {
    /// Returns whether there is room for another.
    fn add(
        &mut self,
        store: &Store,
        (queue, last): (u64, u64),
        bytes: &[u8],
        cache: &Arc<Budget>,
    ) -> Result<bool, StoreError> {
        let Some(chunk) = store.resolve_chunk(Kind::Chunk.of(queue).and(last), bytes, cache)? else {
            return Ok(true);
        };
        let first = (last + 1).checked_sub(chunk.len() as u64).ok_or(StoreError::Damaged("chunk"))?;
        self.bytes += chunk.memory();
        self.chunks.push(StoredChunk { first, chunk, marks: None, notes: Vec::new() });
        self.cut_short = self.bytes >= self.most_bytes || self.chunks.len() >= LOAD_CHUNKS;
        Ok(!self.cut_short)
    }
}

impl Store {
    pub(crate) fn load(&self, queue: u64, load: &Load, cache: &Arc<Budget>) -> Result<Loaded, StoreError> {
        let asked = if let Load::Span { most_bytes, .. } = *load { most_bytes } else { LOAD_BYTES };
        let mut loaded = Loaded { most_bytes: asked.min(cache.limit() / CACHE_PARTS), ..Loaded::default() };
        let fetch = |loaded: &mut Loaded, last| match self.get(&Kind::Chunk.of(queue).and(last))? {
            Some(bytes) => loaded.add(self, (queue, last), &bytes, cache),
            // It was deleted after the index was read.
            None => Ok(true),
        };
        match *load {
            Load::Span { ref span, index, .. } => {
                let prefix = match index {
                    Index::All => Kind::Chunk.of(queue),
                    Index::Priority(priority) => Kind::Priority.of(queue).and(priority.into()),
                    Index::Group(group) => Kind::Group.of(queue).and(group),
                };
                let mut visit = |last, value: &[u8]| {
                    let room = match index {
                        Index::All => loaded.add(self, (queue, last), value, cache)?,
                        Index::Priority(_) | Index::Group(_) => fetch(&mut loaded, last)?,
                    };
                    Ok(room && last + 1 < span.end)
                };
                // The last chunk may end beyond the span.
                if self.scan_numbers(prefix, span.clone(), &mut visit)? {
                    self.scan_numbers(prefix, span.end..span.end + CHUNK_MESSAGES as u64, visit)?;
                }
            }
            Load::Alarms { from: (time, chunk), until } => {
                let keys = Kind::Alarm.of(queue).and(time.0).and(chunk)..Kind::Alarm.of(queue + 1);
                self.scan(keys, |key, _| {
                    let [time, last] = tail(key)?;
                    if loaded.cut_short || time > until.0 {
                        loaded.next_alarm = Some((Timestamp(time), last));
                        return Ok(false);
                    }
                    fetch(&mut loaded, last).map(|_| true)
                })?;
            }
        }
        for run in loaded.chunks.chunk_by_mut(|one, next| one.span().end == next.first) {
            self.load_state(queue, run)?;
        }
        Ok(loaded)
    }

    /// The chunk that `value` holds or refers to, unless it has been deleted since `value` was read.
    pub(crate) fn resolve_chunk(
        &self,
        key: Key,
        value: &[u8],
        cache: &Arc<Budget>,
    ) -> Result<Option<Arc<Chunk>>, StoreError> {
        let Some(mut blob) = reference(value)? else { return Chunk::parse(value, cache).map(Some) };
        // It goes round again only if compaction has just replaced the chunk.
        loop {
            if let Some(chunk) = self.shared_chunks.lock().get(blob.id) {
                return Ok(Some(chunk));
            }
            if let Some(bytes) = self.get(&Kind::Piece.of(blob.id).and(0))? {
                let chunk = Chunk::parse(&bytes, cache)?;
                chunk.share_as(blob.id);
                self.shared_chunks.lock().insert(blob.id, &chunk);
                return Ok(Some(chunk));
            }
            let Some(value) = self.get(&key)? else { return Ok(None) };
            blob = reference(&value)?
                .filter(|newer| *newer != blob)
                .ok_or(StoreError::Damaged("shared chunk"))?;
        }
    }

    /// The first number in `span` from which a stream's chunks were all appended at `time` or later. Their
    /// times never fall, so it takes one seek for each bit of the span's length.
    pub(crate) fn seek_time(
        &self,
        stream: u64,
        mut span: Range<u64>,
        time: Timestamp,
    ) -> Result<u64, StoreError> {
        let end = Kind::Marks.of(stream).and(span.end);
        while !span.is_empty() {
            let (middle, mut earlier) = (span.start.midpoint(span.end), None);
            self.scan(Kind::Marks.of(stream).and(middle)..end, |key, marks| {
                let ([last], appended) = (tail(key)?, Reader::new(marks, "marks").option()?);
                earlier = appended.filter(|appended| *appended < time.0).map(|_| last);
                Ok(false)
            })?;
            span = earlier.map_or(span.start..middle, |last| last + 1..span.end);
        }
        Ok(span.start)
    }

    /// Reads the marks and notes of chunks that follow one another without a gap.
    fn load_state(&self, queue: u64, run: &mut [StoredChunk]) -> Result<(), StoreError> {
        let (start, end) = (run[0].first, run[run.len() - 1].span().end);
        let place =
            |run: &[StoredChunk], sequence| run.partition_point(|stored| stored.span().end <= sequence);
        self.scan_numbers(Kind::Marks.of(queue), run[0].span().end - 1..end, |last, marks| {
            run[place(run, last)].marks = Some(marks.to_vec());
            Ok(true)
        })?;
        self.scan_numbers(Kind::Note.of(queue), start..end, |sequence, note| {
            run[place(run, sequence)].notes.push((sequence, note.to_vec()));
            Ok(true)
        })?;
        Ok(())
    }
}
