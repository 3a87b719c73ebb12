//! One queue: its order, locks, retries and timers.
//!
//! It is told the time and does no I/O. What it needs done, it leaves for its host: wake-ups and dead
//! letters in [`Effects`], reads in `next_load`, and writes for `collect`.
//!
//! Memory holds a [`Segment`](segment::Segment) only for a chunk that is cached, has a locked message
//! or has changes that are not yet on disk.

mod appetite;
mod audit;
mod browse;
mod claims;
mod exit;
mod groups;
mod inspect;
mod leases;
mod ledger;
mod line;
mod log;
mod note;
mod persist;
mod ranks;
mod residency;
mod segment;
mod settle;
mod sieve;
mod take;
mod upkeep;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

pub(crate) use self::audit::Audit;
pub(crate) use self::browse::Cursor;
pub(crate) use self::exit::DeadLetter;
pub use self::exit::{Death, DeathReason};
use self::groups::Groups;
pub use self::inspect::Holding;
pub(crate) use self::inspect::Lookup;
pub use self::ledger::Counts;
use self::ledger::Ledger;
pub(crate) use self::line::ConsumerId;
use self::line::Line;
pub use self::line::Locking;
use self::log::LogState;
use self::residency::Loads;
use self::segment::{Segment, Segments, State};
pub use self::settle::{Departure, Lock, Verb, Verdict};
pub(crate) use self::sieve::Sieve;
pub use self::take::{Supply, Want};
use crate::message::Parcel;
use crate::router::{Services, Traffic};
use crate::store::chunk::Chunk;
use crate::store::load::AlarmKey;
use crate::time::earliest;
use crate::{Budget, Log, Overflow, QueueSettings, Timestamp};

/// How many messages one hold of the host's lock may look at, before it gives others a turn.
const STEPS_PER_HOLD: usize = 16_384;

/// The time of an operation, and what it leaves for the host to do.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    pub(crate) now: Timestamp,
    pub(crate) wakers: Vec<Waker>,
    pub(crate) dead: Vec<DeadLetter>,
    /// Scheduled messages that have left their places, to join the same queue's tail.
    pub(crate) due: Vec<(Arc<Chunk>, usize)>,
    /// How many messages a stream's reader or group has just lost to retention.
    pub(crate) missed: u64,
    /// Somebody waits for the open batch.
    pub(crate) urgent: bool,
}

#[derive(Debug)]
pub(crate) struct Queue {
    id: u64,
    settings: Arc<QueueSettings>,
    cache: Arc<Budget>,
    traffic: Arc<Traffic>,
    ledger: Ledger,
    segments: Segments,
    line: Line,
    groups: Groups,
    /// The consumers that have claimed groups, by when their claims run out.
    claim_lapses: BTreeSet<(Timestamp, ConsumerId)>,
    /// Its messages are not forwarded before this.
    pub(crate) forwarding_pause: Option<Timestamp>,
    loads: Loads,
    log: LogState,
    /// Consumers see the messages before this one.
    visible_end: u64,
    /// How many ready messages were added after it, not counting those of the commit under way.
    hidden: u64,
    /// The disk has the messages before this one.
    stored_end: u64,
    syncing: persist::Syncing,
    /// No stored alarm is earlier, but for those that a load is reading.
    next_alarm: Option<AlarmKey>,
    /// Stored messages whose alarms were set under a longer time to live, and are being set again.
    unreviewed: Range<u64>,
    /// When the queue has something to do that is not stored.
    next_chore: Option<Timestamp>,
    /// When this run took over from the last.
    recovered_at: Timestamp,
    /// How far beyond consumers' credit the reach is recorded.
    lookahead: u64,
    /// Rises with every take and load: the serial of locks, and the clock of the cache.
    tick: u64,
    /// About how much memory the segments take. It is counted afresh before anything depends on it much.
    cached: usize,
}

impl Queue {
    pub(crate) fn new(id: u64, settings: Arc<QueueSettings>, services: &Services) -> Self {
        Self {
            id,
            settings,
            cache: Arc::clone(&services.cache),
            traffic: Arc::clone(&services.traffic),
            ledger: Ledger::default(),
            segments: Segments::default(),
            line: Line::default(),
            groups: Groups::default(),
            claim_lapses: BTreeSet::new(),
            forwarding_pause: None,
            loads: Loads::default(),
            log: LogState::default(),
            visible_end: 1,
            hidden: 0,
            stored_end: 1,
            syncing: persist::Syncing::default(),
            next_alarm: None,
            unreviewed: 0..0,
            next_chore: None,
            recovered_at: Timestamp::default(),
            lookahead: 0,
            tick: 0,
            cached: 0,
        }
    }

    pub(crate) fn counts(&self) -> Counts {
        self.ledger.counts
    }

    pub(crate) fn configure(&mut self, settings: Arc<QueueSettings>, effects: &mut Effects) {
        let lifetime = |settings: &QueueSettings| settings.ttl.unwrap_or(Duration::MAX);
        let is_shorter = lifetime(&settings) < lifetime(&self.settings);
        self.settings = settings;
        if self.settings.log.is_some() {
            self.log.next_trim = Some(Timestamp(0));
        } else if is_shorter {
            self.review_all(effects);
        }
        self.enforce_length(effects);
    }

