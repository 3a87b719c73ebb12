//! What becomes of a locked message: the verbs that every dialect's outcomes map to.

use std::time::Duration;

use super::groups::UNGROUPED;
use super::line::{ConsumerId, GroupHold, Locking};
use super::segment::State;
use super::{Death, DeathReason, Effects, Queue};
use crate::{Edits, RetryDelay, Timestamp};

/// An alarm passes over locked messages, so one that comes back is looked at again after this.
const EXPIRY_RECHECK: Duration = Duration::from_secs(1);

/// Names one delivery of one message. Once that delivery is settled, it names nothing.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Lock {
    /// The message's number in its queue, from 1.
    pub sequence: u64,
    /// Differs between deliveries of the same message.
    pub serial: u32,
}

/// A transaction holds a lock under a serial with this bit, so that nothing else can settle it.
const ENLISTED: u32 = 1 << 31;

impl Lock {
    pub(super) fn new(sequence: u64, tick: u64) -> Self {
        Self { sequence, serial: tick as u32 & !ENLISTED }
    }

    fn enlisted(self) -> Self {
        Self { serial: self.serial | ENLISTED, ..self }
    }

    pub(crate) fn is_enlisted(self) -> bool {
        self.serial & ENLISTED != 0
    }
}

/// What to do with a locked message.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Verb {
    /// It is done with: remove it.
    Complete,
    /// Remove it unread.
    Purge,
    /// Put it back as if it had not been taken: the consumer never saw it.
    Restore,
    /// Put it back in its place, with no blame.
    Release,
    /// Put it back and count a failed delivery.
    Fail,
    /// Put it back for other consumers only.
    Skip {
        /// Whether this counts as a failed delivery.
        failed: bool,
    },
    /// Set it aside, to be asked for by its number. This counts a failure, but not towards the limit.
    Defer,
    /// Move it to the dead-letter queue.
    DeadLetter(Death),
}

/// A verb, and changes for the message to carry from then on.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// What to do.
    pub verb: Verb,
    /// Merged into the message's earlier edits.
    pub edits: Edits,
    /// If it goes back, it is not delivered before this, whatever the queue's retry delay.
    pub retry_at: Option<Timestamp>,
}

impl From<Verb> for Verdict {
    fn from(verb: Verb) -> Self {
        Self { verb, edits: Edits::default(), retry_at: None }
    }
}

/// What a consumer's leaving means for the messages that it holds.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Departure {
    /// They go back with no blame.
    Release,
    /// Each counts a failed delivery.
    Fail,
    /// The consumer vanished. Each counts a failed delivery, but only the oldest, which it was most
    /// likely working on, comes closer to the dead-letter queue.
    Lost,
    /// Timed locks stay until they are settled by other means, or run out. The rest are released.
    Keep,
}

/// How a returned message's counts change.
#[derive(Clone, Copy, Default, Eq, PartialEq)]
struct Blame {
    failure: bool,
    strike: bool,
    loss: bool,
    /// The consumer itself gave it back.
    release: bool,
}

impl Queue {
    /// Applies the verdict to each lock that still holds. Returns the positions of the others.
    pub(crate) fn settle(&mut self, locks: &[Lock], verdict: &Verdict, effects: &mut Effects) -> Vec<usize> {
        let failed = matches!(verdict.verb, Verb::Fail | Verb::Skip { failed: true });
        let release = verdict.verb == Verb::Release;
        let strike = failed || release && self.settings.counts_releases;
        let blame = Blame { failure: failed || verdict.verb == Verb::Defer, strike, loss: false, release };
        let lost =
            (0..locks.len()).filter(|at| !self.settle_one(locks[*at], verdict, blame, effects)).collect();
        if verdict.verb != Verb::Complete {
            self.enforce_length(effects);
        }
        if verdict.verb != Verb::Complete || self.groups.has_freed || self.settings.has_single_consumer {
            self.allot(effects);
        }
        lost
    }

    pub(crate) fn holds(&mut self, lock: Lock) -> bool {
        self.segments.locked_by(lock).is_some()
    }

    /// Takes the locks that still hold from their consumers, for a transaction. Returns those, and the
    /// positions of the ones that are lost. One that was enlisted before is neither.
    pub(crate) fn enlist(&mut self, locks: &[Lock], effects: &mut Effects) -> (Vec<Lock>, Vec<usize>) {
        let (mut enlisted, mut lost) = (Vec::new(), Vec::new());
        for (at, lock) in locks.iter().enumerate() {
            let Some(slot) = self.segments.locked_by(*lock).filter(|_| !lock.is_enlisted()) else {
                lost.extend((lock.is_enlisted() || !self.holds(lock.enlisted())).then_some(at));
                continue;
            };
            if let Some(reader) = self.line.readers.get_mut(&slot.holder) {
                reader.let_go(lock.sequence, &mut effects.wakers);
            }
            (slot.holder, slot.serial) = (ConsumerId::NOBODY, lock.enlisted().serial);
            enlisted.push(*lock);
        }
        (enlisted, lost)
    }

