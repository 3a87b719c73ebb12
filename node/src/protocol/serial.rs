//! The numbers that wrap (§2.8.10).
//!
//! They have no `Ord`: a `<` would be right for four billion deliveries and wrong on the next.

use std::fmt;

/// A delivery's number in its session. Each direction numbers its own deliveries.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct DeliveryId(pub(super) u32);

impl DeliveryId {
    pub(crate) fn plus(self, count: u32) -> Self {
        Self(self.0.wrapping_add(count))
    }

    /// Whether it lies in `first..=last`, counting forward from `first` across the wrap.
    pub(crate) fn is_within(self, first: Self, last: Self) -> bool {
        self.0.wrapping_sub(first.0) <= last.0.wrapping_sub(first.0)
    }

    /// To keep in a token.
    pub(crate) fn number(self) -> u32 {
        self.0
    }

    pub(crate) fn from_number(number: u32) -> Self {
        Self(number)
    }

    pub(super) fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }
}

impl fmt::Display for DeliveryId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A running count of transfer frames or of deliveries.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(super) struct Count(pub(super) u32);

impl Count {
    pub(super) fn advance(&mut self, steps: u32) {
        self.0 = self.0.wrapping_add(steps);
    }

    /// How far `self` is ahead of `other`, or `None` if it is behind.
    pub(super) fn lead_over(self, other: Self) -> Option<u32> {
        Some(self.0.wrapping_sub(other.0)).filter(|&lead| lead < 1 << 31)
    }

    /// What is left of a window or of credit that the peer granted when it had counted to `seen`.
    pub(super) fn left_of_grant(self, seen: Self, granted: u32) -> u32 {
        // §2.5.6, §2.6.7: the peer's count lags ours by whatever is still on the wire, and taking
        // its grant at face value would spend that twice. It may also shrink the grant below what
        // is in flight; that means stop, and must not wrap.
        granted.saturating_sub(self.0.wrapping_sub(seen.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grant_excludes_what_is_in_flight() {
        for (case, sent, seen, granted, want) in [
            ("peer is up to date", 7, 7, 10, 10),
            ("three in flight", 10, 7, 10, 7),
            ("grant shrunk below in flight", 10, 7, 2, 0),
            ("count has wrapped", 1, u32::MAX, 10, 8),
            ("largest grant", 5, 5, u32::MAX, u32::MAX),
        ] {
            assert_eq!(Count(sent).left_of_grant(Count(seen), granted), want, "{case}");
        }
    }

    #[test]
    fn lead_is_measured_across_the_wrap() {
        assert_eq!(Count(1).lead_over(Count(u32::MAX)), Some(2));
        assert_eq!(Count(u32::MAX).lead_over(Count(1)), None);
    }
}
