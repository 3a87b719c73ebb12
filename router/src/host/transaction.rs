//! Sends and settlements that take effect together, in one batch, or not at all.

use super::inspect::GROUP_STATE_BYTES;
use super::{Host, Ticket};
use crate::queue::ConsumerId;
use crate::topology::EntityId;
use crate::{Assembled, Charge, Consumer, Destination, Envelope, Lock, Publication, Refusal, Verb, Verdict};

/// While all transactions together are at twice what one may hold, each may still grow to this size.
const SMALL_TRANSACTION: usize = 256 << 10;
/// What an enlisted lock is counted as, with the state that it keeps in memory.
const BYTES_PER_LOCK: usize = 64;

/// Locks that a transaction holds, and what a commit does with them.
#[derive(Debug)]
struct Retirement {
    queue: EntityId,
    consumer: ConsumerId,
    locks: Vec<Lock>,
    verdict: Verdict,
    /// A rollback leaves them locked, instead of counting a failure.
    keeps_locks: bool,
}

/// What became of locks that were to join a transaction.
#[derive(Debug, Default)]
pub struct Retired {
    /// Those that it has taken over. They outlive their consumer.
    pub locks: Vec<Lock>,
    /// The positions of those that no longer held. If there are any, it cannot commit.
    pub lost: Vec<usize>,
}

/// A buffer in memory, of which a crash leaves no trace. Dropping it rolls it back: each message that it
/// holds returns to its place, with a failure counted.
#[derive(Debug)]
pub struct Transaction {
    id: u64,
    host: Host,
    publication: Option<Publication>,
    retirements: Vec<Retirement>,
    group_states: Vec<(EntityId, String, Option<Vec<u8>>)>,
    retired_bytes: usize,
    charge: Charge,
    /// Why it can no longer commit.
    doom: Option<Refusal>,
}

impl Transaction {
    /// An empty one. It costs no disk write.
    pub fn new(host: &Host) -> Self {
        let charge = host.services().transactions.charge(0);
        Self {
            id: host.services().new_id(),
            host: host.clone(),
            publication: None,
            retirements: Vec::new(),
            group_states: Vec::new(),
            retired_bytes: 0,
            charge,
            doom: None,
        }
    }

    /// Never reused, not even after a restart, and never zero.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Adds a send. After a refusal the transaction cannot commit.
    pub fn push(&mut self, to: &Destination, message: Assembled, envelope: &Envelope) -> Result<(), Refusal> {
        if self.doom.is_none() {
            let publication = self.publication.get_or_insert_with(|| Publication::new(&self.host));
            match publication.push(to, message, envelope) {
                Ok(_) => self.recount(),
                Err(refusal) => self.doom(refusal),
            }
        }
        self.doom.clone().map_or(Ok(()), Err)
    }

    /// Whether it holds so much more than it may that it should take on nothing further.
    pub fn is_overrun(&self) -> bool {
        self.retired_bytes > self.charge.budget().limit()
    }

    /// Some of its work was refused, so a commit must fail. The first reason stands.
    pub fn doom(&mut self, refusal: Refusal) {
        self.doom.get_or_insert(refusal);
        self.publication = None;
        self.charge.set(self.retired_bytes);
    }

    fn recount(&mut self) {
        self.charge.set(self.retired_bytes + self.publication.as_ref().map_or(0, Publication::size));
        let (size, budget) = (self.charge.bytes(), self.charge.budget());
        let limit = budget.limit();
        if size > limit {
            let why = format!("a transaction may hold {limit} bytes, an eighth of memory_limit");
            self.doom(Refusal::OverLimit(why));
        } else if budget.is_overdrawn() && (size > SMALL_TRANSACTION || budget.used() > 3 * limit) {
            let why =
                format!("open transactions may hold {} bytes together, a quarter of memory_limit", 2 * limit);
            self.doom(Refusal::OverLimit(why));
        }
    }

    /// Adds the settlement of a consumer's locks. With `keeps_locks`, a rollback gives them back to it.
    pub fn retire(
        &mut self,
        consumer: &Consumer,
        locks: &[Lock],
        verdict: Verdict,
        keeps_locks: bool,
    ) -> Retired {
        if consumer.is_browsing() {
            return Retired::default();
        }
        self.enlist(consumer.place(), locks, verdict, keeps_locks)
    }

    /// The same for leased locks, whoever took them. With `keeps_locks`, a rollback lets their leases run on.
    pub fn retire_leased(
        &mut self,
        queue: &Destination,
        locks: &[Lock],
        verdict: Verdict,
        keeps_locks: bool,
    ) -> Retired {
        self.enlist((queue.id(), ConsumerId::NOBODY), locks, verdict, keeps_locks)
    }

