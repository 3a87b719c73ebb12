//! Requests to the node's own services, and the links that carry their replies, in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use amqp10_codec::{AmqpError, Attach, AttachTarget, DeliveryState, Message, MessageView, SenderSettleMode};
use fe2o3_amqp_types::definitions::AmqpError::{DecodeError, PreconditionFailed, ResourceLimitExceeded};

use super::Links;
use super::intake::Arrival;
use super::table::{Job, Link};
use super::transactions::TransactionId;
use super::wire::Wire;
use crate::dialect::azure::UNCOUNTED_REPLY_CREDIT;
use crate::dialect::{Context, Replying, Service};
use crate::protocol::{LinkId, NewDelivery, error};

/// The requests that may wait for their replies, on one connection.
const MOST_WAITING: usize = 4096;
/// And their size. No request counts as more than a sixteenth of it, since a reply is not as large as that.
const MOST_WAITING_BYTES: usize = 4 << 20;
/// A reply waits with its request's id, so that is bounded too.
const MOST_HEAD_BYTES: u32 = 4096;

/// A link on which the peer receives replies.
pub(super) struct Answering {
    service: Service,
    /// What a request's `reply-to` may call it: its name, and its target's address.
    names: [Option<String>; 2],
    is_presettled: bool,
    waiting: VecDeque<(Replying, Option<TransactionId>, usize)>,
    /// The reply that is being sent, and how much of it has gone if it has been started.
    sending: Option<(Vec<u8>, Option<usize>)>,
    sent: u32,
    first_grant: u32,
}

/// What a connection keeps for all such links.
#[derive(Default)]
pub(super) struct Requests {
    waiting: usize,
    waiting_bytes: usize,
    /// The links that may be able to go on. Each is here at most once.
    pub(super) called: Vec<LinkId>,
    /// Those that wait for room in the output, or for a session window.
    pub(super) blocked: Vec<LinkId>,
}

impl Requests {
    pub(super) fn call(&mut self, link: LinkId) {
        if !self.called.contains(&link) {
            self.called.push(link);
        }
    }

    pub(super) fn forget(&mut self, answering: &Answering) {
        self.waiting -= answering.waiting.len();
        self.waiting_bytes -= answering.waiting.iter().map(|(.., size)| size).sum::<usize>();
    }

    pub(super) fn has_work(&self, wire: &Wire) -> bool {
        !self.called.is_empty()
            || wire.room() > 0 && self.blocked.iter().any(|link| wire.connection.window(*link) > 0)
    }
}

impl Answering {
    pub(super) fn new(service: Service, attach: &Attach) -> Self {
        let target = attach.target.as_ref().and_then(AttachTarget::as_target);
        Self {
            service,
            names: [Some(attach.name.clone()), target.and_then(|target| target.address.clone())],
            is_presettled: attach.snd_settle_mode != SenderSettleMode::Unsettled,
            waiting: VecDeque::new(),
            sending: None,
            sent: 0,
            first_grant: 0,
        }
    }

    /// Writes what it can of the current reply. Returns whether that is all.
    fn send(&mut self, link: LinkId, wire: &mut Wire) -> bool {
        while let Some((bytes, offset)) = &mut self.sending {
            let rest = &bytes[offset.unwrap_or(0)..];
            let part = &rest[..rest.len().min(wire.room())];
            if self.first_grant == 0 {
                self.first_grant = wire.connection.credit(link);
            } else if self.first_grant == UNCOUNTED_REPLY_CREDIT {
                wire.connection.assume_credit(link);
            }
            let new = NewDelivery {
                tag: &self.sent.to_be_bytes(),
                settled: self.is_presettled,
                ..NewDelivery::default()
            };
            let sent = match offset {
                _ if part.is_empty() || wire.connection.window(link) == 0 => None,
                Some(_) => wire.connection.continue_delivery(link, &[part], part.len() == rest.len()),
                None => wire.connection.start_delivery(link, &new, &[part], part.len() == rest.len()),
            };
            let Some(sent) = sent else { return false };
            *offset = Some(offset.unwrap_or(0) + sent.taken);
            if sent.is_complete {
                // Some clients never settle a reply.
                wire.connection.forget_outgoing(link, sent.id);
                (self.sending, self.sent) = (None, self.sent.wrapping_add(1));
            }
        }
        true
    }
}

