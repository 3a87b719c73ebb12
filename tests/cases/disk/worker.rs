//! A client that writes all that it asks, is told and sees in the ledger.

use std::collections::HashSet;
use std::io;
use std::sync::{Mutex, MutexGuard};

use amqp10_codec::{Body, Declare, DeliveryState, Discharge, Message, TransactionRequest, Value};
use amqp10_tests::{Node, Peer, call_api};
use fastrand::Rng;

use super::ledger::{Item, Ledger, StepId};

const CREDIT: u32 = 64;

pub(super) struct Worker<'a> {
    pub(super) peer: Peer,
    pub(super) random: Rng,
    ledger: &'a Mutex<Ledger>,
    node: &'a Node,
}

/// The body begins with the id, from which the rest follows.
fn body(id: u64, size: usize) -> Body {
    let mut bytes = vec![0; size.max(16)];
    bytes[..8].copy_from_slice(&id.to_be_bytes());
    Rng::with_seed(id ^ (bytes.len() as u64) << 32).fill(&mut bytes[8..]);
    Body::data(bytes)
}

pub(super) fn message(id: u64, size: usize) -> Message {
    let mut message = Message::from(body(id, size));
    message.properties.message_id = Some(id.into());
    message
}

fn id_of(message: &Message) -> u64 {
    let (Some(Value::Ulong(id)), Body::Data(sections)) = (&message.properties.message_id, &message.body)
    else {
        panic!("no client sent a message with {:?}", message.properties);
    };
    assert!(message.body == body(*id, sections[0].len()), "the body of message {id} is damaged");
    *id
}

pub(super) fn items(places: &[&str], id: u64) -> Vec<Item> {
    places.iter().map(|place| Item::new(place, id)).collect()
}

impl<'a> Worker<'a> {
    pub(super) fn connect(node: &'a Node, ledger: &'a Mutex<Ledger>, random: Rng) -> io::Result<Self> {
        Ok(Self { peer: Peer::connect(&node.address())?, random, ledger, node })
    }

    pub(super) fn another(&mut self) -> io::Result<Self> {
        Self::connect(self.node, self.ledger, self.random.fork())
    }

