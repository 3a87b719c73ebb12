//! Answering a peer's `attach`: the dialect says what is meant, and the router provides it.

use std::sync::Arc;
use std::task::Waker;

use amqp10_codec::{AmqpError, Attach, AttachTarget, ReceiverSettleMode, Role, SenderSettleMode};
use amqp10_router::Attachment;
use fe2o3_amqp_types::definitions::AmqpError::{InvalidField, NotImplemented};

use super::Links;
use super::consumer::Consuming;
use super::mailbox::Doorbell;
use super::producer::Producing;
use super::registry::LinkName;
use super::table::{Job, Link};
use crate::dialect::{self, Node};
use crate::protocol::{LinkId, error};

impl Links {
    /// The peer's `attach` is the draft of ours: what the node does not change, it echoes.
    pub(super) fn handle_attach(&mut self, id: LinkId, mut attach: Attach) {
        let doorbell = Doorbell::new(&self.mailbox, id);
        let waker = Waker::from(Arc::clone(&doorbell));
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
        let name = self.client.has_chosen(&attach.name).then(|| {
            let container = Arc::clone(&self.client.container);
            Arc::new(LinkName { container, role: attach.role, name: attach.name.as_str().into() })
        });
        let has_stolen = name.as_ref().is_some_and(|name| self.shared.registry.claim(name, self.id, id));

        // §2.6.13: we keep nothing of an earlier link's deliveries, so they start afresh.
        let answer = Attach {
            unsettled: None,
            incomplete_unsettled: false,
            max_message_size: Some(self.shared.policy.max_message_size),
            offered_capabilities: Vec::new(),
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
            AttachTarget::Coordinator(_) | AttachTarget::Unknown(_) => {
                return Err(error(NotImplemented, "the node does not know this kind of target"));
            }
        };
        let Some(node) = dialect::target(target)? else { return Ok(Producing::relay()) };
        let attachment = self.attach_node(node, waker)?;
        attachment.destination().check_publishable().map_err(|refusal| dialect::refusal(&refusal))?;
        if target.dynamic {
            target.address = Some(attachment.destination().name().to_owned());
        }
        Ok(Producing::to(attachment))
    }

    fn attach_consumer(&mut self, attach: &mut Attach, waker: &Waker) -> Result<Consuming, AmqpError> {
        let source =
            attach.source.as_mut().ok_or_else(|| error(InvalidField, "a receiver needs a source"))?;
        let terms = self.client.agree_terms(source)?;
        let attachment = self.attach_node(dialect::source(source)?, waker)?;
        if source.dynamic {
            source.address = Some(attachment.destination().name().to_owned());
        }
        let consumer = attachment.consume(waker.clone()).map_err(|refusal| dialect::refusal(&refusal))?;
        let is_presettled = attach.snd_settle_mode == SenderSettleMode::Settled;
        Ok(Consuming::new(consumer, terms, is_presettled, attach.max_message_size))
    }

    fn attach_node(&mut self, node: Node<'_>, waker: &Waker) -> Result<Attachment, AmqpError> {
        let attachment = match node {
            Node::Temporary(lifetime) => self.wire.host.attach_temporary(lifetime, waker),
            Node::Named(named) => {
                let create = named.create.filter(|_| self.shared.policy.auto_create);
                let attached = self.wire.host.attach(named.address, create.as_ref(), waker);
                attached.map_err(|refusal| dialect::refusal(&refusal))?
            }
        };
        attachment.pending().into_iter().for_each(|ticket| self.wire.fence(ticket));
        Ok(attachment)
    }
}
