//! Chunks: immutable runs of messages, the unit of writing, caching and deleting.
//!
//! A chunk knows neither its queue nor its sequence numbers, so it is built outside any lock.

use std::sync::{Arc, OnceLock};

use siphasher::sip::SipHasher13;

use super::blob::Blob;
use super::encoding::{Put, Reader};
use crate::{Budget, Charge, StoreError, Timestamp};

/// A chunk takes no message that would carry it past this size, unless it is empty.
pub(crate) const CHUNK_BYTES: usize = 64 * 1024;
pub(crate) const CHUNK_MESSAGES: usize = 1024;

/// The first byte of a stored chunk.
const INLINE: u8 = 0;
/// The first byte of a reference to a chunk that is stored as a blob.
const SHARED: u8 = 1;

const DURABLE: u64 = 1;
const STALE_HEADER: u64 = 1 << 1;
const EXPIRES: u64 = 1 << 2;
const HISTORY: u64 = 1 << 3;
const LARGE: u64 = 1 << 4;
const GROUPED: u64 = 1 << 5;
const DELAYED: u64 = 1 << 6;
const SCHEDULED: u64 = 1 << 7;
const FORWARDED: u64 = 1 << 8;

/// Never zero. It is stored, so it must not change. It has enough bits to stand for the id.
pub(crate) fn group_hash(id: &str) -> u64 {
    SipHasher13::new().hash(id.as_bytes()).max(1)
}

/// The blob that a stored chunk refers to, unless it holds its messages itself.
pub(super) fn reference(bytes: &[u8]) -> Result<Option<Blob>, StoreError> {
    let [SHARED, blob @ ..] = bytes else { return Ok(None) };
    Blob::read(&mut Reader::new(blob, "chunk")).map(Some)
}

pub(super) fn reference_to(blob: Blob) -> Vec<u8> {
    let mut bytes = vec![SHARED];
    blob.write(&mut bytes);
    bytes
}

/// One message, and what the router knows of it without decoding it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Record<'a> {
    pub(crate) durable: bool,
    /// The header has a time to live or a delivery count, and cannot go out as it came.
    pub(crate) stale_header: bool,
    pub(crate) priority: u8,
    pub(crate) enqueued: Timestamp,
    pub(crate) expires: Option<Timestamp>,
    pub(crate) not_before: Option<Timestamp>,
    /// At `not_before` it joins the tail as if it had just been sent. Until then it cannot expire.
    pub(crate) is_scheduled: bool,
    /// How often it has been forwarded.
    pub(crate) hops: u8,
    /// The hash of its group id, or zero.
    pub(crate) group: u64,
    /// Failed deliveries from the queue where it was before.
    pub(crate) failures: u32,
    /// Encoded [`Edits`](crate::Edits) that it brought from there.
    pub(crate) edits: &'a [u8],
    /// The body of a large message; `message` then ends before it.
    pub(crate) blob: Option<Blob>,
    pub(crate) message: &'a [u8],
}

impl<'a> Record<'a> {
    pub(crate) fn size(&self) -> u64 {
        self.message.len() as u64 + self.blob.map_or(0, |blob| blob.length)
    }

    /// The same, waiting for no time and expiring at none.
    pub(crate) fn without_times(self) -> Self {
        Self { expires: None, not_before: None, is_scheduled: false, ..self }
    }

    fn write(&self, out: &mut Vec<u8>, more: &[u8]) {
        let has_history = self.failures > 0 || !self.edits.is_empty();
        let flag = |set: bool, flag: u64| if set { flag } else { 0 };
        out.put(
            flag(self.durable, DURABLE)
                | flag(self.stale_header, STALE_HEADER)
                | flag(self.expires.is_some(), EXPIRES)
                | flag(has_history, HISTORY)
                | flag(self.blob.is_some(), LARGE)
                | flag(self.group != 0, GROUPED)
                | flag(self.is_scheduled, SCHEDULED)
                | flag(self.hops > 0, FORWARDED)
                | flag(self.not_before.is_some(), DELAYED),
        );
        out.put(self.priority.into());
        out.put(self.enqueued.0);
        if let Some(expires) = self.expires {
            out.put(expires.0);
        }
        if let Some(not_before) = self.not_before {
            out.put(not_before.0);
        }
        if self.group != 0 {
            out.put(self.group);
        }
        if self.hops > 0 {
            out.put(self.hops.into());
        }
        if has_history {
            out.put(self.failures.into());
            out.put_bytes(self.edits);
        }
        if let Some(blob) = self.blob {
            blob.write(out);
        }
        out.put((self.message.len() + more.len()) as u64);
        out.extend_from_slice(self.message);
        out.extend_from_slice(more);
    }

