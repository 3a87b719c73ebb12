//! Answering a peer's `attach`: the dialect says what is meant, and the router provides it.

use std::mem::replace;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use amqp10_codec::{
    AmqpError, Attach, AttachTarget, DistributionMode, ReceiverSettleMode, Role, SenderSettleMode,
};
use amqp10_router::{Address, Attachment, EntityKind, Lifetime, Locking, Publisher, Reading, Refusal, Start};
use fe2o3_amqp_types::definitions::AmqpError::{NotAllowed, NotImplemented, ResourceLocked};

use super::claiming::Claiming;
use super::consumer::{Consuming, Tenure};
use super::mailbox::Doorbell;
use super::once::{self, Moving};
use super::passing::Proxied;
use super::producer::{Producing, Route};
use super::registry::LinkName;
use super::relay::{Aim, Relay};
use super::requests::Answering;
use super::table::{Job, Link};
use super::{Links, coordinator};
use crate::auth::Right;
use crate::dialect::azure::{self, SessionRequest};
use crate::dialect::{self, Dialect, Node, RoutingKey, Selection, Service, jms, rabbitmq};
use crate::protocol::{LinkId, error};

impl Links {
    /// The peer's `attach` is the draft of ours: what the node does not change, it echoes.
    pub(super) fn handle_attach(&mut self, id: LinkId, attach: Attach, now: Instant) {
        let Some(Proxied { client, dialect, link_name }) = self.proxied(&attach) else {
            return self.attach_link(id, attach, now);
        };
        let publisher = Publisher { connection: self.id, container: Arc::clone(&client.container) };
        let own = (
            replace(&mut self.client, client),
            replace(&mut self.dialect, dialect),
            replace(&mut self.publisher, publisher),
        );
        self.attach_link(id, Attach { name: link_name, ..attach }, now);
        (self.client, self.dialect, self.publisher) = own;
    }

    fn attach_link(&mut self, id: LinkId, mut attach: Attach, now: Instant) {
        let doorbell = Doorbell::new(&self.mailbox, id);
        let waker = Waker::from(Arc::clone(&doorbell));
        let service = Service::of(&attach);
        if service == Some(Service::Tokens) && self.neighbour().is_none() {
            self.dialect = Dialect::Azure;
        }
        let may_steal = dialect::may_steal(&attach);
        let dialect = self.dialect_of(&attach);
        let job = match (self.attach_passing(&mut attach, dialect, &waker), service, attach.role) {
            (Ok(Some((job, true))), ..) => {
                self.table.insert(Link { id, doorbell, name: None, job, timer: None });
                return self.watch(id, now);
            }
            (Ok(Some((job, false))), ..) => Ok(job),
            (Err(error), ..) => Err(error),
            (Ok(None), Some(service), _) => self.attach_service(service, &attach),
            (Ok(None), None, Role::Sender) => {
                self.attach_producer(&mut attach, dialect, &waker).map(Job::Producing)
            }
            (Ok(None), None, Role::Receiver) => self.attach_consumer(&mut attach, dialect, &waker),
        };
        let mut job = match job {
            Ok(job) => job,
            Err(error) => {
                tracing::info!(link = ?attach.name, cause = ?error.to_string(), "refused a link");
                return self.wire.connection.refuse_link(id, error);
            }
        };
        let name = (may_steal && self.client.has_chosen(&attach.name)).then(|| {
            let container = self.guard.scoped(&self.client.container);
            Arc::new(LinkName { container, role: attach.role, name: attach.name.as_str().into() })
        });
        let has_stolen = name.as_ref().is_some_and(|name| self.shared.registry.claim(name, self.id, id));

        let mut answer = self.answer(attach);
        if matches!(&job, Job::Consuming(_)) && dialect == Dialect::RabbitMq {
            answer.offered_capabilities.extend(rabbitmq::STREAM_CAPABILITIES.map(str::to_owned));
        }
        match &job {
            Job::Producing(Producing { once: Some(_), .. }) => {
                answer.offered_capabilities.push(once::CAPABILITY.to_owned())
            }
            Job::Consuming(Consuming { moving: Some(_), consumer, .. }) => {
                self.offer_once(&mut answer, consumer.source())
            }
            _ => {}
        }
        let mut patience = None;
        match &mut job {
            Job::Claiming(claiming) => {
                (patience, claiming.answer) = (Some(claiming.request.patience), answer)
            }
            _ => self.wire.connection.accept_link(id, answer),
        }
        match &mut job {
            Job::Producing(producing) => producing.note_credit(id, &self.wire, &mut self.thirsty),
            Job::Consuming(consuming) => {
                consuming.awaits_predecessor = has_stolen;
                self.turns.call(id, consuming);
            }
            Job::Entering(_) | Job::Leaving(_) => self.passing.call(id),
            Job::Claiming(_) | Job::Answering(_) => {}
        }
        self.table.insert(Link { id, doorbell, name, job, timer: None });
        if let Some(patience) = patience {
            self.table.set_timer(id, Some(now + patience));
            self.poll_claim(id);
        }
        // A client may pipeline transfers behind its attach, trusting that credit follows at once.
        self.grant_credit();
    }

