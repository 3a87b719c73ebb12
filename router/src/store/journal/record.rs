//! The records of a journal file.
//!
//! A record is a head, a transcript and that one's checksum. A head is the file's salt, the record's number, the
//! transcript's length and their checksum. A file opens with an empty record, and a head with no length ends it.
//! Whatever follows is from the file's earlier uses, under other salts, so no message can pose as a record.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::fs::FileExt;

use memchr::memmem;

use crate::store::encoding::{read_checked, write_checked};
use crate::store::transcript::Transcript;

const HEAD: usize = 28;
const CHECKSUM: usize = 4;
const NO_LENGTH: u64 = u64::MAX;
const READ_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
struct Head {
    salt: u64,
    number: u64,
    length: u64,
}

impl Head {
    fn encode(self) -> [u8; HEAD] {
        write_checked(&[self.salt, self.number, self.length])
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        read_checked::<_, HEAD>(bytes).map(|[salt, number, length]| Self { salt, number, length })
    }
}

/// Where a file's next record goes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    salt: u64,
    pub(super) number: u64,
    pub(super) offset: u64,
}

impl Place {
    /// The start of a file's new use.
    pub(super) fn opening(number: u64) -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self { salt: high ^ low, number, offset: 0 }
    }

    /// Returns the next place.
    pub(super) fn write_record(self, transcript: &Transcript<'_>, out: &mut impl Write) -> io::Result<Self> {
        let (length, mut checksum) = (transcript.size(), self.checksum_seed());
        out.write_all(&self.head(length).encode())?;
        for part in transcript.parts() {
            out.write_all(part)?;
            checksum = crc32c::crc32c_append(checksum, part);
        }
        out.write_all(&checksum.to_le_bytes()).map(|()| self.after(length))
    }

    pub(super) fn write_end(self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.head(NO_LENGTH).encode())
    }

    fn head(self, length: u64) -> Head {
        Head { salt: self.salt, number: self.number, length }
    }

    /// An earlier use may have left a whole transcript, with its checksum, in the same place.
    fn checksum_seed(self) -> u32 {
        self.salt as u32
    }

    fn after(self, length: u64) -> Self {
        let offset = length.saturating_add(self.offset + (HEAD + CHECKSUM) as u64);
        Self { number: self.number.saturating_add(1), offset, ..self }
    }
}

/// What follows a file's last whole record.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Ending {
    /// The head that ends it.
    Closed,
    /// Too few bytes, or zeros in their place.
    Short,
    /// Other bytes, as a torn write leaves, or damage to the last record.
    Broken,
    /// A later record, which was written only once the missing one was synced.
    Damaged,
}

/// Reads a file's records in order. It holds one at a time, which is no longer than the file.
pub(super) struct Records {
    file: BufReader<File>,
    pub(super) size: u64,
    /// The number of the opening record.
    pub(super) first: u64,
    pub(super) next: Place,
    /// Where the record that could not be read would end. None if it is the head that ends the file.
    due_end: Option<u64>,
}

impl Records {
    /// None if the opening record is not sound. That lies in one sector, so no crash tears it.
    pub(super) fn open(mut file: File) -> io::Result<Option<Self>> {
        let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
        (&file).take(HEAD as u64).read_to_end(&mut bytes)?;
        file.rewind()?;
        let Some(Head { salt, number, length: 0 }) = Head::decode(&bytes) else { return Ok(None) };
        let (file, next) = (BufReader::with_capacity(READ_BYTES, file), Place { salt, number, offset: 0 });
        let mut records = Self { file, size, first: number, next, due_end: None };
        Ok(records.read()?.map(|_| records))
    }

    /// The next transcript. After None, only [`ending`](Self::ending) may be called.
    pub(super) fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (place, mut head) = (self.next, [0; HEAD]);
        self.due_end = Some(place.offset + HEAD as u64);
        if self.due_end > Some(self.size) {
            return Ok(None);
        }
        self.file.read_exact(&mut head)?;
        let head = Head::decode(&head).filter(|it| (it.salt, it.number) == (place.salt, place.number));
        let Some(Head { length, .. }) = head else { return Ok(None) };
        let next = place.after(length);
        self.due_end = (length != NO_LENGTH).then_some(next.offset);
        if next.offset > self.size {
            return Ok(None);
        }
        let (mut transcript, mut checksum) = (vec![0; length as usize], [0; CHECKSUM]);
        self.file.read_exact(&mut transcript)?;
        self.file.read_exact(&mut checksum)?;
        if u32::from_le_bytes(checksum) != crc32c::crc32c_append(place.checksum_seed(), &transcript) {
            return Ok(None);
        }
        self.next = next;
        Ok(Some(transcript))
    }

    /// Searches the rest of the file, even if it looks closed: a disk may lose one write and keep the next.
    pub(super) fn ending(self) -> io::Result<Ending> {
        let Place { salt, number, mut offset } = self.next;
        let (salt, mut block, mut written_end) = (salt.to_le_bytes(), Vec::new(), offset);
        let file = self.file.into_inner();
        while offset < self.size {
            // Blocks overlap, so that every head lies whole in one of them.
            block.resize((self.size - offset).min((READ_BYTES + HEAD) as u64) as usize, 0);
            file.read_exact_at(&mut block, offset)?;
            let mut heads = memmem::find_iter(&block, &salt).filter_map(|at| Head::decode(&block[at..]));
            // A torn record may have its own end behind it.
            if heads.any(|it| it.number > number.saturating_add((it.length == NO_LENGTH).into())) {
                return Ok(Ending::Damaged);
            }
            if let Some(last) = block.iter().rposition(|byte| *byte != 0) {
                written_end = offset + last as u64 + 1;
            }
            offset += READ_BYTES as u64;
        }
        Ok(match self.due_end {
            None => Ending::Closed,
            Some(end) if written_end < end => Ending::Short,
            Some(_) => Ending::Broken,
        })
    }
}