    fn read(reader: &mut Reader<'a>) -> Result<Self, StoreError> {
        let flags: u64 = reader.number()?;
        let has = |flag: u64| flags & flag != 0;
        let mut record = Self {
            durable: has(DURABLE),
            stale_header: has(STALE_HEADER),
            is_scheduled: has(SCHEDULED),
            priority: reader.number()?,
            enqueued: Timestamp(reader.number()?),
            ..Self::default()
        };
        if has(EXPIRES) {
            record.expires = Some(Timestamp(reader.number()?));
        }
        if has(DELAYED) {
            record.not_before = Some(Timestamp(reader.number()?));
        }
        if has(GROUPED) {
            record.group = reader.number()?;
        }
        if has(FORWARDED) {
            record.hops = reader.number()?;
        }
        if has(HISTORY) {
            (record.failures, record.edits) = (reader.number()?, reader.bytes()?);
        }
        if has(LARGE) {
            record.blob = Some(Blob::read(reader)?);
        }
        record.message = reader.bytes()?;
        Ok(record)
    }
}

/// Where a record starts, and what a queue asks of every one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    offset: u32,
    pub(crate) size: u32,
    pub(crate) priority: u8,
}

#[derive(Debug, Default)]
struct Contents {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// The hash of each record's group, as far as the last that has one.
    groups: Vec<u64>,
    first_expiry: Option<Timestamp>,
    has_delays: bool,
    blob: Option<Blob>,
}

impl Contents {
    fn index(&mut self, offset: usize, record: &Record, more: usize) {
        let size = u32::try_from(record.size() + more as u64).unwrap_or(u32::MAX);
        if record.group != 0 {
            self.groups.resize(self.entries.len(), 0);
            self.groups.push(record.group);
        }
        self.entries.push(Entry { offset: offset as u32, size, priority: record.priority });
        self.first_expiry = crate::time::earliest(self.first_expiry, record.expires);
        self.has_delays |= record.not_before.is_some();
        self.blob = self.blob.or(record.blob);
    }
}

/// One or more records. A large message has a chunk to itself.
#[derive(Debug)]
pub(crate) struct Chunk {
    contents: Contents,
    /// The id of the blob that it is stored as, if several queues have it.
    shared: OnceLock<u64>,
    charge: Charge,
}

impl Chunk {
    fn new(mut contents: Contents, cache: &Arc<Budget>) -> Arc<Self> {
        contents.bytes.shrink_to_fit();
        let held = contents.bytes.capacity()
            + contents.entries.capacity() * size_of::<Entry>()
            + contents.groups.capacity() * 8;
        Arc::new(Self { contents, shared: OnceLock::new(), charge: cache.charge(size_of::<Self>() + held) })
    }

    pub(crate) fn parse(bytes: &[u8], cache: &Arc<Budget>) -> Result<Arc<Self>, StoreError> {
        let mut contents = Contents::default();
        let [INLINE, records @ ..] = bytes else { return Err(StoreError::Damaged("chunk")) };
        let mut reader = Reader::new(records, "chunk");
        while contents.entries.is_empty() || !reader.rest().is_empty() {
            let offset = bytes.len() - reader.rest().len();
            contents.index(offset, &Record::read(&mut reader)?, 0);
        }
        contents.bytes = bytes.to_vec();
        Ok(Self::new(contents, cache))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.contents.bytes
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.contents.entries
    }

    pub(crate) fn groups(&self) -> &[u64] {
        &self.contents.groups
    }

    pub(crate) fn len(&self) -> usize {
        self.contents.entries.len()
    }

