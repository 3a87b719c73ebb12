//! A queue's consumers, and whose turn it is.
//!
//! Consumers pull. Those that found nothing wait in a line; new messages are shared out along it as
//! quotas, so that the quickest to answer its wake-up cannot take them all.
//!
//! Invariant: `allotted` is the sum of the quotas, and whoever has a quota has been woken, or will be
//! when the disk answers.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::task::Waker;

use rustc_hash::FxHashMap;

use super::ledger::{Lane, Places};
use crate::{QueueSettings, Timestamp};

/// A consumer is kept from this many messages that it turned down. Beyond, the oldest may come again.
const MOST_SKIPPED: usize = 65_536;

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct ConsumerId(u32);

impl ConsumerId {
    /// Holds the locks that have outlived their consumers.
    pub(crate) const NOBODY: Self = Self(0);
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Waiting {
    No,
    InLine,
    /// For a load or a commit.
    OnDisk,
}

/// Whether the consumer is being given a message alone, to see if that message is what kills consumers.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Trial {
    None,
    Running {
        sequence: u64,
        until: Timestamp,
    },
    /// It let a trial run out: it settles in batches, and would stall on every one.
    Exempt,
}

/// How a consumer's locks work.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Locking {
    /// They last as long as the consumer, within the queue's `lock_timeout`. Groups stay with it.
    #[default]
    Linked,
    /// They run out unless they are renewed, and outlive the consumer. Groups bind it only where they are required.
    Leased,
    /// It browses: it sees the waiting messages, and takes and changes nothing.
    None,
    /// For a move that cannot happen twice. They never run out, and need no record of how far delivery has got.
    Moving,
}

/// Where a consumer stands with the one group that it reads.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum GroupHold {
    Held { group: u64, until: Timestamp },
    Lapsed,
}

#[derive(Debug)]
pub(super) struct Reader {
    pub(super) waker: Waker,
    pub(super) locking: Locking,
    /// Set if it has claimed a group. It then reads nothing else, and does not wait in the line.
    pub(super) claim: Option<GroupHold>,
    /// It has left behind a message that no claim kept it from.
    pub(super) has_passed_over: bool,
    /// The message that it settled last, and when.
    pub(super) progress: (u64, Timestamp),
    /// It has asked a stream's group for messages, with no filter, and so shares in its keys.
    pub(super) is_member: bool,
    /// Since when such a member has had no credit.
    pub(super) sated_since: Option<Timestamp>,
    /// It let a lock run out. Others go first until then, or until it settles something.
    pub(super) stuck_until: Timestamp,
    waiting: Waiting,
    /// Its credit, when it last asked.
    appetite: u64,
    pub(super) quota: u64,
    /// It is preferred to those of a lower rank, for as long as it has `credit`.
    pub(super) rank: i32,
    pub(super) credit: u64,
    pub(super) held: u32,
    /// Holds every message that it has locked.
    pub(super) held_span: Range<u64>,
    /// When it last went from holding none to holding some.
    pub(super) holding_since: Timestamp,
    pub(super) trial: Trial,
    /// It was given no more because of what it holds, and is woken when it settles something.
    pub(super) is_held_back: bool,
    skipped: BTreeSet<u64>,
    /// For each lane in which it has passed over a message: what it has yet to look at.
    unseen: Vec<(u8, Places)>,
    /// For a browser: a priority or any, and what loads have found empty from where it last waited.
    /// The ledger's ranges are bounded, and may not be able to record that.
    pub(super) gap: (Option<u8>, Range<u64>),
}

impl Reader {
    pub(super) fn is_bound_by_groups(&self, settings: &QueueSettings) -> bool {
        self.locking == Locking::Linked || self.locking == Locking::Leased && settings.requires_group
    }

    pub(super) fn claimed_group(&self) -> Option<u64> {
        match self.claim {
            Some(GroupHold::Held { group, .. }) => Some(group),
            Some(GroupHold::Lapsed) | None => None,
        }
    }