    pub(super) fn ledger(&self) -> MutexGuard<'a, Ledger> {
        self.ledger.lock().expect("another worker has failed")
    }

    pub(super) fn new_ids(&mut self, most: usize) -> Vec<u64> {
        (0..self.random.usize(1..=most)).map(|_| self.ledger().new_id()).collect()
    }

    pub(super) fn api(&self, method: &str, route: &str) -> io::Result<serde_json::Value> {
        call_api(&self.node.http_address(), method, route)
    }

    /// Makes a request whose success confirms `step`.
    pub(super) fn change(&self, method: &str, route: &str, step: StepId) -> io::Result<()> {
        self.api(method, route).map(|_| self.ledger().confirm(step))
    }

    /// Sends them all at once. Each must be accepted, and so come to each of `places`.
    pub(super) fn send(&mut self, link: u32, places: &[&str], messages: &[Message]) -> io::Result<()> {
        let mut sent = Vec::new();
        for message in messages {
            let Some(Value::Ulong(id)) = message.properties.message_id else { panic!("it has no id") };
            let step = self.ledger().ask(items(places, id), Vec::new());
            sent.push((self.peer.send(link, &message.to_vec(), None)?, step));
        }
        for (delivery, step) in sent {
            assert_eq!(self.peer.outcome(delivery)?, Some(DeliveryState::Accepted), "a send to {places:?}");
            self.ledger().confirm(step);
        }
        Ok(())
    }

    pub(super) fn send_new(&mut self, link: u32, queue: &str, count: usize, size: usize) -> io::Result<()> {
        let messages: Vec<_> = (0..count).map(|_| message(self.ledger().new_id(), size)).collect();
        self.send(link, &[queue], &messages)
    }

    fn request(
        &mut self,
        coordinator: u32,
        request: TransactionRequest,
    ) -> io::Result<Option<DeliveryState>> {
        let mut bytes = Vec::new();
        request.encode_message(&mut bytes);
        let delivery = self.peer.send(coordinator, &bytes, None)?;
        self.peer.outcome(delivery)
    }

    /// Begins a transaction, and returns its id.
    pub(super) fn declare(&mut self, coordinator: u32) -> io::Result<Vec<u8>> {
        match self.request(coordinator, TransactionRequest::Declare(Declare::default()))? {
            Some(DeliveryState::Declared { txn_id }) => Ok(txn_id),
            other => panic!("declare got {other:?}"),
        }
    }

    /// Ends a transaction, which confirms `step`.
    pub(super) fn discharge(
        &mut self,
        coordinator: u32,
        discharge: Discharge,
        step: StepId,
    ) -> io::Result<()> {
        let outcome = self.request(coordinator, TransactionRequest::Discharge(discharge))?;
        assert_eq!(outcome, Some(DeliveryState::Accepted));
        self.ledger().confirm(step);
        Ok(())
    }

    pub(super) fn receive(&mut self, link: u32, place: &str) -> io::Result<Vec<(u32, Item)>> {
        let (mut ids, mut received) = (HashSet::new(), Vec::new());
        for (delivery, message) in self.peer.receive(link, CREDIT)? {
            let id = id_of(&message);
            assert!(ids.insert(id), "{place} holds message {id} twice");
            self.ledger().see(Item::new(place, id));
            if let Some(offset) = message.message_annotations.get("x-stream-offset") {
                let stream = place.split('/').next().unwrap_or(place);
                self.ledger().see_offset(stream, offset.as_u64().expect("an offset"), id);
            }
            received.push((delivery, Item::new(place, id)));
        }
        Ok(received)
    }

    /// Settles the next deliveries, and waits for the node to confirm that.
    pub(super) fn consume(
        &mut self,
        link: u32,
        place: &str,
        choose: fn(&mut Rng) -> DeliveryState,
    ) -> io::Result<()> {
        let mut asked = Vec::new();
        for (delivery, item) in self.receive(link, place)? {
            let outcome = choose(&mut self.random);
            let (adds, removes) = match outcome {
                DeliveryState::Accepted => (Vec::new(), vec![item]),
                DeliveryState::Rejected { .. } => (items(&[&dead_letters_of(place)], item.id), vec![item]),
                _ => (Vec::new(), Vec::new()),
            };
            asked.push((delivery, self.ledger().ask(adds, removes)));
            self.peer.settle(delivery, &outcome);
        }
        for (delivery, step) in asked {
            self.peer.confirmation(delivery)?;
            self.ledger().confirm(step);
        }
        Ok(())
    }

    /// Accepts messages until the node counts none in the queue, subscription or group, or in its dead letters.
    pub(super) fn empty(&mut self, kind: &str, name: &str) -> io::Result<()> {
        let waiting = ["/depth/ready", "/depth/locked", "/depth/scheduled", "/depth/deferred", "/lag"];
        for (place, counts) in [(name, &waiting[..]), (&dead_letters_of(name), &["/depth/dead"])] {
            let link = self.peer.receiver(place)?;
            while self.holds_any(kind, name, counts)? {
                self.consume(link, place, |_| DeliveryState::Accepted)?;
            }
        }
        Ok(())
    }

    pub(super) fn holds_any(&self, kind: &str, name: &str, counts: &[&str]) -> io::Result<bool> {
        let entity = self.api("GET", &format!("/{kind}/{}", name.replace('/', "%2F")))?;
        Ok(counts.iter().any(|count| entity.pointer(count).and_then(|it| it.as_u64()) > Some(0)))
    }
}

fn dead_letters_of(place: &str) -> String {
    format!("{place}/$DeadLetterQueue")
}
