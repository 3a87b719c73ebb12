//! Addresses at which the node itself answers requests.

use std::pin::Pin;

use amqp10_codec::{AmqpError, Attach, AttachTarget, Message, Role};
use amqp10_router::{Attachment, Consumer, Destination, Host, Publisher, Ticket, Transaction};

use super::{azure, rabbitmq};
use crate::auth::{Attempts, Guard, Right};
use crate::shared::Policy;

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Service {
    /// `$cbs`.
    Tokens,
    /// The `$management` of the entity with this path.
    AzureEntity(String),
    /// RabbitMQ's `/management`.
    RabbitMq,
}

/// What a service may use while it starts on a request.
pub(crate) struct Context<'a> {
    pub(crate) host: &'a Host,
    pub(crate) policy: &'a Policy,
    pub(crate) guard: &'a mut Guard,
    pub(crate) attempts: Attempts<'a>,
    pub(crate) publisher: &'a Publisher,
    /// The one that the request was sent in.
    pub(crate) transaction: Option<&'a mut Transaction>,
    /// What keeps the connection's exclusive queues alive.
    pub(crate) owned: &'a mut Vec<Attachment>,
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
        let address = address.as_deref()?;
        if address == "/management" { Some(Self::RabbitMq) } else { azure::service(address) }
    }

    /// Refuses a link to the service of an entity that does not exist.
    pub(crate) fn check(&self, guard: &Guard, host: &Host, policy: &Policy) -> Result<(), AmqpError> {
        match self {
            Self::Tokens => Ok(()),
            Self::RabbitMq => {
                guard.check_welcome().map_err(|refusal| super::Dialect::RabbitMq.refusal(refusal))
            }
            Self::AzureEntity(path) => {
                azure::find_entity(path, &Right::ALL, guard, host, policy).map(drop::<Destination>)
            }
        }
    }

    /// The sections of a request. RabbitMQ's Python client writes a null body in the place of the header,
    /// against the order of messaging §3.2. To have none means the same.
    pub(crate) fn sections<'a>(&self, payload: &'a [u8]) -> &'a [u8] {
        const NULL_BODY: &[u8] = b"\x00\x53\x77\x40";
        payload.strip_prefix(NULL_BODY).filter(|_| *self == Self::RabbitMq).unwrap_or(payload)
    }

    /// Does what it can at once, so that requests take effect in the order of their arrival.
    pub(crate) fn start(&self, request: Message, context: Context<'_>) -> Replying {
        match self {
            Self::Tokens => Box::pin(std::future::ready(azure::answer_token(&request, context))),
            Self::RabbitMq => rabbitmq::manage(request, context),
            Self::AzureEntity(path) => azure::manage(path, request, context),
        }
    }
}