    /// It has yet to look at anything. A queue whose groups can be claimed has one lane.
    pub(super) fn start_afresh(&mut self) {
        self.unseen = vec![(0, Places::everything())];
    }

    /// The first run at or after `from` in which the lane may have something for this consumer.
    pub(super) fn candidates(&self, lane: &Lane, from: u64) -> Option<Range<u64>> {
        match self.unseen.iter().find(|(priority, _)| *priority == lane.priority) {
            _ if lane.ready == 0 => None,
            Some((_, unseen)) => lane.places.common_run(unseen, from),
            None => lane.places.run_from(from),
        }
    }

    pub(super) fn has_candidates(&self, lanes: &[Lane], end: u64) -> bool {
        lanes.iter().any(|lane| self.candidates(lane, 0).is_some_and(|run| run.start < end))
    }

    /// It wants nothing in the lane before `sequence`. If it `refused` a message there, others still may.
    pub(super) fn seen_until(&mut self, priority: u8, sequence: u64, refused: bool) {
        if refused && self.unseen.iter().all(|(lane, _)| *lane != priority) {
            self.unseen.push((priority, Places::everything()));
        }
        self.unseen_in(priority).for_each(|unseen| unseen.remove(0..sequence));
    }

    pub(super) fn unseen_in(&mut self, priority: u8) -> impl Iterator<Item = &mut Places> {
        self.unseen.iter_mut().filter(move |(lane, _)| *lane == priority).map(|(_, unseen)| unseen)
    }

    pub(super) fn skip(&mut self, sequence: u64) {
        self.skipped.insert(sequence);
        if self.skipped.len() > MOST_SKIPPED {
            self.skipped.pop_first();
        }
    }

    pub(super) fn has_skipped(&self, sequence: u64) -> bool {
        self.skipped.contains(&sequence)
    }

    /// Like [`Self::hold`], for a message that is new to it.
    pub(super) fn receive(&mut self, sequence: u64, now: Timestamp) {
        if self.held == 0 {
            self.holding_since = now;
        }
        self.hold(sequence);
    }

    pub(super) fn hold(&mut self, sequence: u64) {
        let span = &self.held_span;
        self.held_span = match self.held {
            0 => sequence..sequence + 1,
            _ => span.start.min(sequence)..span.end.max(sequence + 1),
        };
        self.held += 1;
    }

