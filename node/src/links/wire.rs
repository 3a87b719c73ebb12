//! A connection's protocol state with its output, any part of which can wait for a sync.
//!
//! Whatever follows a held part waits too, so the peer sees frames in the order of writing.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::Instant;

use amqp10_codec::{AmqpError, Close};
use amqp10_router::{Charge, Host, Listener, Ticket};

use crate::buffers;
use crate::protocol::{Connection, EMPTY_FRAME};
use crate::shared::{DEFAULT_HOST, Shared};
use crate::traces::Spans;

/// Deliveries are added to the output until it is this large.
const DELIVERY_ROOM: usize = 192 * 1024;
/// The same, while the output of all connections is over its budget.
const SCARCE_DELIVERY_ROOM: usize = 8 * 1024;
/// Output up to this size is copied out of the connection's buffer, not taken with it.
const SMALL_OUTPUT: usize = 32 * 1024;

/// Whole frames, which may be sent once the ticket is synced.
struct Part {
    ticket: Ticket,
    bytes: Vec<u8>,
    sent: usize,
}

pub(crate) struct Wire {
    pub(crate) connection: Connection,
    pub(super) host: Host,
    pub(super) waker: Waker,
    /// `None` unless the node exports spans.
    pub(crate) spans: Option<Box<Spans>>,
    parts: VecDeque<Part>,
    /// The unsent bytes of `parts`.
    queued: Charge,
    /// What the connection's own buffer waits for.
    ticket: Ticket,
    listener: Listener,
    /// Nothing more from the connection's buffer will be sent.
    is_broken: bool,
}

impl Wire {
    pub(super) fn new(connection: Connection, shared: &Shared, waker: Waker) -> Self {
        Self {
            connection,
            host: shared.router.host(DEFAULT_HOST),
            waker,
            spans: None,
            parts: VecDeque::new(),
            queued: shared.output.charge(0),
            ticket: Ticket::default(),
            listener: Listener::default(),
            is_broken: false,
        }
    }

    pub(crate) fn backlog(&self) -> usize {
        self.queued.bytes() + self.connection.output_backlog()
    }

    /// How many more bytes of deliveries are wanted now.
    pub(super) fn room(&self) -> usize {
        let limit = if self.queued.budget().is_spent() { SCARCE_DELIVERY_ROOM } else { DELIVERY_ROOM };
        if self.is_broken { 0 } else { limit.saturating_sub(self.backlog()) }
    }

    /// Makes room for a run of deliveries, so that the buffer need not grow under them.
    pub(super) fn reserve(&mut self) {
        let output = self.connection.output_mut();
        if output.capacity() < buffers::CAPACITY {
            let earlier = std::mem::replace(output, buffers::borrow());
            output.extend_from_slice(&earlier);
        }
    }

    /// What is written from now on waits until `ticket` is synced.
    pub(super) fn fence(&mut self, ticket: Ticket) {
        if !self.host.is_synced(ticket) {
            self.cut();
            self.hold(ticket);
        }
    }

    /// What was written since the last [`cut`](Self::cut) waits until `ticket` is synced.
    pub(super) fn hold(&mut self, ticket: Ticket) {
        self.ticket = self.ticket.max(ticket);
    }

    /// What has been written so far is out of reach of a later [`hold`](Self::hold).
    pub(super) fn cut(&mut self) {
        let output = self.connection.output_mut();
        if output.is_empty() || self.is_broken {
            return output.clear();
        }
        self.queued.set(self.queued.bytes() + output.len());
        match self.parts.back_mut() {
            Some(last) if last.ticket == self.ticket && last.bytes.len() + output.len() <= SMALL_OUTPUT => {
                last.bytes.append(output);
            }
            _ => {
                let bytes =
                    if output.len() <= SMALL_OUTPUT { output.clone() } else { std::mem::take(output) };
                output.clear();
                self.parts.push_back(Part { ticket: self.ticket, bytes, sent: 0 });
            }
        }
    }

    /// The next bytes for the socket. If they wait for a sync, the task is woken after it.
    pub(crate) fn sendable(&mut self) -> Option<&[u8]> {
        self.cut();
        let part = self.parts.front()?;
        self.host.poll_synced(part.ticket, &mut self.listener, &self.waker).then(|| &part.bytes[part.sent..])
    }

    pub(crate) fn sent(&mut self, count: usize, now: Instant) {
        let Some(part) = self.parts.front_mut() else { return };
        self.connection.trace_output(&part.bytes, part.sent..part.sent + count, now);
        part.sent += count;
        self.queued.set(self.queued.bytes() - count);
        if part.sent == part.bytes.len() {
            buffers::give_back(std::mem::take(&mut part.bytes));
            self.parts.pop_front();
        }
    }

    /// Shows the peer that we are alive, ahead of whatever waits for a sync.
    pub(crate) fn send_heartbeat(&mut self) {
        if !self.is_broken && self.parts.front().is_none_or(|part| !self.host.is_synced(part.ticket)) {
            self.queued.set(self.queued.bytes() + EMPTY_FRAME.len());
            self.parts.push_front(Part { ticket: Ticket::default(), bytes: EMPTY_FRAME.into(), sent: 0 });
        }
    }

    /// The socket takes no more.
    pub(crate) fn break_off(&mut self) {
        self.is_broken = true;
        self.parts.clear();
        self.queued.set(0);
    }

    /// No ticket will complete any more: what waits for one is replaced by a `close` with `error`.
    pub(super) fn abandon(&mut self, error: AmqpError) {
        self.cut();
        let Some(first_held) = self.parts.iter().position(|part| !self.host.is_synced(part.ticket)) else {
            return;
        };
        self.parts.truncate(first_held);
        let mut bytes = Vec::new();
        Close { error: Some(error) }.write_frame(0, &mut bytes);
        self.parts.push_back(Part { ticket: Ticket::default(), bytes, sent: 0 });
        self.queued.set(self.parts.iter().map(|part| part.bytes.len() - part.sent).sum());
        self.is_broken = true;
    }

    /// The task is about to sleep.
    pub(crate) fn rest(&mut self) {
        let output = self.connection.output_mut();
        if output.is_empty() && output.capacity() > 1024 {
            buffers::give_back(std::mem::take(output));
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.spans.take().into_iter().for_each(|spans| spans.close(&self.host));
    }
}
