//! Addresses at which the node itself answers requests.

use std::pin::Pin;

use amqp10_codec::{AmqpError, Attach, AttachTarget, Message, Role};
use amqp10_router::{Consumer, Destination, Host, Publisher, Ticket, Transaction};

use super::azure;
use crate::shared::Policy;

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Service {
    /// `$cbs`.
    Tokens,
    /// The `$management` of the entity with this path.
    AzureEntity(String),
}

/// What a service may use while it starts on a request.
pub(crate) struct Context<'a> {
    pub(crate) host: &'a Host,
    pub(crate) policy: &'a Policy,
    pub(crate) publisher: &'a Publisher,
    /// The one that the request was sent in.
    pub(crate) transaction: Option<&'a mut Transaction>,
    /// The connection's consumers that have claimed a group, with the names of their links.
    pub(crate) claimants: Vec<(&'a str, &'a Consumer)>,
}

/// What has yet to join the request's transaction.
pub(crate) type Enlistment = Box<dyn FnOnce(&mut Transaction) + Send>;

pub(crate) struct Reply {
    pub(crate) message: Message,
    /// It is sent once this is synced.
    pub(crate) ticket: Ticket,
    pub(crate) enlistment: Option<Enlistment>,
}

/// It is polled only once the replies before it have been sent.
pub(crate) type Replying = Pin<Box<dyn Future<Output = Reply> + Send>>;

impl Service {
    /// The service at our end of the link that a peer asks for.
    pub(crate) fn of(attach: &Attach) -> Option<Self> {
        let address = match attach.role {
            Role::Sender => &attach.target.as_ref().and_then(AttachTarget::as_target)?.address,
            Role::Receiver => &attach.source.as_ref()?.address,
        };
        azure::service(address.as_deref()?)
    }

    /// Refuses a link to the service of an entity that does not exist.
    pub(crate) fn check(&self, host: &Host, policy: &Policy) -> Result<(), AmqpError> {
        match self {
            Self::Tokens => Ok(()),
            Self::AzureEntity(path) => azure::find_entity(path, host, policy).map(drop::<Destination>),
        }
    }

    /// Does what it can at once, so that requests take effect in the order of their arrival.
    pub(crate) fn start(&self, request: Message, context: Context<'_>) -> Replying {
        match self {
            Self::Tokens => Box::pin(std::future::ready(azure::answer_token(&request))),
            Self::AzureEntity(path) => azure::manage(path, request, context),
        }
    }
}