    fn dialect_of(&self, attach: &Attach) -> Dialect {
        let address = match attach.role {
            _ if self.dialect == Dialect::Standard && rabbitmq::is_dynamic_link(attach, &self.client) => {
                return Dialect::RabbitMq;
            }
            Role::Sender => {
                attach.target.as_ref().and_then(AttachTarget::as_target).and_then(|it| it.address.as_deref())
            }
            Role::Receiver => attach.source.as_ref().and_then(|it| it.address.as_deref()),
        };
        self.dialect.at(address, &self.client)
    }

    fn answer(&self, attach: Attach) -> Attach {
        let (max_message_size, properties) = match self.dialect {
            Dialect::Standard | Dialect::RabbitMq => {
                let paired = attach.properties.get("paired").filter(|_| Service::of(&attach).is_some());
                (
                    self.shared.policy.max_message_size,
                    paired.map(|paired| ("paired", paired.clone())).into_iter().collect(),
                )
            }
            // Some SDKs fill a batch up to this size.
            Dialect::Azure => {
                (self.shared.whole_message_size(), azure::link_properties(self.shared.whole_message_size()))
            }
        };
        // §2.6.13: we keep nothing of an earlier link's deliveries, so they start afresh.
        Attach {
            unsettled: None,
            incomplete_unsettled: false,
            max_message_size: Some(max_message_size),
            offered_capabilities: dialect::offered(&attach.desired_capabilities),
            desired_capabilities: Vec::new(),
            properties,
            ..attach
        }
    }

    fn refusal(&self) -> impl Fn(Refusal) -> AmqpError + use<> {
        let dialect = self.dialect;
        move |refusal| dialect.refusal(refusal)
    }

    fn attach_service(&mut self, service: Service, attach: &Attach) -> Result<Job, AmqpError> {
        service.check(&self.guard, &self.wire.host, &self.shared.policy)?;
        Ok(match attach.role {
            Role::Sender => Job::Producing(Producing::new(Route::Service(service), self.dialect)),
            Role::Receiver => Job::Answering(Box::new(Answering::new(service, attach))),
        })
    }

    fn attach_producer(
        &mut self,
        attach: &mut Attach,
        dialect: Dialect,
        waker: &Waker,
    ) -> Result<Producing, AmqpError> {
        if dialect != Dialect::Azure {
            attach.rcv_settle_mode = ReceiverSettleMode::First;
        }
        self.guard.check_welcome().map_err(self.refusal())?;
        let target = match attach.target.get_or_insert_with(|| AttachTarget::Target(Default::default())) {
            AttachTarget::Target(target) => target,
            AttachTarget::Coordinator(asked) => {
                *asked = coordinator::our_terminus();
                return Ok(Producing::new(Route::Coordinator, dialect));
            }
            AttachTarget::Unknown(_) => {
                return Err(error(NotImplemented, "the node does not know this kind of target"));
            }
        };
        let node = match dialect.target(target, &attach.properties)? {
            None => return Ok(Producing::new(Route::Relay(Relay::by_to()), dialect)),
            Some(Node::BySubject) => return Ok(Producing::new(Route::Relay(Relay::by_subject()), dialect)),
            Some(node) => node,
        };
        self.check_node(&node, Right::Send)?;
        let (key, attachment) = (node.key(), self.attach_node(node, waker)?);
        attachment.destination().check_publishable().map_err(self.refusal())?;
        if target.dynamic {
            target.address = Some(dialect.dynamic_address(attachment.destination()));
        }
        let mut producing = Producing::new(
            Route::Fixed(Aim::new(attachment.destination().clone(), key), attachment),
            dialect,
        );
        if self.neighbour().is_some() {
            producing.receive_once(attach, self.guard.name()).map_err(self.refusal())?;
        }
        Ok(producing)
    }

