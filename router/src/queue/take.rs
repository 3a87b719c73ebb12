//! Handing messages to a consumer: highest priority first, and in order within a priority.

use std::ops::{ControlFlow, Range};
use std::time::Duration;

use super::groups::UNGROUPED;
use super::line::{ConsumerId, GroupHold, Locking, Trial};
use super::segment::{Slot, State};
use super::{Death, Effects, Lock, Queue, STEPS_PER_HOLD, Sieve};
use crate::store::load::Index;
use crate::time::earliest;
use crate::{Delivery, Log, Timestamp};

/// The most unsettled messages that one consumer may hold.
pub(super) const MOST_HELD: u32 = 250_000;
/// The most that it may hold while locks, which cannot be evicted, have overrun the cache.
const MOST_HELD_UNDER_PRESSURE: u32 = 256;
/// The reach is never recorded further ahead of a consumer than this.
const MOST_REACH_AHEAD: u64 = 32_768;
/// A message that has been lost with this many connections is next given out alone.
const LOSSES_BEFORE_TRIAL: u32 = 2;
const TRIAL: Duration = Duration::from_secs(1);

/// What a consumer can accept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Want {
    /// How many messages it has asked for in all.
    pub credit: u32,
    /// How many of them it has room for now.
    pub messages: u32,
    /// No message is added once this many bytes are taken.
    pub bytes: usize,
    /// It must learn that nothing is left, so it does not stand back for others.
    pub drain: bool,
}

impl Want {
    pub(crate) fn is_met(&self) -> bool {
        self.messages == 0 || self.bytes == 0
    }

    pub(crate) fn count(&mut self, size: u32) {
        self.credit = self.credit.saturating_sub(1);
        self.messages -= 1;
        self.bytes = self.bytes.saturating_sub(size as usize);
    }
}

/// Why a take gave no more.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Supply {
    /// The consumer has what it had room for. It should ask again when it has more.
    Satisfied,
    /// There may be more in a moment. The consumer will be woken.
    Loading,
    /// There is nothing for it. It will be woken when there is.
    Empty,
}

enum Stop {
    Full,
    /// The rest is for other consumers.
    HadItsShare,
    /// It must settle something first.
    HoldsEnough,
    /// It can have nothing before this time.
    Rests(Timestamp),
    OutOfSteps,
    NeedsChunk(Range<u64>),
    NeedsReach(u64),
    NeedsVerdicts(u64),
}

/// What is left of one take.
struct Turn<'a> {
    consumer: ConsumerId,
    /// The one group that it reads, if it has claimed one.
    group: Option<u64>,
    /// When the locks that it takes run out.
    locked_until: Option<Timestamp>,
    want: &'a mut Want,
    sieve: Option<&'a mut Sieve>,
    share: u64,
    /// The part of its share that was set aside for it.
    quota: u64,
    /// In a stream's group: the other members that new keys are dealt to, and how many each can use.
    others: Vec<(ConsumerId, u64)>,
    steps: usize,
    most_held: u32,
    taken: &'a mut Vec<Delivery>,
}

