//! The framing of RocksDB's logs and manifests (its `db/log_format.h`).
//!
//! A file is blocks of 32 KiB. A record is one fragment or several, and no fragment crosses a block's end. Each
//! has a header: a checksum, a length and a type.

use std::io::{self, Read};

const BLOCK: usize = 32 << 10;
const HEADER: usize = 7;
const FULL: u8 = 1;
const FIRST: u8 = 2;
const LAST: u8 = 4;
/// A disk writes this much, or none of it.
const SECTOR: usize = 512;
/// So many zeros at the end of a file are taken for space that was never written.
const BLANK_RUN: usize = 16;
/// How much of each record a visitor sees.
const START: usize = 256;

/// What follows a file's last whole record.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Ending {
    Nothing,
    /// The file ends within a record.
    Cut,
    /// Zeros up to the end, as when a power cut keeps a file's new size and not its data.
    Blank,
    /// A record with a blank sector in it, and no later record.
    Holed,
    /// What no crash leaves.
    Damaged,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Extent {
    /// Where the last whole record ends.
    pub(super) whole: u64,
    pub(super) ending: Ending,
}

fn length_of(header: &[u8; HEADER]) -> usize {
    u16::from_le_bytes([header[4], header[5]]).into()
}

/// The type and payload of the fragment that `bytes` begin with, if its checksum holds for that length.
fn verified(bytes: &[u8], length: usize) -> Option<(u8, &[u8])> {
    let (checksum, rest) = bytes.split_first_chunk()?;
    let covered = rest.get(2..3 + length)?;
    let masked = crc32c::crc32c(covered).rotate_right(15).wrapping_add(0xa282_ead8);
    (masked == u32::from_le_bytes(*checksum)).then(|| (covered[0], &covered[1..]))
}

/// The sound fragments that a block begins with.
fn fragments(mut block: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (kind, payload) = verified(block, length_of(block.first_chunk()?))?;
        block = &block[HEADER + payload.len()..];
        Some((kind, payload))
    })
}

fn read_block(file: &mut impl Read, block: &mut Vec<u8>) -> io::Result<()> {
    block.clear();
    file.take(BLOCK as u64).read_to_end(block).map(drop)
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

/// Visits the start of each record, up to the first that is not whole.
pub(super) fn scan(mut file: impl Read, mut visit: impl FnMut(&[u8])) -> io::Result<Extent> {
    let (mut block, mut start) = (Vec::with_capacity(BLOCK), Vec::with_capacity(START));
    let (mut offset, mut whole, mut is_within) = (0, 0, false);
    loop {
        read_block(&mut file, &mut block)?;
        let mut at = 0;
        for (kind, payload) in fragments(&block) {
            if !(FULL..=LAST).contains(&kind) || is_within == matches!(kind, FULL | FIRST) {
                return Ok(Extent { whole, ending: Ending::Damaged });
            }
            at += HEADER + payload.len();
            start.extend(&payload[..payload.len().min(START - start.len())]);
            is_within = !matches!(kind, FULL | LAST);
            if !is_within {
                visit(&start);
                start.clear();
                whole = offset + at as u64;
            }
        }
        // A block with no room for another header is padded.
        if at < block.len() && at + HEADER <= BLOCK {
            return Ok(Extent { whole, ending: judge(&block, at, file)? });
        }
        if block.len() < BLOCK {
            return Ok(Extent { whole, ending: if is_within { Ending::Cut } else { Ending::Nothing } });
        }
        offset += BLOCK as u64;
    }
}

/// Why the fragment at `at` is not sound.
fn judge(block: &[u8], at: usize, mut later: impl Read) -> io::Result<Ending> {
    let Some(length) = block[at..].first_chunk().map(length_of) else { return Ok(Ending::Cut) };
    let end = at + HEADER + length;
    // A length that grew would otherwise pass for a cut, and take the records behind it along.
    if end > BLOCK || (0..16).any(|bit| verified(&block[at..], length ^ (1 << bit)).is_some()) {
        return Ok(Ending::Damaged);
    }
    if end > block.len() {
        return Ok(Ending::Cut);
    }
    // A later record was written only once this one was synced.
    let begins_record = |bytes: &[u8]| fragments(bytes).any(|(kind, _)| matches!(kind, FULL | FIRST));
    if begins_record(&block[end..]) {
        return Ok(Ending::Damaged);
    }
    let (mut next, mut is_rest_blank) = (Vec::new(), true);
    loop {
        read_block(&mut later, &mut next)?;
        if next.is_empty() {
            break;
        }
        if begins_record(&next) {
            return Ok(Ending::Damaged);
        }
        is_rest_blank &= is_blank(&next);
    }
    let has_blank_sector = (at / SECTOR..end.div_ceil(SECTOR))
        .any(|sector| is_blank(&block[at.max(sector * SECTOR)..block.len().min((sector + 1) * SECTOR)]));
    let zeros = block.iter().rev().take_while(|byte| **byte == 0).count();
    let ends_blank = is_rest_blank && block.len() - zeros < end;
    Ok(match (ends_blank, has_blank_sector) {
        (true, _) if has_blank_sector || zeros >= BLANK_RUN => Ending::Blank,
        (_, true) => Ending::Holed,
        (_, false) => Ending::Damaged,
    })
}