    fn attach_consumer(
        &mut self,
        attach: &mut Attach,
        dialect: Dialect,
        waker: &Waker,
    ) -> Result<Job, AmqpError> {
        let session = SessionRequest::take(attach)?;
        let (attachment, mut reading, tenure) = match attach.source {
            Some(_) => self.attach_source(attach, dialect, waker)?,
            None => {
                let name = jms::durable_name(attach, &self.client.container);
                self.check_claimed(&name)?;
                let (attachment, topic, claim) =
                    self.wire.host.resume_subscription(&name, waker).map_err(self.refusal())?;
                attach.source = Some(jms::stored_source(attach, topic.name(), claim));
                (attachment, Reading::default(), Tenure::Resumed)
            }
        };
        reading.rank = rabbitmq::consumer_rank(attach);
        if attachment.destination().settings().owner.is_some_and(|owner| owner != self.id) {
            return Err(error(
                ResourceLocked,
                format!("'{}' is exclusive to another connection", attachment.destination().name()),
            ));
        }
        let is_moving = self.is_pull(attach)
            && attach.snd_settle_mode == SenderSettleMode::Unsettled
            && reading.locking == Locking::Linked;
        if is_moving {
            reading.locking = Locking::Moving;
        }
        let consumer = attachment.consume(reading, waker.clone()).map_err(self.refusal())?;
        if dialect == Dialect::Azure && session.is_none() && consumer.source().settings().requires_group {
            return Err(error(
                NotAllowed,
                format!("'{}' requires sessions: use a session receiver", consumer.source().name()),
            ));
        }
        let is_presettled = attach.snd_settle_mode == SenderSettleMode::Settled;
        let terms =
            self.client.agree_terms(dialect, attach.source.get_or_insert_default(), &consumer, is_presettled);
        // Python states 1 MiB, whatever it can take.
        let max_message_size = attach.max_message_size.filter(|_| dialect != Dialect::Azure);
        let mut consuming = Consuming::new(consumer, terms, tenure, max_message_size);
        consuming.moving = is_moving.then(|| Box::new(Moving::new(None, waker.clone())));
        Ok(match session {
            Some(request) => {
                Job::Claiming(Box::new(Claiming { consuming, request, answer: Attach::default() }))
            }
            None => Job::Consuming(consuming),
        })
    }

