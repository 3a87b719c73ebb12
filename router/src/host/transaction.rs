//! Sends and settlements that take effect together, in one batch, or not at all.

use super::{Host, Ticket};
use crate::queue::ConsumerId;
use crate::topology::EntityId;
use crate::{Assembled, Charge, Consumer, Destination, Envelope, Lock, Publication, Refusal, Verb, Verdict};

/// While all transactions together are over their budget, one may still grow to this size.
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
}

/// A buffer in memory, of which a crash leaves no trace. Dropping it rolls it back: each message that it
/// holds returns to its place, with a failure counted.
#[derive(Debug)]
pub struct Transaction {
    id: u64,
    host: Host,
    publication: Option<Publication>,
    retirements: Vec<Retirement>,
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
        } else if budget.is_overdrawn() || budget.is_spent() && size > SMALL_TRANSACTION {
            let why = format!("open transactions may hold {limit} bytes together, an eighth of memory_limit");
            self.doom(Refusal::OverLimit(why));
        }
    }

    /// Takes over those of a consumer's locks that still hold, and returns them. They outlive the consumer.
    pub fn retire(&mut self, consumer: &Consumer, locks: &[Lock], verdict: Verdict) -> Vec<Lock> {
        if consumer.is_browsing() {
            return Vec::new();
        }
        let (queue, consumer) = consumer.place();
        let enlist =
            |state: &mut super::State| state.with_queue(queue, |it, effects| it.enlist(locks, effects));
        let locks = self.host.operate(enlist).unwrap_or_default();
        self.retired_bytes += locks.len() * (BYTES_PER_LOCK + verdict.edits.size());
        match self.retirements.last_mut() {
            Some(last) if (last.queue, last.consumer, &last.verdict) == (queue, consumer, &verdict) => {
                last.locks.extend(&locks);
            }
            _ if locks.is_empty() => {}
            _ => {
                self.retired_bytes += size_of::<Retirement>();
                self.retirements.push(Retirement { queue, consumer, locks: locks.clone(), verdict });
            }
        }
        self.recount();
        locks
    }

    /// Ahead of a rollback: gives locks back to the consumer, as if they had never been retired.
    pub fn withdraw(&mut self, consumer: &Consumer, locks: &[Lock]) {
        let (queue, consumer) = consumer.place();
        self.host.operate(|state| state.with_queue(queue, |queue, _| queue.hand_back(locks, consumer)));
    }

    /// Applies all of it, and leaves it empty. After a refusal nothing has changed, and it must be rolled back.
    pub fn commit(&mut self) -> Result<Ticket, Refusal> {
        self.doom.clone().map_or(Ok(()), Err)?;
        if self.publication.is_none() && self.retirements.is_empty() {
            return Ok(Ticket::default());
        }
        let (sealed, _uploads) =
            self.publication.take().unwrap_or_else(|| Publication::new(&self.host)).seal();
        let committed = self.host.operate(|state| {
            for (target, parcels) in &sealed.targets {
                state
                    .refusals(target, parcels)
                    .into_iter()
                    .next()
                    .map_or(Ok(()), |(_, refusal)| Err(refusal))?;
            }
            // Sends first: a settlement may empty a temporary queue, and so delete it.
            state.store(&sealed, true);
            state.open.add_bytes(std::mem::take(&mut self.retired_bytes));
            self.charge.set(0);
            for Retirement { queue, consumer, locks, verdict } in self.retirements.drain(..) {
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
            for Retirement { queue, consumer, locks, .. } in self.retirements.drain(..) {
                state.with_queue(queue, |queue, effects| {
                    queue.discharge(&locks, consumer, &Verb::Fail.into(), effects)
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