impl Queue {
    /// `want` is reduced by what is taken. `None` means that the consumer should ask again, once it has
    /// judged what was left in its sieve.
    pub(crate) fn take(
        &mut self,
        consumer: ConsumerId,
        want: &mut Want,
        sieve: Option<&mut Sieve>,
        taken: &mut Vec<Delivery>,
        effects: &mut Effects,
    ) -> Option<Supply> {
        self.tick += 1;
        let within_length = self.enforce_length(effects);
        let (place, quota) = (self.line.place(consumer), self.line.quota(consumer));
        let mut share = self.line.step_out(consumer, self.available());
        if self.settings.has_single_consumer {
            self.line.elect(&mut effects.wakers);
            if !self.line.is_active(consumer) {
                self.line.readers.entry(consumer).and_modify(|reader| reader.is_held_back = true);
                return Some(Supply::Empty);
            }
        }
        let Some(reader) = self.line.readers.get(&consumer).filter(|it| it.claim != Some(GroupHold::Lapsed))
        else {
            return Some(Supply::Empty);
        };
        let (group, locked_until) =
            (reader.claimed_group(), self.lock_time(reader).map(|time| effects.now + time));
        if let reserved @ 1.. = self.line.reserved_above(reader.rank, &self.ledger.lanes, self.visible_end) {
            share = quota.max(self.available().saturating_sub(self.line.allotted + reserved));
        }
        let is_in_group = self.settings.log == Some(Log::Group);
        if is_in_group
            && !reader.is_member
            && reader.locking == Locking::Linked
            && sieve.is_none()
            && want.credit > 0
        {
            self.line.readers.entry(consumer).and_modify(|reader| reader.is_member = true);
            self.groups
                .share_with(consumer, self.line.readers.values().filter(|reader| reader.is_member).count());
            if self.groups.take_freed() {
                self.line.look_again();
            }
        }
        let mut turn = Turn {
            others: if is_in_group && sieve.is_none() {
                self.line.hungry_members(consumer)
            } else {
                Vec::new()
            },
            consumer,
            group,
            locked_until,
            share: if want.drain || group.is_some() { u64::MAX } else { share },
            want,
            sieve,
            quota,
            steps: STEPS_PER_HOLD,
            most_held: if self.cache.is_overdrawn() { MOST_HELD_UNDER_PRESSURE } else { MOST_HELD },
            taken,
        };
        let credit = turn.want.credit;
        let supply = if turn.want.messages == 0 {
            Some(Supply::Satisfied)
        } else if within_length {
            self.take_turn(&mut turn, place, effects)
        } else {
            // The oldest are still to be dropped, and must not be delivered meanwhile.
            self.line.wait_on_disk(consumer, turn.quota);
            Some(Supply::Loading)
        };
        if is_in_group {
            self.note_credit(consumer, credit > 0, turn.want.credit > 0, effects.now);
        }
        self.line.readers.entry(consumer).and_modify(|reader| reader.credit = turn.want.credit.into());
        self.allot(effects);
        supply
    }

    fn take_turn(&mut self, turn: &mut Turn, place: Option<usize>, effects: &mut Effects) -> Option<Supply> {
        let credit = turn.want.credit;
        let stop = (0..self.ledger.lanes.len()).try_for_each(|lane| {
            let before = turn.want.credit;
            let stop = self.take_from_lane(lane, turn, effects).map_break(|stop| (lane, stop));
            if let Some(last) = turn.taken.last().filter(|_| turn.want.credit < before) {
                let next = last.lock().sequence + 1;
                self.extend_reach(lane, next, turn.want.credit);
                if turn.group.is_none() {
                    self.read_ahead(lane, next);
                }
            }
            stop
        });
        Some(match stop.break_value() {
            Some((_, Stop::Full)) => Supply::Satisfied,
            // A drain must end, and what it cannot have now is not available to it.
            Some((_, Stop::HoldsEnough)) => Supply::Empty,
            Some((_, Stop::Rests(until))) => {
                self.next_chore = earliest(self.next_chore, Some(until));
                self.line.wait_on_disk(turn.consumer, 0);
                Supply::Empty
            }
            None | Some((_, Stop::HadItsShare)) if turn.want.credit == 0 => Supply::Satisfied,
            None if turn.want.drain && self.log.shown < self.log.stream_end => {
                self.log.is_starving = true;
                self.line.wait_on_disk(turn.consumer, 0);
                Supply::Loading
            }
            stop @ (None | Some((_, Stop::HadItsShare))) => {
                // A feeding that waits for its commit may be enough.
                self.log.is_starving |= stop.is_none() && self.visible_end == self.ledger.next_sequence();
                // Asking again, and getting nothing, does not cost a consumer its place.
                let behind = place.filter(|_| turn.want.credit == credit).unwrap_or(0);
                if turn.group.is_none() {
                    self.line.wait_in_line(turn.consumer, turn.want.credit.into(), behind);
                }
                if !turn.want.drain {
                    // The next messages then need no second sync before they go out.
                    let plain = self.settings.plain_lane();
                    self.ledger.lane(plain);
                    let lane = self.ledger.lanes.partition_point(|lane| lane.priority > plain);
                    self.extend_reach(lane, self.visible_end, turn.want.credit);
                }
                Supply::Empty
            }
            Some((lane, stop @ (Stop::OutOfSteps | Stop::NeedsVerdicts(_)))) => {
                if let Stop::NeedsVerdicts(sequence) = stop {
                    self.read_ahead(lane, sequence);
                }
                self.line.keep_quota(turn.consumer, turn.quota);
                return None;
            }
            Some((lane, Stop::NeedsChunk(span))) => {
                match turn.group {
                    Some(group) => self.request_span(span.start..u64::MAX, Index::Group(group)),
                    None => self.request_span(span, self.index_of(self.ledger.lanes[lane].priority)),
                }
                self.line.wait_on_disk(turn.consumer, turn.quota);
                Supply::Loading
            }
            Some((lane, Stop::NeedsReach(sequence))) => {
                // A consumer that keeps running into the mark has it set further ahead each time.
                if !self.ledger.lanes[lane].reach.contains(sequence) {
                    self.extend_reach(lane, sequence, turn.want.credit.max(1));
                    self.lookahead = (self.lookahead * 8 + 1).min(MOST_REACH_AHEAD / 2);
                }
                effects.urgent = true;
                self.line.wait_on_disk(turn.consumer, turn.quota);
                Supply::Loading
            }
        })
    }

