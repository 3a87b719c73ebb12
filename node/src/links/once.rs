//! The two ends of a link that moves messages from one node's queue to another's, each exactly once.
//!
//! The `attach` of the sending end names the queue, and each delivery's tag is its [`Mark`]. Both pass through
//! routes unchanged. The router's [`Reception`] does the rest.

use std::cell::Cell;
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;
use std::time::{Duration, Instant};

use amqp10_codec::{AmqpError, Attach, DeliveryState, MessageView, Role, Value};
use amqp10_router::{
    Consumer, Delivery, Destination, Host, Listener, Lock, MOST_UNCONFIRMED, Mark, Origin, Publication,
    Receipt, Reception, Refusal, Ticket, Timestamp, Verb, Verdict,
};
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;
use fe2o3_amqp_types::definitions::LinkError::Stolen;

use super::Links;
use super::intake::Arrival;
use super::producer::Producing;
use crate::peer::Shuttle;
use crate::protocol::{LinkId, error};

/// Desired by a receiver that wants marks, and offered by one that heeds them.
pub(super) const CAPABILITY: &str = "amqp10:exactly-once";
const ORIGIN: &str = "amqp10:origin";
const FLOOR: &str = "amqp10:floor";
const MOST_ORIGIN_BYTES: usize = 512;
/// A message that the far side gives back is offered again after this.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(super) type Tag = [u8; 32];

/// The sending end of a push or pull.
pub(super) struct Moving {
    shuttle: Option<Arc<Shuttle>>,
    waker: Waker,
    /// The far side heeds marks.
    pub(super) is_marking: bool,
    /// From the first delivery that has no outcome on, and those among them that have one.
    undecided: VecDeque<Lock>,
    decided_early: HashSet<Lock>,
    /// How many deliveries came before `undecided`; the same as of a ticket; and as of the last that is synced.
    decided: u64,
    syncing: Option<(Ticket, u64)>,
    confirmed: u64,
    listener: Listener,
    /// What the far side has given back, with when to fail it. And when the link is next woken for that.
    given_back: VecDeque<(Instant, Lock)>,
    alarm: Option<Instant>,
    has_warned: Cell<bool>,
}

impl Moving {
    pub(super) fn new(shuttle: Option<Arc<Shuttle>>, waker: Waker) -> Self {
        Self {
            is_marking: shuttle.is_none(),
            shuttle,
            waker,
            undecided: VecDeque::new(),
            decided_early: HashSet::new(),
            decided: 0,
            syncing: None,
            confirmed: 0,
            listener: Listener::default(),
            given_back: VecDeque::new(),
            alarm: None,
            has_warned: Cell::new(false),
        }
    }

    fn next_index(&self) -> u64 {
        self.decided + self.undecided.len() as u64
    }

    /// How many more deliveries the far side can be asked to remember. At none, the link is woken for more.
    pub(super) fn allowance(&mut self, host: &Host) -> u32 {
        if let Some((_, count)) = self.syncing.take_if(|(ticket, _)| host.is_synced(*ticket)) {
            self.confirmed = count;
        }
        let open = self.next_index() - self.confirmed;
        // Settlements ride on other commits. A ticket starts one, so it is not taken for every few.
        if self.syncing.is_none() && self.decided > self.confirmed && open >= MOST_UNCONFIRMED / 16 {
            self.syncing = Some((host.flush(), self.decided));
        }
        if let Some((ticket, _)) = self.syncing.filter(|_| open >= MOST_UNCONFIRMED)
            && host.poll_synced(ticket, &mut self.listener, &self.waker)
        {
            self.waker.wake_by_ref();
        }
        MOST_UNCONFIRMED.saturating_sub(open) as u32
    }

    /// That of the next delivery.
    pub(super) fn tag(&self, delivery: &Delivery) -> Option<Tag> {
        let numbers = [delivery.lock().sequence, delivery.enqueued().0, self.next_index(), self.confirmed];
        self.is_marking.then(|| numbers.map(u64::to_be_bytes).as_flattened().try_into().ok()).flatten()
    }

