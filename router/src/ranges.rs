//! A bounded set of sequence numbers that may hold too many, but never too few.
//!
//! Past `MOST` ranges, the two closest merge. Every user treats a member as "look here", so
//! an extra one costs a look and nothing else. Removing a prefix always takes effect.

use std::ops::Range;

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) struct Ranges<const MOST: usize>(Vec<Range<u64>>);

impl<const MOST: usize> Ranges<MOST> {
    pub(crate) fn everything() -> Self {
        std::iter::once(0..u64::MAX).collect()
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = Range<u64>> + '_ {
        self.0.iter().cloned()
    }

    pub(crate) fn first(&self) -> Option<u64> {
        self.0.first().map(|range| range.start)
    }

    /// The first run of members at or after `from`.
    pub(crate) fn run_from(&self, from: u64) -> Option<Range<u64>> {
        let range = self.0.get(self.0.partition_point(|range| range.end <= from))?;
        Some(range.start.max(from)..range.end)
    }

    /// The first run at or after `from` whose members are in both sets.
    pub(crate) fn common_run(&self, other: &Self, mut from: u64) -> Option<Range<u64>> {
        loop {
            let ours = self.run_from(from)?;
            let theirs = other.run_from(ours.start)?;
            if theirs.start < ours.end {
                return Some(theirs.start..ours.end.min(theirs.end));
            }
            from = theirs.start;
        }
    }

    pub(crate) fn contains(&self, member: u64) -> bool {
        self.run_from(member).is_some_and(|run| run.start == member)
    }

    pub(crate) fn covers(&self, range: Range<u64>) -> bool {
        range.is_empty()
            || self.run_from(range.start).is_some_and(|run| run.start == range.start && run.end >= range.end)
    }

    pub(crate) fn insert(&mut self, mut new: Range<u64>) {
        if new.is_empty() {
            return;
        }
        let from = self.0.partition_point(|range| range.end < new.start);
        let to = self.0.partition_point(|range| range.start <= new.end);
        if from < to {
            new = new.start.min(self.0[from].start)..new.end.max(self.0[to - 1].end);
        }
        if self.0.capacity() == 0 {
            // Every queue has several sets, and most never hold a second range.
            self.0.reserve_exact(1);
        }
        self.0.splice(from..to, [new]);
        self.stay_bounded();
    }

    pub(crate) fn remove(&mut self, gone: Range<u64>) {
        let from = self.0.partition_point(|range| range.end <= gone.start);
        let to = self.0.partition_point(|range| range.start < gone.end);
        if gone.is_empty() || from >= to {
            return;
        }
        let rest = [self.0[from].start..gone.start, gone.end..self.0[to - 1].end];
        self.0.splice(from..to, rest.into_iter().filter(|range| !range.is_empty()));
        self.stay_bounded();
    }

    fn stay_bounded(&mut self) {
        if self.0.len() > MOST
            && let Some(at) = (1..self.0.len()).min_by_key(|&at| self.0[at].start - self.0[at - 1].end)
        {
            self.0[at - 1].end = self.0.remove(at).end;
        }
    }
}

impl<const MOST: usize> FromIterator<Range<u64>> for Ranges<MOST> {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.insert(range));
        set
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn exact_within_the_bound_and_a_superset_beyond_it(
            steps in prop::collection::vec((any::<bool>(), 0..60u64, 0..6u64), 0..80),
        ) {
            let (mut roomy, mut tight) = (Ranges::<64>::default(), Ranges::<3>::default());
            let mut model = BTreeSet::new();
            for (insert, start, length) in steps {
                let range = start..start + length;
                if insert {
                    model.extend(range.clone());
                    roomy.insert(range.clone());
                    tight.insert(range);
                } else {
                    model.retain(|member| !range.contains(member));
                    roomy.remove(range.clone());
                    tight.remove(range);
                }
                prop_assert_eq!(&roomy.iter().flatten().collect::<BTreeSet<_>>(), &model);
                prop_assert!(tight.iter().len() <= 3 && model.iter().all(|&member| tight.contains(member)));
            }
        }
    }

    #[test]
    fn common_run_skips_what_only_one_set_holds() {
        let one: Ranges<8> = [0..2, 5..9, 20..30].into_iter().collect();
        let other: Ranges<8> = [2..5, 9..12, 25..40].into_iter().collect();
        assert_eq!(one.common_run(&other, 0), Some(25..30));
        assert_eq!(one.common_run(&other, 30), None);
    }
}
