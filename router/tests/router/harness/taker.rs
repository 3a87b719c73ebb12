//! A consumer that, once told to wait, asks again only after its waker has fired.

use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use amqp10_router::{
    Attachment, Consumer, Departure, Host, Lock, Reading, Refusal, Supply, Timestamp, Verb, Verdict, Want,
};

use super::{PATIENCE, Received, Signal, locks};

pub(crate) fn want(credit: u32) -> Want {
    Want { credit, messages: credit, bytes: usize::MAX, drain: false }
}

pub(crate) struct Taker {
    pub(super) consumer: Consumer,
    host: Host,
    signal: Arc<Signal>,
    is_waiting: bool,
}

impl Taker {
    pub(super) fn new(host: &Host, attachment: Attachment, reading: Reading, signal: Arc<Signal>) -> Self {
        let consumer = attachment.consume(reading, signal.waker()).unwrap();
        Self { consumer, host: host.clone(), signal, is_waiting: false }
    }

    /// Whether the node would call `take` for it now.
    pub(crate) fn is_awake(&self) -> bool {
        !self.is_waiting || self.signal.has_fired()
    }

    /// One take, as soon as it is awake.
    #[track_caller]
    pub(crate) fn take(&mut self, want: Want) -> (Vec<Received>, Supply) {
        Signal::wait_until("messages", || self.is_awake());
        self.signal.reset();
        let mut taken = Vec::new();
        let supply = self.consumer.take(want, &mut taken);
        self.is_waiting = supply != Supply::Satisfied;
        (taken.iter().map(|delivery| Received::read(&self.host, delivery)).collect(), supply)
    }

    /// Waits for exactly this many messages.
    #[track_caller]
    pub(crate) fn receive(&mut self, count: usize) -> Vec<Received> {
        let (mut received, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        while received.len() < count {
            assert!(Instant::now() < deadline, "got {} of {count} messages", received.len());
            received.extend(self.take(want((count - received.len()) as u32)).0);
        }
        received
    }

    /// Waits for exactly this many messages, completing them as they come.
    #[track_caller]
    pub(crate) fn consume(&mut self, count: usize) -> Vec<Received> {
        let mut received = Vec::new();
        while received.len() < count {
            let some = self.receive((count - received.len()).min(100));
            self.settle(&some, Verb::Complete);
            received.extend(some);
        }
        received
    }

    /// A new grant of credit, which is a reason to ask unwoken. Takes until it is met or nothing is left.
    #[track_caller]
    pub(crate) fn grant(&mut self, mut want: Want) -> Vec<Received> {
        let (mut received, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        self.is_waiting = false;
        loop {
            assert!(Instant::now() < deadline, "still loading");
            let (some, supply) = self.take(want);
            want.credit -= some.len() as u32;
            want.messages -= some.len() as u32;
            received.extend(some);
            if supply == Supply::Empty || supply == Supply::Satisfied && want.messages == 0 {
                return received;
            }
        }
    }

    #[track_caller]
    pub(crate) fn drain(&mut self) -> Vec<Received> {
        self.grant(Want { drain: true, ..want(10_000) })
    }

    #[track_caller]
    pub(crate) fn settle(&self, received: &[Received], verb: Verb) {
        assert_eq!(self.try_settle(&locks(received), &verb.into()), received.len());
    }

    /// Returns how many of the locks still held.
    pub(crate) fn try_settle(&self, locks: &[Lock], verdict: &Verdict) -> usize {
        locks.len() - self.consumer.settle(locks, verdict).len()
    }

    /// Gives back the end of its last take, as a link does that has no room to send it.
    pub(crate) fn restore(&mut self, received: &[Received]) {
        self.consumer.restore(&locks(received));
    }

    pub(crate) fn claim(&mut self, group: u64) -> Result<(), Refusal> {
        let Poll::Ready(claimed) = self.consumer.poll_claim(Some(&group.to_string())) else {
            panic!("a claim by name does not wait");
        };
        claimed.map(drop)
    }

    /// Asks once for any free group, as soon as it is awake.
    #[track_caller]
    pub(crate) fn try_claim_next(&mut self) -> Option<u64> {
        Signal::wait_until("a group", || self.is_awake());
        self.signal.reset();
        self.is_waiting = self.consumer.poll_claim(None).map(Result::unwrap).is_pending();
        self.consumer.group().map(|group| group.parse().unwrap())
    }

    /// Waits for a free group.
    #[track_caller]
    pub(crate) fn claim_next(&mut self) -> u64 {
        let deadline = Instant::now() + PATIENCE;
        loop {
            assert!(Instant::now() < deadline, "woken, but given no group");
            if let Some(group) = self.try_claim_next() {
                return group;
            }
        }
    }

    pub(crate) fn claimed_until(&self) -> Result<Timestamp, Refusal> {
        self.consumer.claimed_until()
    }

    pub(crate) fn renew_claim(&self) -> Result<Timestamp, Refusal> {
        self.consumer.renew_claim()
    }

    /// The path of its queue.
    pub(crate) fn path(&self) -> String {
        self.consumer.source().name().to_owned()
    }

    /// Deletes its queue.
    pub(crate) fn unsubscribe(&self) -> Result<(), Refusal> {
        self.consumer.attachment().delete().map(drop)
    }

    /// Receives, and leaves without giving the messages back.
    #[track_caller]
    pub(crate) fn keep(mut self, count: usize) -> Vec<Received> {
        let received = self.receive(count);
        self.leave(Departure::Keep);
        received
    }

    pub(crate) fn leave(self, departure: Departure) {
        self.consumer.leave(departure);
    }
}
