//! Dispositions that may be sent only once what they confirm is on disk.

use std::collections::VecDeque;

use amqp10_codec::{DeliveryState, Role};
use amqp10_router::{Listener, Ticket};

use super::wire::Wire;
use crate::protocol::{Connection, DeliveryId, LinkId};

/// One state for a run of consecutive deliveries.
struct Answer {
    ticket: Ticket,
    link: LinkId,
    /// Ours, on that link.
    role: Role,
    first: DeliveryId,
    count: u32,
    state: DeliveryState,
}

/// In the order of their tickets. Each stands for a change in the journal, whose backlog bounds them.
#[derive(Default)]
pub(super) struct Answers {
    waiting: VecDeque<Answer>,
    listener: Listener,
}

impl Answers {
    /// Settles a delivery with `state`, once `ticket` is synced.
    pub(super) fn push(
        &mut self,
        wire: &mut Wire,
        ticket: Ticket,
        (link, role, id): (LinkId, Role, DeliveryId),
        state: &DeliveryState,
    ) {
        if let Some(last) = self.waiting.back_mut()
            && (last.ticket, last.link, last.first.plus(last.count)) == (ticket, link, id)
            && last.state == *state
        {
            last.count += 1;
        } else if wire.host.is_synced(ticket) && self.waiting.front().is_none_or(|it| it.ticket > ticket) {
            settle(&mut wire.connection, link, role, id, state);
        } else {
            self.waiting.push_back(Answer { ticket, link, role, first: id, count: 1, state: state.clone() });
        }
    }

    /// Writes those that are due, and has the task woken for the next.
    pub(super) fn send_due(&mut self, wire: &mut Wire) {
        while let Some(answer) = self.waiting.front()
            && wire.host.poll_synced(answer.ticket, &mut self.listener, &wire.waker)
        {
            answer.write(&mut wire.connection);
            self.waiting.pop_front();
        }
        if let Some(spans) = &mut wire.spans {
            spans.end_synced(&wire.host, &wire.waker);
        }
    }

    /// Writes them all behind a fence, because a `detach` is about to follow.
    pub(super) fn send_all(&mut self, wire: &mut Wire) {
        for answer in self.waiting.drain(..) {
            wire.fence(answer.ticket);
            answer.write(&mut wire.connection);
        }
    }
}

impl Answer {
    fn write(&self, connection: &mut Connection) {
        for offset in 0..self.count {
            settle(connection, self.link, self.role, self.first.plus(offset), &self.state);
        }
    }
}

fn settle(connection: &mut Connection, link: LinkId, role: Role, id: DeliveryId, state: &DeliveryState) {
    match role {
        Role::Receiver => connection.settle_incoming(link, id, state, true),
        Role::Sender => connection.settle_outgoing(link, id, state),
    }
}
