//! What clients mean by their addresses and outcomes, and how they are told of errors.
//!
//! A dialect translates. What happens to a message is the router's business.

mod address;
pub(crate) mod azure;
mod client;
mod errors;
mod filters;
pub(crate) mod jms;
pub(crate) mod rabbitmq;
mod service;
mod terms;

use amqp10_codec::{Attach, MapRef, MessageView, Role};
use amqp10_router::{Delay, Envelope, Refusal, Timestamp};

pub(crate) use self::address::{Named, Node, RoutingKey};
pub(crate) use self::client::{Client, offered, our_open};
pub(crate) use self::filters::{START_FILTER, Selection};
pub(crate) use self::service::{Context, Replying, Service};
pub(crate) use self::terms::Terms;

/// A link's dialect is fixed when it attaches.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Dialect {
    /// The standard's, with JMS's additions.
    #[default]
    Standard,
    Azure,
    RabbitMq,
}

/// Whether a link takes the place of an older one of its name. Clients reuse the names of their links to
/// services, and a receiver with no source only looks up a subscription. Azure's Java SDK names a link after
/// its session id, which two queues may share.
pub(crate) fn may_steal(attach: &Attach) -> bool {
    (attach.role == Role::Sender || attach.source.is_some())
        && Service::of(attach).is_none()
        && !azure::SessionRequest::is_in(attach)
}

/// An annotation that holds milliseconds, as a timestamp or as any kind of number.
fn millis(annotations: MapRef<'_>, name: &str) -> Result<Option<Timestamp>, Refusal> {
    let Some(value) = annotations.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
    let millis = value.as_timestamp().or(value.as_i64()).or(value.as_f64().map(|millis| millis as i64));
    millis
        .map(|it| Some(Timestamp::from_amqp(it)))
        .ok_or_else(|| Refusal::Malformed(format!("{name} must be a number of milliseconds")))
}

impl Dialect {
    /// That of a link, or of a relayed message, with this address, on a connection of this dialect.
    pub(crate) fn at(self, address: Option<&str>, client: &Client) -> Self {
        // A mistyped form is then refused, and does not become the name of a new queue.
        let is_rabbitmq =
            |it: &str| rabbitmq::has_own_form(it) || client.expects_rabbitmq && it.starts_with('/');
        if self == Self::Standard && address.is_some_and(is_rabbitmq) { Self::RabbitMq } else { self }
    }

    /// Adds what the message asks for to its envelope. Either spelling of a delay works on any link.
    pub(crate) fn address_envelope<'a>(
        self,
        envelope: Envelope<'a>,
        message: &MessageView<'_>,
    ) -> Result<Envelope<'a>, Refusal> {
        let delay = match message.message_annotations() {
            None => None,
            Some(annotations) => match millis(annotations, azure::SCHEDULED_TIME)? {
                Some(time) => Some(Delay::Scheduled(time)),
                None => jms::delivery_time(annotations, envelope.now)?.map(Delay::Hidden),
            },
        };
        // Azure's Python SDK gets the absolute time wrong outside UTC, and RabbitMQ ignores it.
        Ok(Envelope { delay, heeds_absolute_expiry: self == Self::Standard, ..envelope })
    }
}