    fn attach_source(
        &mut self,
        attach: &mut Attach,
        dialect: Dialect,
        waker: &Waker,
    ) -> Result<(Attachment, Reading, Tenure), AmqpError> {
        let (is_routed, is_pull) = (self.proxied(attach).is_some(), self.is_pull(attach));
        let source = attach.source.get_or_insert_default();
        let (selection, refusal) = (Selection::read(source)?, self.refusal());
        let node = dialect.source(source)?;
        self.check_node(&node, Right::Receive)?;
        let member = match &node {
            Node::Named(named) => {
                self.wire.host.join_group(named.address(), selection.start.unwrap_or(Start::First), waker)
            }
            Node::Temporary(..) | Node::AlwaysEmpty(_) | Node::BySubject => None,
        };
        let key = node.key();
        let attachment =
            member.map_or_else(|| self.attach_node(node, waker), |member| member.map_err(refusal))?;
        attachment.pending().into_iter().for_each(|ticket| self.wire.fence(ticket));
        let is_topic = attachment.destination().kind() == Some(EntityKind::Topic);
        if is_pull && (is_topic || attachment.destination().kind() == Some(EntityKind::Stream)) {
            let name = attachment.destination().name();
            return Err(error(
                NotAllowed,
                format!("'{name}' keeps no place for a pull: name a subscription or a group of it"),
            ));
        }
        let is_new_group =
            attachment.pending().is_some() && attachment.destination().settings().log.is_some();
        Selection::withdraw_unused(
            source,
            is_topic,
            is_new_group || attachment.destination().kind() == Some(EntityKind::Stream),
        );
        if source.dynamic {
            source.address = Some(dialect.dynamic_address(attachment.destination()));
        }
        if !is_topic || dialect == Dialect::Azure {
            let locking = match dialect {
                _ if source.distribution_mode == Some(DistributionMode::Copy) => Locking::None,
                Dialect::Standard | Dialect::RabbitMq => Locking::Linked,
                Dialect::Azure => Locking::Leased,
            };
            return Ok((
                attachment,
                Reading { filter: selection.filter, locking, start: selection.start, rank: 0 },
                Tenure::Visitor,
            ));
        }
        let mut claim = jms::claim(&attach.name, source, selection, &self.publisher);
        if let Some(key) = key {
            let binding_key = if let RoutingKey::Fixed(key) = &key { key } else { "" };
            claim.rule =
                rabbitmq::subscription_rule(&attachment.destination().settings(), binding_key, claim.rule);
        }
        claim.name.as_deref().map_or(Ok(()), |name| self.check_claimed(name))?;
        // Only the first node knows the client's rights, and it has checked them for this topic alone.
        let old = claim.name.as_deref().filter(|_| is_routed).and_then(|name| self.wire.host.claimed(name));
        if old.is_some_and(|old| Address::parse(old.name()).name != attachment.destination().name()) {
            let why = "the subscription's name is in use on another topic, and a route cannot move it";
            return Err(self.refusal()(Refusal::Denied(why.to_owned())));
        }
        let is_durable = claim.is_durable;
        let subscription =
            self.wire.host.subscribe(attachment.destination(), claim, waker).map_err(self.refusal())?;
        subscription.pending().into_iter().for_each(|ticket| self.wire.fence(ticket));
        Ok((subscription, Reading::default(), Tenure::Subscriber { _topic: attachment, is_durable }))
    }

    /// Whether another node attaches this link to move messages to itself.
    fn is_pull(&self, attach: &Attach) -> bool {
        self.neighbour().is_some() && attach.desired_capabilities.iter().any(|it| it == once::CAPABILITY)
    }

    fn check_node(&self, node: &Node<'_>, right: Right) -> Result<(), AmqpError> {
        match node {
            Node::Named(named) | Node::AlwaysEmpty(named) => {
                self.guard.check(&self.wire.host, right, named.address())
            }
            Node::Temporary(..) | Node::BySubject => self.guard.check_welcome(),
        }
        .map_err(self.refusal())
    }

    /// A subscription's name reaches it on any topic, to join, replace or end it.
    fn check_claimed(&self, name: &str) -> Result<(), AmqpError> {
        match self.wire.host.claimed(name) {
            // The usual refusal would name another team's topic.
            Some(old) => self.guard.check_entity(&self.wire.host, Right::Receive, &old).map_err(|_| {
                Refusal::Denied(
                    "the subscription's name is in use on a topic that the user may not receive from"
                        .to_owned(),
                )
            }),
            None => self.guard.check_welcome(),
        }
        .map_err(self.refusal())
    }

    fn attach_node(&mut self, node: Node<'_>, waker: &Waker) -> Result<Attachment, AmqpError> {
        let (host, is_temporary) = (&self.wire.host, !matches!(node, Node::Named(_)));
        let attachment = match node {
            Node::Temporary(kind, lifetime) => {
                host.attach_temporary(kind, lifetime, waker).map_err(self.refusal())?
            }
            Node::AlwaysEmpty(parent) => {
                host.resolve(parent.address(), None).map_err(self.refusal())?;
                host.attach_temporary(EntityKind::Queue, Lifetime::Creator, waker).map_err(self.refusal())?
            }
            Node::BySubject => return Err(error(NotAllowed, "that address can only be sent to")),
            Node::Named(named) => {
                named.provide(host);
                let create = named.creation(&self.shared.policy);
                host.attach(named.address(), create.as_ref(), waker).map_err(self.refusal())?
            }
        };
        attachment.pending().into_iter().for_each(|ticket| self.wire.fence(ticket));
        if is_temporary {
            self.guard.note_temporary(attachment.destination());
        }
        Ok(attachment)
    }
}
