//! Reaching a queue's messages and groups without being one of its consumers.
//!
//! A look at the disk first waits for what has been done so far to get there.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;
use std::time::Instant;

use super::{Destination, Ticket};
use crate::queue::{Effects, Lookup, Queue};
use crate::store::chunk::group_hash;
use crate::store::load::{Index, Load};
use crate::{Delivery, Lock, Refusal, Standing, Timestamp, Verb, Verdict};

/// One read lists this many groups, so that a long list does not hold up other reads.
const GROUPS_PER_READ: usize = 1024;
/// The most that one group's state may hold.
pub(super) const GROUP_STATE_BYTES: usize = 1 << 20;

/// Which messages to look at.
#[derive(Clone, Debug, Default)]
pub struct Peek {
    /// The lowest sequence number.
    pub from: u64,
    /// The most messages.
    pub messages: usize,
    /// No message is added once this many bytes are shown.
    pub bytes: usize,
    /// Only those of this group.
    pub group: Option<String>,
}

/// What a search has found.
#[derive(Debug)]
pub struct Found {
    /// In the order of their numbers.
    pub messages: Vec<Delivery>,
    /// The number to go on from, unless it has seen the last message.
    pub next: Option<u64>,
}

impl Destination {
    pub(super) fn deleted(&self) -> Refusal {
        Refusal::Deleted(self.name().to_owned())
    }

    /// The messages in any state, in the order of their numbers. It locks and changes nothing.
    pub async fn peek(&self, peek: Peek) -> Result<Vec<Delivery>, Refusal> {
        self.host.operate(|state| state.note_use(self.id()));
        Ok(self.search(peek, |_| true, None).await?.messages)
    }