    pub(super) fn let_go(&mut self, released: u64, wakers: &mut Vec<Waker>) {
        self.held -= 1;
        if matches!(self.trial, Trial::Running { sequence, .. } if sequence == released) {
            self.trial = Trial::None;
        }
        if std::mem::take(&mut self.is_held_back) {
            wakers.push(self.waker.clone());
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Line {
    pub(super) readers: FxHashMap<ConsumerId, Reader>,
    in_line: VecDeque<ConsumerId>,
    on_disk: Vec<ConsumerId>,
    /// Tasks that are no consumers, and wait for a load.
    pub(super) bystanders: Vec<Waker>,
    /// Consumers that wait for a group to claim.
    pub(super) seekers: VecDeque<ConsumerId>,
    /// Once there has been a seeker: holds every ready message whose group may be free.
    pub(super) unclaimed: Option<Places>,
    /// How many new keys have been dealt out.
    pub(super) dealt: usize,
    pub(super) has_ranks: bool,
    /// In a queue with a single consumer, that one.
    pub(super) active: Option<ConsumerId>,
    /// That one gets no more, since another waits to take its place.
    pub(super) is_handing_over: bool,
    pub(super) allotted: u64,
    last_id: u32,
}

impl Line {
    pub(super) fn join(&mut self, waker: Waker, locking: Locking, rank: i32) -> ConsumerId {
        self.has_ranks |= rank != 0;
        // Ends, since far fewer consumers fit in memory than there are ids.
        let id = loop {
            self.last_id = self.last_id.checked_add(1).unwrap_or(1);
            if !self.readers.contains_key(&ConsumerId(self.last_id)) {
                break ConsumerId(self.last_id);
            }
        };
        let reader = Reader {
            waker,
            locking,
            claim: None,
            progress: Default::default(),
            has_passed_over: false,
            is_member: false,
            sated_since: None,
            stuck_until: Timestamp::default(),
            waiting: Waiting::No,
            appetite: 0,
            quota: 0,
            rank,
            credit: 0,
            held: 0,
            held_span: 0..0,
            holding_since: Timestamp::default(),
            trial: Trial::None,
            is_held_back: false,
            skipped: BTreeSet::new(),
            unseen: Vec::new(),
            gap: (None, 0..0),
        };
        self.readers.insert(id, reader);
        id
    }

    /// Takes the consumer out of any wait, and gives up its quota. Returns how many it may have now.
    pub(super) fn step_out(&mut self, id: ConsumerId, available: u64) -> u64 {
        let Some(reader) = self.readers.get_mut(&id) else { return 0 };
        match std::mem::replace(&mut reader.waiting, Waiting::No) {
            Waiting::No => {}
            Waiting::InLine => self.in_line.retain(|other| *other != id),
            Waiting::OnDisk => self.on_disk.retain(|other| *other != id),
        }
        let quota = std::mem::take(&mut reader.quota);
        self.allotted -= quota;
        if self.allotted == 0 { u64::MAX } else { quota.max(available.saturating_sub(self.allotted)) }
    }

    /// Where the consumer stands in the line, counted from the back.
    pub(super) fn place(&self, id: ConsumerId) -> Option<usize> {
        let reader = self.readers.get(&id)?;
        (reader.waiting == Waiting::InLine)
            .then(|| self.in_line.iter().rev().position(|other| *other == id))?
    }

    /// Joins the line, with `behind` others after it.
    pub(super) fn wait_in_line(&mut self, id: ConsumerId, appetite: u64, behind: usize) {
        if let Some(reader) = self.readers.get_mut(&id) {
            (reader.waiting, reader.appetite) = (Waiting::InLine, appetite);
            self.in_line.insert(self.in_line.len().saturating_sub(behind), id);
        }
    }

    /// The other members that wait for messages, and have credit for more keys.
    pub(super) fn hungry_members(&self, but: ConsumerId) -> Vec<(ConsumerId, u64)> {
        let waits = |reader: &Reader| reader.is_member && (reader.waiting != Waiting::No || reader.quota > 0);
        let others = self.readers.iter().filter(|(id, reader)| **id != but && waits(reader));
        others.map(|(id, reader)| (*id, reader.appetite.max(1))).collect()
    }

    /// How many more messages the consumers that take everything have asked for.
    pub(super) fn open_credit(&self) -> u64 {
        let takers = self
            .readers
            .values()
            .filter(|it| it.unseen.is_empty() && !it.is_held_back && it.locking != Locking::Moving);
        takers.map(|reader| reader.credit.min(super::take::MOST_HELD.into())).sum()
    }

    pub(super) fn quota(&self, id: ConsumerId) -> u64 {
        self.readers.get(&id).map_or(0, |reader| reader.quota)
    }

    /// It keeps `quota`: otherwise the first consumer to hear from the disk would take every share.
    pub(super) fn wait_on_disk(&mut self, id: ConsumerId, quota: u64) {
        if let Some(reader) = self.readers.get_mut(&id) {
            (reader.waiting, reader.quota) = (Waiting::OnDisk, quota);
            self.allotted += quota;
            self.on_disk.push(id);
        }
    }

    /// It is about to ask again.
    pub(super) fn keep_quota(&mut self, id: ConsumerId, quota: u64) {
        if let Some(reader) = self.readers.get_mut(&id) {
            reader.quota = quota;
            self.allotted += quota;
        }
    }

    /// What consumers have passed over may be for them after all.
    pub(super) fn look_again(&mut self) {
        self.readers
            .values_mut()
            .filter(|reader| reader.claim.is_none())
            .for_each(|reader| reader.unseen.clear());
        self.unclaimed = None;
    }

    /// A load or a commit has finished.
    pub(super) fn disk_answered(&mut self, wakers: &mut Vec<Waker>) {
        wakers.append(&mut self.bystanders);
        for id in self.on_disk.drain(..) {
            if let Some(reader) = self.readers.get_mut(&id) {
                reader.waiting = Waiting::No;
                wakers.push(reader.waker.clone());
            }
        }
    }

    /// Shares out the `available` messages before `end` that nobody has a quota for.
    pub(super) fn allot(&mut self, available: u64, lanes: &[Lane], end: u64, wakers: &mut Vec<Waker>) {
        if let Some(seeker) = self.seekers.front().and_then(|id| self.readers.get(id))
            && lanes.iter().any(|lane| self.first_unclaimed(lane).is_some_and(|run| run.start < end))
        {
            wakers.push(seeker.waker.clone());
        }
        let mut spare = available.saturating_sub(self.allotted);
        let mut at = 0;
        if self.has_ranks {
            self.in_line.make_contiguous().sort_by_key(|id| Reverse(self.readers.get(id).map(|it| it.rank)));
        }
        while spare > 0
            && let Some(reader) = self.in_line.get(at).and_then(|id| self.readers.get(id))
        {
            let (rank, rest) = (reader.rank, self.in_line.range(at..));
            let theirs = spare.saturating_sub(self.reserved_above(rank, lanes, end));
            if theirs == 0 || !reader.has_candidates(lanes, end) {
                at += 1;
                continue;
            }
            let peers = if self.has_ranks {
                rest.take_while(|id| self.readers.get(id).is_some_and(|it| it.rank == rank)).count()
            } else {
                rest.len()
            };
            let Some(reader) = self.readers.get_mut(&self.in_line[at]) else { break };
            reader.quota = theirs.div_ceil(peers as u64).min(reader.appetite);
            reader.waiting = Waiting::No;
            spare -= reader.quota;
            self.allotted += reader.quota;
            wakers.push(reader.waker.clone());
            self.in_line.remove(at);
        }
    }

    pub(super) fn first_unclaimed(&self, lane: &Lane) -> Option<Range<u64>> {
        match &self.unclaimed {
            _ if lane.ready == 0 => None,
            Some(unclaimed) => lane.places.common_run(unclaimed, 0),
            None => lane.places.run_from(0),
        }
    }

    /// Messages of a group are ready again, perhaps behind where some consumers have looked.
    pub(super) fn returned(&mut self, priority: u8, span: Range<u64>, group: u64, wakers: &mut Vec<Waker>) {
        self.unclaimed.iter_mut().for_each(|unclaimed| unclaimed.insert(span.clone()));
        for reader in self.readers.values_mut() {
            if reader.claimed_group() == Some(group) {
                wakers.push(reader.waker.clone());
            } else if reader.claim.is_some() {
                continue;
            }
            reader.unseen_in(priority).for_each(|unseen| unseen.insert(span.clone()));
        }
    }

    /// Nothing lies in `span`, in one lane or in any.
    pub(super) fn forget(&mut self, priority: Option<u8>, span: &Range<u64>) {
        self.unclaimed.iter_mut().for_each(|unclaimed| unclaimed.remove(span.clone()));
        let applies = |lane: Option<u8>| priority.is_none() || priority == lane;
        for Reader { unseen, gap: (pass, gap), .. } in self.readers.values_mut() {
            for (_, unseen) in unseen.iter_mut().filter(|(lane, _)| applies(Some(*lane))) {
                unseen.remove(span.clone());
            }
            if applies(*pass) && span.contains(&gap.end) {
                gap.end = span.end;
            }
        }
    }
}
