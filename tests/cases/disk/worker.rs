//! A client that writes all that it asks, is told and sees in the ledger.

use std::collections::HashSet;
use std::io;
use std::sync::{Mutex, MutexGuard};

use amqp10_codec::{Body, Declare, DeliveryState, Discharge, Message, TransactionRequest, Value};
use amqp10_tests::{Node, Peer, call_api, call_api_with};
use fastrand::Rng;

use super::ledger::{Item, Ledger, StepId};

const CREDIT: u32 = 64;

pub(super) type Make = fn(u64, &mut Rng) -> Message;

#[derive(Clone, Copy)]
pub(super) struct Service {
    requests: u32,
    replies: u32,
}

pub(super) struct Worker<'a> {
    pub(super) peer: Peer,
    pub(super) random: Rng,
    ledger: &'a Mutex<Ledger>,
    node: &'a Node,
}

/// The body begins with the id, from which the rest follows.
pub(super) fn body(id: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size.max(16)];
    bytes[..8].copy_from_slice(&id.to_be_bytes());
    Rng::with_seed(id ^ (bytes.len() as u64) << 32).fill(&mut bytes[8..]);
    bytes
}

pub(super) fn id_in(bytes: &[u8]) -> u64 {
    let id = u64::from_be_bytes(*bytes.first_chunk().expect("an id"));
    assert!(bytes == body(id, bytes.len()), "the body with the id {id} is damaged");
    id
}

pub(super) fn message(id: u64, size: usize) -> Message {
    let mut message = Message::from(Body::data(body(id, size)));
    message.properties.message_id = Some(id.into());
    message
}

/// Some are large enough for subscriptions to share them.
pub(super) fn small(id: u64, random: &mut Rng) -> Message {
    let most = if random.u8(..8) == 0 { 8000 } else { 200 };
    message(id, random.usize(..most))
}

pub(super) fn id_of(message: &Message) -> u64 {
    let (Some(Value::Ulong(id)), Body::Data(sections)) = (&message.properties.message_id, &message.body)
    else {
        panic!("no client sent a message with {:?}", message.properties);
    };
    assert_eq!((id_in(&sections[0]), sections.len()), (*id, 1), "a message has another's body");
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

    /// Makes a request whose success confirms `steps`.
    pub(super) fn change(
        &self,
        (method, route): (&str, &str),
        body: serde_json::Value,
        steps: &[StepId],
    ) -> io::Result<()> {
        let answer = call_api_with(&self.node.http_address(), method, route, &body.to_string())?;
        assert!(answer["resume"].is_null(), "{route} is not finished");
        self.confirm(steps);
        Ok(())
    }

    pub(super) fn confirm(&self, steps: &[StepId]) {
        steps.iter().for_each(|step| self.ledger().confirm(*step));
    }

    /// Attaches the two links of a service.
    pub(super) fn service(&mut self, address: &str) -> io::Result<Service> {
        Ok(Service { requests: self.peer.sender(address)?, replies: self.peer.receiver(address)? })
    }

    /// Returns the reply.
    pub(super) fn call(&mut self, service: Service, request: &Message) -> io::Result<Message> {
        let delivery = self.peer.send(service.requests, &request.to_vec(), None)?;
        assert_eq!(self.peer.outcome(delivery)?, Some(DeliveryState::Accepted));
        Ok(self.peer.receive(service.replies, 1)?.remove(0).1)
    }

    pub(super) fn new_messages(&mut self, most: usize, make: Make) -> Vec<Message> {
        self.new_ids(most).into_iter().map(|id| make(id, &mut self.random)).collect()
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
                DeliveryState::Modified { undeliverable_here: true, .. } => {
                    (items(&[&deferred_in(place)], item.id), vec![item])
                }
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

    pub(super) fn names_of(&self, kind: &str) -> io::Result<Vec<String>> {
        let list = self.api("GET", &format!("/{kind}?limit=1000"))?;
        assert!(list["next"].is_null(), "the list of {kind} has another page");
        let items = list["items"].as_array().expect("a list").iter();
        Ok(items.map(|item| item["name"].as_str().expect("a name").to_owned()).collect())
    }

    pub(super) fn holds_any(&self, kind: &str, name: &str, counts: &[&str]) -> io::Result<bool> {
        let entity = self.api("GET", &route_of(kind, name))?;
        Ok(counts.iter().any(|count| entity.pointer(count).and_then(|it| it.as_u64()) > Some(0)))
    }
}

pub(super) fn route_of(kind: &str, name: &str) -> String {
    format!("/{kind}/{}", name.replace('/', "%2F"))
}

pub(super) fn deferred_in(place: &str) -> String {
    format!("{place}, deferred")
}

pub(super) fn dead_letters_of(place: &str) -> String {
    format!("{place}/$DeadLetterQueue")
}
