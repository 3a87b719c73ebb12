//! Which entity a terminus or a message's `to` stands for.

use std::borrow::Cow;

use amqp10_codec::{AmqpError, Fields, LifetimePolicy, Source, Target};
use amqp10_router::{Address, EntityKind, Lifetime, QueueSettings};
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;

use super::jms::DestinationType;
use super::{Dialect, azure};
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
}

pub(crate) struct Named<'a> {
    pub(super) path: Cow<'a, str>,
    pub(super) kind: Option<EntityKind>,
    pub(super) dialect: Dialect,
    pub(super) must_exist: bool,
}

impl Named<'_> {
    pub(crate) fn address(&self) -> Address<'_> {
        Address {
            ignores_case: self.dialect == Dialect::Azure,
            ..Address::parse(&self.path).or_kind(self.kind)
        }
    }

    /// The settings to create it with, unless it must exist.
    pub(crate) fn creation(&self, policy: &Policy) -> Option<QueueSettings> {
        (!self.must_exist && (policy.auto_create || self.address().is_wildcard())).then(|| {
            match self.dialect {
                Dialect::Standard => QueueSettings::default(),
                Dialect::Azure => azure::default_settings(),
            }
        })
    }
}

impl Dialect {
    /// `None` is the anonymous relay.
    pub(crate) fn target<'a>(self, target: &'a Target, link_properties: &'a Fields) -> Option<Node<'a>> {
        let stated = DestinationType::of_terminus(&target.capabilities);
        if target.dynamic {
            return Some(temporary(stated, &target.dynamic_node_properties));
        }
        let address = azure::final_destination(link_properties).or(target.address.as_deref());
        Some(Node::Named(self.named(address.filter(|address| !address.is_empty())?, stated)))
    }

    pub(crate) fn source(self, source: &Source) -> Result<Node<'_>, AmqpError> {
        let stated = DestinationType::of_terminus(&source.capabilities);
        match &source.address {
            _ if source.dynamic => Ok(temporary(stated, &source.dynamic_node_properties)),
            Some(address) => Ok(match azure::parent_of_failed_transfers(address) {
                Some(parent) => Node::AlwaysEmpty(self.named(parent, stated)),
                None => Node::Named(self.named(address, stated)),
            }),
            None => Err(error(InvalidField, "the source has no address, and is not dynamic")),
        }
    }

    pub(crate) fn named(self, address: &str, stated: Option<DestinationType>) -> Named<'_> {
        let spelled =
            SCHEMES.iter().find_map(|(scheme, kind)| Some((address.strip_prefix(scheme)?, Some(*kind))));
        let (path, kind) = spelled.unwrap_or((address, stated.map(|it| it.kind)));
        let path = if self == Self::Azure { azure::path(path) } else { path.into() };
        // Otherwise each late reply to a temporary queue would leave a durable one behind.
        Named { path, kind, dialect: self, must_exist: stated.is_some_and(|it| it.is_temporary) }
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
