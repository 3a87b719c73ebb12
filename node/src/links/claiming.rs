//! Consumers of one group. Our `attach` waits until they have it, and their link ends when they lose it.

use std::task::Poll;
use std::time::Instant;

use amqp10_codec::Attach;
use amqp10_router::Refusal;

use super::Links;
use super::consumer::Consuming;
use super::table::{Job, Link};
use crate::dialect::azure::{SESSION_GRACE, SessionRequest};
use crate::protocol::LinkId;

pub(super) struct Claiming {
    pub(super) consuming: Consuming,
    pub(super) request: SessionRequest,
    pub(super) answer: Attach,
}

impl Links {
    pub(super) fn poll_claim(&mut self, id: LinkId) {
        let Some(Job::Claiming(claiming)) = self.table.get(id).map(|link| &mut link.job) else { return };
        let until = match claiming.consuming.consumer.poll_claim(claiming.request.id.as_deref()) {
            Poll::Pending => return,
            Poll::Ready(Ok(until)) => until,
            Poll::Ready(Err(refusal)) => {
                return self
                    .wire
                    .connection
                    .refuse_link(id, claiming.consuming.terms.dialect.refusal(refusal));
            }
        };
        let Some(Link { job: Job::Claiming(claiming), doorbell, name, .. }) =
            self.table.remove(id).map(|link| *link)
        else {
            return;
        };
        let Claiming { mut consuming, request, mut answer } = *claiming;
        request.grant(&mut answer, consuming.consumer.group().unwrap_or_default(), until);
        self.wire.connection.accept_link(id, answer);
        self.turns.call(id, &mut consuming);
        self.table.insert(Link { id, doorbell, name, job: Job::Consuming(consuming), timer: None });
    }

    /// Starts the last moments of a link whose claim has run out.
    pub(super) fn check_claim(&mut self, id: LinkId, now: Instant) {
        if let Some(Link { job: Job::Consuming(Consuming { consumer, .. }), timer: None, .. }) =
            self.table.get(id)
            && consumer.group().is_some()
            && consumer.claimed_until().is_err()
        {
            self.table.set_timer(id, Some(now + SESSION_GRACE));
        }
    }

    pub(super) fn handle_timer(&mut self, id: LinkId) {
        let error = match self.table.get(id).map(|link| &link.job) {
            Some(Job::Claiming(_)) => SessionRequest::timed_out(),
            Some(Job::Consuming(consuming)) => consuming.terms.dialect.refusal(Refusal::GroupLost),
            Some(Job::Producing(_) | Job::Entering(_) | Job::Leaving(_)) => {
                return self.handle_passing_timer(id);
            }
            Some(Job::Answering(_)) | None => return,
        };
        self.end_link(id, error);
    }
}
