//! Delivery times. Each follows from a sequence number, so a consumer in another process knows it too.

use std::time::{Duration, SystemTime};

/// A message-annotations section that ends with the eight bytes of a timestamp.
pub(crate) const ANNOTATIONS: &[u8] =
    b"\x00\x53\x72\xc1\x1f\x02\xa3\x13x-opt-delivery-time\x83\0\0\0\0\0\0\0\0";

pub(crate) struct Delay {
    /// The earliest delivery time, in milliseconds since 1970.
    pub(crate) not_before: u64,
    /// The times are spread over this many milliseconds more, in no order.
    pub(crate) scatter: u64,
}

impl Delay {
    fn due(&self, sequence: u32) -> u64 {
        self.not_before + (u64::from(sequence).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % (self.scatter + 1)
    }

    /// `sections` begins with [`ANNOTATIONS`].
    pub(crate) fn stamp(&self, sections: &mut [u8], sequence: u32) {
        sections[ANNOTATIONS.len() - 8..ANNOTATIONS.len()].copy_from_slice(&self.due(sequence).to_be_bytes());
    }

    /// How long ago the message came due, if it has.
    pub(crate) fn lateness(&self, sequence: u32) -> Option<Duration> {
        (SystemTime::UNIX_EPOCH + Duration::from_millis(self.due(sequence))).elapsed().ok()
    }
}