    /// Has the next commit record that delivery may get `credit` messages beyond `from`.
    fn extend_reach(&mut self, lane: usize, from: u64, credit: u32) {
        let reach = &mut self.ledger.lanes[lane].reach;
        let ahead = u64::from(credit).min(MOST_REACH_AHEAD / 2);
        if !reach.covers(from..from + ahead + self.lookahead / 2) {
            reach.insert(from..from + ahead + self.lookahead);
            self.ledger.dirty = true;
        }
    }

    fn take_from_lane(&mut self, lane: usize, turn: &mut Turn, effects: &mut Effects) -> ControlFlow<Stop> {
        let mut from = 0;
        while let Some(reader) = self.line.readers.get_mut(&turn.consumer)
            && let Some(run) = reader.candidates(&self.ledger.lanes[lane], from)
            && run.start < self.visible_end
        {
            reader.seen_until(self.ledger.lanes[lane].priority, run.start, false);
            from = self.take_from_segment(lane, run, turn, effects)?;
        }
        ControlFlow::Continue(())
    }

    /// Goes through as much of `run` as lies in one segment. Returns where that ends.
    fn take_from_segment(
        &mut self,
        lane: usize,
        run: Range<u64>,
        turn: &mut Turn,
        effects: &mut Effects,
    ) -> ControlFlow<Stop, u64> {
        let Self { ledger, segments, line, groups, settings, .. } = self;
        let has_rivals = line.readers.len() > 1;
        let Some(reader) = line.readers.get_mut(&turn.consumer) else {
            return ControlFlow::Break(Stop::Full);
        };
        let Some(segment) = segments.holding(run.start) else {
            return ControlFlow::Break(Stop::NeedsChunk(run));
        };
        segment.used = self.tick;
        let (priority, end) = (ledger.lanes[lane].priority, run.end.min(segment.span().end));
        let (mut sequence, mut first_refused) = (run.start, None);
        let stop = loop {
            if sequence == end {
                break None;
            }
            let slot = *segment.slot(sequence);
            turn.steps = turn.steps.saturating_sub(1);
            if slot.state != State::Ready || slot.lane != priority {
                sequence += 1;
                continue;
            }
            let verdict = turn
                .sieve
                .as_ref()
                .map_or(Some(true), |sieve| sieve.verdict(sequence, segment.note(sequence)));
            let is_bound = reader.is_bound_by_groups(settings);
            let group = match turn.group {
                Some(_) => segment.group(sequence),
                None if is_bound => groups.of(sequence, segment.group(sequence)),
                None => UNGROUPED,
            };
            let is_ours = turn.group.is_none_or(|claimed| claimed == group);
            // A grouped message keeps its place while it waits to be tried again, and so holds up its group.
            let retry_at = segment.note(sequence).and_then(|note| note.retry_at);
            let retry_at =
                retry_at.filter(|time| is_ours && *time > effects.now && reader.locking != Locking::Moving);
            if let Some(until) = retry_at
                && !groups.pause(segment.group(sequence), until)
            {
                break Some(Stop::Rests(until));
            }
            if !is_ours
                || retry_at.is_some()
                || verdict == Some(false)
                || reader.has_skipped(sequence)
                || !groups.admits(group, turn.consumer)
            {
                first_refused.get_or_insert(sequence);
                reader.has_passed_over |= is_ours;
                sequence += 1;
                continue;
            }
            if turn.want.is_met() {
                break Some(Stop::Full);
            }
            if turn.share == 0 {
                break Some(Stop::HadItsShare);
            }
            if has_rivals && reader.stuck_until > effects.now {
                reader.is_held_back = true;
                break Some(Stop::Rests(reader.stuck_until));
            }
            if reader.held >= turn.most_held
                || matches!(reader.trial, Trial::Running { .. }) && !turn.want.drain
            {
                reader.is_held_back = true;
                break Some(Stop::HoldsEnough);
            }
            if group != UNGROUPED && !turn.others.is_empty() && groups.owner(group).is_none() {
                // New keys are dealt out in turn, or the quickest member would get them all.
                line.dealt += 1;
                let at = line.dealt % (turn.others.len() + 1);
                if let Some((other, appetite)) = turn.others.get_mut(at) {
                    groups.assign(group, *other);
                    *appetite -= 1;
                    turn.others.retain(|(_, appetite)| *appetite > 0);
                    continue;
                }
                groups.assign(group, turn.consumer);
            }
            let Some(mut delivery) = segment.preview(sequence, settings) else {
                break Some(Stop::NeedsChunk(sequence..run.end));
            };
            if delivery.expires.is_some_and(|expires| expires <= effects.now) {
                ledger.bury(segment, sequence, Death::expired(), settings, effects);
                sequence += 1;
                continue;
            }
            if let Some(sieve) = turn.sieve.as_mut().filter(|_| verdict.is_none()) {
                let is_ready = |slot: Slot| slot.state == State::Ready && slot.lane == priority;
                let ready = (sequence..end).filter(|it| is_ready(segment.slots[segment.index(*it)]));
                sieve.unjudged.extend(ready.filter_map(|it| segment.preview(it, settings)));
                break Some(Stop::NeedsVerdicts(sequence));
            }
            let is_moving = reader.locking == Locking::Moving;
            if !segment.volatile && !is_moving && !ledger.lanes[lane].reach_stored.contains(sequence) {
                break Some(Stop::NeedsReach(sequence));
            }

            let note = segment.note(sequence);
            if !is_moving
                && note.is_some_and(|note| note.losses >= LOSSES_BEFORE_TRIAL)
                && reader.trial == Trial::None
            {
                reader.trial = Trial::Running { sequence, until: effects.now + TRIAL };
                self.next_chore = earliest(self.next_chore, Some(effects.now + TRIAL));
            }
            let lock = Lock::new(sequence, self.tick);
            // A message that was not due before the restart cannot have gone out before it.
            if ledger.lanes[lane].suspect.contains(sequence)
                && delivery.record().not_before.is_none_or(|due| due <= self.recovered_at)
            {
                (delivery.failures, delivery.acquired) = (delivery.failures.saturating_add(1), true);
            }
            if delivery.acquired {
                // Stored, or a crash would set the count back.
                (ledger.counts.redelivered, ledger.dirty) = (ledger.counts.redelivered + 1, true);
            }
            turn.taken.push(Delivery { lock, locked_until: turn.locked_until, ..delivery });
            ledger.shift(segment, sequence, State::Locked);
            let locked = segment.slot(sequence);
            (locked.holder, locked.serial, locked.holds_group) =
                (turn.consumer, lock.serial, group != UNGROUPED);
            reader.receive(sequence, effects.now);
            if group != UNGROUPED {
                groups.hold(group, turn.consumer);
            }
            if let Some(until) = turn.locked_until {
                ledger.lease(segment, sequence, until);
            }
            turn.want.count(slot.size);
            turn.share -= 1;
            turn.quota = turn.quota.saturating_sub(1);
            sequence += 1;
        };
        ledger.lanes[lane].places.remove(run.start..first_refused.unwrap_or(sequence));
        turn.sieve.iter_mut().for_each(|sieve| sieve.forget_until(sequence));
        reader.seen_until(priority, sequence, first_refused.is_some());
        match stop {
            Some(stop) => ControlFlow::Break(stop),
            None if turn.steps == 0 => ControlFlow::Break(Stop::OutOfSteps),
            None => ControlFlow::Continue(end),
        }
    }
}
