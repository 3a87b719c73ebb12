//! Links on which the peer receives. They take turns, and each takes only what can be written now.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use amqp10_router::{
    Attachment, Consumer, Death, DeathReason, Delivery, Departure, Lock, Supply, Timestamp, Verb, Want,
};

use super::Links;
use super::once::Moving;
use super::outgoing::{Progress, Sending, Start, Unfinished};
use super::table::Job;
use super::wire::Wire;
use crate::dialect::Terms;
use crate::protocol::{Ending, LinkId};
use crate::traces::Outcome;

/// The most messages in one take, which bounds how long it holds the host's lock.
const MOST_PER_TAKE: u32 = 1024;

/// A browser or a stream's reader locks nothing. Beyond this many, its unsettled deliveries are forgotten.
const MOST_UNSETTLED_LOOKS: usize = 65_536;

/// Each unfinished delivery keeps memory. With this many on a connection, it starts no others.
const MOST_UNFINISHED: usize = 16;

pub(super) struct Consuming {
    pub(super) consumer: Consumer,
    pub(super) terms: Terms,
    /// It is the sending end of a push or pull.
    pub(super) moving: Option<Box<Moving>>,
    tenure: Tenure,
    max_message_size: u64,
    unfinished: Option<Box<Unfinished>>,
    /// It has stolen a link that has yet to give back its messages, which should come first.
    pub(super) awaits_predecessor: bool,
    /// The deliveries to a browser whose outcomes are awaited.
    pub(super) unsettled_looks: usize,
    has_delivered: bool,
    has_passed_over: bool,
    is_called: bool,
    awaits_room: bool,
    awaits_window: bool,
}

/// How a link stands to the queue that it reads.
pub(super) enum Tenure {
    /// The queue has a life of its own.
    Visitor,
    /// The link asked for it on a topic, which it holds on to.
    Subscriber { _topic: Attachment, is_durable: bool },
    /// The link named a durable subscription, most likely in order to end it.
    Resumed,
}

/// Why a link's turn ended.
enum Wait {
    /// For credit or for the router, either of which calls it.
    Call,
    /// For room in the output, which it may already have.
    Room,
    /// For a session window, or for other deliveries to be finished.
    Window,
}

/// The consumers that have something to do. Each is in each list at most once.
#[derive(Default)]
pub(super) struct Turns {
    /// They get a turn even if the output is full, to give up what the router has set aside for them.
    called: Vec<LinkId>,
    awaiting_room: VecDeque<LinkId>,
    awaiting_window: Vec<LinkId>,
    unfinished: usize,
}

/// Buffers that the turns of one round share.
#[derive(Default)]
struct Scratch {
    taken: Vec<Delivery>,
    head: Vec<u8>,
}

impl Turns {
    pub(super) fn call(&mut self, link: LinkId, consuming: &mut Consuming) {
        if !std::mem::replace(&mut consuming.is_called, true) {
            self.called.push(link);
        }
    }

    pub(super) fn has_work(&self, wire: &Wire) -> bool {
        !self.called.is_empty() || (!self.awaiting_room.is_empty() && wire.room() > 0)
    }
}

impl Links {
    pub(super) fn serve_consumers(&mut self) {
        if !self.turns.has_work(&self.wire) {
            return;
        }
        self.now = Timestamp::now();
        let mut scratch = Scratch::default();
        // Those that have waited go first, and each once, so that a deep queue cannot keep the others out.
        for _ in 0..self.turns.awaiting_room.len() {
            if self.wire.room() == 0 {
                break;
            }
            let Some(link) = self.turns.awaiting_room.pop_front() else { break };
            self.table.consuming(link).into_iter().for_each(|consuming| consuming.awaits_room = false);
            self.give_turn(link, &mut scratch);
        }
        for link in std::mem::take(&mut self.turns.called) {
            if self.table.consuming(link).is_some_and(|consuming| consuming.is_called) {
                self.give_turn(link, &mut scratch);
            }
        }
    }

    pub(super) fn reopen_windows(&mut self) {
        for link in std::mem::take(&mut self.turns.awaiting_window) {
            if let Some(consuming) = self.table.consuming(link) {
                consuming.awaits_window = false;
                self.turns.call(link, consuming);
            }
        }
    }

    /// Drops an ended link from the lists that nothing else would clear.
    pub(super) fn forget_turns(&mut self, id: LinkId, consuming: &Consuming) {
        if consuming.awaits_room {
            self.turns.awaiting_room.retain(|link| *link != id);
        }
        if consuming.awaits_window {
            self.turns.awaiting_window.retain(|link| *link != id);
        }
        self.count_unfinished(consuming.unfinished.is_some(), false);
    }

    fn count_unfinished(&mut self, before: bool, after: bool) {
        let was_full = self.turns.unfinished == MOST_UNFINISHED;
        self.turns.unfinished = self.turns.unfinished + usize::from(after) - usize::from(before);
        if was_full && self.turns.unfinished < MOST_UNFINISHED {
            self.reopen_windows();
        }
    }