    pub(super) fn note_sent(&mut self, lock: Lock) {
        self.undecided.extend(self.is_marking.then_some(lock));
    }

    pub(super) fn note_decided(&mut self, locks: &[Lock]) {
        let was_stopped = self.next_index() - self.confirmed >= MOST_UNCONFIRMED;
        for lock in locks.iter().filter(|_| self.is_marking) {
            if self.undecided.front() != Some(lock) {
                self.decided_early.insert(*lock);
                continue;
            }
            loop {
                self.undecided.pop_front();
                self.decided += 1;
                let next = self.undecided.front().filter(|_| !self.decided_early.is_empty());
                if !next.is_some_and(|next| self.decided_early.remove(next)) {
                    break;
                }
            }
        }
        if was_stopped {
            self.waker.wake_by_ref();
        }
    }

    /// What the far side neither takes nor rejects would come straight back to it, for ever.
    pub(super) fn judge(&self, verdict: Verdict, count: usize) -> Verdict {
        let count = |pick: fn(&Shuttle) -> &AtomicU64| {
            self.shuttle.iter().for_each(|shuttle| _ = pick(shuttle).fetch_add(count as u64, Relaxed));
        };
        match verdict.verb {
            Verb::Complete => count(|shuttle| &shuttle.moved),
            Verb::DeadLetter(_) => {
                self.warn_of_rejection();
                count(|shuttle| &shuttle.refused);
            }
            _ => {
                return Verdict {
                    verb: Verb::Fail,
                    retry_at: Some(Timestamp::now() + RETRY_PAUSE),
                    ..verdict
                };
            }
        }
        verdict
    }

    /// Once for each link, since a wrong right would have a whole backlog rejected.
    fn warn_of_rejection(&self) {
        if let Some(shuttle) = self.shuttle.as_ref().filter(|_| !self.has_warned.replace(true)) {
            let (from, to) = (&shuttle.route.from, &shuttle.route.to);
            tracing::warn!(
                from,
                to,
                "the peer rejects messages of a push: they are dead-lettered, with its reason"
            );
        }
    }

    /// A route or a broker that is going away gives back what it has. So those stay locked for the pause, and
    /// if the link ends meanwhile they keep their places, with no failure. Returns what [`Consumer::settle`] does.
    pub(super) fn settle(&mut self, consumer: &Consumer, locks: &[Lock], verdict: &Verdict) -> Vec<usize> {
        if verdict.verb != Verb::Fail
            || verdict.edits.size() > 0
            || self.given_back.len() + locks.len() > MOST_UNCONFIRMED as usize
        {
            return consumer.settle(locks, verdict);
        }
        let due = Instant::now() + RETRY_PAUSE;
        self.given_back.extend(locks.iter().map(|lock| (due, *lock)));
        self.retry_overdue(consumer);
        Vec::new()
    }

    pub(super) fn retry_overdue(&mut self, consumer: &Consumer) {
        if self.given_back.is_empty() {
            return;
        }
        let now = Instant::now();
        let overdue = self.given_back.partition_point(|(due, _)| *due <= now);
        if overdue > 0 {
            let locks: Vec<Lock> = self.given_back.drain(..overdue).map(|(_, lock)| lock).collect();
            consumer.settle(&locks, &Verb::Fail.into());
        }
        if let Some(&(due, _)) = self.given_back.front().filter(|_| self.alarm.is_none_or(|it| it <= now)) {
            self.alarm = Some(due);
            let waker = self.waker.clone();
            tokio::spawn(async move {
                tokio::time::sleep_until(due.into()).await;
                waker.wake();
            });
        }
    }
}

/// The receiving end.
pub(super) struct Receiving {
    pub(super) reception: Reception,
    /// That of the delivery that is arriving.
    pub(super) mark: Option<Mark>,
}

