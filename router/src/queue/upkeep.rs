//! What a queue does unasked: expiry, delays, overdue dead letters and its length limits.

use std::time::Duration;

use super::line::Trial;
use super::segment::State;
use super::{Death, DeathReason, Effects, Queue, STEPS_PER_HOLD};
use crate::time::earliest;
use crate::{Overflow, Timestamp};

/// Expiries this close together share one look at their chunk. Delivery checks each one exactly.
const EXPIRY_GRAIN: Duration = Duration::from_millis(100);
/// The same for delayed messages, which may come this much late.
const DUE_GRAIN: Duration = Duration::from_millis(20);
/// The least and the most time between two looks at a message that expired while it was locked.
const LOCKED_LOOKS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

/// Each look may read a chunk and costs a commit, so they grow rarer.
fn next_look_while_locked(expiry: Timestamp, now: Timestamp) -> Timestamp {
    expiry.max(now + now.since(expiry).clamp(LOCKED_LOOKS.0, LOCKED_LOOKS.1))
}

impl Queue {
    /// When `wake` should next be called.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        let alarm = self.next_alarm.filter(|_| !self.loads.has_alarms());
        let lapses = [self.ledger.lapses.first().map(|it| it.0), self.claim_lapses.first().map(|it| it.0)];
        let others = [
            alarm.map(|(time, _)| time),
            self.next_chore,
            self.groups.next_resumption(),
            self.forwarding_pause,
            earliest(self.log.next_trim, self.ledger.front.read_at()).filter(|_| self.loads.is_idle()),
        ];
        lapses.into_iter().chain(others).flatten().min()
    }

    pub(crate) fn wake(&mut self, effects: &mut Effects) {
        if let Some(from) =
            self.next_alarm.filter(|(time, _)| *time <= effects.now && !self.loads.has_alarms())
        {
            self.next_alarm = None;
            self.loads.request_alarms(from, effects.now);
        }
        if self.next_chore.take_if(|time| *time <= effects.now).is_some() {
            self.end_overdue_trials(effects);
            self.dismiss_sated_members(effects.now);
            self.enforce_length(effects);
            self.line.disk_answered(&mut effects.wakers);
        }
        self.forwarding_pause.take_if(|time| *time <= effects.now);
        self.settings.log.map(|log| self.trim(log, effects));
        self.pursue_front(effects.now);
        self.end_leases(effects);
        self.end_overdue_claims(effects);
        while let Some(group) = self.groups.resume(effects.now) {
            self.restart_claimant(group, effects);
        }
        self.allot(effects);
    }

    fn end_overdue_trials(&mut self, effects: &mut Effects) {
        for reader in self.line.readers.values_mut() {
            match reader.trial {
                Trial::Running { until, .. } if until <= effects.now => {
                    reader.trial = Trial::Exempt;
                    effects.wakers.push(reader.waker.clone());
                }
                Trial::Running { until, .. } => self.next_chore = earliest(self.next_chore, Some(until)),
                Trial::None | Trial::Exempt => {}
            }
        }
    }

    /// Sets every alarm afresh: at once for what is not stored yet, and load by load for the rest.
    pub(super) fn review_all(&mut self, effects: &mut Effects) {
        let unstored: Vec<u64> = self.segments.0.range(self.stored_end..).map(|(key, _)| *key).collect();
        unstored.into_iter().for_each(|key| self.review(key, effects));
        self.unreviewed = 0..self.stored_end;
        self.ledger.dirty = true;
    }

    /// Does what is due in a segment whose alarm has rung, and sets its next alarm.
    pub(super) fn review(&mut self, key: u64, effects: &mut Effects) {
        let Self { ledger, segments, line, settings, .. } = self;
        let Some(segment) = segments.0.get_mut(&key) else { return };
        let Some(chunk) = segment.chunk.clone() else { return };
        let mut next = None;
        segment.mortal |= settings.ttl.is_some() && settings.log.is_none();
        for sequence in segment.span() {
            let death = match segment.slots[segment.index(sequence)].state {
                State::Settled | State::Deferred => None,
                State::Locked if segment.slots[segment.index(sequence)].rest == State::Parked => {
                    next = earliest(next, Some(effects.now + LOCKED_LOOKS.0));
                    None
                }
                State::Locked => {
                    // A restart frees the lock unannounced, so the alarm has to stay set.
                    let expiry = settings.expiry(&chunk.record(segment.index(sequence)));
                    next = earliest(next, expiry.map(|expiry| next_look_while_locked(expiry, effects.now)));
                    None
                }
                State::Parked => {
                    let record = chunk.record(segment.index(sequence));
                    let due = segment.note(sequence).and_then(|note| note.retry_at).or(record.not_before);
                    let (due, expiry) = (due.unwrap_or_default(), settings.expiry(&record));
                    let doom = segment.note(sequence).and_then(|note| note.doom.as_deref().cloned());
                    let death =
                        doom.or(expiry.filter(|expiry| *expiry <= effects.now).map(|_| Death::expired()));
                    if death.is_none() && due <= effects.now && record.is_scheduled {
                        // It is counted again as it joins the tail.
                        ledger.counts.published -= 1;
                        ledger.shift(segment, sequence, State::Settled);
                        effects.due.push((chunk.clone(), segment.index(sequence)));
                    } else if death.is_none() && due <= effects.now {
                        ledger.shift(segment, sequence, State::Ready);
                        let (lane, group) = (segment.slot(sequence).lane, segment.group(sequence));
                        line.returned(lane, sequence..sequence + 1, group, &mut effects.wakers);
                    }
                    let later = earliest(Some(due).filter(|due| *due > effects.now), expiry);
                    next = earliest(
                        next,
                        later.filter(|_| death.is_none()).map(|it| it.max(effects.now + DUE_GRAIN)),
                    );
                    death
                }
                State::Ready => match settings.expiry(&chunk.record(segment.index(sequence))) {
                    Some(expiry) if expiry <= effects.now => Some(Death::expired()),
                    later => {
                        next = earliest(next, later.map(|expiry| expiry.max(effects.now + EXPIRY_GRAIN)));
                        None
                    }
                },
            };
            if let Some(death) = death {
                self.groups.stop_waiting_for(segment, sequence);
                ledger.bury(segment, sequence, death, settings, effects);
            }
        }
        if settings.log.is_some() {
            // What has come back may be behind retention.
            self.log.next_trim = Some(Timestamp(0));
        }
        segment.alarm = next;
        ledger.touch(segment);
    }

    /// Drops the oldest messages while the queue is over a limit. Returns false if it has to go on later.
    pub(super) fn enforce_length(&mut self, effects: &mut Effects) -> bool {
        if let Some(log) = self.settings.log {
            return self.trim(log, effects);
        }
        if self.settings.overflow != Overflow::DropOldest || !self.settings.has_length_limit() {
            return true;
        }
        let credit = self.line.open_credit();
        for _ in 0..STEPS_PER_HOLD {
            let (length, bytes) = (self.ledger.ready(), self.ledger.ready_bytes());
            let Some(limit) = self.limit_passed(length, bytes, credit) else { return true };
            let lanes = self.ledger.lanes.iter().filter(|lane| lane.ready > 0);
            let fronts = lanes.filter_map(|lane| Some((lane.places.run_from(0)?, lane.priority)));
            let Some((run, priority)) = fronts.min_by_key(|(run, _)| run.start) else { return true };
            let Some(segment) = self.segments.holding(run.start) else {
                self.request_span(run, self.index_of(priority));
                return false;
            };
            let slot = *segment.slot(run.start);
            if slot.state == State::Ready && slot.lane == priority {
                let death = Death::new(DeathReason::LengthLimit, &limit);
                self.groups.stop_waiting_for(segment, run.start);
                self.ledger.bury(segment, run.start, death, &self.settings, effects);
            }
            self.ledger.lane(priority).places.remove(run.start..run.start + 1);
        }
        self.next_chore = Some(effects.now);
        false
    }
}