    /// Undoes `enlist`, for each lock that is timed or whose consumer is still there.
    pub(crate) fn hand_back(&mut self, locks: &[Lock], consumer: ConsumerId) {
        for lock in locks {
            let mut reader = self.line.readers.get_mut(&consumer);
            let Some(segment) = self.segments.holding(lock.sequence) else { continue };
            let until = segment.leases.get(segment.index(lock.sequence)).copied().flatten();
            let slot = segment.slot(lock.sequence);
            let is_wanted =
                until.is_some() || reader.as_ref().is_some_and(|it| it.claim != Some(GroupHold::Lapsed));
            if slot.state == State::Locked && slot.serial == lock.enlisted().serial && is_wanted {
                (slot.holder, slot.serial) =
                    (if reader.is_some() { consumer } else { ConsumerId::NOBODY }, lock.serial);
                reader.iter_mut().for_each(|reader| reader.hold(lock.sequence));
                until.into_iter().for_each(|until| self.ledger.lease(segment, lock.sequence, until));
            }
        }
    }

    /// Settles the locks that were enlisted from `consumer`.
    pub(crate) fn discharge(
        &mut self,
        locks: &[Lock],
        consumer: ConsumerId,
        verdict: &Verdict,
        effects: &mut Effects,
    ) {
        if matches!(verdict.verb, Verb::Skip { .. }) {
            // A skip is its holder's.
            if let Some(reader) = self.line.readers.get_mut(&consumer) {
                for lock in locks {
                    if let Some(slot) =
                        self.segments.locked_by(lock.enlisted()).filter(|it| it.holder != consumer)
                    {
                        slot.holder = consumer;
                        reader.hold(lock.sequence);
                    }
                }
            }
        }
        self.settle(&locks.iter().map(|lock| lock.enlisted()).collect::<Vec<_>>(), verdict, effects);
        self.retract_reach();
    }

    fn settle_one(&mut self, lock: Lock, verdict: &Verdict, blame: Blame, effects: &mut Effects) -> bool {
        let Self { ledger, segments, line, settings, .. } = self;
        let sequence = lock.sequence;
        let Some(segment) = segments.holding(sequence) else { return false };
        let slot = *segment.slot(sequence);
        if slot.state != State::Locked || slot.serial != lock.serial {
            return false;
        }
        if let Some(reader) = line.readers.get_mut(&slot.holder) {
            reader.let_go(sequence, &mut effects.wakers);
            reader.stuck_until = Timestamp::default();
            reader.progress = (sequence, effects.now);
            if matches!(verdict.verb, Verb::Skip { .. }) {
                reader.skip(sequence);
                self.groups.exempt(
                    sequence,
                    if reader.claim.is_none() { segment.group(sequence) } else { UNGROUPED },
                );
            }
        }
        let group = segment.group(sequence);
        if std::mem::take(&mut segment.slot(sequence).holds_group) {
            self.groups.let_go(group);
            // Those that seek a group to claim have passed it over.
            self.groups.has_freed |= line.unclaimed.is_some() && !self.groups.is_busy(group);
        }
        if matches!(verdict.verb, Verb::Complete | Verb::Purge) {
            self.groups.forget(sequence);
            if verdict.verb == Verb::Purge {
                self.groups.stop_waiting_for(segment, sequence);
            }
            *(if verdict.verb == Verb::Purge {
                &mut ledger.counts.purged
            } else {
                &mut ledger.counts.consumed
            }) += 1;
            ledger.shift(segment, sequence, State::Settled);
            return true;
        }

        segment.slot(sequence).acquired |= verdict.verb != Verb::Restore;
        if blame.failure || blame.strike || !verdict.edits.is_empty() {
            segment.amend(sequence, |note| {
                note.failures = note.failures.saturating_add(blame.failure.into());
                note.strikes = note.strikes.saturating_add(blame.strike.into());
                note.losses = note.losses.saturating_add(blame.loss.into());
                note.edits = verdict.edits.after(note.edits.take());
            });
        }
        let strikes = segment.note(sequence).filter(|_| blame.strike).map(|note| note.strikes);
        if let Verb::DeadLetter(death) = &verdict.verb {
            ledger.bury(segment, sequence, death.clone(), settings, effects);
        } else if let Some((strikes, limit)) = strikes.zip(settings.max_deliveries)
            && strikes >= limit
        {
            let description = format!("its delivery failed {strikes} times, and the limit is {limit}");
            let death = Death::new(DeathReason::DeliveryLimit, &description);
            ledger.bury(segment, sequence, death, settings, effects);
        } else if verdict.verb == Verb::Defer || slot.rest == State::Deferred {
            ledger.shift(segment, sequence, State::Deferred);
        } else if slot.rest == State::Parked {
            ledger.shift(segment, sequence, State::Parked);
            ledger.set_alarm(segment, effects.now);
        } else {
            let applies = |delay: &RetryDelay| {
                if blame.release { delay.after_release } else { blame.strike && delay.after_failure }
            };
            let delay = settings.retry_delay.filter(applies).map(|delay| delay.after(strikes.unwrap_or(1)));
            let retry_at = verdict
                .retry_at
                .or(delay.map(|delay| effects.now + delay))
                .filter(|time| *time > effects.now);
            if let Some(time) = retry_at {
                segment.amend(sequence, |note| note.retry_at = retry_at);
                if !slot.holds_group || self.groups.of(sequence, group) == UNGROUPED {
                    ledger.shift(segment, sequence, State::Parked);
                    ledger.set_alarm(
                        segment,
                        if segment.mortal { time.min(effects.now + EXPIRY_RECHECK) } else { time },
                    );
                    return true;
                }
                self.groups.pause(group, time);
            }
            if settings.log.is_some() {
                // It may be behind retention by now.
                self.log.next_trim = Some(Timestamp(0));
            }
            ledger.shift(segment, sequence, State::Ready);
            line.returned(slot.lane, sequence..sequence + 1, group, &mut effects.wakers);
            if segment.mortal {
                ledger.set_alarm(segment, effects.now + EXPIRY_RECHECK);
            }
        }
        true
    }