    pub(crate) fn record(&self, index: usize) -> Record<'_> {
        let bytes = &self.contents.bytes[self.contents.entries[index].offset as usize..];
        Record::read(&mut Reader::new(bytes, "chunk")).expect("a chunk is checked when it is built or parsed")
    }

    /// The earliest expiry that any of the messages has of its own.
    pub(crate) fn first_expiry(&self) -> Option<Timestamp> {
        self.contents.first_expiry
    }

    pub(crate) fn has_delays(&self) -> bool {
        self.contents.has_delays
    }

    /// The bytes that a record takes in the chunk.
    pub(crate) fn stored_size(&self, index: usize) -> usize {
        let end = self.entries().get(index + 1).map_or(self.bytes().len(), |next| next.offset as usize);
        end - self.entries()[index].offset as usize
    }

    /// A copy in which the records that are not kept take next to no room, and keep their positions.
    pub(crate) fn hollowed(&self, is_kept: impl Fn(usize) -> bool, cache: &Arc<Budget>) -> Arc<Self> {
        let mut contents = Contents { bytes: vec![INLINE], ..Contents::default() };
        for index in 0..self.len() {
            let record = if is_kept(index) { self.record(index) } else { Record::default() };
            contents.index(contents.bytes.len(), &record, 0);
            record.write(&mut contents.bytes, &[]);
        }
        Self::new(contents, cache)
    }

    /// Has it stored once, as a blob, however many queues get it. It must not be in any queue yet.
    pub(crate) fn share_as(&self, blob: u64) {
        self.shared.get_or_init(|| blob);
    }

    pub(crate) fn shared(&self) -> Option<Blob> {
        self.shared.get().map(|&id| Blob { id, pieces: 1, length: self.bytes().len() as u64 })
    }

    /// The body of its large message.
    pub(crate) fn blob(&self) -> Option<Blob> {
        self.contents.blob
    }

    pub(crate) fn memory(&self) -> usize {
        self.charge.bytes()
    }
}

/// Packs records into as many chunks as they need.
#[derive(Debug)]
pub(crate) struct Packer {
    cache: Arc<Budget>,
    open: Contents,
    sealed: Vec<Arc<Chunk>>,
}

impl Packer {
    pub(crate) fn new(cache: &Arc<Budget>) -> Self {
        Self { cache: Arc::clone(cache), open: Contents::default(), sealed: Vec::new() }
    }

    /// Adds a record whose message goes on with `more`.
    pub(crate) fn push(&mut self, record: &Record, more: &[u8]) {
        let size = 96 + record.edits.len() + record.message.len() + more.len();
        let open = &self.open;
        let is_full = open.bytes.len() + size > CHUNK_BYTES;
        if is_full || open.entries.len() == CHUNK_MESSAGES || open.blob.or(record.blob).is_some() {
            self.seal();
        }
        // After one full chunk another is likely, and growing it would copy it.
        self.open.bytes.reserve(if is_full { size.max(CHUNK_BYTES) } else { size });
        if self.open.bytes.is_empty() {
            self.open.bytes.push(INLINE);
        }
        self.open.index(self.open.bytes.len(), record, more.len());
        record.write(&mut self.open.bytes, more);
    }

    pub(crate) fn finish(&mut self) -> Vec<Arc<Chunk>> {
        self.seal();
        std::mem::take(&mut self.sealed)
    }

    fn seal(&mut self) {
        if !self.open.entries.is_empty() {
            self.sealed.push(Chunk::new(std::mem::take(&mut self.open), &self.cache));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_survive_packing_and_parsing_and_a_large_one_stands_alone() {
        let cache = Budget::new(0);
        let plain =
            Record { priority: 4, enqueued: Timestamp(7), message: &[1; 40_000], ..Record::default() };
        let rich = Record { durable: true, expires: Some(Timestamp(9)), failures: 3, edits: b"e", ..plain };
        let large = Record { blob: Some(Blob { id: 1, pieces: 2, length: 3 }), message: b"head", ..rich };
        let small = Record { message: b"small", ..plain };
        let records = [plain, small, rich, large, small];
        let mut packer = Packer::new(&cache);
        records.iter().for_each(|record| packer.push(record, &[]));
        let chunks: Vec<_> =
            packer.finish().iter().map(|it| Chunk::parse(it.bytes(), &cache).unwrap()).collect();

        assert_eq!(chunks.iter().map(|chunk| chunk.len()).collect::<Vec<_>>(), [2, 1, 1, 1]);
        let found: Vec<_> =
            chunks.iter().flat_map(|it| (0..it.len()).map(|index| it.record(index))).collect();
        assert_eq!(found, records);
        let cut = &chunks[0].bytes()[..100];
        assert!(matches!(Chunk::parse(cut, &cache), Err(StoreError::Damaged("chunk"))));
        drop(chunks);
        assert!(!cache.is_spent(), "dropped chunks give their memory back");
    }
}
