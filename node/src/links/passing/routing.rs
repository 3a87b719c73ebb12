//! Deciding who serves a link, and what a peer is told of one that it is to serve.

use std::sync::Arc;
use std::task::Waker;

use amqp10_codec::{
    AmqpError, Attach, AttachTarget, DistributionMode, MessageView, Open, ReceiverSettleMode, Role, Value,
};
use amqp10_router::Address;
use fe2o3_amqp_types::definitions::AmqpError::{NotAllowed, NotImplemented, ResourceLimitExceeded};

use super::{Entering, Leaving, Pass};
use crate::auth::Right;
use crate::dialect::{Client, Dialect, Service};
use crate::links::Links;
use crate::links::table::Job;
use crate::peer::{Desk, Inlet, Mode, Outlet, Request, Switch, Way};
use crate::protocol::error;
use crate::shared::DEFAULT_HOST;

/// A link passes through at most this many nodes, which ends a loop.
const MOST_HOPS: u64 = 8;
/// Link properties between nodes: how many it has passed, and who asked for it at the first.
const HOPS: &str = "amqp10:hops";
const ASKER: &str = "amqp10:client";

/// The client that another node attaches a link for. Subscriptions and dialects follow it, and rights do not.
pub(in crate::links) struct Proxied {
    pub(in crate::links) client: Client,
    pub(in crate::links) dialect: Dialect,
    pub(in crate::links) link_name: String,
}

impl Links {
    /// Peers and direct addresses are in the default virtual host.
    pub(in crate::links) fn way(&self, address: Address<'_>, spelled: &str) -> Way {
        if self.guard.host() == DEFAULT_HOST { self.shared.peers.way(address, spelled) } else { Way::Here }
    }

    /// The job of a link that is not this node's to store for, and whether our `attach` has to wait for a peer.
    pub(in crate::links) fn attach_passing(
        &mut self,
        attach: &mut Attach,
        dialect: Dialect,
        waker: &Waker,
    ) -> Result<Option<(Job, bool)>, AmqpError> {
        let (spelled, right) = match attach.role {
            Role::Sender => (
                attach
                    .target
                    .as_ref()
                    .and_then(AttachTarget::as_target)
                    .filter(|it| !it.dynamic)
                    .and_then(|it| it.address.clone()),
                Right::Send,
            ),
            Role::Receiver => (
                attach.source.as_ref().filter(|it| !it.dynamic).and_then(|it| it.address.clone()),
                Right::Receive,
            ),
        };
        let service = Service::of(attach);
        let spelled = match &service {
            None => spelled,
            Some(Service::AzureEntity(path)) => Some(path.clone()),
            Some(Service::Tokens | Service::RabbitMq) => None,
        };
        let Some((spelled, Ok(named))) = spelled.as_deref().map(|it| (it, dialect.named(it, None))) else {
            return Ok(None);
        };
        let (switch, desk) = match self.way(named.address(), spelled) {
            Way::Here => return Ok(None),
            Way::Direct(switch) => (switch, None),
            Way::Far(desk) => (Switch::new(Mode::Route, &self.shared.peers.transit), Some(desk)),
        };
        self.guard
            .check(&self.wire.host, right, named.address())
            .map_err(|refusal| dialect.refusal(refusal))?;
        if service.is_some() {
            return Err(error(
                NotImplemented,
                "`$management` is served only by the node that stores the entity",
            ));
        }
        if desk.is_none() {
            fit_direct(attach, dialect)?;
        } else if attach.properties.get(HOPS).and_then(Value::as_u64).is_some_and(|hops| hops >= MOST_HOPS) {
            let why = format!(
                "the link to {spelled:?} has passed {MOST_HOPS} nodes, which is the hop limit: their routes form a loop"
            );
            return Err(error(ResourceLimitExceeded, why));
        }
        let pass = Pass {
            path: Some(named.address().to_string()),
            awaited: desk.as_ref().map(|desk| desk.title.clone()),
        };
        pass.check(&self.guard, &self.wire.host, right).map_err(|refusal| dialect.refusal(refusal))?;
        let job = match attach.role {
            Role::Sender => {
                Job::Entering(Box::new(Entering::new(pass, Inlet::new(&switch, waker.clone(), true))))
            }
            Role::Receiver => Job::Leaving(Box::new(Leaving::new(
                pass,
                Outlet::new(&switch, waker.clone()),
                attach.snd_settle_mode,
            ))),
        };
        desk.iter().for_each(|desk| self.ask_peer(desk, attach.clone(), Arc::clone(&switch)));
        Ok(Some((job, desk.is_some())))
    }

