//! The open spans of one connection: of messages on their way to the disk, and of deliveries.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Waker;

use amqp10_codec::MessageView;
use amqp10_router::{Delivery, Host, Listener, Lock, Publisher, Ticket, Timestamp};
use opentelemetry::KeyValue;
use opentelemetry_sdk::trace::SdkTracer;

use super::context::sampled_parent;
use super::span::{Operation, Span, cut};
use super::{Ledger, Outcome, Traces};
use crate::dialect::azure::{BATCH_FORMAT, batch_members};
use crate::protocol::{DeliveryId, Ending, LinkId};

/// One connection may hold open one of this many shares of the ledger, so a stuck consumer leaves the rest.
const SHARES: usize = 4;

pub(crate) struct Spans {
    tracer: SdkTracer,
    ledger: Arc<Ledger>,
    peer: SocketAddr,
    /// What every span says of the connection, from its first one on.
    attributes: Vec<KeyValue>,
    /// Transfers that have been neither stored nor refused. A batch has a span for each member.
    arriving: HashMap<(LinkId, DeliveryId), Vec<Span>>,
    /// In the order of their tickets.
    syncing: VecDeque<(Ticket, Span, Outcome<'static>)>,
    listener: Listener,
    /// By sequence number.
    delivering: HashMap<LinkId, HashMap<u64, (Lock, Span)>>,
    /// The spans in those three.
    open: usize,
}

impl Spans {
    pub(crate) fn new(traces: &Traces, peer: SocketAddr) -> Self {
        Self {
            tracer: traces.tracer.clone(),
            ledger: Arc::clone(&traces.ledger),
            peer,
            attributes: Vec::new(),
            arriving: HashMap::new(),
            syncing: VecDeque::new(),
            listener: Listener::default(),
            delivering: HashMap::new(),
            open: 0,
        }
    }

    /// Either [`await_sync`](Self::await_sync) or [`end_arrival`](Self::end_arrival) has to follow.
    pub(crate) fn begin_arrival(
        &mut self,
        transfer: (LinkId, DeliveryId),
        message: &MessageView<'_>,
        format: u32,
        entity: Option<&str>,
        client: (&Publisher, &Host),
    ) {
        let mut begin = |message: &MessageView<'_>| {
            if let Some(span) = self.begin(Operation::Enqueue, message, entity, client) {
                self.arriving.entry(transfer).or_default().push(span);
            }
        };
        if format == BATCH_FORMAT {
            let members =
                batch_members(message).map_while(|member| MessageView::parse_head(member.ok()?).ok());
            members.for_each(|member| begin(&member));
        } else {
            begin(message);
        }
    }

    pub(crate) fn end_arrival(&mut self, transfer: (LinkId, DeliveryId), outcome: Outcome<'_>) {
        for span in self.arriving.remove(&transfer).into_iter().flatten() {
            self.open -= 1;
            span.end(outcome);
        }
    }

    /// Has the transfer's spans end once `ticket` is synced.
    pub(crate) fn await_sync(
        &mut self,
        transfer: (LinkId, DeliveryId),
        ticket: Ticket,
        outcome: Outcome<'static>,
    ) {
        for span in self.arriving.remove(&transfer).into_iter().flatten() {
            // A ticket for what needs no sync is earlier than the rest.
            let place = self.syncing.partition_point(|(other, ..)| *other <= ticket);
            self.syncing.insert(place, (ticket, span, outcome));
        }
    }

    /// Ends those that are due, and has the task woken for the next.
    pub(crate) fn end_synced(&mut self, host: &Host, waker: &Waker) {
        while let Some((ticket, ..)) = self.syncing.front()
            && host.poll_synced(*ticket, &mut self.listener, waker)
            && let Some((_, span, outcome)) = self.syncing.pop_front()
        {
            self.open -= 1;
            span.end(outcome);
        }
    }

    pub(crate) fn begin_delivery(
        &mut self,
        link: LinkId,
        delivery: &Delivery,
        entity: &str,
        client: (&Publisher, &Host),
    ) {
        let (message, lock) = (delivery.message(), delivery.lock());
        let Some(mut span) = self.begin(Operation::Deliver, message.original(), Some(entity), client) else {
            return;
        };
        span.describe_delivery(delivery, Timestamp::now());
        if let Some((_, earlier)) =
            self.delivering.entry(link).or_default().insert(lock.sequence, (lock, span))
        {
            self.open -= 1;
            earlier.end(Outcome::LOCK_LOST);
        }
    }

    pub(crate) fn end_deliveries(
        &mut self,
        link: LinkId,
        locks: impl IntoIterator<Item = Lock>,
        outcome: Outcome<'_>,
    ) {
        let Some(spans) = self.delivering.get_mut(&link).filter(|spans| !spans.is_empty()) else { return };
        for lock in locks {
            if spans.get(&lock.sequence).is_some_and(|(held, _)| *held == lock)
                && let Some((_, span)) = spans.remove(&lock.sequence)
            {
                self.open -= 1;
                span.end(outcome);
            }
        }
        // Each of thousands of links could otherwise keep room for the connection's whole share.
        spans.shrink_to(spans.len() * 4);
    }

    /// `lost` are the positions of the locks that had run out before the outcome came.
    pub(crate) fn settle(&mut self, link: LinkId, locks: &[Lock], lost: &[usize], outcome: Outcome<'_>) {
        self.end_deliveries(link, lost.iter().filter_map(|at| locks.get(*at).copied()), Outcome::LOCK_LOST);
        self.end_deliveries(link, locks.iter().copied(), outcome);
    }

    pub(crate) fn end_link(&mut self, link: LinkId, how: &Ending) {
        for (_, span) in self.delivering.remove(&link).into_iter().flat_map(HashMap::into_values) {
            self.open -= 1;
            span.end(Outcome::of_ending(how));
        }
    }

    /// The connection is gone.
    pub(crate) fn close(self, host: &Host) {
        for (ticket, span, outcome) in self.syncing {
            span.end(if host.is_synced(ticket) { outcome } else { Outcome::UNCONFIRMED });
        }
        for (_, span) in self.delivering.into_values().flat_map(HashMap::into_values) {
            span.end(Outcome::of_ending(&Ending::TransportLost));
        }
    }

    fn begin(
        &mut self,
        operation: Operation,
        message: &MessageView<'_>,
        entity: Option<&str>,
        (publisher, host): (&Publisher, &Host),
    ) -> Option<Span> {
        let parent = sampled_parent(message)?;
        let (places, skipped) = (self.ledger.places(), &self.ledger.skipped);
        if self.open >= places / SHARES {
            skipped.add(1, format_args!("this connection has {} open, which is the most", self.open));
            return None;
        } else if !self.ledger.take() {
            skipped.add(1, format_args!("{places} are open or wait for the collector, which is the most"));
            return None;
        }
        let Some(mut span) = Span::begin(&self.tracer, parent, operation, entity) else {
            self.ledger.give_back(1);
            return None;
        };
        self.open += 1;
        if self.attributes.is_empty() {
            let shared = |text: &str| Arc::<str>::from(cut(text));
            self.attributes = vec![
                KeyValue::new("messaging.client.id", shared(&publisher.container)),
                KeyValue::new("network.peer.address", shared(&self.peer.ip().to_canonical().to_string())),
                KeyValue::new("network.peer.port", i64::from(self.peer.port())),
                KeyValue::new("amqp10.connection.id", publisher.connection.cast_signed()),
                KeyValue::new("amqp10.virtual_host", shared(&host.name())),
            ];
        }
        span.extend(&self.attributes);
        span.describe_message(message);
        Some(span)
    }
}
