//! Reaching a queue's messages and groups without consuming from it.

use std::pin::pin;
use std::task::{Context, Poll};

use amqp10_router::{Delivery, Peek, Refusal, Selection, Standing, Timestamp, Verb};

use super::{Received, Rig, Signal, locks};

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (signal, mut future) = (Signal::new(), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&signal.waker())) {
            Poll::Ready(result) => return result,
            Poll::Pending => signal.wait("an answer"),
        }
    }
}

impl Rig {
    fn read_all(&self, deliveries: &[Delivery]) -> Vec<Received> {
        deliveries.iter().map(|delivery| Received::read(&self.host, delivery)).collect()
    }

    pub(crate) fn peek(&self, path: &str, peek: Peek) -> Vec<Received> {
        self.read_all(&block_on(self.destination(path).peek(peek)).unwrap())
    }

    pub(crate) fn peek_all(&self, path: &str) -> Vec<Received> {
        self.peek(path, Peek { from: 0, messages: usize::MAX, bytes: usize::MAX, group: None })
    }

    /// The sequence number and standing of each message, whose bodies may go at any moment.
    pub(crate) fn standings(&self, path: &str) -> Vec<(u64, Standing)> {
        let peek = Peek { from: 0, messages: usize::MAX, bytes: usize::MAX, group: None };
        let shown = block_on(self.destination(path).peek(peek)).unwrap();
        shown.iter().map(|it| (it.lock().sequence, it.standing())).collect()
    }

    pub(crate) fn lock_aside(
        &self,
        path: &str,
        sequences: &[u64],
        standing: Standing,
    ) -> Result<Vec<Received>, Refusal> {
        block_on(self.destination(path).lock_aside(sequences, standing)).map(|it| self.read_all(&it))
    }

    /// By their locks alone.
    pub(crate) fn settle(&self, path: &str, received: &[Received], verb: Verb) -> Result<(), Refusal> {
        self.destination(path).settle(&locks(received), &verb.into()).map(drop)
    }

    pub(crate) fn renew(&self, path: &str, received: &[Received]) -> Result<Timestamp, Refusal> {
        self.destination(path).renew(&locks(received))
    }

    pub(crate) fn purge(&self, path: &str, most: u64) -> u64 {
        let is_waiting = |message: &Delivery| message.standing() == Standing::Active;
        block_on(self.destination(path).purge(Selection { most, ..Selection::of(is_waiting) }))
            .result()
            .unwrap()
    }

    pub(crate) fn group_state(&self, path: &str, group: u64) -> Option<Vec<u8>> {
        block_on(self.destination(path).group_state(group.to_string()))
    }

    pub(crate) fn groups(&self, path: &str, since: Option<Timestamp>, skip: usize, most: usize) -> Vec<u64> {
        let page = block_on(self.destination(path).groups(since, skip, most));
        page.iter().map(|group| group.parse().unwrap()).collect()
    }
}
