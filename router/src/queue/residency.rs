//! Which of a queue's segments are in memory: loading, reading ahead and evicting.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use super::appetite::Appetite;
use super::segment::Segment;
use super::{Effects, Lookup, Queue};
use crate::store::load::{AlarmKey, Index, Load, Loaded};
use crate::time::earliest;
use crate::{StoreError, Timestamp};

/// No load starts while this many segments lie ahead of a consumer.
const SEGMENTS_AHEAD: usize = 12;
/// Beyond this many remembered gaps, a load starts the list afresh.
const MOST_GAPS: usize = 1024;
/// One queue may have this part of the cache: a quarter.
const CACHE_PARTS: usize = 4;

/// The reads that a queue is waiting for. It has one running at a time, and at most one waiting
/// for each consumer, for its alarms and for its length limit.
#[derive(Debug, Default)]
pub(super) struct Loads {
    waiting: VecDeque<Load>,
    running: Option<Load>,
    appetite: Appetite,
    /// Segments that left memory during the running load, which may have read an older state of them.
    outdated: Vec<u64>,
    pub(super) lookups: Vec<Weak<Lookup>>,
    /// The starts of the gaps that the latest loads found, by their ends. The ledger may be too coarse for them.
    gaps: BTreeMap<u64, u64>,
}

impl Loads {
    fn lookups_in(&self, span: &Range<u64>) -> impl Iterator<Item = Arc<Lookup>> {
        self.lookups.iter().filter_map(Weak::upgrade).filter(|lookup| span.contains(&lookup.sequence))
    }

    /// Where the reading of alarms starts, if it is under way.
    pub(super) fn alarms_from(&self) -> Option<AlarmKey> {
        self.running.iter().chain(&self.waiting).find_map(|load| match load {
            Load::Alarms { from, .. } => Some(*from),
            Load::Span { .. } => None,
        })
    }

    fn has_span(&self, start: u64, wanted: Index) -> bool {
        let is_same = |load: &Load| matches!(load, Load::Span { span, index, .. } if (span.start, *index) == (start, wanted));
        self.running.iter().chain(&self.waiting).any(is_same)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_none() && self.waiting.is_empty()
    }

    pub(super) fn has_alarms(&self) -> bool {
        self.alarms_from().is_some()
    }

    pub(super) fn request_alarms(&mut self, from: AlarmKey, until: Timestamp) {
        self.waiting.push_back(Load::Alarms { from, until });
    }
}

impl Queue {
    /// The first run at or after `from` in which there may be a chunk.
    pub(super) fn next_live(&self, mut from: u64) -> Option<Range<u64>> {
        loop {
            let run = self.ledger.live.run_from(from)?;
            match self.loads.gaps.range(run.start + 1..).next() {
                Some((end, start)) if *start <= run.start => from = *end,
                _ => return Some(run),
            }
        }
    }

    pub(super) fn index_of(&self, lane: u8) -> Index {
        if lane == self.settings.plain_lane() { Index::All } else { Index::Priority(lane) }
    }

    /// Asks for chunks that are not in memory, and so are stored.
    pub(super) fn request_span(&mut self, span: Range<u64>, index: Index) {
        if !self.loads.has_span(span.start, index) {
            let (span, most_bytes) = (span.start..span.end.min(self.stored_end), self.loads.appetite.bytes());
            self.loads.waiting.push_back(Load::Span { span, index, most_bytes });
        }
    }

    /// Starts the read that a consumer at `from` will soon need.
    pub(super) fn read_ahead(&mut self, lane: usize, mut from: u64) {
        if !self.loads.is_idle() {
            return;
        }
        let (lane, mut bytes) = (&self.ledger.lanes[lane], 0);
        for _ in 0..SEGMENTS_AHEAD {
            let Some(run) = lane.places.run_from(from).filter(|run| run.start < self.stored_end) else {
                return;
            };
            match self.segments.holding(run.start) {
                Some(segment) => (from, bytes) = (segment.span().end, bytes + segment.memory()),
                None => return self.request_span(run, self.index_of(lane.priority)),
            }
            if bytes > self.loads.appetite.bytes_ahead() {
                return;
            }
        }
    }

    pub(crate) fn next_load(&mut self) -> Option<Load> {
        if self.loads.running.is_some() {
            return None;
        }
        self.loads.running = self.loads.waiting.pop_front().or_else(|| {
            let run = self.ledger.live.run_from(self.unreviewed.start).unwrap_or(u64::MAX..u64::MAX);
            self.unreviewed.start = run.start.min(self.unreviewed.end);
            let span = self.unreviewed.start..run.end.min(self.unreviewed.end);
            (!span.is_empty()).then_some(Load::of(span, Index::All))
        });
        if self.loads.running.is_none() {
            self.loads.waiting.shrink_to_fit();
        }
        self.loads.running.clone()
    }