    pub(super) fn ask_peer(&self, desk: &Desk, mut attach: Attach, switch: Arc<Switch>) {
        let hops = attach.properties.get(HOPS).and_then(Value::as_u64).unwrap_or(0);
        attach.properties.insert(HOPS, hops.saturating_add(1));
        let asker = [
            ("container", Value::from(&*self.client.container)),
            ("link", attach.name.as_str().into()),
            (
                "product",
                self.client.product.as_deref().and_then(|it| it.split(' ').next()).unwrap_or_default().into(),
            ),
            ("azure", (self.dialect == Dialect::Azure).into()),
            ("rabbitmq", self.client.expects_rabbitmq.into()),
        ];
        attach.properties.insert(ASKER, Value::Map(asker.map(|(key, value)| (key.into(), value)).into()));
        desk.ask(Request {
            attach: Attach { unsettled: None, incomplete_unsettled: false, ..attach },
            switch,
        });
    }

    /// Only another node speaks for a client.
    pub(in crate::links) fn proxied(&self, attach: &Attach) -> Option<Proxied> {
        let asker = attach.properties.get(ASKER).filter(|_| self.neighbour().is_some())?;
        let (text, flag) = (
            |key| asker.get(key).and_then(Value::as_str),
            |key| asker.get(key).and_then(Value::as_bool) == Some(true),
        );
        let mut open = Open::new(text("container")?);
        open.properties.insert("product", text("product")?);
        let mut client = Client::from_open(&open, &self.shared.policy);
        client.expects_rabbitmq = flag("rabbitmq");
        let dialect = if flag("azure") { Dialect::Azure } else { Dialect::Standard };
        Some(Proxied { client, dialect, link_name: text("link")?.to_owned() })
    }

    /// The peer's `attach`, as ours.
    pub(super) fn fit_answer(&self, answer: Attach) -> Attach {
        let theirs = answer.max_message_size.filter(|size| *size > 0).unwrap_or(u64::MAX);
        let max_message_size = Some(theirs.min(self.shared.policy.max_message_size));
        Attach { max_message_size, unsettled: None, incomplete_unsettled: false, ..answer }
    }

    /// A request from another node may name a temporary address there, or behind it, for its reply.
    pub(in crate::links) fn learn_way_back(&self, message: &MessageView<'_>) {
        let Some((neighbour, reply_to)) = self.neighbour().zip(message.properties().reply_to) else { return };
        let named = Dialect::Standard.at(Some(reply_to), &self.client).named(reply_to, None);
        if let Some(home) =
            named.ok().and_then(|named| named.address().home()).filter(|it| *it != self.shared.peers.tag)
        {
            self.shared.peers.paths.learn(home, neighbour);
        }
    }
}

/// What is not applied is refused.
fn fit_direct(attach: &mut Attach, dialect: Dialect) -> Result<(), AmqpError> {
    match &mut attach.source {
        _ if attach.role == Role::Sender && dialect != Dialect::Azure => {
            attach.rcv_settle_mode = ReceiverSettleMode::First
        }
        Some(source) if attach.role == Role::Receiver => {
            if !source.filter.is_empty() || source.distribution_mode == Some(DistributionMode::Copy) {
                return Err(error(
                    NotAllowed,
                    "a direct address stores nothing, so it cannot be filtered or browsed",
                ));
            }
            source.default_outcome = None;
        }
        _ => {}
    }
    Ok(())
}
