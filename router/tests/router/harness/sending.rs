//! Publishing, on its own or in a transaction.

use std::ops::Range;

use amqp10_router::{
    Address, Assembled, Assembly, Destination, Envelope, Lock, Publication, Publisher, Receipt, Refusal,
    Timestamp, Transaction, Verb, Verdict,
};

use super::{Letter, Link, QUEUE, Received, Rig, Taker, locks};

const FRAME_BYTES: usize = 64 << 10;

impl Rig {
    pub(super) fn destination(&self, path: &str) -> Destination {
        self.host.resolve(Address::parse(path), None).unwrap()
    }

    /// A message of which these parts have arrived.
    pub(crate) fn assemble<'a>(&self, parts: impl Iterator<Item = &'a [u8]>) -> Assembly {
        let mut assembly = Assembly::new(&self.host);
        parts.for_each(|part| assembly.feed(part).unwrap());
        assembly
    }

    fn hand_over<T>(&self, letter: Letter, push: impl FnOnce(Assembled, &Envelope) -> T) -> T {
        let mut assembly = self.assemble(letter.encode().chunks(FRAME_BYTES));
        let envelope = Envelope {
            route: None,
            now: Timestamp(Timestamp::now().0 - letter.age.as_millis() as u64),
            confirmed: letter.confirmed,
            publisher: &Publisher { connection: letter.connection, ..Publisher::default() },
            delay: letter.delay,
            heeds_absolute_expiry: true,
        };
        push(assembly.finish().unwrap(), &envelope)
    }

    pub(super) fn prepare(&self, to: &Destination, letters: impl IntoIterator<Item = Letter>) -> Publication {
        let mut publication = Publication::new(&self.host);
        for letter in letters {
            self.hand_over(letter, |message, envelope| publication.push(to, message, envelope)).unwrap();
        }
        publication
    }

    /// One publication, which is not waited for.
    pub(crate) fn offer(&self, path: &str, letters: impl IntoIterator<Item = Letter>) -> Receipt {
        self.host.publish(self.prepare(&self.destination(path), letters))
    }

    /// One message, to an entity that may have been deleted.
    pub(crate) fn offer_on(&self, link: &Link, letter: Letter) -> Result<(), Refusal> {
        let mut publication = Publication::new(&self.host);
        self.hand_over(letter, |message, envelope| publication.push(link.destination(), message, envelope))?;
        self.host.publish(publication).refused.pop().map_or(Ok(()), |(_, refusal)| Err(refusal))
    }

    /// One publication, all of which must be accepted.
    pub(crate) fn publish(&self, path: &str, letters: impl IntoIterator<Item = Letter>) {
        let receipt = self.offer(path, letters);
        assert_eq!(receipt.refused, []);
        self.wait_for(receipt.ticket);
    }

    /// All of them or none. Returns their sequence numbers.
    pub(crate) fn publish_numbered(
        &self,
        path: &str,
        letters: impl IntoIterator<Item = Letter>,
    ) -> Result<Vec<u64>, Refusal> {
        let (ticket, numbers) = self.host.publish_numbered(self.prepare(&self.destination(path), letters))?;
        self.wait_for(ticket);
        Ok(numbers)
    }

    /// Publishes messages of 1,000 bytes to [`QUEUE`].
    pub(crate) fn fill(&self, ids: Range<u64>) {
        self.publish(QUEUE, ids.map(|id| Letter::new(id).size(1000)));
    }

    pub(crate) fn begin(&self) -> Work {
        Work(Transaction::new(&self.host))
    }
}

/// An open transaction.
pub(crate) struct Work(Transaction);

impl Work {
    pub(crate) fn id(&self) -> u64 {
        self.0.id()
    }

    /// Stops at the first refusal.
    pub(crate) fn send(
        &mut self,
        rig: &Rig,
        path: &str,
        letters: impl IntoIterator<Item = Letter>,
    ) -> Result<(), Refusal> {
        let to = rig.destination(path);
        (letters.into_iter())
            .try_for_each(|it| rig.hand_over(it, |message, envelope| self.0.push(&to, message, envelope)))
    }

    #[track_caller]
    pub(crate) fn settle(&mut self, taker: &Taker, received: &[Received], verb: Verb) {
        assert_eq!(self.try_settle(taker, &locks(received), verb.into()), received.len());
    }

    /// Returns how many of the locks still held.
    pub(crate) fn try_settle(&mut self, taker: &Taker, locks: &[Lock], verdict: Verdict) -> usize {
        self.0.retire(&taker.consumer, locks, verdict, false).locks.len()
    }

    /// A rollback leaves these locks as they were.
    pub(crate) fn settle_keeping_locks(&mut self, taker: &Taker, received: &[Received], verb: Verb) {
        assert_eq!(self.0.retire(&taker.consumer, &locks(received), verb.into(), true).lost, [0; 0]);
    }

    pub(crate) fn set_group_state(&mut self, claimant: &Taker, state: Option<&[u8]>) -> Result<(), Refusal> {
        self.0.set_group_state(&claimant.consumer, state.map(<[u8]>::to_vec))
    }

    /// Leaves messages with their consumer, whatever a rollback does with the rest.
    pub(crate) fn withdraw(&mut self, taker: &Taker, received: &[Received]) {
        self.0.withdraw(&taker.consumer, &locks(received));
    }

    /// Waits for the disk. A refusal rolls it back.
    pub(crate) fn commit(mut self, rig: &Rig) -> Result<(), Refusal> {
        self.0.commit().map(|ticket| rig.wait_for(ticket))
    }

    pub(crate) fn roll_back(self, rig: &Rig) {
        rig.wait_for(self.0.roll_back());
    }
}
