//! Going through a whole queue to purge or redrive, one chunk at a time, while traffic goes on.

use std::ops::Range;
use std::time::Instant;

use super::forward::Move;
use super::{Destination, Ticket};
use crate::message::Passing;
use crate::topology::Role;
use crate::{Delivery, Edits, EntityKind, Refusal, Verb, dead_letter};

/// A sweep waits for the disk after this many chunks, which also gives other tasks their turn.
const CHUNKS_PER_COMMIT: u32 = 16;

/// Which messages a sweep is for. It passes over those that are locked, and those that come after its start.
pub struct Selection<F> {
    /// From this sequence number on.
    pub from: u64,
    /// Up to this one, and without it.
    pub until: u64,
    /// At most this many.
    pub most: u64,
    /// It stops soon after this.
    pub deadline: Option<Instant>,
    /// Only those that this picks.
    pub is_meant: F,
}

impl<F: Fn(&Delivery) -> bool> Selection<F> {
    /// Every message that `is_meant` picks.
    pub fn of(is_meant: F) -> Self {
        Self { from: 0, until: u64::MAX, most: u64::MAX, deadline: None, is_meant }
    }
}

/// What a sweep has done. It is on disk.
#[derive(Debug, Default)]
pub struct Swept {
    /// How many messages it has removed or moved.
    pub count: u64,
    /// The numbers that it had no time for.
    pub rest: Option<Range<u64>>,
    /// What stopped it early.
    pub refusal: Option<Refusal>,
}

impl Swept {
    /// The count, unless it was refused.
    pub fn result(self) -> Result<u64, Refusal> {
        self.refusal.map_or(Ok(self.count), Err)
    }
}

impl From<Refusal> for Swept {
    fn from(refusal: Refusal) -> Self {
        Self { refusal: Some(refusal), ..Self::default() }
    }
}

impl Destination {
    /// The number that its next message will get.
    pub fn next_sequence(&self) -> u64 {
        self.with_queue(|queue, _| queue.next_sequence()).unwrap_or(0)
    }

    /// Removes messages unread.
    pub async fn purge(&self, selection: Selection<impl Fn(&Delivery) -> bool>) -> Swept {
        self.sweep(selection, |messages| {
            match self.settle(&messages.iter().map(Delivery::lock).collect::<Vec<_>>(), &Verb::Purge.into()) {
                Ok(_) => (messages.len() as u64, None),
                Err(refusal) => (0, Some(refusal)),
            }
        })
        .await
    }

    /// Moves messages from this dead-letter queue to the tail of the one queue where they died, with their
    /// counts started afresh. It stops at a refusal.
    pub async fn redrive(&self, selection: Selection<impl Fn(&Delivery) -> bool>) -> Swept {
        let Role::DeadLetters { parent } = self.identity.definition().role else {
            return Refusal::NotAllowed(format!("'{}' is not a dead-letter queue", self.name())).into();
        };
        let parent = self.host.operate(|state| {
            state.entities.contains_key(&parent).then(|| self.host.destination(state, parent))
        });
        let Some(parent) = parent else { return self.deleted().into() };
        let causes = [dead_letter::REASON, dead_letter::DESCRIPTION, dead_letter::SOURCE];
        let edits = Edits {
            annotations: causes.into_iter().map(|name| (name, Edits::removal())).collect(),
            ..Edits::default()
        };
        let passing = Passing { edits, is_known: true, ..Passing::default() };
        self.sweep(selection, |messages| {
            let (mut moving, count) = (Move::new(self, true), messages.len() as u64);
            moving.heeds_overflow = false;
            messages
                .into_iter()
                .for_each(|message| moving.push(message, Ok(&parent), &passing, Verb::Restore));
            let (moved, refusal) = moving.finish();
            let unnamed = || Refusal::NotAllowed(format!("'{}' refuses a message", parent.name()));
            (moved, (moved < count).then(|| refusal.unwrap_or_else(unnamed)))
        })
        .await
    }

    async fn sweep(
        &self,
        selection: Selection<impl Fn(&Delivery) -> bool>,
        mut act: impl FnMut(Vec<Delivery>) -> (u64, Option<Refusal>),
    ) -> Swept {
        if self.kind() == Some(EntityKind::Stream) {
            let why = format!("'{}' is a stream: only its retention removes messages", self.name());
            return Refusal::NotAllowed(why).into();
        }
        self.host.synced(self.host.flush()).await;
        let Selection { mut from, until, most, deadline, is_meant } = selection;
        let Some(until) = self.with_queue(|queue, _| queue.next_sequence().min(until)) else {
            return self.deleted().into();
        };
        let (mut swept, mut chunks, mut earlier) = (Swept::default(), 0, Ticket::default());
        while let Some(first) = self
            .with_queue(|queue, _| queue.next_visible(from))
            .flatten()
            .filter(|it| *it < until && swept.count < most && swept.refusal.is_none())
        {
            if chunks > 0 && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                swept.rest = Some(first..until);
                break;
            }
            let free = self.with_resident(first..until, |queue, _| queue.unlocked_from(first)).await;
            let (mut messages, end) = free.unwrap_or((Vec::new(), first + 1));
            from = end;
            messages.retain(|message| message.lock().sequence < until && is_meant(message));
            messages.truncate((most - swept.count).try_into().unwrap_or(usize::MAX));
            let locked = self.with_resident(first..until, |queue, effects| {
                messages
                    .iter()
                    .filter_map(|it| queue.lock_aside(it.lock().sequence, it.standing(), effects.now))
                    .collect()
            });
            let (count, refusal) = act(locked.await.unwrap_or_default());
            (swept.count, swept.refusal) = (swept.count + count, refusal);
            chunks += 1;
            if chunks % CHUNKS_PER_COMMIT == 0 {
                self.host.synced(std::mem::replace(&mut earlier, self.host.flush())).await;
            }
        }
        self.host.synced(self.host.flush()).await;
        swept
    }
}
