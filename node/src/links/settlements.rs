//! Consumers' outcomes, gathered so that a run of equal ones is one call into the router.

use std::collections::HashSet;

use amqp10_codec::{AmqpError, DeliveryState, DeliveryStateRef, Role};
use amqp10_router::{Lock, Refusal, Ticket};
use fe2o3_amqp_types::definitions::AmqpError::ResourceLimitExceeded;

use super::Links;
use super::outgoing::lock_of;
use super::transactions::{Provisional, TransactionId};
use crate::protocol::{DeliveryId, LinkId, error};
use crate::traces::Outcome;

/// One frame can annotate a whole range of messages, each of which stores its own copy.
const MOST_EDIT_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Settlements {
    /// The link and the outcome that all of `locks` share.
    run: Option<(LinkId, Option<DeliveryState>)>,
    locks: Vec<Lock>,
    /// Those that the peer waits for us to settle.
    awaited: Vec<(DeliveryId, Lock)>,
    /// What this read's outcomes have added to messages.
    pub(super) edit_bytes: usize,
}

impl Links {
    pub(super) fn handle_disposition(&mut self, state: Option<DeliveryStateRef<'_>>, settled: bool) {
        if !settled && matches!(state, Some(DeliveryStateRef::Transactional { outcome: None, .. })) {
            return;
        }
        let mut joined = None;
        while let Some(disposed) = self.wire.connection.next_disposed() {
            if joined != Some(disposed.link) && self.pass_outcome(disposed, state, settled) {
                continue;
            }
            // Comparing states costs more than comparing links, so it is done once for a range.
            if joined.replace(disposed.link) != Some(disposed.link)
                && self.settlements.run.as_ref().is_none_or(|(link, outcome)| {
                    *link != disposed.link || outcome.as_ref().map(DeliveryState::as_ref) != state
                })
            {
                self.flush_settlements();
                self.settlements.run = Some((disposed.link, state.map(DeliveryStateRef::to_owned)));
            }
            self.settlements.locks.push(lock_of(disposed.token));
            if !settled {
                self.settlements.awaited.push((disposed.id, lock_of(disposed.token)));
            }
        }
    }

    pub(super) fn flush_settlements(&mut self) -> bool {
        let Some((link, outcome)) = self.settlements.run.take() else { return false };
        let mut locks = std::mem::take(&mut self.settlements.locks);
        let awaited = std::mem::take(&mut self.settlements.awaited);
        if let Err(error) = self.apply(link, outcome, &locks, awaited) {
            self.end_link(link, error);
        }
        locks.clear();
        locks.shrink_to(1024);
        self.settlements.locks = locks;
        true
    }

    fn apply(
        &mut self,
        link: LinkId,
        state: Option<DeliveryState>,
        locks: &[Lock],
        mut awaited: Vec<(DeliveryId, Lock)>,
    ) -> Result<(), AmqpError> {
        let Some(consuming) = self.table.consuming(link) else { return Ok(()) };
        consuming.unsettled_looks = consuming.unsettled_looks.saturating_sub(locks.len());
        let (terms, consumer) = (&consuming.terms, &consuming.consumer);
        let (transaction, outcome) = match state {
            Some(DeliveryState::Transactional { txn_id, outcome }) => {
                let id = TransactionId::parse(&txn_id);
                (Some((id, self.transactions.get(id)?)), outcome.map(|outcome| *outcome))
            }
            outcome => (None, outcome),
        };
        let (verdict, mut outcome) = match terms.verdict(outcome) {
            Ok(verdict) => verdict,
            Err(error) => {
                let state = DeliveryState::Rejected { error: Some(error) };
                awaited
                    .into_iter()
                    .for_each(|(id, _)| self.wire.connection.settle_outgoing(link, id, &state));
                return Ok(());
            }
        };
        let verdict = match &mut consuming.moving {
            Some(moving) if transaction.is_none() => {
                moving.note_decided(locks);
                moving.judge(verdict, locks.len())
            }
            _ => verdict,
        };
        let written = verdict.edits.size() * locks.len();
        self.is_producing |= written > 0;
        self.settlements.edit_bytes += written;
        if written > 0 && self.settlements.edit_bytes > MOST_EDIT_BYTES {
            let why = format!(
                "these outcomes' annotations add up to over {MOST_EDIT_BYTES} bytes, over all their messages"
            );
            transaction.into_iter().for_each(|(_, open)| open.work.doom(Refusal::OverLimit(why.clone())));
            return Err(error(ResourceLimitExceeded, why));
        }
        let is_provisional = transaction.is_some();
        let (lost, ticket) = match transaction {
            Some((_, open)) if open.work.is_overrun() => {
                return Err(error(ResourceLimitExceeded, "the transaction holds more messages than it may"));
            }
            Some((id, open)) => {
                let retired = open.work.retire(consumer, locks, verdict, terms.confirms_provisionally());
                if terms.confirms_provisionally() {
                    outcome = id.around(outcome);
                } else if !awaited.is_empty() {
                    // A repeated outcome retires nothing, and so cannot make this list grow.
                    let (fresh, lost): (HashSet<_>, HashSet<_>) = (
                        retired.locks.into_iter().collect(),
                        retired.lost.iter().map(|at| locks[*at]).collect(),
                    );
                    let deliveries: Vec<_> =
                        awaited.extract_if(.., |(_, lock)| fresh.contains(lock)).collect();
                    awaited.retain(|(_, lock)| lost.contains(lock));
                    open.provisional.extend((!deliveries.is_empty()).then(|| Provisional {
                        link,
                        outcome: outcome.clone(),
                        deliveries,
                    }));
                }
                (retired.lost, Ticket::default())
            }
            None => (
                match &mut consuming.moving {
                    Some(moving) => moving.settle(consumer, locks, &verdict),
                    None => consumer.settle(locks, &verdict),
                },
                if awaited.is_empty() { Ticket::default() } else { self.wire.host.flush() },
            ),
        };
        if let Some(spans) = &mut self.wire.spans {
            spans.settle(link, locks, &lost, Outcome::of(&outcome).provisional_if(is_provisional));
        }
        let lost: HashSet<Lock> = lost.into_iter().map(|at| locks[at]).collect();
        for (id, lock) in awaited {
            let state = if lost.contains(&lock) { &terms.lock_lost(consumer) } else { &outcome };
            self.answers.push(&mut self.wire, ticket, (link, Role::Sender, id), state);
        }
        Ok(())
    }
}
