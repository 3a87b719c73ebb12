//! The deliveries that one session has sent and not yet settled.
//!
//! They are kept in the order of sending. Settling one leaves a hole, and the holes are squeezed
//! out when they outnumber the rest, so one old delivery pins nothing but itself.
//!
//! Invariant: the first entry is never a hole.

use std::collections::VecDeque;

use super::{DeliveryId, LinkId};

/// How many values a delivery id can take.
const ID_SPACE: u64 = 1 << 32;

/// Room for this many entries is kept when the table empties, so that steady traffic does not allocate.
const KEPT_CAPACITY: usize = 1024;

/// The caller's own note on an outgoing delivery, handed back with its outcome.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) struct Token(pub(crate) u64, pub(crate) u64);

/// An outgoing delivery that a disposition from the peer applies to.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Disposed {
    pub(crate) link: LinkId,
    pub(crate) id: DeliveryId,
    pub(crate) token: Token,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Progress {
    AwaitingOutcome,
    /// The peer has given its outcome and waits for us to settle.
    Decided,
    /// A hole.
    Settled,
}

pub(super) struct Unsettled {
    entries: VecDeque<Entry>,
    holes: usize,
    /// The next delivery id, widened so that it does not wrap. It starts one turn in, so that
    /// every id also has a position in the past.
    next: u64,
}

struct Entry {
    sequence: u64,
    link: LinkId,
    token: Token,
    progress: Progress,
}

impl Unsettled {
    pub(super) fn starting_at(first: DeliveryId) -> Self {
        Self { entries: VecDeque::new(), holes: 0, next: ID_SPACE + u64::from(first.0) }
    }

    /// Numbers a delivery that is sent settled.
    pub(super) fn skip(&mut self) -> DeliveryId {
        let id = DeliveryId(self.next as u32);
        self.next += 1;
        id
    }

    /// Numbers a delivery and remembers it.
    pub(super) fn push(&mut self, link: LinkId, token: Token) -> DeliveryId {
        self.entries.push_back(Entry {
            sequence: self.next,
            link,
            token,
            progress: Progress::AwaitingOutcome,
        });
        self.skip()
    }

    /// Moves the deliveries in `first..=last` on to `progress`, and reports those that were awaiting
    /// an outcome. The cost is the smaller of the range's width and the number unsettled.
    pub(super) fn advance(
        &mut self,
        first: DeliveryId,
        last: DeliveryId,
        progress: Progress,
        mut report: impl FnMut(Disposed),
    ) {
        let start = self.sequence_of(first);
        let end = start + u64::from(last.0.wrapping_sub(first.0));
        if end >= self.next {
            // Ids that lie beyond the newest delivery were last used a whole turn ago.
            self.advance_between(self.next - ID_SPACE, end - ID_SPACE, progress, &mut report);
        }
        self.advance_between(start, end, progress, &mut report);
        self.tidy();
    }

    /// Where a delivery of `link` is, if it is unsettled.
    pub(super) fn find(&self, link: LinkId, id: DeliveryId) -> Option<usize> {
        let sequence = self.sequence_of(id);
        let position = self.position_from(sequence);
        let entry = self.entries.get(position)?;
        (entry.sequence == sequence && entry.link == link && entry.progress != Progress::Settled)
            .then_some(position)
    }

    /// Forgets one delivery of `link`, and says whether it was unsettled.
    pub(super) fn settle(&mut self, link: LinkId, id: DeliveryId) -> bool {
        let Some(position) = self.find(link, id) else { return false };
        self.entries[position].progress = Progress::Settled;
        self.holes += 1;
        self.tidy();
        true
    }

    pub(super) fn undecided(&self, link: LinkId) -> impl Iterator<Item = Token> {
        let own =
            self.entries.iter().filter(move |it| it.link == link && it.progress == Progress::AwaitingOutcome);
        own.map(|entry| entry.token)
    }

    pub(super) fn forget_link(&mut self, link: LinkId) {
        self.entries.retain(|entry| entry.link != link && entry.progress != Progress::Settled);
        self.holes = 0;
        self.tidy();
    }

    fn advance_between(
        &mut self,
        start: u64,
        end: u64,
        progress: Progress,
        report: &mut impl FnMut(Disposed),
    ) {
        let position = self.position_from(start);
        for entry in self.entries.range_mut(position..).take_while(|entry| entry.sequence <= end) {
            match (entry.progress, progress) {
                (Progress::Settled, _) | (Progress::Decided, Progress::AwaitingOutcome) => continue,
                (Progress::Decided, Progress::Decided | Progress::Settled) => {}
                (Progress::AwaitingOutcome, _) => {
                    report(Disposed {
                        link: entry.link,
                        id: DeliveryId(entry.sequence as u32),
                        token: entry.token,
                    });
                }
            }
            entry.progress = progress;
            self.holes += usize::from(progress == Progress::Settled);
        }
    }

