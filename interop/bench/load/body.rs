//! Bodies that say who sent them and when, and in which any damage shows.

use std::time::Duration;

/// The body ends with producer, sequence number and due time.
pub(crate) const STAMP: usize = 16;

fn noise(producer: u32, sequence: u32) -> impl Iterator<Item = [u8; 8]> {
    let seed = ((producer as u64) << 32 | sequence as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (1..).map(move |word: u64| {
        let mixed = (seed ^ word.wrapping_mul(0xbf58_476d_1ce4_e5b9)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 29).to_le_bytes()
    })
}

pub(crate) fn write(body: &mut [u8], producer: u32, sequence: u32, due: Duration) {
    let (words, stamp) = body.split_at_mut(body.len() - STAMP);
    for (word, bytes) in words.chunks_exact_mut(8).zip(noise(producer, sequence)) {
        word.copy_from_slice(&bytes);
    }
    let value = (producer as u128) << 96 | (sequence as u128) << 64 | due.as_nanos();
    stamp.copy_from_slice(&value.to_be_bytes());
}

/// Returns the producer, the sequence number and the due time in nanoseconds.
pub(crate) fn check(body: &[u8]) -> (u32, u32, u64) {
    let (words, stamp) = body.split_at(body.len() - STAMP);
    let stamp = u128::from_be_bytes(stamp.try_into().expect("a whole stamp"));
    let (producer, sequence) = ((stamp >> 96) as u32, (stamp >> 64) as u32);
    assert!(words.chunks_exact(8).zip(noise(producer, sequence)).all(|(a, b)| a == b), "damaged body");
    (producer, sequence, stamp as u64)
}
