//! Going through a whole queue to purge or redrive, one chunk at a time, while traffic goes on.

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
    /// Only those that this picks.
    pub is_meant: F,
}

impl<F: Fn(&Delivery) -> bool> Selection<F> {
    /// Every message that `is_meant` picks.
    pub fn of(is_meant: F) -> Self {
        Self { from: 0, until: u64::MAX, most: u64::MAX, is_meant }
    }
}

impl Destination {
    /// The number that its next message will get.
    pub fn next_sequence(&self) -> u64 {
        self.with_queue(|queue, _| queue.next_sequence()).unwrap_or(0)
    }

    /// Removes messages unread, and returns how many once that is on disk.
    pub async fn purge(&self, selection: Selection<impl Fn(&Delivery) -> bool>) -> Result<u64, Refusal> {
        self.sweep(selection, |messages| {
            self.settle(&messages.iter().map(Delivery::lock).collect::<Vec<_>>(), &Verb::Purge.into())?;
            Ok(messages.len() as u64)
        })
        .await
    }

    /// Moves messages from this dead-letter queue to the tail of the one queue where they died, with their
    /// counts started afresh. Returns how many, once that is on disk. It stops at a refusal.
    pub async fn redrive(&self, selection: Selection<impl Fn(&Delivery) -> bool>) -> Result<u64, Refusal> {
        let Role::DeadLetters { parent } = self.identity.definition().role else {
            return Err(Refusal::NotAllowed(format!("'{}' is not a dead-letter queue", self.name())));
        };
        let parent = self.host.operate(|state| {
            state.entities.contains_key(&parent).then(|| self.host.destination(state, parent))
        });
        let parent = parent.ok_or_else(|| self.deleted())?;
        let causes = [dead_letter::REASON, dead_letter::DESCRIPTION, dead_letter::SOURCE];
        let edits = Edits {
            annotations: causes.into_iter().map(|name| (name, Edits::removal())).collect(),
            ..Edits::default()
        };
        let passing = Passing { edits, is_known: true, ..Passing::default() };
        self.sweep(selection, |messages| {
            let (mut moving, count) = (Move::new(self, true), messages.len() as u64);
            messages
                .into_iter()
                .for_each(|message| moving.push(message, Ok(&parent), &passing, Verb::Restore));
            match moving.finish() {
                (moved, _) if moved == count => Ok(moved),
                (_, refusal) => Err(refusal.unwrap_or_else(|| {
                    Refusal::NotAllowed(format!("'{}' refuses a message", parent.name()))
                })),
            }
        })
        .await
    }

    async fn sweep(
        &self,
        selection: Selection<impl Fn(&Delivery) -> bool>,
        mut act: impl FnMut(Vec<Delivery>) -> Result<u64, Refusal>,
    ) -> Result<u64, Refusal> {
        if self.kind() == Some(EntityKind::Stream) {
            return Err(Refusal::NotAllowed(format!(
                "'{}' is a stream: only its retention removes messages",
                self.name()
            )));
        }
        self.host.synced(self.host.flush()).await;
        let Selection { mut from, until, most, is_meant } = selection;
        let until =
            until.min(self.with_queue(|queue, _| queue.next_sequence()).ok_or_else(|| self.deleted())?);
        let (mut done, mut chunks, mut earlier) = (0, 0, Ticket::default());
        while let Some(first) = self
            .with_queue(|queue, _| queue.next_visible(from))
            .flatten()
            .filter(|it| *it < until && done < most)
        {
            let free = self.with_resident(first..until, |queue, _| queue.unlocked_from(first)).await;
            let (mut messages, end) = free.unwrap_or((Vec::new(), first + 1));
            from = end;
            messages.retain(|message| message.lock().sequence < until && is_meant(message));
            messages.truncate((most - done).try_into().unwrap_or(usize::MAX));
            let locked = self.with_resident(first..until, |queue, effects| {
                messages
                    .iter()
                    .filter_map(|it| queue.lock_aside(it.lock().sequence, it.standing(), effects.now))
                    .collect()
            });
            done += act(locked.await.unwrap_or_default())?;
            chunks += 1;
            if chunks % CHUNKS_PER_COMMIT == 0 {
                self.host.synced(std::mem::replace(&mut earlier, self.host.flush())).await;
            }
        }
        self.host.synced(self.host.flush()).await;
        Ok(done)
    }
}
