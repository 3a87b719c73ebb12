//! Groups that a consumer claims for a time, to read them and nothing else: Service Bus's sessions.
//!
//! Memory holds only the groups that are claimed. The next free one is that of the oldest ready message
//! which is in none of them, so finding it does not depend on how many groups there are.

use std::task::Poll;

use super::groups::UNGROUPED;
use super::ledger::Places;
use super::line::GroupHold;
use super::segment::State;
use super::{ConsumerId, Death, Departure, Effects, Lock, Queue, STEPS_PER_HOLD};
use crate::Timestamp;
use crate::store::chunk::group_hash;
use crate::store::load::Index;

impl Queue {
    /// Returns when the claim runs out, unless the group is busy.
    pub(crate) fn claim(&mut self, consumer: ConsumerId, id: &str, now: Timestamp) -> Option<Timestamp> {
        let group = group_hash(id);
        let reader = self.line.readers.get_mut(&consumer).filter(|_| !self.groups.is_busy(group))?;
        let until = now + self.settings.lease();
        reader.claim = Some(GroupHold::Held { group, until });
        reader.start_afresh();
        self.groups.hold(group, consumer);
        self.claim_lapses.insert((until, consumer));
        Some(until)
    }

    /// Claims a free group that has a ready message. If it is pending, the consumer will be woken.
    pub(crate) fn claim_next(
        &mut self,
        consumer: ConsumerId,
        effects: &mut Effects,
    ) -> Poll<(String, Timestamp)> {
        self.tick += 1;
        self.line.step_out(consumer, 0);
        let place = self.line.seekers.iter().position(|seeker| *seeker == consumer);
        place.map(|place| self.line.seekers.remove(place));
        let mut steps = 0;
        while let Some(lane) = self.ledger.lanes.first()
            && let Some(run) = self.line.first_unclaimed(lane).filter(|run| run.start < self.visible_end)
        {
            let Some(segment) = self.segments.holding(run.start).filter(|segment| segment.chunk.is_some())
            else {
                self.request_span(run, Index::All);
                self.line.wait_on_disk(consumer, 0);
                return Poll::Pending;
            };
            segment.used = self.tick;
            let (mut sequence, end, mut found) = (run.start, run.end.min(segment.span().end), None);
            while sequence < end && found.is_none() {
                let group = segment.group(sequence);
                let is_free =
                    group != UNGROUPED && !self.groups.is_busy(group) && !self.groups.is_paused(group);
                if segment.slot(sequence).state == State::Ready
                    && is_free
                    && let Some(message) = segment.preview(sequence, &self.settings)
                {
                    if message.expires.is_some_and(|expires| expires <= effects.now) {
                        self.ledger.bury(segment, sequence, Death::expired(), &self.settings, effects);
                    } else {
                        found = message.message().group_id().map(str::to_owned);
                    }
                }
                (sequence, steps) = (sequence + 1, steps + 1);
            }
            self.line.unclaimed.get_or_insert_with(Places::everything).remove(0..sequence);
            if let Some(id) = found
                && let Some(until) = self.claim(consumer, &id, effects.now)
            {
                self.allot(effects);
                return Poll::Ready((id, until));
            }
            if steps >= STEPS_PER_HOLD {
                effects.wakers.extend(self.line.readers.get(&consumer).map(|reader| reader.waker.clone()));
                break;
            }
        }
        self.line.seekers.insert(place.unwrap_or(self.line.seekers.len()), consumer);
        Poll::Pending
    }

    /// When the consumer's claim runs out, unless it has.
    pub(crate) fn claimed_until(&self, consumer: ConsumerId) -> Option<Timestamp> {
        match self.line.readers.get(&consumer)?.claim? {
            GroupHold::Held { until, .. } => Some(until),
            GroupHold::Lapsed => None,
        }
    }

    pub(crate) fn renew_claim(&mut self, consumer: ConsumerId, now: Timestamp) -> Option<Timestamp> {
        let Some(GroupHold::Held { until, .. }) = &mut self.line.readers.get_mut(&consumer)?.claim else {
            return None;
        };
        self.claim_lapses.remove(&(*until, consumer));
        *until = now + self.settings.lease();
        self.claim_lapses.insert((*until, consumer));
        Some(*until)
    }

    pub(crate) fn adopt(&mut self, locks: &[Lock], claimant: ConsumerId, now: Timestamp) {
        let Some(reader) = self.line.readers.get_mut(&claimant).filter(|it| it.claimed_group().is_some())
        else {
            return;
        };
        for lock in locks {
            let Some(slot) = self.segments.locked_by(*lock).filter(|slot| slot.holder == ConsumerId::NOBODY)
            else {
                continue;
            };
            slot.holder = claimant;
            reader.receive(lock.sequence, now);
            if let Some(segment) = self.segments.holding(lock.sequence) {
                let index = segment.index(lock.sequence);
                segment.leases.get_mut(index).map(Option::take);
            }
        }
    }

    pub(super) fn release_claim(&mut self, consumer: ConsumerId, effects: &mut Effects) {
        let Some(reader) = self.line.readers.get_mut(&consumer) else { return };
        let Some(GroupHold::Held { group, until }) = reader.claim else { return };
        reader.claim = Some(GroupHold::Lapsed);
        self.claim_lapses.remove(&(until, consumer));
        self.groups.release(group);
        self.groups.has_freed |= reader.has_passed_over;
        // The group's other ready messages are among those that it had yet to look at.
        let unseen: Vec<_> =
            reader.unseen_in(0).flat_map(|unseen| unseen.iter().collect::<Vec<_>>()).collect();
        unseen.into_iter().for_each(|span| self.line.returned(0, span, group, &mut effects.wakers));
    }

    pub(super) fn end_overdue_claims(&mut self, effects: &mut Effects) {
        while let Some(&(_, consumer)) = self.claim_lapses.first().filter(|(until, _)| *until <= effects.now)
        {
            self.claim_lapses.pop_first();
            self.return_held(consumer, Departure::Fail, effects);
            self.release_claim(consumer, effects);
            effects.wakers.extend(self.line.readers.get(&consumer).map(|reader| reader.waker.clone()));
        }
    }

    /// Has a group's claimant look at the whole queue again.
    pub(super) fn restart_claimant(&mut self, group: u64, effects: &mut Effects) {
        let claimant = self.groups.owner(group).and_then(|id| self.line.readers.get_mut(&id));
        if let Some(reader) = claimant.filter(|reader| reader.claim.is_some()) {
            reader.start_afresh();
            effects.wakers.push(reader.waker.clone());
        }
    }

    /// Wakes the claimants of the messages from `first` on, which have just become visible.
    pub(super) fn wake_claimants(&mut self, first: u64, effects: &mut Effects) {
        if self.claim_lapses.is_empty() {
            return;
        }
        let fresh = self
            .segments
            .0
            .range(first..self.visible_end.max(first))
            .flat_map(|(_, segment)| segment.live_groups());
        let claimants = fresh.filter_map(|(group, _)| self.line.readers.get(&self.groups.owner(group)?));
        effects.wakers.extend(claimants.map(|reader| reader.waker.clone()));
    }
}
