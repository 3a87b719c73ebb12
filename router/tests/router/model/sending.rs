//! What the model publishes, and where that must end up.

use super::{COLOURS, Expected, Model, RELAY};
use crate::harness::Letter;

impl Model {
    pub(super) fn publish(&mut self) {
        let (confirmed, is_mixed) = (self.rng.bool(), self.rng.bool());
        let count = if self.rng.u8(..12) == 0 { self.rng.usize(50..300) } else { self.rng.usize(1..8) };
        let letters: Vec<_> = (0..count).map(|_| self.compose(confirmed, is_mixed)).collect();
        // An expired message would end in the relay.
        let relayed = self.relayed.as_mut().filter(|_| !letters.iter().any(Letter::has_expired));
        let receipt =
            self.rig.offer(if relayed.is_some() { RELAY } else { self.entrance }, letters.iter().copied());
        assert_eq!(receipt.refused, []);
        if let Some(relayed) = relayed {
            *relayed += count as u64;
            self.rig.await_counts(RELAY, |counts| counts.consumed == *relayed);
            return letters.into_iter().for_each(|letter| self.expect(letter));
        }
        letters.into_iter().for_each(|letter| self.expect(letter));
        if confirmed && self.rng.bool() && receipt.ticket != Default::default() {
            self.rig.wait_for(receipt.ticket);
            self.synced = self.next_id;
        }
    }

    pub(super) fn compose(&mut self, confirmed: bool, is_mixed: bool) -> Letter {
        let rng = &mut self.rng;
        let size = match rng.u16(..2000) {
            0 => rng.usize(1 << 20..3 << 20),
            1..40 => rng.usize(10_000..100_000),
            _ => rng.usize(16..600),
        };
        let priority = if is_mixed { rng.choice([0, 4, 4, 7, 200]).unwrap() } else { 4 };
        let mut letter = Letter::new(self.next_id).size(size).priority(priority).confirmed(confirmed);
        letter.message_id = match rng.u8(..10) {
            0 => None,
            1 => Some(rng.u64(..=self.next_id)),
            2 => Some(self.next_id.saturating_sub(rng.u64(..4))),
            _ => Some(self.next_id),
        };
        self.next_id += 1;
        letter.colour = Some(rng.u8(..COLOURS));
        letter.group = (self.has_groups && rng.bool()).then(|| rng.u8(..6));
        match rng.u8(..40) {
            0 => letter.expired(),
            1 => letter.ttl(3_600_000),
            _ => letter,
        }
    }

    /// The router has taken the message.
    pub(super) fn expect(&mut self, letter: Letter) {
        if letter.message_id.is_some_and(|id| !self.seen.insert(id)) {
            return;
        }
        for (colour, sibling) in (1..).zip(&mut self.siblings) {
            if letter.colour != Some(colour) && !letter.has_expired() {
                sibling.ids.insert(letter.id);
            }
        }
        if !self.siblings.is_empty() && letter.colour == Some(0) {
            return;
        }
        self.published += 1;
        let expected = Expected { letter, ..Expected::default() };
        if letter.has_expired() {
            self.dead.insert(letter.id, (expected, "expired"));
        } else {
            self.live.insert(letter.id, expected);
        }
    }
}
