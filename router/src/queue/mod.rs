//! One queue: its order, locks, retries and timers.
//!
//! It is told the time and does no I/O. What it needs done, it leaves for its host: wake-ups and dead
//! letters in [`Effects`], reads in `next_load`, and writes for `collect`.
//!
//! Memory holds a [`Segment`](segment::Segment) only for a chunk that is cached, has a locked message
//! or has changes that are not yet on disk.

mod exit;
mod ledger;
mod line;
mod note;
mod persist;
mod residency;
mod segment;
mod settle;
mod take;
mod upkeep;

use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

pub(crate) use self::exit::DeadLetter;
pub use self::exit::{Death, DeathReason};
pub use self::ledger::Counts;
use self::ledger::Ledger;
pub(crate) use self::line::ConsumerId;
use self::line::Line;
use self::residency::Loads;
use self::segment::{Segment, Segments};
pub use self::settle::{Departure, Lock, Verb, Verdict};
pub use self::take::{Supply, Want};
use crate::store::chunk::Chunk;
use crate::store::load::AlarmKey;
use crate::time::earliest;
use crate::{Budget, Overflow, QueueSettings, Timestamp};

/// How many messages one hold of the host's lock may look at, before it gives others a turn.
const STEPS_PER_HOLD: usize = 16_384;

/// The time of an operation, and what it leaves for the host to do.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    pub(crate) now: Timestamp,
    pub(crate) wakers: Vec<Waker>,
    pub(crate) dead: Vec<DeadLetter>,
    /// Somebody waits for the open batch.
    pub(crate) urgent: bool,
}

#[derive(Debug)]
pub(crate) struct Queue {
    id: u64,
    settings: Arc<QueueSettings>,
    cache: Arc<Budget>,
    ledger: Ledger,
    segments: Segments,
    line: Line,
    loads: Loads,
    /// Consumers see the messages before this one.
    visible_end: u64,
    /// The disk has the messages before this one.
    stored_end: u64,
    syncing: persist::Syncing,
    /// No stored alarm is earlier, but for those that a load is reading.
    next_alarm: Option<AlarmKey>,
    /// Stored messages whose alarms were set under a longer time to live, and are being set again.
    unreviewed: Range<u64>,
    /// When the queue has something to do that is not stored.
    next_chore: Option<Timestamp>,
    /// How far beyond consumers' credit the reach is recorded.
    lookahead: u64,
    /// Rises with every take and load: the serial of locks, and the clock of the cache.
    tick: u64,
    /// About how much memory the segments take. It is counted afresh before anything depends on it much.
    cached: usize,
}

impl Queue {
    pub(crate) fn new(id: u64, settings: Arc<QueueSettings>, cache: &Arc<Budget>) -> Self {
        Self {
            id,
            settings,
            cache: Arc::clone(cache),
            ledger: Ledger::default(),
            segments: Segments::default(),
            line: Line::default(),
            loads: Loads::default(),
            visible_end: 1,
            stored_end: 1,
            syncing: persist::Syncing::default(),
            next_alarm: None,
            unreviewed: 0..0,
            next_chore: None,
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
        if is_shorter {
            self.review_all(effects);
        }
        self.enforce_length(effects);
    }

    /// For each size in turn, the limit that leaves no room for it, if any. Empty when all fit.
    pub(crate) fn refusals(&self, sizes: impl Iterator<Item = u32>) -> Vec<(usize, String)> {
        if self.settings.overflow != Overflow::Reject || !self.settings.has_length_limit() {
            return Vec::new();
        }
        let (mut length, mut bytes) = self.waiting();
        let refusal = |(index, size)| match self.settings.limit_passed(length + 1, bytes + u64::from(size)) {
            Some(limit) => Some((index, limit)),
            None => {
                (length, bytes) = (length + 1, bytes + u64::from(size));
                None
            }
        };
        sizes.enumerate().filter_map(refusal).collect()
    }

    /// The ready messages and their bytes: what the length limits count. A parked one is already leaving.
    fn waiting(&self) -> (u64, u64) {
        (self.ledger.ready(), self.ledger.ready_bytes())
    }

    /// Adds messages at the tail. Consumers see `volatile` ones at once, unless others wait before them.
    pub(crate) fn append(&mut self, chunks: &[Arc<Chunk>], volatile: bool, effects: &mut Effects) {
        for chunk in chunks {
            let first = self.ledger.next_sequence();
            let mut segment = Segment::new(first, Arc::clone(chunk), &self.settings, &self.cache);
            self.ledger.admit(&mut segment);
            // A large body is read from disk, so it has to be there first.
            segment.volatile = volatile && self.visible_end == first && segment.blob.is_none();
            if segment.volatile {
                self.visible_end = segment.span().end;
            } else {
                effects.urgent = true;
            }
            if segment.mortal
                && let Some(expiry) = earliest(chunk.first_expiry(), self.settings.expiry(&chunk.record(0)))
            {
                self.ledger.set_alarm(&mut segment, expiry);
            }
            self.cached += segment.memory();
            self.segments.0.insert(segment.key(), segment);
        }
        self.enforce_length(effects);
        self.allot(effects);
    }

    pub(crate) fn join(&mut self, waker: Waker) -> ConsumerId {
        self.line.join(waker)
    }

    /// About how many messages consumers could take now.
    fn available(&self) -> u64 {
        let unsynced = self.ledger.next_sequence() - self.visible_end;
        self.ledger.ready().saturating_sub(unsynced)
    }

    fn allot(&mut self, effects: &mut Effects) {
        self.line.allot(self.available(), &self.ledger.lanes, self.visible_end, &mut effects.wakers);
    }
}
