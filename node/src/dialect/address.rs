//! Which entity a terminus or a message's `to` stands for.

use amqp10_codec::{AmqpError, Fields, LifetimePolicy, Source, Target};
use amqp10_router::{Address, EntityKind, Lifetime, QueueSettings};
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;

use super::jms::DestinationType;
use crate::protocol::error;
use crate::shared::Policy;

const SCHEMES: [(&str, EntityKind); 2] = [("queue://", EntityKind::Queue), ("topic://", EntityKind::Topic)];

pub(crate) enum Node<'a> {
    Named(Named<'a>),
    /// One that the link asks to have made.
    Temporary(EntityKind, Lifetime),
}

pub(crate) struct Named<'a> {
    pub(crate) address: Address<'a>,
    must_exist: bool,
}

impl Named<'_> {
    /// The settings to create it with, unless it must exist.
    pub(crate) fn creation(&self, policy: &Policy) -> Option<QueueSettings> {
        (!self.must_exist && (policy.auto_create || self.address.is_wildcard())).then(QueueSettings::default)
    }
}

/// `None` is the anonymous relay.
pub(crate) fn target(target: &Target) -> Option<Node<'_>> {
    let stated = DestinationType::of_terminus(&target.capabilities);
    if target.dynamic {
        return Some(temporary(stated, &target.dynamic_node_properties));
    }
    let address = target.address.as_deref().filter(|address| !address.is_empty())?;
    Some(Node::Named(named(address, stated)))
}

pub(crate) fn source(source: &Source) -> Result<Node<'_>, AmqpError> {
    let stated = DestinationType::of_terminus(&source.capabilities);
    match &source.address {
        _ if source.dynamic => Ok(temporary(stated, &source.dynamic_node_properties)),
        Some(address) => Ok(Node::Named(named(address, stated))),
        None => Err(error(InvalidField, "the source has no address, and is not dynamic")),
    }
}

pub(crate) fn named(address: &str, stated: Option<DestinationType>) -> Named<'_> {
    let spelled =
        SCHEMES.iter().find_map(|(scheme, kind)| Some((address.strip_prefix(scheme)?, Some(*kind))));
    let (path, kind) = spelled.unwrap_or((address, stated.map(|it| it.kind)));
    // Otherwise each late reply to a temporary queue would leave a durable one behind.
    Named {
        address: Address::parse(path).or_kind(kind),
        must_exist: stated.is_some_and(|it| it.is_temporary),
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
