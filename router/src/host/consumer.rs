//! Taking messages from a queue, and settling them.

use std::task::Waker;

use super::{Attachment, Destination};
use crate::queue::{ConsumerId, Effects, Queue};
use crate::{Delivery, Departure, Lock, Refusal, Supply, Verdict, Want};

/// One link's place among a queue's consumers. Dropping it releases what it holds.
#[derive(Debug)]
pub struct Consumer {
    attachment: Attachment,
    id: ConsumerId,
    departure: Departure,
}

impl Attachment {
    /// Joins the queue's consumers. After every wake-up of `waker` the consumer must `take`, even if it
    /// has no room: messages may have been set aside for it.
    pub fn consume(self, waker: Waker) -> Result<Consumer, Refusal> {
        let id = self.destination().with_queue(|queue, _| queue.join(waker));
        let id = id.ok_or_else(|| Refusal::Deleted(self.destination().name().to_owned()))?;
        Ok(Consumer { attachment: self, id, departure: Departure::Release })
    }
}

impl Destination {
    fn with_queue<T>(&self, operation: impl FnOnce(&mut Queue, &mut Effects) -> T) -> Option<T> {
        self.host.operate(|state| state.with_queue(self.identity.id, operation))
    }
}

impl Consumer {
    /// The queue.
    pub fn source(&self) -> &Destination {
        self.attachment.destination()
    }

    /// Locks messages and adds them to `taken`.
    pub fn take(&mut self, want: Want, taken: &mut Vec<Delivery>) -> Supply {
        self.source()
            .with_queue(|queue, effects| queue.take(self.id, want, taken, effects))
            .unwrap_or(Supply::Empty)
    }

    /// Applies the verdict to each lock that still holds, and returns how many did. It reaches the disk
    /// with the next commit; [`Host::flush`](crate::Host::flush) gives a ticket for it.
    pub fn settle(&self, locks: &[Lock], verdict: &Verdict) -> usize {
        let (source, written) = (self.source(), verdict.edits.size() * locks.len());
        source.host.operate(|state| {
            state.open.add_bytes(written);
            state
                .with_queue(source.identity.id, |queue, effects| queue.settle(locks, verdict, effects))
                .unwrap_or(0)
        })
    }

    /// Leaves the queue, and puts back whatever the consumer still holds.
    pub fn leave(mut self, departure: Departure) {
        self.departure = departure;
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.source().with_queue(|queue, effects| queue.leave(self.id, self.departure, effects));
    }
}
