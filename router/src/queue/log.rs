//! A stream and its consumer groups, both of which are queues.
//!
//! Nothing locks a stream's messages: its readers browse, and only retention and compaction remove any.
//! A group is an ordinary queue that is fed, as its members need, with references to the stream's chunks.

use std::sync::Arc;
use std::time::Duration;

use super::line::Locking;
use super::segment::State;
use super::{ConsumerId, Effects, Queue, STEPS_PER_HOLD};
use crate::message::{Parcel, Picks};
use crate::store::chunk::Chunk;
use crate::store::load::Index;
use crate::time::earliest;
use crate::{Log, Timestamp};

/// A group is fed until this many messages, or bytes, are ready.
const FED_AHEAD: (u64, u64) = (8192, 2 << 20);
/// A member that asks for nothing for this long gives up its keys.
const MEMBER_PATIENCE: Duration = Duration::from_secs(2);
/// One feeding has at most this many chunks.
const CHUNKS_PER_PORTION: usize = 16;

/// What is stored of a stream or a group beyond its counts. All but `void_until` are the stream's numbers.
#[derive(Debug, Default)]
pub(super) struct Positions {
    /// Retention has removed every message before this one.
    pub(super) floor: u64,
    /// A group has been fed the messages before this one. Compaction has indexed a stream's.
    pub(super) reached: u64,
    /// A group was rewound, and its messages before this one are no longer wanted.
    void_until: u64,
}

impl Positions {
    pub(super) fn stored(&mut self) -> [&mut u64; 3] {
        [&mut self.floor, &mut self.reached, &mut self.void_until]
    }
}

/// What is not stored.
#[derive(Debug, Default)]
pub(super) struct LogState {
    /// A stream has changed in a way that its groups must hear of.
    pub(super) has_news: bool,
    pub(super) last_append: Timestamp,
    /// A stream's oldest message may be too old from then on.
    pub(super) next_trim: Option<Timestamp>,
    /// Where a group's stream ends, for its readers.
    pub(super) stream_end: u64,
    /// How far a group had been fed as of the last commit, and of the one under way.
    pub(super) shown: u64,
    pub(super) showing: u64,
    /// A member has found nothing that it may take. The group is then fed on, as far as the stream goes:
    /// what it holds are references on disk, which the cache evicts like any chunk.
    pub(super) is_starving: bool,
}

/// A stream's next messages for a group.
pub(crate) struct Portion {
    /// Each with the stream's number of its chunk's first message.
    parcels: Vec<(u64, Parcel)>,
    pub(crate) end: u64,
}

