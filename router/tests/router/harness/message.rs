//! Messages whose bodies can be checked from their ids alone.

use std::time::Duration;

use amqp10_codec::{Body, Header, Message, Properties, Value};
use amqp10_router::{Delay, Delivery, Host, Lock, Piece, Standing, Timestamp, dead_letter};

use super::Signal;

/// A message to publish.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Letter {
    pub(crate) id: u64,
    pub(crate) size: usize,
    pub(crate) priority: u8,
    pub(crate) confirmed: bool,
    /// The application property `colour`, for selectors.
    pub(crate) colour: Option<u8>,
    pub(crate) group: Option<u8>,
    pub(crate) message_id: Option<u64>,
    pub(super) delay: Option<Delay>,
    /// The number of the connection that sends it.
    pub(super) connection: u64,
    pub(super) age: Duration,
    ttl: Option<u32>,
}

/// The id, the size, and then noise that the id seeds.
fn body(id: u64, size: usize) -> Vec<u8> {
    let mut body = vec![0; size];
    body[..8].copy_from_slice(&id.to_be_bytes());
    body[8..16].copy_from_slice(&(size as u64).to_be_bytes());
    fastrand::Rng::with_seed(id).fill(&mut body[16..]);
    body
}

impl Letter {
    pub(crate) fn new(id: u64) -> Self {
        Self { id, size: 16, priority: 4, confirmed: true, ..Self::default() }
    }

    /// With 0 it has no body, and cannot be received.
    pub(crate) fn size(self, size: usize) -> Self {
        Self { size, ..self }
    }

    pub(crate) fn priority(self, priority: u8) -> Self {
        Self { priority, ..self }
    }

    pub(crate) fn confirmed(self, confirmed: bool) -> Self {
        Self { confirmed, ..self }
    }

    pub(crate) fn ttl(self, millis: u32) -> Self {
        Self { ttl: Some(millis), ..self }
    }

    pub(crate) fn colour(self, colour: u64) -> Self {
        Self { colour: Some(colour.try_into().unwrap()), ..self }
    }

    pub(crate) fn group(self, group: u64) -> Self {
        Self { group: Some(group.try_into().unwrap()), ..self }
    }

    pub(crate) fn not_before(self, time: Timestamp) -> Self {
        Self { delay: Some(Delay::Hidden(time)), ..self }
    }

    pub(crate) fn scheduled(self, time: Timestamp) -> Self {
        Self { delay: Some(Delay::Scheduled(time)), ..self }
    }

    /// It arrived this long ago.
    pub(crate) fn aged(self, age: Duration) -> Self {
        Self { age, ..self }
    }

    pub(crate) fn message_id(self, message_id: u64) -> Self {
        Self { message_id: Some(message_id), ..self }
    }

    pub(crate) fn connection(self, connection: u64) -> Self {
        Self { connection, ..self }
    }

    /// Its time has run out before it is stored.
    pub(crate) fn expired(self) -> Self {
        Self { ttl: Some(1), age: Duration::from_secs(60), ..self }
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.ttl.is_some_and(|ttl| Duration::from_millis(ttl.into()) < self.age)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let header =
            Header { priority: self.priority, ttl: self.ttl, first_acquirer: true, ..Header::default() };
        Message {
            header,
            properties: Properties {
                message_id: self.message_id.map(Value::from),
                group_id: self.group.map(|it| it.to_string()),
                ..Properties::default()
            },
            application_properties: self.colour.iter().map(|it| ("colour", i32::from(*it))).collect(),
            body: if self.size == 0 { Body::default() } else { Body::data(body(self.id, self.size)) },
            ..Message::default()
        }
        .to_vec()
    }
}

/// A delivery as its consumer would see it. Its body has been checked.
#[derive(Debug)]
pub(crate) struct Received {
    pub(crate) id: u64,
    pub(crate) offset: Option<u64>,
    pub(crate) lock: Lock,
    pub(crate) locked_until: Option<Timestamp>,
    pub(crate) standing: Standing,
    pub(crate) header: Header,
    /// Without its body.
    pub(crate) message: Message,
}

impl Received {
    pub(super) fn read(host: &Host, delivery: &Delivery) -> Self {
        let mut bytes = Vec::new();
        let rest = delivery.encode(Timestamp::now(), &mut bytes);
        bytes.extend_from_slice(rest);
        let (mut reader, signal) = (host.read_body(delivery), Signal::new());
        while let Some(body) = &mut reader {
            match body.poll(&signal.waker()) {
                Piece::Loading => signal.wait("a piece of a body"),
                Piece::Gone => panic!("the body of a locked message is gone"),
                Piece::Ready(piece, is_last) => {
                    bytes.extend_from_slice(piece);
                    body.advance();
                    reader.take_if(|_| is_last);
                }
            }
        }
        let mut message = Message::decode(&bytes).unwrap();
        let Body::Data(sections) = std::mem::take(&mut message.body) else { panic!("the body is not data") };
        let found = sections.concat();
        let id = u64::from_be_bytes(*found.first_chunk().unwrap());
        assert!(found == body(id, found.len()), "the body of message {id} has changed");
        Self {
            id,
            offset: delivery.offset(),
            lock: delivery.lock(),
            locked_until: delivery.locked_until(),
            standing: delivery.standing(),
            header: message.header,
            message,
        }
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.message.message_annotations.get(key).and_then(Value::as_str)
    }

    /// Why it is a dead letter.
    pub(crate) fn reason(&self) -> &str {
        self.annotation(dead_letter::REASON).unwrap()
    }
}

pub(crate) fn ids(received: &[Received]) -> Vec<u64> {
    received.iter().map(|it| it.id).collect()
}

pub(crate) fn locks(received: &[Received]) -> Vec<Lock> {
    received.iter().map(|it| it.lock).collect()
}

pub(crate) fn sequences(received: &[Received]) -> Vec<u64> {
    received.iter().map(|it| it.lock.sequence).collect()
}
