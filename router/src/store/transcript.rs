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

/// A change that borrows its value.
pub(super) enum Step<'a> {
    Put(Key, &'a [u8]),
    Delete(Key),
    DeleteRange(Key, Key),
}

impl Batch {
    fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        self.changes.iter().map(|change| match change {
            Change::Put(key, value) => Step::Put(*key, value),
            Change::PutChunk(key, chunk) => Step::Put(*key, chunk.bytes()),
            Change::Delete(key) => Step::Delete(*key),
            Change::DeleteRange(keys) => Step::DeleteRange(keys.start, keys.end),
        })
    }

    pub(crate) fn transcribe(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(20 + self.size());
        self.transcribe_into(&mut out);
        out
    }

    pub(super) fn transcribe_into(&self, out: &mut Vec<u8>) {
        out.put(VERSION);
        out.put(self.dead_bytes);
        for step in self.steps() {
            let (letter, key, second) = match &step {
                Step::Put(key, value) => (PUT, key, Some(*value)),
                Step::Delete(key) => (DELETE, key, None),
                Step::DeleteRange(start, end) => (DELETE_RANGE, start, Some(end.bytes())),
            };
            out.push(letter);
            out.put_bytes(key.bytes());
            second.into_iter().for_each(|bytes| out.put_bytes(bytes));
        }
    }

    pub(super) fn read(transcript: &[u8]) -> Result<Self, StoreError> {
        let mut reader = Reader::new(transcript, "batch");
        match reader.number()? {
            VERSION => {}
            other => {
                return Err(StoreError::Replication(format!(
                    "the leader writes batches of version {other}, and this node reads {VERSION}: upgrade it"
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
        let steps: Vec<_> = batch.steps().collect();
        assert!(matches!(steps[..], [Step::Put(_, [7]), Step::Delete(_), Step::DeleteRange(..)]));
        assert_eq!(batch.dead_bytes, 5);
    }

    #[test]
    fn later_version_and_cut_change_are_refused() {
        let mut bytes = sample();
        assert!(matches!(Batch::read(&bytes[..bytes.len() - 1]), Err(StoreError::Damaged(_))));
        bytes[0] = 2;
        assert!(matches!(Batch::read(&bytes), Err(StoreError::Replication(_))));
    }
}
