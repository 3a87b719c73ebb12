//! Which consumer each message group is with. A group is known by the hash of its id.
//!
//! Invariant: while any message of a group is locked, no other consumer gets one of that group.

use std::collections::{BTreeSet, HashMap};

use super::line::ConsumerId;

/// Beyond this many groups that hold no message, all such groups are forgotten, and may move.
const MOST_IDLE: usize = 65_536;

/// Beyond this many messages that were taken out of their groups, the oldest may rejoin theirs.
const MOST_STRAYS: usize = 65_536;

/// The hash of a message that is in no group.
const UNGROUPED: u32 = 0;

#[derive(Debug)]
struct Owner {
    /// Nobody, once the consumer has left while a transaction still holds some of the group.
    consumer: ConsumerId,
    held: u32,
}

#[derive(Debug, Default)]
pub(super) struct Groups {
    owners: HashMap<u32, Owner>,
    busy: usize,
    /// Kept here, since a slot that is read back from disk has its group again.
    strays: BTreeSet<u64>,
    pub(super) has_freed: bool,
}

impl Groups {
    /// The group that a message counts as being in, given the one that it was sent with.
    pub(super) fn of(&self, sequence: u64, group: u32) -> u32 {
        if group == UNGROUPED || self.strays.contains(&sequence) { UNGROUPED } else { group }
    }

    /// Takes out a message that its group's consumer has skipped: no other could have it otherwise.
    pub(super) fn exempt(&mut self, sequence: u64, group: u32) {
        if group != UNGROUPED && self.strays.insert(sequence) && self.strays.len() > MOST_STRAYS {
            self.strays.pop_first();
        }
    }

    /// The message has left the queue.
    pub(super) fn forget(&mut self, sequence: u64) {
        self.strays.remove(&sequence);
    }

    pub(super) fn admits(&self, group: u32, consumer: ConsumerId) -> bool {
        group == UNGROUPED || self.owners.get(&group).is_none_or(|owner| owner.consumer == consumer)
    }

    pub(super) fn hold(&mut self, group: u32, consumer: ConsumerId) {
        if group != UNGROUPED {
            let owner = self.owners.entry(group).or_insert(Owner { consumer, held: 0 });
            self.busy += usize::from(owner.held == 0);
            owner.held += 1;
        }
    }

    pub(super) fn let_go(&mut self, group: u32) {
        let Some(owner) = self.owners.get_mut(&group).filter(|_| group != UNGROUPED) else { return };
        owner.held -= 1;
        if owner.held == 0 {
            self.busy -= 1;
            if owner.consumer == ConsumerId::NOBODY {
                self.owners.remove(&group);
                self.has_freed = true;
            } else if self.owners.len() > self.busy + MOST_IDLE {
                self.owners.retain(|_, owner| owner.held > 0);
                self.has_freed = true;
            }
        }
    }

    pub(super) fn leave(&mut self, consumer: ConsumerId) {
        let before = self.owners.len();
        self.owners.retain(|_, owner| {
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
}