pub(super) fn read_mark(tag: &[u8]) -> Option<Mark> {
    let ([sequence, enqueued, index, confirmed], []) = tag.as_chunks::<8>() else { return None };
    let [sequence, enqueued, index, confirmed] =
        [sequence, enqueued, index, confirmed].map(|it| u64::from_be_bytes(*it));
    Some(Mark { sequence, enqueued: Timestamp(enqueued), index, confirmed })
}

impl Links {
    /// Looks at a message that has come over a trunk. Returns true if it has been stored before, and is answered.
    pub(super) fn screen_arrival(
        &mut self,
        message: &MessageView<'_>,
        format: u32,
        arrival: Arrival,
    ) -> Result<bool, AmqpError> {
        self.learn_way_back(message);
        let once = self.table.producing(arrival.link).and_then(|producing| producing.once.as_deref());
        let is_repeat = once.and_then(|once| Some(once.reception.has_stored(&once.mark?)));
        if once.is_some()
            && (is_repeat.is_none() || format != 0 || arrival.is_settled || arrival.transaction.is_some())
        {
            return Err(error(
                InvalidField,
                "a link with an origin takes only plain, unsettled messages, each with a mark as its tag",
            ));
        }
        if !self.intake.takes(arrival.link, is_repeat.is_some()) {
            self.flush_intake();
        }
        if is_repeat == Some(true) {
            let ticket = self.wire.host.flush();
            self.answers.push(
                &mut self.wire,
                ticket,
                (arrival.link, Role::Receiver, arrival.id),
                &DeliveryState::Accepted,
            );
        }
        Ok(is_repeat == Some(true))
    }

    /// With `None` the link has ended, and its messages get no outcome.
    pub(super) fn publish_once(
        &mut self,
        link: LinkId,
        publication: Publication,
        marks: &[Mark],
    ) -> Option<Receipt> {
        let receipt = self.table.producing(link)?.once.as_mut()?.reception.publish(publication, marks);
        if receipt.is_none() {
            self.end_link(
                link,
                error(Stolen, "a newer link sends from the same queue, or the target has been deleted"),
            );
        }
        receipt
    }

    pub(super) fn count_pulled(&mut self, link: LinkId, pick: impl FnOnce(&Shuttle) -> (&AtomicU64, usize)) {
        if let Some((count, more)) = self.table.producing(link).and_then(|it| it.shuttle.as_deref()).map(pick)
        {
            count.fetch_add(more as u64, Relaxed);
        }
    }

    /// Has our `attach` name the queue that the link sends from.
    pub(super) fn offer_once(&mut self, attach: &mut Attach, queue: &Destination) {
        let Origin { id, floor } = queue.origin();
        // Nodes that were set up from one image have the same data, and are told apart by their names.
        attach
            .properties
            .insert(ORIGIN, format!("{id}/{}", self.shared.peers.name.as_deref().unwrap_or_default()));
        attach.properties.insert(FLOOR, floor);
        self.wire.fence(self.wire.host.flush());
    }
}

impl Producing {
    /// Heeds marks, if the sender's `attach` names an origin. Each user has origins of their own.
    pub(super) fn receive_once(&mut self, attach: &Attach, user: Option<&str>) -> Result<bool, Refusal> {
        let id =
            attach.properties.get(ORIGIN).and_then(Value::as_str).filter(|id| id.len() <= MOST_ORIGIN_BYTES);
        let Some((id, to)) = id.zip(self.destination()) else { return Ok(false) };
        let floor = attach.properties.get(FLOOR).and_then(Value::as_u64).unwrap_or(0);
        let reception =
            to.receive_from(&Origin { id: format!("{:?}/{id}", user.unwrap_or_default()), floor })?;
        self.once = Some(Box::new(Receiving { reception, mark: None }));
        Ok(true)
    }
}
