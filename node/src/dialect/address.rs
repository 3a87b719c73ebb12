//! Which entity a terminus or a message's `to` stands for.

use amqp10_codec::{AmqpError, Fields, LifetimePolicy, Source, Target};
use amqp10_router::{Address, Lifetime, QueueSettings};
use fe2o3_amqp_types::definitions::AmqpError::{InvalidField, NotImplemented};

use crate::protocol::error;

pub(crate) enum Node<'a> {
    Named(Named<'a>),
    /// One that the link asks to have made.
    Temporary(Lifetime),
}

pub(crate) struct Named<'a> {
    pub(crate) address: Address<'a>,
    /// The settings to create it with, unless it must exist.
    pub(crate) create: Option<QueueSettings>,
}

/// `None` is the anonymous relay.
pub(crate) fn target(target: &Target) -> Result<Option<Node<'_>>, AmqpError> {
    let address = target.address.as_deref().filter(|address| !address.is_empty());
    match address {
        _ if target.dynamic => Ok(Some(temporary(&target.dynamic_node_properties))),
        Some(address) => named(address, &target.capabilities).map(|named| Some(Node::Named(named))),
        None => Ok(None),
    }
}

pub(crate) fn source(source: &Source) -> Result<Node<'_>, AmqpError> {
    match &source.address {
        _ if source.dynamic => Ok(temporary(&source.dynamic_node_properties)),
        Some(address) => named(address, &source.capabilities).map(Node::Named),
        None => Err(error(InvalidField, "the source has no address, and is not dynamic")),
    }
}

pub(crate) fn relayed(to: &str) -> Result<Named<'_>, AmqpError> {
    named(to, &[])
}

fn named<'a>(address: &'a str, capabilities: &[String]) -> Result<Named<'a>, AmqpError> {
    let has = |capability: &str| capabilities.iter().any(|it| it == capability);
    if address.starts_with("topic://") || has("topic") {
        return Err(error(NotImplemented, "the node has no topics"));
    }
    // Otherwise each late reply to a temporary queue would leave a durable one behind.
    let must_exist = has("temporary-queue") || has("temporary-topic");
    let address = Address::parse(address.strip_prefix("queue://").unwrap_or(address));
    Ok(Named { address, create: (!must_exist).then(QueueSettings::default) })
}

fn temporary(properties: &Fields) -> Node<'static> {
    Node::Temporary(match LifetimePolicy::from_properties(properties) {
        None | Some(LifetimePolicy::DeleteOnClose) => Lifetime::Creator,
        Some(LifetimePolicy::DeleteOnNoLinks) => Lifetime::Links,
        Some(LifetimePolicy::DeleteOnNoMessages) => Lifetime::Messages,
        Some(LifetimePolicy::DeleteOnNoLinksOrMessages) => Lifetime::LinksAndMessages,
    })
}