    /// Takes in the result of the running load.
    pub(crate) fn install(&mut self, loaded: Loaded, effects: &mut Effects) -> Result<(), StoreError> {
        self.tick += 1;
        let Some(load) = self.loads.running.take() else { return Ok(()) };
        self.loads.lookups.retain(|lookup| lookup.strong_count() > 0);
        let outdated = std::mem::take(&mut self.loads.outdated);
        match &load {
            Load::Span { span, index, .. } => {
                self.forget_gaps(span, *index, &loaded);
                if loaded.cut_short {
                    self.loads.appetite.note_full_load(loaded.bytes);
                }
            }
            Load::Alarms { .. } => self.next_alarm = earliest(self.next_alarm, loaded.next_alarm),
        }
        let mut is_review = false;
        if let Load::Span { span, index: Index::All, .. } = &load
            && !self.unreviewed.is_empty()
            && span.start == self.unreviewed.start
        {
            is_review = true;
            let last = loaded.chunks.last().filter(|_| loaded.cut_short);
            self.unreviewed.start = last.map_or(span.end, |stored| stored.span().end);
        }
        for stored in loaded.chunks {
            let key = stored.span().end - 1;
            if outdated.contains(&key) {
                if is_review {
                    self.unreviewed.start = self.unreviewed.start.min(stored.first);
                }
                if let Load::Alarms { from, .. } = load {
                    self.next_alarm = earliest(self.next_alarm, Some(from));
                }
                continue;
            }
            // A group's load names chunks that other groups have brought in already.
            let counted = self.segments.0.get(&key).map_or(0, |it| it.memory());
            let segment = match self.segments.0.entry(key) {
                Entry::Occupied(resident) => resident.into_mut(),
                Entry::Vacant(place) => {
                    place.insert(Box::new(Segment::restore(&stored, &self.settings, &self.cache)?))
                }
            };
            segment.chunk.get_or_insert(stored.chunk);
            segment.used = self.tick;
            self.cached += segment.memory() - counted;
            match segment.alarm {
                _ if is_review => self.review(key, effects),
                Some(alarm) if alarm <= effects.now => self.review(key, effects),
                // The clock may have been set back since the load began.
                later => self.next_alarm = earliest(self.next_alarm, later.map(|alarm| (alarm, key))),
            }
        }
        self.enforce_length(effects);
        self.pursue_front(effects.now);
        self.stay_within_share();
        self.log.has_news = true;
        self.line.disk_answered(&mut effects.wakers);
        self.allot(effects);
        Ok(())
    }

    /// What a load passed over holds nothing that its index would name.
    fn forget_gaps(&mut self, span: &Range<u64>, index: Index, loaded: &Loaded) {
        let end = (!loaded.cut_short).then_some(span.end..span.end);
        let mut from = span.start;
        if self.loads.gaps.len() > MOST_GAPS {
            self.loads.gaps.clear();
        }
        for found in loaded.chunks.iter().map(|stored| stored.span()).chain(end) {
            let gap = from..found.start.min(span.end);
            from = found.end;
            match index {
                _ if gap.is_empty() => {}
                Index::All => {
                    self.loads.lookups_in(&gap).for_each(|lookup| lookup.is_in_vain.store(true, Relaxed));
                    self.line.forget(None, &gap);
                    self.ledger.forget(gap.clone());
                    if self.ledger.live.contains(gap.start) {
                        self.loads
                            .gaps
                            .entry(gap.end)
                            .and_modify(|start| *start = gap.start.min(*start))
                            .or_insert(gap.start);
                    }
                }
                Index::Priority(priority) => {
                    self.line.forget(Some(priority), &gap);
                    self.ledger.lane(priority).places.remove(gap);
                }
                Index::Group(group) => {
                    let claimant = self.groups.owner(group).and_then(|id| self.line.readers.get_mut(&id));
                    if let Some(reader) = claimant.filter(|reader| reader.claimed_group() == Some(group)) {
                        reader.unseen_in(0).for_each(|unseen| unseen.remove(gap.clone()));
                    }
                }
            }
        }
    }

    pub(crate) fn is_cached(&self) -> bool {
        !self.segments.0.is_empty()
    }

    /// A number that changes whenever the queue is read.
    pub(crate) fn last_use(&self) -> u64 {
        self.tick
    }

    pub(super) fn is_over_share(&self) -> bool {
        self.cached > self.cache.limit() / CACHE_PARTS
    }

    /// Evicts what was read longest ago.
    pub(super) fn stay_within_share(&mut self) {
        if !self.is_over_share() {
            return;
        }
        let mut by_age: Vec<(u64, u64)> = self.segments.0.iter().map(|(key, it)| (it.used, *key)).collect();
        by_age.sort_unstable();
        self.cached = self.segments.0.values().map(|it| it.memory()).sum();
        // Down to half, so that this sort is rare.
        for (used, key) in by_age {
            if used == self.tick || self.cached <= self.cache.limit() / CACHE_PARTS / 2 {
                break;
            }
            self.evict(key);
        }
    }

    /// Other queues need the room.
    pub(crate) fn evict_all(&mut self) {
        self.loads.appetite.note_eviction();
        let keys: Vec<u64> = self.segments.0.keys().copied().collect();
        keys.into_iter().for_each(|key| self.evict(key));
        self.cached = self.segments.0.values().map(|it| it.memory()).sum();
    }

    /// Gives up as much of a segment as can be read back.
    pub(super) fn evict(&mut self, key: u64) {
        let Some(segment) = self.segments.0.get_mut(&key) else { return };
        if segment.unsettled > 0 && self.loads.lookups_in(&segment.span()).next().is_some() {
            return;
        }
        let before = segment.memory();
        let after = if segment.is_clean() && segment.locked == 0 {
            self.segments.0.remove(&key);
            if self.loads.running.is_some() {
                self.loads.outdated.push(key);
            }
            0
        } else {
            if key < self.stored_end && segment.replaced.is_none() {
                segment.chunk = None;
            }
            segment.memory()
        };
        self.cached = self.cached.saturating_sub(before - after);
    }
}