    /// The latest delivery that had this id.
    fn sequence_of(&self, id: DeliveryId) -> u64 {
        let newest = self.next - 1;
        newest - u64::from((newest as u32).wrapping_sub(id.0))
    }

    /// The position of the first entry at or after `sequence`.
    fn position_from(&self, sequence: u64) -> usize {
        let (Some(front), Some(back)) = (self.entries.front(), self.entries.back()) else { return 0 };
        if sequence <= front.sequence {
            return 0;
        }
        if sequence > back.sequence {
            return self.entries.len();
        }
        // Recent entries are usually consecutive, whatever older ones linger before them.
        (self.entries.len() as u64 - 1)
            .checked_sub(back.sequence - sequence)
            .map(|guess| guess as usize)
            .filter(|&guess| self.entries[guess].sequence == sequence)
            .unwrap_or_else(|| self.entries.partition_point(|entry| entry.sequence < sequence))
    }

    fn tidy(&mut self) {
        while self.entries.front().is_some_and(|entry| entry.progress == Progress::Settled) {
            self.entries.pop_front();
            self.holes -= 1;
        }
        if self.holes > self.entries.len() / 2 {
            self.entries.retain(|entry| entry.progress != Progress::Settled);
            self.holes = 0;
        }
        if self.entries.capacity() > KEPT_CAPACITY.max(self.entries.len() * 8) {
            self.entries.shrink_to(KEPT_CAPACITY.max(self.entries.len() * 2));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::slots::Slots;
    use super::*;

    fn two_links() -> (LinkId, LinkId) {
        let mut slots = Slots::new();
        (slots.insert(()), slots.insert(()))
    }

    fn advance(table: &mut Unsettled, first: u32, last: u32, progress: Progress) -> Vec<u32> {
        let mut reported = Vec::new();
        table.advance(DeliveryId(first), DeliveryId(last), progress, |disposed| reported.push(disposed.id.0));
        reported
    }

    #[test]
    fn range_is_inclusive_across_the_wrap() {
        const MAX: u32 = u32::MAX;
        for (case, first, last, want) in [
            ("one", MAX, MAX, &[MAX][..]),
            ("across the wrap", MAX, 1, &[MAX, 0, 1]),
            ("starts long before", (1 << 31) + 10, 0, &[MAX - 1, MAX, 0]),
            ("ends long after", 1, 1 << 30, &[1, 2]),
            ("never sent", 3, 1000, &[]),
        ] {
            let mut table = Unsettled::starting_at(DeliveryId(MAX - 1));
            for _ in 0..5 {
                table.push(two_links().0, Token::default());
            }
            assert_eq!(advance(&mut table, first, last, Progress::Settled), want, "{case}");
            assert_eq!(advance(&mut table, first, last, Progress::Settled), [0_u32; 0], "{case}, again");
        }
    }

    #[test]
    fn outcome_is_reported_once() {
        let (link, other) = two_links();
        let mut table = Unsettled::starting_at(DeliveryId(0));
        let id = table.push(link, Token::default());
        assert_eq!(advance(&mut table, 0, 0, Progress::AwaitingOutcome), [0]);
        assert_eq!(advance(&mut table, 0, 0, Progress::Decided), [0]);
        assert_eq!(advance(&mut table, 0, 0, Progress::AwaitingOutcome), [0_u32; 0]);
        assert_eq!(advance(&mut table, 0, 0, Progress::Decided), [0_u32; 0]);
        assert!(!table.settle(other, id));
        assert!(table.settle(link, id));
        assert!(!table.settle(link, id));
    }

    #[test]
    fn one_old_delivery_pins_only_itself() {
        let (link, _) = two_links();
        let mut table = Unsettled::starting_at(DeliveryId(0));
        table.push(link, Token::default());
        let burst: Vec<_> = (0..100_000).map(|_| table.push(link, Token::default())).collect();
        assert!(burst.into_iter().all(|id| table.settle(link, id)));
        assert!(table.entries.capacity() <= KEPT_CAPACITY);
        assert_eq!(advance(&mut table, 0, 200_000, Progress::Settled), [0]);
    }

    #[test]
    fn links_deliveries_go_with_it_and_presettled_ones_leave_gaps() {
        let (gone, kept) = two_links();
        let mut table = Unsettled::starting_at(DeliveryId(0));
        for _ in 0..3 {
            table.push(gone, Token::default());
            table.skip();
            table.push(kept, Token::default());
        }
        table.forget_link(gone);
        assert_eq!(advance(&mut table, 3, 8, Progress::Settled), [5, 8]);
    }
}
