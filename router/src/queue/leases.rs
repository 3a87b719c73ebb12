//! Locks that run out.

use std::time::Duration;

use super::line::{Locking, Reader};
use super::segment::State;
use super::{ConsumerId, Effects, Lock, Queue, Verb};
use crate::Timestamp;
use crate::time::earliest;

/// Locks that run out this close together share one look at their segment, and may last this much longer.
const LAPSE_GRAIN: Duration = Duration::from_millis(20);
/// How many segments one hold of the host's lock looks at.
const SEGMENTS_PER_HOLD: usize = 64;

impl Queue {
    /// How long each of the consumer's locks lasts. Those of a claimed group share the claim's time.
    pub(super) fn lock_time(&self, reader: &Reader) -> Option<Duration> {
        match reader.locking {
            _ if reader.claim.is_some() => None,
            Locking::Linked => self.settings.lock_timeout,
            Locking::Leased => Some(self.settings.lease()),
            Locking::None | Locking::Moving => None,
        }
    }

    /// Gives all of the locks a new lease, or none of them if one is lost.
    pub(crate) fn renew(&mut self, locks: &[Lock], now: Timestamp) -> Option<Timestamp> {
        let until = locks.iter().all(|lock| self.holds(*lock)).then(|| now + self.settings.lease())?;
        for lock in locks {
            let segment = self.segments.holding(lock.sequence)?;
            if segment.leases.get(segment.index(lock.sequence)).is_some_and(Option::is_some) {
                self.ledger.lease(segment, lock.sequence, until);
            }
        }
        Some(until)
    }

    /// A consumer has done the work after its lock ran out. That counts, unless another has had the message since.
    pub(crate) fn complete_late(
        &mut self,
        sequence: u64,
        consumer: ConsumerId,
        effects: &mut Effects,
    ) -> bool {
        let is_linked = self
            .line
            .readers
            .get(&consumer)
            .is_some_and(|it| it.locking == Locking::Linked && it.claim.is_none());
        let Some(segment) =
            self.segments.holding(sequence).filter(|_| is_linked && self.settings.lock_timeout.is_some())
        else {
            return false;
        };
        let slot = *segment.slot(sequence);
        match slot.state {
            _ if slot.holder != consumer => false,
            State::Locked => self
                .settle(&[Lock { sequence, serial: slot.serial }], &Verb::Complete.into(), effects)
                .is_empty(),
            State::Ready => {
                self.groups.stop_waiting_for(segment, sequence);
                self.ledger.counts.consumed += 1;
                self.ledger.shift(segment, sequence, State::Settled);
                true
            }
            State::Parked | State::Deferred | State::Settled => false,
        }
    }

    /// Counts a failed delivery for each lock that has run out.
    pub(super) fn end_leases(&mut self, effects: &mut Effects) {
        let due =
            self.ledger.lapses.iter().take_while(|(time, _)| *time <= effects.now).take(SEGMENTS_PER_HOLD);
        let (mut lapsed, mut holders) = (Vec::new(), Vec::new());
        for key in due.map(|(_, key)| *key).collect::<Vec<_>>() {
            let segment = self.segments.0.get_mut(&key).expect("a segment with locks stays in memory");
            let mut next = None;
            for ((sequence, slot), until) in segment.span().zip(&segment.slots).zip(&segment.leases) {
                let lock = Lock { sequence, serial: slot.serial };
                // One that waits its turn in a consumer's prefetch is timed from the consumer's last settlement.
                let holder = self
                    .line
                    .readers
                    .get(&slot.holder)
                    .filter(|it| it.locking == Locking::Linked && it.progress.0 < sequence);
                let turn = holder
                    .zip(self.settings.lock_timeout)
                    .map(|(holder, timeout)| holder.progress.1 + timeout);
                match until
                    .map(|until| until.max(turn.unwrap_or_default()))
                    .filter(|_| slot.state == State::Locked && !lock.is_enlisted())
                {
                    Some(until) if until <= effects.now => {
                        lapsed.push(lock);
                        holders.push(slot.holder);
                    }
                    later => next = earliest(next, later),
                }
            }
            self.ledger.set_lapse(segment, next.map(|next| next.max(effects.now + LAPSE_GRAIN)));
        }
        if lapsed.is_empty() {
            return;
        }
        self.settle(&lapsed, &Verb::Fail.into(), effects);
        holders.sort_unstable();
        holders.dedup();
        for id in holders {
            let reader = self.line.readers.get_mut(&id).filter(|reader| reader.locking == Locking::Linked);
            if let Some((reader, timeout)) = reader.zip(self.settings.lock_timeout) {
                (reader.stuck_until, reader.progress) = (effects.now + timeout, Default::default());
                self.groups.leave(id);
            }
        }
    }
}
