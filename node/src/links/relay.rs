//! Where a producer's messages go: to its link's address, or each to an address of its own.

use amqp10_codec::{AmqpError, MessageView};
use amqp10_router::route::{KEY_BYTES, Route};
use amqp10_router::{Destination, EntityKind, Host, Refusal};
use fe2o3_amqp_types::definitions::AmqpError::{InvalidField, PreconditionFailed};

use super::passing::Detours;
use crate::auth::{Guard, Right};
use crate::dialect::jms::DestinationType;
use crate::dialect::{Client, Dialect, Named, RoutingKey, rabbitmq};
use crate::protocol::error;
use crate::shared::Policy;

/// An entity, and the route that messages take into it.
pub(super) struct Aim {
    pub(super) destination: Destination,
    pub(super) route: Option<Route>,
    is_keyed_by_subject: bool,
}

fn route(topic: &Destination, key: &str) -> Option<Route> {
    Some(Route::new(topic.name(), &key[..key.floor_char_boundary(KEY_BYTES)]))
}

impl Aim {
    pub(super) fn new(destination: Destination, key: Option<RoutingKey>) -> Self {
        let key =
            key.or_else(|| rabbitmq::is_exchange(&destination.settings()).then_some(RoutingKey::Subject));
        let route = if let Some(RoutingKey::Fixed(key)) = &key { route(&destination, key) } else { None };
        Self { destination, route, is_keyed_by_subject: key == Some(RoutingKey::Subject) }
    }

    pub(super) fn adjust_to(&mut self, message: &MessageView<'_>) -> &Self {
        if self.is_keyed_by_subject {
            self.route = route(&self.destination, message.subject().unwrap_or_default());
        }
        self
    }
}

/// A link with no entity of its own. It remembers the last address.
pub(super) struct Relay {
    is_by_subject: bool,
    last: Option<(String, Option<DestinationType>, Aim)>,
    pub(super) detours: Detours,
}

impl Relay {
    pub(super) fn by_to() -> Self {
        Self { is_by_subject: false, last: None, detours: Detours::default() }
    }

    pub(super) fn by_subject() -> Self {
        Self { is_by_subject: true, last: None, detours: Detours::default() }
    }

    /// The next message's address is checked afresh.
    pub(super) fn forget(&mut self) {
        self.last = None;
        self.detours.check_afresh();
    }

    /// The message's address, unless it is known to be that of an entity here.
    pub(super) fn unknown_address<'a>(&self, message: &MessageView<'a>) -> Option<&'a str> {
        message
            .to()
            .filter(|to| !self.is_by_subject && self.last.as_ref().is_none_or(|(last, ..)| last != to))
    }

    /// Sets `dialect` to the message's own. `None` means a queue that is missing, in a dialect where that
    /// is no error.
    pub(super) fn aim(
        &mut self,
        message: &MessageView<'_>,
        dialect: &mut Dialect,
        client: &Client,
        guard: &Guard,
        host: &Host,
        policy: &Policy,
    ) -> Result<Option<&Aim>, AmqpError> {
        let malformed = |mut error: AmqpError, is_rabbitmq: bool| {
            error.condition =
                if is_rabbitmq { self::error(PreconditionFailed, "").condition } else { error.condition };
            error
        };
        let Some(to) = (if self.is_by_subject { message.subject() } else { message.to() }) else {
            let field = if self.is_by_subject { "subject" } else { "'to' address" };
            let missing = error(
                InvalidField,
                format!("the link has no target address, so each message needs a {field}"),
            );
            return Err(malformed(missing, client.expects_rabbitmq));
        };
        *dialect = dialect.at(Some(to), client);
        let stated = DestinationType::of_message(message);
        let known = self
            .last
            .take()
            .filter(|(last, kind, aim)| last == to && *kind == stated && !aim.destination.is_deleted());
        let known = match known {
            Some(known) => known,
            None => {
                let is_rabbitmq = *dialect == Dialect::RabbitMq;
                let named = dialect.named(to, stated).map_err(|error| malformed(error, is_rabbitmq))?;
                match guard
                    .check(host, Right::Send, named.address())
                    .and_then(|()| resolve(&named, host, policy))
                {
                    Ok(destination) => (to.to_owned(), stated, Aim::new(destination, named.key)),
                    Err(Refusal::NotFound(_))
                        if is_rabbitmq && named.address().kind != Some(EntityKind::Topic) =>
                    {
                        return Ok(None);
                    }
                    Err(refusal) => return Err(dialect.refusal(refusal)),
                }
            }
        };
        Ok(Some(self.last.insert(known).2.adjust_to(message)))
    }
}

fn resolve(named: &Named<'_>, host: &Host, policy: &Policy) -> Result<Destination, Refusal> {
    let destination = host.resolve(named.address(), named.creation(policy).as_ref()).or_else(|_| {
        named.provide(host);
        host.resolve(named.address(), named.creation(policy).as_ref())
    })?;
    destination.check_publishable().map(|()| destination)
}