    fn give_turn(&mut self, id: LinkId, Scratch { taken, head }: &mut Scratch) {
        let Some(link) = self.table.get(id) else { return };
        let Job::Consuming(consuming) = &mut link.job else { return };
        consuming.is_called = false;
        let (terms, max_message_size) = (consuming.terms.clone(), consuming.max_message_size);
        let mut sending = Sending {
            link: id,
            client: &self.publisher,
            terms,
            max_message_size,
            forgets: false,
            now: self.now,
            head,
        };
        let waker = || Waker::from(Arc::clone(&link.doorbell));
        let was_unfinished = consuming.unfinished.is_some();
        let wait = if consuming.awaits_predecessor {
            Wait::Call
        } else if self.turns.unfinished == MOST_UNFINISHED && !was_unfinished {
            consuming.consumer.take(Want::default(), taken);
            Wait::Window
        } else {
            consuming.take_turn(&mut sending, &mut self.wire, taken, waker)
        };
        let is_unfinished = consuming.unfinished.is_some();
        match wait {
            Wait::Room if !std::mem::replace(&mut consuming.awaits_room, true) => {
                self.turns.awaiting_room.push_back(id);
            }
            Wait::Window if !std::mem::replace(&mut consuming.awaits_window, true) => {
                self.turns.awaiting_window.push(id);
            }
            Wait::Call | Wait::Room | Wait::Window => {}
        }
        self.count_unfinished(was_unfinished, is_unfinished);
    }
}

impl Consuming {
    pub(super) fn new(consumer: Consumer, terms: Terms, tenure: Tenure, max_size: Option<u64>) -> Self {
        Self {
            consumer,
            terms,
            moving: None,
            tenure,
            max_message_size: max_size.filter(|size| *size > 0).unwrap_or(u64::MAX),
            unfinished: None,
            awaits_predecessor: false,
            unsettled_looks: 0,
            has_delivered: false,
            has_passed_over: false,
            is_called: false,
            awaits_room: false,
            awaits_window: false,
        }
    }

    /// For a link whose far end gives its max-message-size only in its answer.
    pub(super) fn limit_size(&mut self, max_size: Option<u64>) {
        self.max_message_size = max_size.filter(|size| *size > 0).unwrap_or(u64::MAX);
    }

    /// Closing the link of a durable subscription ends that (§2.6.6). Returns whether the link may have
    /// changed anything.
    pub(super) fn leave(self, link: LinkId, how: &Ending, wire: &mut Wire) -> bool {
        if matches!(how, Ending::PeerDetached { closed: true, error: None })
            && matches!(self.tenure, Tenure::Resumed | Tenure::Subscriber { is_durable: true, .. })
        {
            match self.consumer.attachment().delete() {
                Ok(ticket) => wire.fence(ticket),
                Err(refusal) if matches!(self.tenure, Tenure::Resumed) => {
                    wire.connection.detach(link, true, Some(self.terms.dialect.refusal(refusal)));
                }
                // The other members go on with it.
                Err(_) => {}
            }
        }
        wire.spans.iter_mut().for_each(|spans| spans.end_link(link, how));
        // A line that goes down is no message's fault.
        let departure = if self.moving.is_some() {
            Departure::Release
        } else {
            self.terms.departure(how, &self.consumer)
        };
        self.consumer.leave(departure);
        self.has_delivered
    }

    fn take_turn(
        &mut self,
        sending: &mut Sending<'_>,
        wire: &mut Wire,
        taken: &mut Vec<Delivery>,
        waker: impl FnOnce() -> Waker,
    ) -> Wait {
        let link = sending.link;
        if self.terms.is_presettled {
            wire.cut();
        }
        let mut is_loading = false;
        if let Some(mut unfinished) = self.unfinished.take() {
            wire.reserve();
            match sending.resume(&mut unfinished, wire, &waker()) {
                Progress::Done => self.complete(link, std::slice::from_ref(&unfinished.delivery), wire),
                Progress::Aborted => {
                    let locks = [unfinished.delivery.lock()];
                    wire.spans
                        .iter_mut()
                        .for_each(|spans| spans.end_deliveries(link, locks, Outcome::ABORTED));
                    self.moving.iter_mut().for_each(|moving| moving.note_decided(&locks));
                    self.consumer.restore(&locks);
                }
                Progress::Blocked => self.unfinished = Some(unfinished),
                Progress::Loading => (self.unfinished, is_loading) = (Some(unfinished), true),
            }
        }

        self.moving.iter_mut().for_each(|moving| moving.retry_overdue(&self.consumer));
        let connection = &wire.connection;
        let allowance = self.moving.as_mut().map_or(u32::MAX, |moving| moving.allowance(&wire.host));
        let (credit, window) = (connection.credit(link).min(allowance), connection.window(link));
        let bytes = wire.room().min((window as usize).saturating_mul(connection.max_payload_per_frame()));
        let can_start = self.unfinished.is_none() && bytes > 0;
        let messages = if can_start { credit.min(window).min(MOST_PER_TAKE) } else { 0 };
        let drain = connection.is_draining(link);
        // With no room for a message, a drain must still find out whether there is one.
        let messages =
            if drain && self.unfinished.is_none() { messages.max(credit.min(1)) } else { messages };
        let supply = self.consumer.take(Want { credit, messages, bytes, drain }, taken);
        let is_all_sent = self.send(sending, wire, taken);

        match supply {
            _ if is_loading => Wait::Call,
            Supply::Empty if is_all_sent => {
                wire.connection.finish_drain(link);
                Wait::Call
            }
            Supply::Loading if is_all_sent => Wait::Call,
            _ if wire.connection.window(link) == 0 => Wait::Window,
            _ if (wire.connection.credit(link) == 0 || allowance == 0) && self.unfinished.is_none() => {
                Wait::Call
            }
            _ => Wait::Room,
        }
    }

