//! A batch as bytes, in which form it goes into the journal, or through a cluster's log.
//!
//! A version and the batch's dead bytes come first. Each change is then a letter and one or two byte strings.

use super::batch::{Batch, Change};
use super::encoding::{Put, Reader};
use super::keys::Key;
use crate::StoreError;

const VERSION: u64 = 1;
const PUT: u8 = b'p';
const DELETE: u8 = b'd';
const DELETE_RANGE: u8 = b'r';

/// A value of this size is borrowed, and a smaller one copied.
const LONG_VALUE: usize = 1 << 10;

/// A batch's bytes, in parts.
#[derive(Default)]
pub(super) struct Transcript<'a> {
    copied: Vec<u8>,
    /// Each with its place among the copied bytes.
    borrowed: Vec<(usize, &'a [u8])>,
}

impl<'a> Transcript<'a> {
    fn add(&mut self, letter: u8, key: &Key, second: Option<&'a [u8]>) {
        self.copied.push(letter);
        self.copied.put_bytes(key.bytes());
        match second {
            Some(value) if value.len() >= LONG_VALUE => {
                self.copied.put(value.len() as u64);
                self.borrowed.push((self.copied.len(), value));
            }
            Some(value) => self.copied.put_bytes(value),
            None => {}
        }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let pairs = self.borrowed.iter().copied().chain([(self.copied.len(), &[][..])]);
        pairs.flat_map(move |(end, value)| [&self.copied[std::mem::replace(&mut start, end)..end], value])
    }

    pub(super) fn size(&self) -> u64 {
        self.parts().map(|part| part.len() as u64).sum()
    }
}

impl Batch {
    pub(super) fn transcript(&self) -> Transcript<'_> {
        let mut out =
            Transcript { copied: Vec::with_capacity(128 * self.changes.len()), borrowed: Vec::new() };
        out.copied.put(VERSION);
        out.copied.put(self.dead_bytes);
        for change in &self.changes {
            match change {
                Change::Put(key, value) => out.add(PUT, key, Some(value)),
                Change::PutChunk(key, chunk) => out.add(PUT, key, Some(chunk.bytes())),
                Change::Delete(key) => out.add(DELETE, key, None),
                Change::DeleteRange(keys) => out.add(DELETE_RANGE, &keys.start, Some(keys.end.bytes())),
            }
        }
        out
    }

    pub(crate) fn transcribe(&self) -> Vec<u8> {
        self.transcript().parts().collect::<Vec<_>>().concat()
    }

    pub(super) fn read(transcript: &[u8]) -> Result<Self, StoreError> {
        let mut reader = Reader::new(transcript, "batch");
        match reader.number()? {
            VERSION => {}
            other => {
                return Err(StoreError::Replication(format!(
                    "a batch has version {other}, and this node reads {VERSION}: upgrade it"
                )));
            }
        }
        let mut batch = Self { dead_bytes: reader.number()?, ..Self::default() };
        let key = |reader: &mut Reader<'_>| Key::from_bytes(reader.bytes()?).ok_or_else(|| reader.damaged());
        while !reader.rest().is_empty() {
            match reader.number()? {
                PUT => batch.put(key(&mut reader)?, reader.bytes()?.to_vec()),
                DELETE => batch.delete(key(&mut reader)?),
                DELETE_RANGE => batch.delete_range(key(&mut reader)?..key(&mut reader)?),
                _ => return Err(reader.damaged()),
            }
        }
        Ok(batch)
    }
}

#[cfg(test)]
mod tests {
    use super::super::keys::Kind;
    use super::*;

    fn sample() -> Vec<u8> {
        let mut batch = Batch::default();
        batch.put(Kind::Boot.of(0), vec![7]);
        batch.discard(Kind::Grave.of(1), 5);
        batch.delete_range(Kind::Chunk.of(1)..Kind::Chunk.of(2));
        batch.transcribe()
    }

    #[test]
    fn version_one_keeps_its_bytes() {
        let expected: &[u8] = b"\x01\x05p\x09B\0\0\0\0\0\0\0\0\x01\x07d\x09G\0\0\0\0\0\0\0\x01\
            r\x09c\0\0\0\0\0\0\0\x01\x09c\0\0\0\0\0\0\0\x02";
        assert_eq!(sample(), expected);
        let batch = Batch::read(expected).expect("a transcript");
        assert!(matches!(batch.changes[..], [Change::Put(..), Change::Delete(_), Change::DeleteRange(_)]));
        assert_eq!(batch.transcribe(), expected);
    }

    #[test]
    fn later_version_and_cut_change_are_refused() {
        let mut bytes = sample();
        assert!(matches!(Batch::read(&bytes[..bytes.len() - 1]), Err(StoreError::Damaged(_))));
        bytes[0] = 2;
        assert!(matches!(Batch::read(&bytes), Err(StoreError::Replication(_))));
    }
}
