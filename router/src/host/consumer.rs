//! Taking messages from a queue, and settling them.

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::{Attachment, Destination, Start};
use crate::queue::{ConsumerId, Cursor, Effects, Queue, Sieve};
use crate::topology::{EntityId, shortened};
use crate::{
    Delivery, Departure, EntityKind, Filter, Holding, Lock, Locking, Refusal, Supply, Timestamp, Verb,
    Verdict, Want,
};

/// A filter gives other tasks a turn after it has run for this long.
const FILTERING_TIME: Duration = Duration::from_micros(500);
/// How many messages a filter is shown for each hold of the lock, when browsing.
const LEAST_SHOWN: u32 = 128;

/// How a consumer reads a queue.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// It gets only the messages that this matches. The others keep their places.
    pub filter: Option<Filter>,
    /// How its locks work.
    pub locking: Locking,
    /// While it has credit, it gets messages before the consumers of a lower rank.
    pub rank: i32,
    /// Where it starts in a stream, which it only ever browses. With none, at the next message to come.
    pub start: Option<Start>,
}

/// One link's place among a queue's consumers. Dropping it releases what it holds.
#[derive(Debug)]
pub struct Consumer {
    attachment: Attachment,
    id: ConsumerId,
    waker: Waker,
    filter: Option<Filter>,
    method: Method,
    /// The group that it has claimed.
    group: Option<String>,
    departure: Departure,
}

#[derive(Debug)]
enum Method {
    Locking(Sieve),
    Browsing(Cursor),
}

impl Attachment {
    /// Joins the queue's consumers. After every wake-up of `waker` the consumer must `take`, even if it
    /// has no room: messages may have been set aside for it.
    pub fn consume(self, reading: Reading, waker: Waker) -> Result<Consumer, Refusal> {
        let source = self.destination();
        if source.kind() == Some(EntityKind::Topic) {
            return Err(Refusal::NotAllowed(format!(
                "'{}' is a topic: receive from a subscription",
                source.name()
            )));
        }
        let settings = source.settings();
        if settings.is_receive_disabled {
            return Err(Refusal::Disabled(source.name().to_owned()));
        }
        if let Some(target) = &settings.forward_to {
            return Err(Refusal::NotAllowed(format!(
                "'{}' forwards its messages: receive from '{target}'",
                source.name()
            )));
        }
        let place = match reading.start.unwrap_or(Start::Next) {
            _ if source.kind() != Some(EntityKind::Stream) => None,
            Start::First => Some(Queue::read_from(None)),
            start => Some(Queue::read_from(Some(source.locate(start)?))),
        };
        let joined = source.with_queue(|queue, _| {
            match place.or_else(|| (reading.locking == Locking::None).then(|| queue.browse())) {
                Some(cursor) => (queue.join(waker.clone(), Locking::None, 0), Method::Browsing(cursor)),
                None => (
                    queue.join(waker.clone(), reading.locking, reading.rank),
                    Method::Locking(Sieve::default()),
                ),
            }
        });
        let (id, method) = joined.ok_or_else(|| Refusal::Deleted(source.name().to_owned()))?;
        Ok(Consumer {
            attachment: self,
            id,
            waker,
            filter: reading.filter,
            method,
            group: None,
            departure: Departure::Release,
        })
    }
}

impl Destination {
    pub(super) fn with_queue<T>(&self, operation: impl FnOnce(&mut Queue, &mut Effects) -> T) -> Option<T> {
        self.host.operate(|state| state.with_queue(self.identity.id, operation))
    }
}

impl Consumer {
    /// The queue.
    pub fn source(&self) -> &Destination {
        self.attachment.destination()
    }

    /// Its hold on the queue.
    pub fn attachment(&self) -> &Attachment {
        &self.attachment
    }

    pub(super) fn place(&self) -> (EntityId, ConsumerId) {
        (self.source().id(), self.id)
    }

    /// Adds messages to `taken`, locked unless it is browsing. Its filter runs outside the host's lock.
    pub fn take(&mut self, mut want: Want, taken: &mut Vec<Delivery>) -> Supply {
        let began = self.filter.is_some().then(Instant::now);
        loop {
            if let Some(supply) = self.take_some(&mut want, taken, began) {
                return supply;
            }
            if began.is_none_or(is_overdue) {
                self.waker.wake_by_ref();
                return Supply::Loading;
            }
        }
    }

    /// One hold of the lock, and the filtering that follows it. `None` means that there is more to look at.
    fn take_some(
        &mut self,
        want: &mut Want,
        taken: &mut Vec<Delivery>,
        began: Option<Instant>,
    ) -> Option<Supply> {
        let (source, id, filter) = (self.attachment.destination(), self.id, self.filter.as_ref());
        let is_out_of_time = |index: usize| index > 0 && began.is_some_and(is_overdue);
        match &mut self.method {
            Method::Locking(sieve) => {
                let take = |queue: &mut Queue, effects: &mut Effects| {
                    queue.take(id, want, filter.is_some().then_some(&mut *sieve), taken, effects)
                };
                let supply = source.with_queue(take).unwrap_or(Some(Supply::Empty));
                if let Some(filter) = filter {
                    sieve.judge(|index, message| (!is_out_of_time(index)).then(|| message.matches(filter)));
                }
                supply
            }
            Method::Browsing(_) if want.is_met() && !want.drain => Some(Supply::Satisfied),
            Method::Browsing(cursor) => {
                let most = if filter.is_some() { want.messages.max(LEAST_SHOWN) } else { want.messages };
                let mut shown = Vec::new();
                let look = |queue: &mut Queue, effects: &mut Effects| {
                    queue.look(id, cursor, most.max(1), &mut shown, effects)
                };
                let supply = source.with_queue(look).unwrap_or(Some(Supply::Empty));
                for (index, message) in shown.into_iter().enumerate() {
                    if want.is_met() || is_out_of_time(index) {
                        cursor.rewind(message.lock().sequence);
                        return want.is_met().then_some(Supply::Satisfied);
                    }
                    if filter.is_none_or(|filter| message.matches(filter)) {
                        want.count(message.size());
                        taken.push(message);
                    }
                }
                // What it has taken may be given back, which is possible only within one pass of the cursor.
                supply.or((!taken.is_empty()).then_some(Supply::Satisfied))
            }
        }
    }

