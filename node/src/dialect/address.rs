//! Which entity a terminus or a message's `to` stands for.

use std::borrow::Cow;

use amqp10_codec::{AmqpError, Fields, LifetimePolicy, Source, Target};
use amqp10_router::{Address, Destination, EntityKind, Host, Lifetime, QueueSettings};
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;

use super::jms::DestinationType;
use super::{Dialect, azure, rabbitmq};
use crate::protocol::error;
use crate::shared::Policy;

const SCHEMES: [(&str, EntityKind); 3] =
    [("queue://", EntityKind::Queue), ("stream://", EntityKind::Stream), ("topic://", EntityKind::Topic)];

pub(crate) enum Node<'a> {
    Named(Named<'a>),
    /// One that the link asks to have made.
    Temporary(EntityKind, Lifetime),
    /// A child of this entity that never has a message.
    AlwaysEmpty(Named<'a>),
    /// Each message's subject names a queue.
    BySubject,
}

/// The routing key that an address gives to the messages sent to it, or that it subscribes with.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum RoutingKey {
    Fixed(String),
    /// Each message's subject.
    Subject,
}

pub(crate) struct Named<'a> {
    pub(super) path: Cow<'a, str>,
    pub(super) kind: Option<EntityKind>,
    pub(super) dialect: Dialect,
    pub(super) must_exist: bool,
    pub(crate) key: Option<RoutingKey>,
}

impl Node<'_> {
    pub(crate) fn key(&self) -> Option<RoutingKey> {
        if let Self::Named(named) = self { named.key.clone() } else { None }
    }
}

impl Named<'_> {
    pub(crate) fn address(&self) -> Address<'_> {
        Address {
            ignores_case: self.dialect == Dialect::Azure,
            ..Address::parse(&self.path).or_kind(self.kind)
        }
    }

    /// Creates it if it is one of those that are always there.
    pub(crate) fn provide(&self, host: &Host) {
        if self.dialect == Dialect::RabbitMq && self.kind == Some(EntityKind::Topic) {
            rabbitmq::provide_exchange(host, &self.path);
        }
    }

    /// The settings to create it with, unless it must exist.
    pub(crate) fn creation(&self, policy: &Policy) -> Option<QueueSettings> {
        (!self.must_exist && (policy.auto_create || self.address().is_wildcard())).then(|| {
            match self.dialect {
                Dialect::Standard => QueueSettings::default(),
                Dialect::RabbitMq => rabbitmq::default_settings(),
                Dialect::Azure => azure::default_settings(),
            }
        })
    }
}

impl Dialect {
    /// The address of an entity that a link has had made.
    pub(crate) fn dynamic_address(self, entity: &Destination) -> String {
        if self == Self::RabbitMq {
            rabbitmq::dynamic_address(entity.name())
        } else {
            entity.name().to_owned()
        }
    }

    /// `None` is the anonymous relay.
    pub(crate) fn target<'a>(
        self,
        target: &'a Target,
        link_properties: &'a Fields,
    ) -> Result<Option<Node<'a>>, AmqpError> {
        let stated = DestinationType::of_terminus(&target.capabilities);
        if target.dynamic {
            return Ok(Some(temporary(stated, &target.dynamic_node_properties)));
        }
        let address = azure::final_destination(link_properties).or(target.address.as_deref());
        match address.filter(|address| !address.is_empty()) {
            Some(rabbitmq::QUEUE_BY_SUBJECT) if self == Self::RabbitMq => Ok(Some(Node::BySubject)),
            address => address.map(|address| self.named(address, stated).map(Node::Named)).transpose(),
        }
    }

    pub(crate) fn source(self, source: &Source) -> Result<Node<'_>, AmqpError> {
        let stated = DestinationType::of_terminus(&source.capabilities);
        match &source.address {
            _ if source.dynamic => Ok(temporary(stated, &source.dynamic_node_properties)),
            Some(address) => Ok(match azure::parent_of_failed_transfers(address) {
                Some(parent) => Node::AlwaysEmpty(self.named(parent, stated)?),
                None => Node::Named(self.named(address, stated)?),
            }),
            None => Err(error(InvalidField, "the source has no address, and is not dynamic")),
        }
    }

    pub(crate) fn named(
        self,
        address: &str,
        stated: Option<DestinationType>,
    ) -> Result<Named<'_>, AmqpError> {
        if self == Self::RabbitMq {
            return rabbitmq::named(address);
        }
        let spelled =
            SCHEMES.iter().find_map(|(scheme, kind)| Some((address.strip_prefix(scheme)?, Some(*kind))));
        let (path, kind) = spelled.unwrap_or((address, stated.map(|it| it.kind)));
        let path = if self == Self::Azure { azure::path(path) } else { path.into() };
        // Otherwise each late reply to a temporary queue would leave a durable one behind.
        Ok(Named {
            path,
            kind,
            dialect: self,
            must_exist: stated.is_some_and(|it| it.is_temporary),
            key: None,
        })
    }
}

fn temporary(stated: Option<DestinationType>, properties: &Fields) -> Node<'static> {
    let lifetime = match LifetimePolicy::from_properties(properties) {
        None | Some(LifetimePolicy::DeleteOnClose) => Lifetime::Creator,
        Some(LifetimePolicy::DeleteOnNoLinks) => Lifetime::Links,
        Some(LifetimePolicy::DeleteOnNoMessages) => Lifetime::Messages,
        Some(LifetimePolicy::DeleteOnNoLinksOrMessages) => Lifetime::LinksAndMessages,
    };
    Node::Temporary(stated.map_or(EntityKind::Queue, |it| it.kind), lifetime)
}
