//! The ways in which a file is damaged, and the places.

use std::fs;
use std::path::Path;

use fastrand::Rng;

/// RocksDB's logs and manifests are blocks of records, whose header is a checksum, a length and a type.
const BLOCK: usize = 32 << 10;
const HEADER: usize = 7;
/// A journal's record is a head, which has its number and its length, a batch and a checksum.
const JOURNAL_NUMBER: usize = 8;
const JOURNAL_LENGTH: usize = 16;
pub(super) const JOURNAL_FRAMING: usize = 32;
/// A table ends with its footer. Before that come its index, filter, deleted ranges and properties.
const FOOTER: usize = 53;
const TABLE_TAIL: usize = 1500;

#[derive(Clone, Copy, Debug)]
pub(super) enum Harm {
    Remove,
    /// To this length.
    Cut(usize),
    /// The number of a bit.
    Flip(usize),
    /// All from here on reads as zeros, up to this length.
    Blank(usize, usize),
}

impl Harm {
    pub(super) fn apply(self, file: &Path) {
        let mut content = fs::read(file).expect("read the file");
        match self {
            Self::Remove => return fs::remove_file(file).expect("remove the file"),
            Self::Cut(length) => content.truncate(length),
            Self::Flip(bit) => content[bit / 8] ^= 1 << (bit % 8),
            Self::Blank(from, length) => {
                content.truncate(from);
                content.resize(length, 0);
            }
        }
        fs::write(file, content).expect("write the file");
    }
}

pub(super) fn record_starts(content: &[u8]) -> Vec<usize> {
    let (mut starts, mut at) = (Vec::new(), 0);
    while at + HEADER <= content.len() {
        starts.push(at);
        at += HEADER + usize::from(u16::from_le_bytes([content[at + 4], content[at + 5]]));
        if BLOCK - at % BLOCK < HEADER {
            at = at.next_multiple_of(BLOCK);
        }
    }
    starts
}

fn number_at(content: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*content[at..].first_chunk().expect("a whole head"))
}

pub(super) fn journal_opening(content: &[u8]) -> u64 {
    number_at(content, JOURNAL_NUMBER)
}

/// The last is that of the head which ends the file.
pub(super) fn journal_starts(content: &[u8]) -> Vec<usize> {
    let next = |at: &usize| {
        let length = number_at(content, at + JOURNAL_LENGTH) as usize;
        length.checked_add(at + JOURNAL_FRAMING).filter(|next| next + JOURNAL_FRAMING <= content.len())
    };
    std::iter::successors(Some(0), next).collect()
}

/// `DAMAGE_ROUNDS=20 cargo test -p amqp10-tests damage` tries more places.
fn rounds() -> usize {
    std::env::var("DAMAGE_ROUNDS").map_or(1, |rounds| rounds.parse().expect("a number of rounds"))
}

/// What to try on a file of that name.
pub(super) fn harms(name: &str, content: &[u8], rng: &mut Rng) -> Vec<Harm> {
    let (size, mut harms) = (content.len(), vec![Harm::Remove]);
    if size == 0 {
        return harms;
    }
    harms.push(Harm::Cut(0));
    for _ in 0..rounds() {
        harms.extend([Harm::Cut(rng.usize(..size)), Harm::Flip(rng.usize(..8 * size))]);
        if name.ends_with(".sst") {
            let last = |bytes| 8 * size.saturating_sub(bytes)..8 * size;
            harms.extend(
                [size, TABLE_TAIL, TABLE_TAIL, FOOTER].map(|bytes| Harm::Flip(rng.usize(last(bytes)))),
            );
        }
        if name.starts_with("journal") {
            let starts = journal_starts(content);
            let (any, last) = (starts[rng.usize(..starts.len())], starts[starts.len().saturating_sub(2)]);
            let end = starts[starts.len() - 1].max(JOURNAL_FRAMING);
            harms.extend([any, last, rng.usize(last..end), end].map(Harm::Cut));
            let lengths = [any, last].map(|start| 8 * (start + JOURNAL_LENGTH) + rng.usize(..64));
            let others = [0..8 * JOURNAL_FRAMING, 0..8 * end, 8 * last..8 * end].map(|bits| rng.usize(bits));
            harms.extend(lengths.into_iter().chain(others).map(Harm::Flip));
        } else if name.ends_with(".log") || name.starts_with("MANIFEST") {
            let starts = record_starts(content);
            let (any, late) = (rng.usize(..starts.len()), starts.len().saturating_sub(rng.usize(1..5)));
            harms.extend([Harm::Cut(starts[any]), Harm::Cut(starts[late])]);
            // In the second of these, the length reaches beyond the end of the file.
            let length = |record: usize| 8 * (starts[record] + 4);
            harms.extend([length(any) + rng.usize(..16), length(late) + rng.usize(12..14)].map(Harm::Flip));
            harms.push(Harm::Flip(rng.usize(8 * starts[late]..8 * size)));
        }
    }
    harms
}