impl Links {
    pub(super) fn handle_request(
        &mut self,
        service: &Service,
        request: &MessageView<'_>,
        arrival: Arrival,
    ) -> Result<(), AmqpError> {
        let layout = request.layout();
        if self.requests.waiting >= MOST_WAITING
            || layout.application_properties - layout.properties > MOST_HEAD_BYTES
        {
            let why = format!(
                "{MOST_WAITING} requests may wait for replies, each with {MOST_HEAD_BYTES} bytes of properties"
            );
            return Err(error(ResourceLimitExceeded, why));
        }
        let size = request.as_bytes().len().min(MOST_WAITING_BYTES / 16);
        if self.requests.waiting_bytes + size > MOST_WAITING_BYTES {
            return Err(error(
                ResourceLimitExceeded,
                format!("{MOST_WAITING_BYTES} bytes of requests may wait for replies"),
            ));
        }
        let request =
            Message::decode(request.as_bytes()).map_err(|cause| error(DecodeError, cause.to_string()))?;
        let link = self.reply_link(service, arrival.link, request.properties.reply_to.as_ref());
        let link =
            link.ok_or_else(|| error(PreconditionFailed, "no link receives the replies from this address"))?;
        // It sees all that came before it.
        self.flush();
        let context = Context {
            host: &self.wire.host,
            policy: &self.shared.policy,
            publisher: &self.publisher,
            transaction: arrival
                .transaction
                .map(|id| self.transactions.get(id))
                .transpose()?
                .map(|open| &mut open.work),
            guard: &mut self.guard,
            attempts: self.shared.attempts(self.peer.address.ip()),
            owned: &mut self.owned,
            claimants: self
                .table
                .claimants()
                .filter_map(|(link, consumer)| Some((self.wire.connection.name_of(link)?, consumer)))
                .collect(),
        };
        let replying = service.start(request, context);
        if let Some(Link { job: Job::Answering(answering), .. }) = self.table.get(link) {
            answering.waiting.push_back((replying, arrival.transaction, size));
            self.requests.waiting_bytes += size;
            self.requests.waiting += 1;
            self.requests.call(link);
        }
        if !arrival.is_settled {
            let state =
                arrival.transaction.map_or(DeliveryState::Accepted, |id| id.around(DeliveryState::Accepted));
            self.wire.connection.settle_incoming(arrival.link, arrival.id, &state, true);
        }
        Ok(())
    }

    /// One from the same service: in the request's session if there is one, and by `reply-to` if there are several.
    fn reply_link(
        &self,
        service: &Service,
        request_link: LinkId,
        reply_to: Option<&String>,
    ) -> Option<LinkId> {
        let session_of = |link| self.wire.connection.session_of(link);
        let candidates = self.table.iter().filter_map(|link| match &link.job {
            Job::Answering(answering) if answering.service == *service => {
                let is_named =
                    reply_to.is_some() && answering.names.iter().any(|name| name.as_ref() == reply_to);
                Some((link.id, (session_of(link.id) == session_of(request_link), is_named)))
            }
            _ => None,
        });
        candidates.max_by_key(|(_, fit)| *fit).map(|(link, _)| link)
    }

    pub(super) fn serve_replies(&mut self) {
        if !self.requests.has_work(&self.wire) {
            return;
        }
        std::mem::take(&mut self.requests.blocked).into_iter().for_each(|link| self.requests.call(link));
        std::mem::take(&mut self.requests.called).into_iter().for_each(|link| self.send_replies(link));
    }

    fn send_replies(&mut self, id: LinkId) {
        let Some(Link { job: Job::Answering(answering), doorbell, .. }) = self.table.get(id) else { return };
        let waker = Waker::from(Arc::clone(doorbell));
        while answering.send(id, &mut self.wire) {
            let Some((replying, transaction, size)) = answering.waiting.front_mut() else {
                return self.wire.connection.finish_drain(id);
            };
            let Poll::Ready(reply) = replying.as_mut().poll(&mut task::Context::from_waker(&waker)) else {
                return;
            };
            if let Some((enlist, open)) =
                reply.enlistment.zip(transaction.and_then(|id| self.transactions.get(id).ok()))
            {
                enlist(&mut open.work);
            }
            self.requests.waiting_bytes -= *size;
            answering.waiting.pop_front();
            self.requests.waiting -= 1;
            self.wire.fence(reply.ticket);
            answering.sending = Some((reply.message.to_vec(), None));
        }
        // Without credit, it is called by the peer's next flow.
        if self.wire.connection.credit(id) > 0 || matches!(answering.sending, Some((_, Some(_)))) {
            self.requests.blocked.push(id);
        }
    }
}