    pub(crate) fn leave(&mut self, consumer: ConsumerId, departure: Departure, effects: &mut Effects) {
        self.line.step_out(consumer, 0);
        self.line.seekers.retain(|seeker| *seeker != consumer);
        self.return_held(consumer, departure, effects);
        self.release_claim(consumer, effects);
        if let Some(reader) = self.line.readers.remove(&consumer) {
            if reader.is_bound_by_groups(&self.settings) && reader.claim.is_none() {
                self.groups.leave(consumer);
            }
            if self.line.readers.is_empty() {
                // Most of a large number of queues have no consumer, and must not keep room for some.
                self.line.readers.shrink_to_fit();
            } else if self.line.readers.len() == 1 {
                // It may have had to stand back for this one.
                effects.wakers.extend(self.line.readers.values().map(|reader| reader.waker.clone()));
            }
        }
        self.retract_reach();
        self.enforce_length(effects);
        self.allot(effects);
    }

    pub(super) fn return_held(&mut self, consumer: ConsumerId, departure: Departure, effects: &mut Effects) {
        let mut locks = self.locks_of(consumer);
        // In the order in which they were given out.
        let age = |lock: &Lock| lock.serial.wrapping_sub((self.tick + 1) as u32) & !ENLISTED;
        locks.sort_by_key(|(lane, lock)| (age(lock), u8::MAX - lane));
        let (failure, loss) =
            (matches!(departure, Departure::Fail | Departure::Lost), departure == Departure::Lost);
        let is_moving = self.line.readers.get(&consumer).is_some_and(|it| it.locking == Locking::Moving);
        for (index, (_, lock)) in locks.into_iter().enumerate() {
            if departure == Departure::Keep && (is_moving || self.is_timed(lock)) {
                self.segments.locked_by(lock).into_iter().for_each(|slot| slot.holder = ConsumerId::NOBODY);
            } else {
                let blame = Blame { failure, strike: failure && (!loss || index == 0), loss, release: false };
                self.settle_one(lock, &Verb::Release.into(), blame, effects);
            }
        }
    }

    fn is_timed(&mut self, lock: Lock) -> bool {
        let segment = self.segments.holding(lock.sequence);
        segment.is_some_and(|it| it.leases.get(it.index(lock.sequence)).is_some_and(Option::is_some))
    }

    fn locks_of(&self, consumer: ConsumerId) -> Vec<(u8, Lock)> {
        let Some(reader) = self.line.readers.get(&consumer).filter(|it| it.held > 0) else {
            return Vec::new();
        };
        (self.segments.0.range(reader.held_span.start..).map(|(_, segment)| segment))
            .take_while(|segment| segment.first < reader.held_span.end)
            .filter(|segment| segment.locked > 0)
            .flat_map(|segment| segment.span().zip(&segment.slots))
            .filter(|(_, slot)| slot.state == State::Locked && slot.holder == consumer)
            .map(|(sequence, slot)| (slot.lane, Lock { sequence, serial: slot.serial }))
            .collect()
    }

    /// Once no consumer is left and nothing is locked, a crash puts no message in doubt.
    fn retract_reach(&mut self) {
        if self.ledger.counts.locked > 0
            || self.line.readers.values().any(|reader| reader.locking != Locking::None)
        {
            return;
        }
        self.lookahead = 0;
        for lane in self.ledger.lanes.iter_mut().filter(|lane| lane.reach != lane.suspect) {
            for reach in [&mut lane.reach, &mut lane.reach_syncing, &mut lane.reach_stored] {
                reach.clone_from(&lane.suspect);
            }
            self.ledger.dirty = true;
        }
    }
}
