//! Consumers' outcomes, gathered so that a run of equal ones is one call into the router.

use amqp10_codec::{DeliveryState, DeliveryStateRef, Role};
use amqp10_router::Lock;

use super::Links;
use super::outgoing::lock_of;
use crate::protocol::{DeliveryId, LinkId};

#[derive(Default)]
pub(super) struct Settlements {
    /// The link and the outcome that all of `locks` share.
    run: Option<(LinkId, Option<DeliveryState>)>,
    locks: Vec<Lock>,
    /// Those that the peer waits for us to settle.
    awaited: Vec<DeliveryId>,
}

impl Links {
    pub(super) fn handle_disposition(&mut self, state: Option<DeliveryStateRef<'_>>, settled: bool) {
        let mut joined = None;
        while let Some(disposed) = self.wire.connection.next_disposed() {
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
                self.settlements.awaited.push(disposed.id);
            }
        }
    }

    pub(super) fn flush_settlements(&mut self) -> bool {
        let Some((link, outcome)) = self.settlements.run.take() else { return false };
        let Settlements { locks, awaited, .. } = &mut self.settlements;
        if let Some(consuming) = self.table.consuming(link) {
            let (verdict, applied) = consuming.terms.verdict(outcome);
            consuming.consumer.settle(locks, &verdict);
            if !awaited.is_empty() {
                let ticket = self.wire.host.flush();
                for id in awaited.iter() {
                    self.answers.push(&mut self.wire, ticket, (link, Role::Sender, *id), &applied);
                }
            }
        }
        locks.clear();
        awaited.clear();
        locks.shrink_to(4096);
        awaited.shrink_to(4096);
        true
    }
}
