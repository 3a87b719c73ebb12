//! Answering a peer's `attach`: the dialect says what is meant, and the router provides it.

use std::sync::Arc;
use std::task::Waker;

use amqp10_codec::{
    AmqpError, Attach, AttachTarget, DistributionMode, ReceiverSettleMode, Role, SenderSettleMode,
};
use amqp10_router::{Attachment, EntityKind, Reading};
use fe2o3_amqp_types::definitions::AmqpError::NotImplemented;

use super::Links;
use super::consumer::{Consuming, Tenure};
use super::coordinator;
use super::mailbox::Doorbell;
use super::producer::{Producing, Route};
use super::registry::LinkName;
use super::table::{Job, Link};
use crate::dialect::{self, Node, Selection, jms, refusal};
use crate::protocol::{LinkId, error};

impl Links {
    /// The peer's `attach` is the draft of ours: what the node does not change, it echoes.
    pub(super) fn handle_attach(&mut self, id: LinkId, mut attach: Attach) {
        let doorbell = Doorbell::new(&self.mailbox, id);
        let waker = Waker::from(Arc::clone(&doorbell));
        // One with no source looks up a subscription, and takes no link's place.
        let may_steal = attach.role == Role::Sender || attach.source.is_some();
        let job = match attach.role {
            Role::Sender => self.attach_producer(&mut attach, &waker).map(Job::Producing),
            Role::Receiver => self.attach_consumer(&mut attach, &waker).map(Job::Consuming),
        };
        let mut job = match job {
            Ok(job) => job,
            Err(error) => {
                tracing::info!(link = ?attach.name, cause = ?error.to_string(), "refused a link");
                return self.wire.connection.refuse_link(id, error);
            }
        };
        let name = (may_steal && self.client.has_chosen(&attach.name)).then(|| {
            let container = Arc::clone(&self.client.container);
            Arc::new(LinkName { container, role: attach.role, name: attach.name.as_str().into() })
        });
        let has_stolen = name.as_ref().is_some_and(|name| self.shared.registry.claim(name, self.id, id));

        // §2.6.13: we keep nothing of an earlier link's deliveries, so they start afresh.
        let answer = Attach {
            unsettled: None,
            incomplete_unsettled: false,
            max_message_size: Some(self.shared.policy.max_message_size),
            offered_capabilities: dialect::offered(&attach.desired_capabilities),
            desired_capabilities: Vec::new(),
            properties: Default::default(),
            ..attach
        };
        self.wire.connection.accept_link(id, answer);
        match &mut job {
            Job::Producing(producing) => producing.note_credit(id, &self.wire, &mut self.thirsty),
            Job::Consuming(consuming) => {
                consuming.awaits_predecessor = has_stolen;
                self.turns.call(id, consuming);
            }
        }
        self.table.insert(Link { id, doorbell, name, job });
        // A client may pipeline transfers behind its attach, trusting that credit follows at once.
        self.grant_credit();
    }

    fn attach_producer(&mut self, attach: &mut Attach, waker: &Waker) -> Result<Producing, AmqpError> {
        attach.rcv_settle_mode = ReceiverSettleMode::First;
        let target = match attach.target.get_or_insert_with(|| AttachTarget::Target(Default::default())) {
            AttachTarget::Target(target) => target,
            AttachTarget::Coordinator(asked) => {
                *asked = coordinator::our_terminus();
                return Ok(Producing::new(Route::Coordinator));
            }
            AttachTarget::Unknown(_) => {
                return Err(error(NotImplemented, "the node does not know this kind of target"));
            }
        };
        let Some(node) = dialect::target(target) else { return Ok(Producing::new(Route::Relay(None))) };
        let attachment = self.attach_node(node, waker)?;
        attachment.destination().check_publishable().map_err(refusal)?;
        if target.dynamic {
            target.address = Some(attachment.destination().name().to_owned());
        }
        Ok(Producing::new(Route::Fixed(attachment)))
    }

    fn attach_consumer(&mut self, attach: &mut Attach, waker: &Waker) -> Result<Consuming, AmqpError> {
        let (attachment, reading, tenure) = match attach.source {
            Some(_) => self.attach_source(attach, waker)?,
            None => {
                let name = jms::durable_name(attach, &self.client.container);
                let (attachment, topic, claim) =
                    self.wire.host.resume_subscription(&name, waker).map_err(refusal)?;
                attach.source = Some(jms::stored_source(attach, topic.name(), claim));
                (attachment, Reading::default(), Tenure::Resumed)
            }
        };
        let terms = self.client.agree_terms(attach.source.get_or_insert_default());
        let consumer = attachment.consume(reading, waker.clone()).map_err(refusal)?;
        let is_presettled = attach.snd_settle_mode == SenderSettleMode::Settled;
        Ok(Consuming::new(consumer, terms, tenure, is_presettled, attach.max_message_size))
    }

    fn attach_source(
        &mut self,
        attach: &mut Attach,
        waker: &Waker,
    ) -> Result<(Attachment, Reading, Tenure), AmqpError> {
        let source = attach.source.get_or_insert_default();
        let selection = Selection::read(source)?;
        let attachment = self.attach_node(dialect::source(source)?, waker)?;
        if source.dynamic {
            source.address = Some(attachment.destination().name().to_owned());
        }
        if attachment.destination().kind() != Some(EntityKind::Topic) {
            Selection::withdraw_no_local(source);
            let is_browsing = source.distribution_mode == Some(DistributionMode::Copy);
            return Ok((attachment, Reading { filter: selection.filter, is_browsing }, Tenure::Visitor));
        }
        let claim = jms::claim(&attach.name, source, selection, &self.publisher);
        let is_durable = claim.is_durable;
        let subscription =
            self.wire.host.subscribe(attachment.destination(), claim, waker).map_err(refusal)?;
        subscription.pending().into_iter().for_each(|ticket| self.wire.fence(ticket));
        Ok((subscription, Reading::default(), Tenure::Subscriber { _topic: attachment, is_durable }))
    }

    fn attach_node(&mut self, node: Node<'_>, waker: &Waker) -> Result<Attachment, AmqpError> {
        let attachment = match node {
            Node::Temporary(kind, lifetime) => self.wire.host.attach_temporary(kind, lifetime, waker),
            Node::Named(named) => {
                let create = named.creation(&self.shared.policy);
                self.wire.host.attach(named.address, create.as_ref(), waker).map_err(refusal)?
            }
        };
        attachment.pending().into_iter().for_each(|ticket| self.wire.fence(ticket));
        Ok(attachment)
    }
}