    /// For each size in turn, the limit that leaves no room for it, if any. Empty when all fit, or when
    /// older messages may make room.
    pub(crate) fn refusals(
        &self,
        sizes: impl Iterator<Item = u32>,
        may_displace: bool,
    ) -> Vec<(usize, String)> {
        if may_displace && self.settings.overflow == Overflow::DropOldest || !self.settings.has_length_limit()
        {
            return Vec::new();
        }
        // Delayed messages count, or they could pile up without limit.
        let counts = &self.ledger.counts;
        let (mut length, mut bytes) = (counts.messages - counts.locked, counts.bytes - counts.locked_bytes);
        let credit = self.line.open_credit();
        let refusal = |(index, size)| match self.limit_passed(length + 1, bytes + u64::from(size), credit) {
            Some(limit) => Some((index, limit)),
            None => {
                (length, bytes) = (length + 1, bytes + u64::from(size));
                None
            }
        };
        sizes.enumerate().filter_map(refusal).collect()
    }

    /// Messages that consumers have `credit` for wait only for the disk, and do not count towards a limit.
    fn limit_passed(&self, length: u64, bytes: u64, credit: u64) -> Option<String> {
        let waiting = length.saturating_sub(credit);
        let their_bytes = (u128::from(bytes) * u128::from(waiting)).checked_div(length.into()).unwrap_or(0);
        self.settings.limit_passed(waiting, their_bytes as u64)
    }

    /// Adds messages at the tail. Consumers see `volatile` ones at once, unless others wait before them.
    pub(crate) fn append(&mut self, parcels: &[Parcel], volatile: bool, effects: &mut Effects) {
        let first_visible = self.visible_end;
        let mut appended = None;
        if self.settings.log == Some(Log::Stream) {
            self.log.last_append = self.log.last_append.max(effects.now);
            self.log.next_trim =
                self.log.next_trim.or(self.settings.ttl.map(|age| self.log.last_append + age));
            (self.log.has_news, appended) = (true, Some(self.log.last_append.0));
        }
        // A crash must not give an offset that a reader has seen to another message.
        parcels
            .iter()
            .for_each(|parcel| self.append_one(parcel, appended, volatile && appended.is_none(), effects));
        self.wake_claimants(first_visible, effects);
        self.enforce_length(effects);
        self.allot(effects);
    }

    fn append_one(&mut self, parcel: &Parcel, origin: Option<u64>, volatile: bool, effects: &mut Effects) {
        let (first, chunk) = (self.ledger.next_sequence(), &parcel.chunk);
        let mut segment = Segment::new(first, Arc::clone(chunk), &self.settings, &self.cache);
        (segment.origin, segment.used) = (origin, self.tick);
        if parcel.picks.is_some() {
            segment.slots.iter_mut().for_each(|slot| slot.start_as(State::Settled));
            segment.unsettled =
                parcel.positions().map(|at| segment.slots[at].start_as(State::Ready)).count() as u32;
        }
        let mut first_due = None;
        for at in parcel.positions().take_while(|_| chunk.has_delays() && self.settings.log.is_none()) {
            if let Some(due) = chunk.record(at).not_before {
                segment.slots[at].start_as(State::Parked);
                first_due = earliest(first_due, Some(due));
            }
        }
        let ready_before = self.ledger.ready();
        self.ledger.admit(&mut segment);
        first_due.into_iter().for_each(|due| self.ledger.set_alarm(&mut segment, due));
        // A large body is read from disk, so it has to be there first.
        segment.volatile = volatile && self.visible_end == first && chunk.blob().is_none();
        if segment.volatile {
            self.visible_end = segment.span().end;
        } else {
            self.hidden += self.ledger.ready() - ready_before;
            effects.urgent = true;
        }
        let by_ttl = self.settings.ttl.map(|ttl| chunk.record(0).enqueued + ttl);
        if segment.mortal
            && let Some(expiry) = earliest(chunk.first_expiry(), by_ttl)
        {
            self.ledger.set_alarm(&mut segment, expiry);
        }
        self.cached += segment.memory();
        self.segments.0.insert(segment.key(), Box::new(segment));
    }

    pub(crate) fn join(&mut self, waker: Waker, locking: Locking, rank: i32) -> ConsumerId {
        self.line.join(waker, locking, rank)
    }

    pub(crate) fn oldest(&self) -> Option<Timestamp> {
        Some(self.ledger.oldest).filter(|time| time.0 > 0 && self.ledger.counts.messages > 0)
    }

    pub(crate) fn consumers(&self) -> usize {
        self.line.readers.len()
    }

    /// The number that its next message gets.
    pub(crate) fn next_sequence(&self) -> u64 {
        self.ledger.next_sequence()
    }

    /// No message before this number is left.
    pub(crate) fn floor(&self) -> u64 {
        self.ledger.live.first().unwrap_or(self.ledger.next_sequence())
    }

    /// Whether a take would get messages now, or start the load that brings them.
    pub(crate) fn can_forward(&self) -> bool {
        self.available() > 0 && self.loads.is_idle() && self.forwarding_pause.is_none()
    }

    /// About how many messages consumers could take now.
    fn available(&self) -> u64 {
        self.ledger.ready().saturating_sub(self.hidden + self.syncing.hidden)
    }

    fn allot(&mut self, effects: &mut Effects) {
        if self.groups.take_freed() {
            self.line.look_again();
        }
        if self.settings.has_single_consumer {
            self.line.elect(&mut effects.wakers);
        }
        self.line.allot(self.available(), &self.ledger.lanes, self.visible_end, &mut effects.wakers);
    }
}
