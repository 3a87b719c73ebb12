//! Which consumer each message group is with. A group is known by the hash of its id.
//!
//! Invariant: while any message of a group is locked, no other consumer gets one of that group.

use std::collections::{BTreeSet, HashMap};

use super::line::ConsumerId;
use super::segment::Segment;
use crate::Timestamp;

/// Beyond this many groups that hold no message, all such groups are forgotten, and may move.
const MOST_IDLE: usize = 65_536;
/// With this many groups waiting to try a message again, the whole queue waits with the next.
const MOST_PAUSED: usize = 65_536;

/// Beyond this many messages that were taken out of their groups, the oldest may rejoin theirs.
const MOST_STRAYS: usize = 65_536;

/// The hash of a message that is in no group.
pub(super) const UNGROUPED: u64 = 0;

#[derive(Debug)]
struct Owner {
    /// Nobody, once the consumer has left while some of the group is still locked.
    consumer: ConsumerId,
    /// Its locks, and one more if the consumer has claimed the group.
    held: u32,
    /// It gets the group as soon as nothing is held, and the consumer gets no more of it.
    heir: Option<ConsumerId>,
}

#[derive(Debug, Default)]
pub(super) struct Groups {
    owners: HashMap<u64, Owner>,
    busy: usize,
    /// Kept here, since a slot that is read back from disk has its group again.
    strays: BTreeSet<u64>,
    pub(super) has_freed: bool,
    /// Groups whose first message waits to be tried again, with the rest behind it.
    paused: HashMap<u64, Timestamp>,
    resumptions: BTreeSet<(Timestamp, u64)>,
}

impl Groups {
    /// The group that a message counts as being in, given the one that it was sent with.
    pub(super) fn of(&self, sequence: u64, group: u64) -> u64 {
        if group == UNGROUPED || self.strays.contains(&sequence) { UNGROUPED } else { group }
    }

    /// Takes out a message that its group's consumer has skipped: no other could have it otherwise.
    pub(super) fn exempt(&mut self, sequence: u64, group: u64) {
        if group != UNGROUPED && self.strays.insert(sequence) && self.strays.len() > MOST_STRAYS {
            self.strays.pop_first();
        }
    }

    /// The message has left the queue.
    pub(super) fn forget(&mut self, sequence: u64) {
        self.strays.remove(&sequence);
    }

    pub(super) fn admits(&self, group: u64, consumer: ConsumerId) -> bool {
        group == UNGROUPED
            || self.owners.get(&group).is_none_or(|owner| owner.consumer == consumer && owner.heir.is_none())
                && !self.is_paused(group)
    }

    pub(super) fn owner(&self, group: u64) -> Option<ConsumerId> {
        self.owners.get(&group).map(|owner| owner.consumer)
    }

    pub(super) fn is_busy(&self, group: u64) -> bool {
        self.owners.get(&group).is_some_and(|owner| owner.held > 0)
    }

    /// Counts one more hold. A group that had none goes to `consumer`.
    pub(super) fn hold(&mut self, group: u64, consumer: ConsumerId) {
        let owner = self.owners.entry(group).or_insert(Owner { consumer, held: 0, heir: None });
        if owner.held == 0 {
            owner.consumer = consumer;
            self.busy += 1;
        }
        owner.held += 1;
    }

    pub(super) fn let_go(&mut self, group: u64) {
        let Some(owner) = self.owners.get_mut(&group) else { return };
        owner.held -= 1;
        if owner.held == 0 {
            self.busy -= 1;
            if let Some(heir) = owner.heir.take() {
                (owner.consumer, self.has_freed) = (heir, true);
            } else if owner.consumer == ConsumerId::NOBODY {
                self.owners.remove(&group);
                self.has_freed = true;
            } else if self.owners.len() > self.busy + MOST_IDLE {
                self.owners.retain(|_, owner| owner.held > 0);
                self.has_freed = true;
            }
        }
    }

    /// Gives a group that has no owner to `consumer`.
    pub(super) fn assign(&mut self, group: u64, consumer: ConsumerId) {
        self.owners.insert(group, Owner { consumer, held: 0, heir: None });
    }

    /// Has one in `members` of the groups move to a new member, each as soon as none of it is held.
    pub(super) fn share_with(&mut self, newcomer: ConsumerId, members: usize) {
        let mut owners: Vec<_> = self.owners.values_mut().collect();
        owners.sort_unstable_by_key(|owner| owner.heir.unwrap_or(owner.consumer));
        for owner in
            owners.into_iter().skip(members - 1).step_by(members).filter(|owner| owner.consumer != newcomer)
        {
            if owner.held > 0 {
                owner.heir = Some(newcomer);
            } else {
                (owner.consumer, self.has_freed) = (newcomer, true);
            }
        }
    }

    /// Ends a claim. The caller sees to it that others look again at what the claimant had not taken.
    pub(super) fn release(&mut self, group: u64) {
        let Some(owner) = self.owners.get_mut(&group) else { return };
        (owner.consumer, owner.held) = (ConsumerId::NOBODY, owner.held - 1);
        if owner.held == 0 {
            self.owners.remove(&group);
            self.busy -= 1;
        }
    }

    pub(super) fn leave(&mut self, consumer: ConsumerId) {
        let before = self.owners.len();
        self.has_freed |= self.owners.values().any(|owner| owner.heir == Some(consumer));
        self.owners.retain(|_, owner| {
            owner.heir.take_if(|heir| *heir == consumer);
            if owner.consumer == consumer {
                owner.consumer = ConsumerId::NOBODY;
            }
            owner.consumer != ConsumerId::NOBODY || owner.held > 0
        });
        self.has_freed |= self.owners.len() < before;
        self.owners.shrink_to(2 * self.owners.len());
    }

    /// Whether a group has lost its owner since this was last asked. Every consumer must then look again
    /// at what it passed over, before it takes anything, or it could start the group in the middle.
    pub(super) fn take_freed(&mut self) -> bool {
        std::mem::take(&mut self.has_freed)
    }

    /// Returns false if there is no room to remember it.
    pub(super) fn pause(&mut self, group: u64, until: Timestamp) -> bool {
        if self.paused.len() < MOST_PAUSED && !self.paused.contains_key(&group) {
            self.paused.insert(group, until);
            self.resumptions.insert((until, group));
        }
        self.paused.contains_key(&group)
    }

    /// A message leaves unread. If its group was waiting for it, the pause is over.
    pub(super) fn stop_waiting_for(&mut self, segment: &Segment, sequence: u64) {
        let group = segment.group(sequence);
        if segment.note(sequence).is_some_and(|note| note.retry_at.is_some())
            && let Some(until) = self.paused.get_mut(&group)
        {
            self.resumptions.remove(&(std::mem::take(until), group));
            self.resumptions.insert((*until, group));
        }
    }

    pub(super) fn is_paused(&self, group: u64) -> bool {
        self.paused.contains_key(&group)
    }

    pub(super) fn next_resumption(&self) -> Option<Timestamp> {
        self.resumptions.first().map(|(time, _)| *time)
    }

    /// The next group whose pause is over.
    pub(super) fn resume(&mut self, now: Timestamp) -> Option<u64> {
        self.next_resumption().filter(|time| *time <= now)?;
        let (_, group) = self.resumptions.pop_first()?;
        self.paused.remove(&group);
        self.has_freed = true;
        Some(group)
    }
}