    /// Writes what was taken, and gives back what does not fit. Returns whether all of it went, whole.
    fn send(&mut self, sending: &mut Sending<'_>, wire: &mut Wire, taken: &mut Vec<Delivery>) -> bool {
        if taken.is_empty() {
            return true;
        }
        self.has_delivered = !self.consumer.is_browsing();
        // Until it is on disk, a crash could give its number to another message.
        if self.moving.as_ref().is_some_and(|moving| moving.is_marking)
            && !taken.iter().all(Delivery::is_durable)
        {
            wire.fence(wire.host.flush());
        }
        wire.reserve();
        if self.consumer.is_browsing() && !self.terms.is_presettled {
            sending.forgets = self.unsettled_looks >= MOST_UNSETTLED_LOOKS;
            self.unsettled_looks += if sending.forgets { 0 } else { taken.len() };
        }
        let (mut done, mut too_large) = (0, Vec::new());
        while let Some(delivery) = taken.get(done).filter(|_| self.unfinished.is_none()) {
            let mark = self.moving.as_ref().and_then(|moving| moving.tag(delivery));
            let start = sending.start(delivery, mark.as_ref().map(|mark| &mark[..]), wire);
            if let Some(moving) =
                self.moving.as_mut().filter(|_| matches!(start, Start::Done | Start::Begun(_)))
            {
                moving.note_sent(delivery.lock());
            }
            match start {
                Start::Done => done += 1,
                Start::TooLarge => {
                    too_large.push(delivery.lock());
                    done += 1;
                }
                Start::Begun(unfinished) => self.unfinished = Some(unfinished),
                Start::Blocked => break,
            }
        }
        let started = done + usize::from(self.unfinished.is_some());
        if let Some(spans) = &mut wire.spans {
            for delivery in taken[..started].iter().filter(|it| !too_large.contains(&it.lock())) {
                spans.begin_delivery(
                    sending.link,
                    delivery,
                    self.consumer.source().name(),
                    (sending.client, &wire.host),
                );
            }
            if sending.forgets {
                spans.end_deliveries(sending.link, taken.iter().map(Delivery::lock), Outcome::SENT);
            }
        }
        // First, so that these locks are void by the time that the others are completed.
        self.pass_over(&too_large);
        self.complete(sending.link, &taken[..done], wire);
        let is_all_sent = done == taken.len() && too_large.is_empty();
        let rest: Vec<Lock> = taken.drain(..).skip(started).map(|delivery| delivery.lock()).collect();
        if !rest.is_empty() {
            self.consumer.restore(&rest);
        }
        is_all_sent
    }

    /// Removes what went out pre-settled. A durable message stays off the socket until that is on disk.
    fn complete(&mut self, link: LinkId, deliveries: &[Delivery], wire: &mut Wire) {
        if let Some(spans) = wire.spans.as_mut().filter(|_| self.terms.is_presettled) {
            spans.end_deliveries(link, deliveries.iter().map(Delivery::lock), Outcome::SENT);
        }
        if self.terms.is_presettled && !deliveries.is_empty() && !self.consumer.is_browsing() {
            let locks: Vec<Lock> = deliveries.iter().map(Delivery::lock).collect();
            self.consumer.settle(&locks, &Verb::Complete.into());
            if deliveries.iter().any(Delivery::is_durable) {
                wire.hold(wire.host.flush());
            }
        }
    }

    fn pass_over(&mut self, locks: &[Lock]) {
        if locks.is_empty() {
            return;
        }
        if let Some(moving) = &self.moving {
            let why = format!("the peer takes messages of up to {} bytes", self.max_message_size);
            let death = Verb::DeadLetter(Death::new(DeathReason::Undeliverable, &why));
            return drop(self.consumer.settle(locks, &moving.judge(death.into(), locks.len())));
        }
        self.consumer.settle(locks, &Verb::Skip { failed: false }.into());
        if !std::mem::replace(&mut self.has_passed_over, true) {
            let (queue, limit) = (self.consumer.source().name(), self.max_message_size);
            tracing::warn!(queue, limit, "a message is too large for a consumer, and waits for another");
        }
    }
}