    /// Applies the verdict to each lock that still holds, and returns the positions of the others. It
    /// reaches the disk with the next commit; [`Host::flush`](crate::Host::flush) gives a ticket for it.
    pub fn settle(&self, locks: &[Lock], verdict: &Verdict) -> Vec<usize> {
        if self.is_browsing() {
            return Vec::new();
        }
        let (source, written) = (self.source(), verdict.edits.size() * locks.len());
        source.host.operate(|state| {
            state.open.add_bytes(written);
            let lost = state.with_queue(source.id(), |queue, effects| {
                let mut lost = queue.settle(locks, verdict, effects);
                lost.retain(|at| {
                    verdict.verb != Verb::Complete
                        || !queue.complete_late(locks[*at].sequence, self.id, effects)
                });
                lost
            });
            lost.unwrap_or_else(|| (0..locks.len()).collect())
        })
    }

    /// Before its first take: claims the group with this id, or else waits for a free one that has a
    /// message. From then on it reads only that group. Returns when the claim runs out.
    pub fn poll_claim(&mut self, id: Option<&str>) -> Poll<Result<Timestamp, Refusal>> {
        let source = self.attachment.destination();
        if !source.settings().requires_group {
            return Poll::Ready(Err(Refusal::NotAllowed(format!(
                "'{}' does not require groups (sessions)",
                source.name()
            ))));
        }
        let claimed = source.with_queue(|queue, effects| match id {
            Some(id) => {
                let until = queue.claim(self.id, id, effects.now);
                Poll::Ready(
                    until
                        .map(|until| (id.to_owned(), until))
                        .ok_or_else(|| Refusal::GroupHeld(shortened(id))),
                )
            }
            None => queue.claim_next(self.id, effects).map(Ok),
        });
        let (id, until) =
            std::task::ready!(claimed.ok_or_else(|| Refusal::Deleted(source.name().to_owned()))?)?;
        self.group = Some(id);
        Poll::Ready(Ok(until))
    }

    /// The group that it has claimed, even if the claim has run out.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// When its claim runs out, unless it has. Its waker is woken then.
    pub fn claimed_until(&self) -> Result<Timestamp, Refusal> {
        self.source().with_queue(|queue, _| queue.claimed_until(self.id)).flatten().ok_or(Refusal::GroupLost)
    }

    /// Returns a function that makes leased locks of its queue its own, so that they last as long as its claim.
    pub fn adopter(&self) -> impl FnOnce(&[Lock]) + Send + use<> {
        let (source, id) = (self.source().clone(), self.id);
        move |locks| _ = source.with_queue(|queue, effects| queue.adopt(locks, id, effects.now))
    }

    /// Gives its claim a new lease.
    pub fn renew_claim(&self) -> Result<Timestamp, Refusal> {
        self.source()
            .with_queue(|queue, effects| queue.renew_claim(self.id, effects.now))
            .flatten()
            .ok_or(Refusal::GroupLost)
    }

    /// Undoes the end of its last take: the consumer never saw these messages.
    pub fn restore(&mut self, locks: &[Lock]) {
        match &mut self.method {
            Method::Browsing(cursor) => {
                locks.first().into_iter().for_each(|lock| cursor.rewind(lock.sequence))
            }
            Method::Locking(_) => _ = self.settle(locks, &Verb::Restore.into()),
        }
    }

    /// What it holds, with the numbers of up to `most` messages.
    pub fn holding(&self, most: usize) -> Holding {
        self.source().with_queue(|queue, _| queue.holding(self.id, most)).unwrap_or_default()
    }

    /// Whether it takes and changes nothing.
    pub fn is_browsing(&self) -> bool {
        matches!(self.method, Method::Browsing(_))
    }

    /// Leaves the queue, and puts back whatever the consumer still holds.
    pub fn leave(mut self, departure: Departure) {
        self.departure = departure;
    }
}

fn is_overdue(began: Instant) -> bool {
    began.elapsed() > FILTERING_TIME
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let (source, is_browsing) = (self.source(), self.is_browsing());
        source.host.operate(|state| {
            state.with_queue(source.id(), |queue, effects| queue.leave(self.id, self.departure, effects));
            let entity = state
                .entities
                .get(&source.id())
                .filter(|it| it.definition.settings.auto_delete && !is_browsing);
            state.unused.extend(entity.filter(|it| it.queue.consumers() == 0).map(|_| source.id()));
        });
    }
}