impl Queue {
    pub(crate) fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.log.has_news)
    }

    /// The numbers that a stream's messages lie between.
    pub(crate) fn retained(&self) -> std::ops::Range<u64> {
        self.ledger.positions.floor.max(1)..self.visible_end
    }

    pub(crate) fn stored_end(&self) -> u64 {
        self.stored_end
    }

    /// How far a group has been fed, or compaction has indexed a stream.
    pub(crate) fn reached(&self) -> u64 {
        self.ledger.positions.reached
    }

    pub(crate) fn set_reached(&mut self, sequence: u64) {
        (self.ledger.positions.reached, self.ledger.dirty) = (sequence, true);
    }

    /// Removes from the front what retention, or a rewind, has made due. Returns false if it has to go on later.
    pub(super) fn trim(&mut self, log: Log, effects: &mut Effects) -> bool {
        let (mut steps, missed) = (0, self.ledger.counts.missed);
        let is_done = loop {
            let front = self
                .ledger
                .lanes
                .first()
                .filter(|lane| lane.ready > 0)
                .and_then(|lane| lane.places.run_from(0));
            let Some(run) = front else {
                self.log.next_trim = None;
                break true;
            };
            let may_be_due = run.start < self.ledger.positions.void_until
                || self.log.next_trim.is_some_and(|time| time <= effects.now)
                || self.settings.is_over_limit(self.ledger.counts.messages, self.ledger.counts.bytes);
            if !may_be_due {
                break true;
            }
            if steps >= STEPS_PER_HOLD {
                self.next_chore = Some(effects.now);
                break false;
            }
            let Self { ledger, segments, settings, log: state, .. } = self;
            let Some(segment) = segments.holding(run.start) else {
                self.request_span(run, Index::All);
                break false;
            };
            let too_old_at =
                settings.ttl.zip(segment.origin).map(|(age, appended)| Timestamp(appended) + age);
            let (mut sequence, end) = (run.start, run.end.min(segment.span().end));
            while sequence < end {
                if segment.slot(sequence).state == State::Ready {
                    let counts = &mut ledger.counts;
                    if sequence < ledger.positions.void_until {
                        counts.purged += 1;
                    } else if log == Log::Group
                        && segment.stream_number(sequence, log).is_some_and(|it| it < ledger.positions.floor)
                    {
                        (counts.dropped, counts.missed) = (counts.dropped + 1, counts.missed + 1);
                    } else if too_old_at.is_some_and(|time| time <= effects.now) {
                        counts.expired += 1;
                    } else if settings.is_over_limit(counts.messages, counts.bytes) {
                        counts.dropped += 1;
                    } else {
                        state.next_trim = too_old_at;
                        break;
                    }
                    ledger.shift(segment, sequence, State::Settled);
                    if log == Log::Stream {
                        (ledger.positions.floor, state.has_news) = (sequence + 1, true);
                    }
                }
                (sequence, steps) = (sequence + 1, steps + 1);
            }
            ledger.lane(0).places.remove(0..sequence);
        };
        effects.missed += self.ledger.counts.missed - missed;
        is_done
    }

    /// Tells a group where its stream now begins and ends. Returns whether it has something to do about that.
    pub(crate) fn follow(&mut self, retained: std::ops::Range<u64>) -> bool {
        self.log.stream_end = retained.end;
        let has_lost = retained.start > std::mem::replace(&mut self.ledger.positions.floor, retained.start)
            && self.ledger.counts.messages > 0;
        if has_lost {
            self.log.next_trim = Some(Timestamp(0));
        }
        has_lost
    }

    pub(super) fn note_credit(&mut self, member: ConsumerId, had_any: bool, has_any: bool, now: Timestamp) {
        let Some(reader) = self.line.readers.get_mut(&member).filter(|reader| reader.is_member) else {
            return;
        };
        reader.sated_since = (!has_any).then(|| reader.sated_since.filter(|_| !had_any).unwrap_or(now));
        self.next_chore = earliest(self.next_chore, reader.sated_since.map(|since| since + MEMBER_PATIENCE));
    }

    /// Frees the keys of members that have stopped asking. One that asks again gets a share as a newcomer.
    pub(super) fn dismiss_sated_members(&mut self, now: Timestamp) {
        for (id, reader) in &mut self.line.readers {
            if reader.sated_since.take_if(|since| *since + MEMBER_PATIENCE <= now).is_some() {
                reader.is_member = false;
                self.groups.leave(*id);
            }
            self.next_chore =
                earliest(self.next_chore, reader.sated_since.map(|since| since + MEMBER_PATIENCE));
        }
    }

    /// Whether a group has members, and should be fed.
    pub(crate) fn is_hungry(&self) -> bool {
        let is_low = self.ledger.ready() < FED_AHEAD.0 && self.ledger.ready_bytes() < FED_AHEAD.1;
        (is_low || self.log.is_starving)
            && self.line.readers.values().any(|reader| reader.locking != Locking::None)
    }

    /// A stream's messages from `from` on, as far as they are in memory. It starts the load of the next.
    pub(crate) fn portion(&mut self, from: u64) -> Portion {
        let mut portion = Portion { parcels: Vec::new(), end: from.max(self.ledger.positions.floor) };
        while portion.parcels.len() < CHUNKS_PER_PORTION {
            let Some(run) = self.next_live(portion.end) else {
                portion.end = portion.end.max(self.ledger.next_sequence());
                break;
            };
            let Some((segment, chunk)) =
                self.segments.holding(run.start).and_then(|it| it.chunk.clone().map(|chunk| (it, chunk)))
            else {
                self.request_span(run, Index::All);
                break;
            };
            segment.used = self.tick;
            let mut picks = Picks::default();
            let kept = (segment.index(run.start)..chunk.len())
                .filter(|at| segment.slots[*at].state != State::Settled);
            kept.for_each(|at| picks.add(at as u32));
            portion.end = segment.span().end;
            portion
                .parcels
                .extend((picks.runs() > 0).then_some((segment.first, Parcel { chunk, picks: Some(picks) })));
        }
        portion
    }

    pub(crate) fn feed(&mut self, portion: Portion, effects: &mut Effects) {
        let gap = self.ledger.positions.floor.saturating_sub(self.ledger.positions.reached);
        let counts = &mut self.ledger.counts;
        [&mut counts.published, &mut counts.dropped, &mut counts.missed, &mut effects.missed]
            .into_iter()
            .for_each(|count| *count += gap);
        for (first, parcel) in &portion.parcels {
            self.append_one(parcel, Some(*first), false, effects);
        }
        self.set_reached(portion.end);
        (self.log.is_starving, effects.urgent) = (false, true);
    }

    /// Has a group forget what it has not handed out, and go on from the stream's message `sequence`.
    pub(crate) fn rewind(&mut self, sequence: u64, effects: &mut Effects) {
        self.ledger.positions.void_until = self.ledger.next_sequence();
        self.set_reached(sequence);
        (self.log.shown, self.log.showing) = (0, 0);
        self.enforce_length(effects);
    }

    /// Removes messages of one chunk, which is in memory, and rewrites that if it is now mostly dead weight.
    pub(crate) fn compact(&mut self, sequences: &[u64], new_blob: u64) -> usize {
        let Some(segment) = sequences.first().and_then(|first| self.segments.holding(*first)) else {
            return 0;
        };
        for &sequence in sequences {
            if segment.slot(sequence).state == State::Ready {
                self.ledger.shift(segment, sequence, State::Settled);
                self.ledger.counts.compacted += 1;
            }
        }
        let is_kept = |at: usize| segment.slots[at].state != State::Settled;
        let Some(chunk) = segment.chunk.as_ref().filter(|it| it.shared().is_some() && segment.unsettled > 0)
        else {
            return 0;
        };
        let hollowed: Arc<Chunk> = chunk.hollowed(is_kept, &self.cache);
        if hollowed.bytes().len() * 3 > chunk.bytes().len() * 2 || segment.replaced.is_some() {
            return 0;
        }
        hollowed.share_as(new_blob);
        segment.replaced = std::mem::replace(&mut segment.blob, hollowed.shared());
        self.ledger.touch(segment);
        segment.chunk.insert(hollowed).memory()
    }
}