    fn enlist(
        &mut self,
        (queue, consumer): (EntityId, ConsumerId),
        locks: &[Lock],
        verdict: Verdict,
        keeps_locks: bool,
    ) -> Retired {
        let enlist =
            |state: &mut super::State| state.with_queue(queue, |it, effects| it.enlist(locks, effects));
        let (locks, lost) = self.host.operate(enlist).unwrap_or_default();
        self.retired_bytes += locks.len() * (BYTES_PER_LOCK + verdict.edits.size());
        match self.retirements.last_mut() {
            Some(last)
                if (last.queue, last.consumer, &last.verdict, last.keeps_locks)
                    == (queue, consumer, &verdict, keeps_locks) =>
            {
                last.locks.extend(&locks);
            }
            _ if locks.is_empty() => {}
            _ => {
                self.retired_bytes += size_of::<Retirement>();
                self.retirements.push(Retirement {
                    queue,
                    consumer,
                    locks: locks.clone(),
                    verdict,
                    keeps_locks,
                });
            }
        }
        if !lost.is_empty() {
            self.doom(Refusal::LockLost);
        }
        self.recount();
        Retired { locks, lost }
    }

    /// Adds a change to the state of the group that a consumer has claimed. `None` clears it.
    pub fn set_group_state(&mut self, claimant: &Consumer, state: Option<Vec<u8>>) -> Result<(), Refusal> {
        let size = state.as_ref().map_or(0, Vec::len);
        match claimant.claimed_until().and(claimant.group().ok_or(Refusal::GroupLost)) {
            Ok(_) if size > GROUP_STATE_BYTES => {
                self.doom(Refusal::OverLimit(format!("a group's state may have {GROUP_STATE_BYTES} bytes")));
            }
            Ok(_) if self.doom.is_some() => {}
            Ok(group) => {
                self.retired_bytes += BYTES_PER_LOCK + group.len() + size;
                self.group_states.push((claimant.source().id(), group.to_owned(), state));
                self.recount();
            }
            Err(refusal) => self.doom(refusal),
        }
        self.doom.clone().map_or(Ok(()), Err)
    }

    /// Ahead of a rollback: gives locks back to the consumer, as if they had never been retired.
    pub fn withdraw(&mut self, consumer: &Consumer, locks: &[Lock]) {
        let (queue, consumer) = consumer.place();
        self.host.operate(|state| state.with_queue(queue, |queue, _| queue.hand_back(locks, consumer)));
    }

    /// Applies all of it, and leaves it empty. After a refusal nothing has changed, and it must be rolled back.
    pub fn commit(&mut self) -> Result<Ticket, Refusal> {
        self.doom.clone().map_or(Ok(()), Err)?;
        if self.publication.is_none() && self.retirements.is_empty() && self.group_states.is_empty() {
            return Ok(Ticket::default());
        }
        let (mut sealed, _uploads) =
            self.publication.take().unwrap_or_else(|| Publication::new(&self.host)).seal();
        let committed = self.host.operate(|state| {
            let screening = state.screen(&mut sealed, state.disk_refusal());
            screening.refusals().into_iter().next().map_or(Ok(()), |(_, refusal)| Err(refusal))?;
            for (queue, group, value) in
                self.group_states.drain(..).filter(|it| state.entities.contains_key(&it.0))
            {
                state.open.batch.set_group_state(queue, &group, value.as_deref(), state.effects.now);
            }
            // Sends first: a settlement may empty a temporary queue, and so delete it.
            state.store(&sealed, &screening, true);
            state.open.add_bytes(std::mem::take(&mut self.retired_bytes));
            self.charge.set(0);
            for Retirement { queue, consumer, locks, verdict, .. } in self.retirements.drain(..) {
                state
                    .with_queue(queue, |queue, effects| queue.discharge(&locks, consumer, &verdict, effects));
            }
            Ok(state.ticket())
        });
        committed.inspect_err(|refusal: &Refusal| self.doom(refusal.clone()))
    }

    /// Rolls it back. The ticket covers the failures that this counts.
    pub fn roll_back(mut self) -> Ticket {
        if self.retirements.is_empty() {
            return Ticket::default();
        }
        self.return_messages();
        self.host.flush()
    }

    fn return_messages(&mut self) {
        self.host.operate(|state| {
            for Retirement { queue, consumer, locks, keeps_locks, .. } in self.retirements.drain(..) {
                state.with_queue(queue, |queue, effects| {
                    if keeps_locks {
                        queue.hand_back(&locks, consumer);
                    }
                    queue.discharge(&locks, consumer, &Verb::Fail.into(), effects);
                });
            }
        });
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.retirements.is_empty() {
            self.return_messages();
        }
    }
}