    /// The same for those that `is_meant` picks. It does not count as a use, and stops soon after `deadline`.
    pub async fn search(
        &self,
        peek: Peek,
        is_meant: impl Fn(&Delivery) -> bool,
        deadline: Option<Instant>,
    ) -> Result<Found, Refusal> {
        self.host.synced(self.host.flush()).await;
        let (id, group) = (self.id(), peek.group.as_deref().map(group_hash));
        let index = group.filter(|_| self.settings().requires_group).map_or(Index::All, Index::Group);
        let (mut from, mut bytes, mut shown) = (peek.from, 0, Vec::new());
        while let Some(span) =
            self.with_queue(|queue, _| queue.stored_span(from)).ok_or_else(|| self.deleted())?
        {
            if from > peek.from && deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(Found { messages: shown, next: Some(from) });
            }
            let (load, cache) = (Load::of(span.clone(), index), self.host.services().cache.clone());
            let loaded = self.host.read(move |store| store.load(id, &load, &cache)).await;
            let messages = self.with_queue(|queue, effects| queue.show(&loaded, group, effects.now));
            let messages = messages.ok_or_else(|| self.deleted())?.unwrap_or_else(|damage| {
                self.host.services().fail(damage);
                Vec::new()
            });
            for message in messages.into_iter().filter(|it| it.lock().sequence >= from) {
                if shown.len() >= peek.messages || bytes >= peek.bytes {
                    return Ok(Found { messages: shown, next: Some(message.lock().sequence) });
                }
                if !is_meant(&message) {
                    continue;
                }
                bytes += message.size() as usize;
                shown.push(message.alone(&self.host.services().cache));
            }
            let last = loaded.chunks.last().map_or(0, |stored| stored.span().end);
            from = if loaded.cut_short { last } else { last.max(span.end) };
        }
        Ok(Found { messages: shown, next: None })
    }

    /// Takes leased locks on deferred or scheduled messages: on all of them, or on none.
    pub async fn lock_aside(&self, sequences: &[u64], standing: Standing) -> Result<Vec<Delivery>, Refusal> {
        self.host.operate(|state| state.note_use(self.id()));
        let (mut locked, mut room) = (Vec::<Delivery>::new(), self.host.services().transactions.limit());
        for &sequence in sequences {
            let refusal = match self.lock_one(sequence, standing).await {
                Some(message) => {
                    room = room.saturating_sub(message.size() as usize);
                    locked.push(message.alone(&self.host.services().cache));
                    // A message that is too large by itself could otherwise never be had.
                    if room > 0 || sequences.len() == 1 {
                        continue;
                    }
                    Refusal::OverLimit("one request may ask for an eighth of memory_limit".to_owned())
                }
                None => Refusal::NoMessage { standing: standing.as_str(), sequence },
            };
            let _ =
                self.settle(&locked.iter().map(Delivery::lock).collect::<Vec<_>>(), &Verb::Restore.into());
            return Err(refusal);
        }
        Ok(locked)
    }

    async fn lock_one(&self, sequence: u64, standing: Standing) -> Option<Delivery> {
        self.with_resident(sequence..sequence.saturating_add(1), |queue, effects| {
            queue.lock_aside(sequence, standing, effects.now)
        })
        .await?
    }

    /// Runs an operation while the chunk with the first message of `span` is in memory, unless there is none.
    /// If that has to be read, others of `span` come with it.
    pub(super) async fn with_resident<T>(
        &self,
        span: Range<u64>,
        mut operation: impl FnMut(&mut Queue, &mut Effects) -> T,
    ) -> Option<T> {
        let lookup = Lookup::new(span.start);
        poll_fn(|context| {
            let polled = self.with_queue(|queue, effects| {
                queue
                    .poll_resident(&lookup, span.end, context.waker())
                    .map(|exists| exists.then(|| operation(queue, effects)))
            });
            polled.unwrap_or(Poll::Ready(None))
        })
        .await
    }

    /// Applies the verdict to all of the locks, or to none if one is lost.
    pub fn settle(&self, locks: &[Lock], verdict: &Verdict) -> Result<Ticket, Refusal> {
        let written = verdict.edits.size() * locks.len();
        self.host.operate(|state| {
            state.open.add_bytes(written);
            let settled = state.with_queue(self.id(), |queue, effects| {
                let is_held = locks.iter().all(|lock| !lock.is_enlisted() && queue.holds(*lock));
                is_held.then(|| queue.settle(locks, verdict, effects))
            });
            settled.flatten().map(|_| state.ticket()).ok_or(Refusal::LockLost)
        })
    }

    /// Gives all of the locks a new lease, or none if one is lost. Returns when that runs out.
    pub fn renew(&self, locks: &[Lock]) -> Result<Timestamp, Refusal> {
        self.with_queue(|queue, effects| queue.renew(locks, effects.now)).flatten().ok_or(Refusal::LockLost)
    }

    /// What was last stored for a group.
    pub async fn group_state(&self, group: String) -> Option<Vec<u8>> {
        self.host.synced(self.host.flush()).await;
        let id = self.id();
        self.host.read(move |store| store.group_state(id, &group)).await
    }

    /// A page of the groups that have messages or state; with `since`, of those whose state was set after it.
    pub async fn groups(&self, since: Option<Timestamp>, mut skip: usize, most: usize) -> Vec<String> {
        self.host.synced(self.host.flush()).await;
        let (id, mut next, mut page) = (self.id(), Some(0), Vec::new());
        while let Some(from) = next.filter(|_| page.len() < most) {
            let mut found = self
                .host
                .read(move |store| {
                    let mut found =
                        store.groups_with_state(id, from, GROUPS_PER_READ, since.unwrap_or_default())?;
                    if since.is_none() {
                        found.extend(store.groups_with_messages(id, from, GROUPS_PER_READ)?);
                    }
                    Ok(found)
                })
                .await;
            found.sort_unstable();
            found.dedup();
            found.truncate(GROUPS_PER_READ);
            next = found.get(GROUPS_PER_READ - 1).and_then(|(hash, _)| hash.checked_add(1));
            let skipped = skip.min(found.len());
            skip -= skipped;
            page.extend(found.into_iter().skip(skipped).take(most - page.len()).map(|(_, name)| name));
        }
        page
    }
}
