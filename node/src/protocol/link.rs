//! Attaching links, and the flow state that both kinds of link share (§2.6).

use std::collections::HashMap;
use std::sync::Arc;

use amqp10_codec::{AmqpError, Attach, Flow, Role};

use super::closing::Step;
use super::receiving::Receiver;
use super::sending::Sender;
use super::serial::Count;
use super::session::{LinkFlow, SessionLife};
use super::{Connection, Ending, Event, LinkId, SessionId, Violation};

/// A link's name is held for as long as the link lives.
const MAX_NAME_LENGTH: usize = 2048;

/// A refused link keeps its handle until the peer detaches it. This many may linger above the limit.
const MAX_LINGERING_REFUSALS: usize = 1024;

pub(super) struct Link {
    pub(super) session: SessionId,
    pub(super) name: Arc<str>,
    pub(super) handle: u32,
    pub(super) ours: OurEnd,
    pub(super) peers: PeersEnd,
    /// Set when its `LinkEnded` is queued. From then on its frames are discarded.
    pub(super) ending: Option<Ending>,
    pub(super) delivery_count: Count,
    pub(super) credit: u32,
    /// A `flow` is due, and waits for the link to be attached or for a delivery to be complete.
    pub(super) owes_flow: bool,
    pub(super) direction: Direction,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum OurEnd {
    Unanswered,
    Attached,
    Detached,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum PeersEnd {
    Awaited,
    Attached,
    Detached,
}

pub(super) enum Direction {
    Sending(Sender),
    Receiving(Receiver),
}

impl Link {
    pub(super) fn role(&self) -> Role {
        match self.direction {
            Direction::Sending(_) => Role::Sender,
            Direction::Receiving(_) => Role::Receiver,
        }
    }

    /// Attached at both ends, and not ending.
    pub(super) fn is_live(&self) -> bool {
        self.ending.is_none() && self.ours == OurEnd::Attached && self.peers == PeersEnd::Attached
    }

    /// Gives `attach` the fields that identify our end of this link.
    pub(super) fn stamp(&mut self, attach: &mut Attach) {
        attach.handle = self.handle;
        attach.role = self.role();
        match &mut self.direction {
            Direction::Sending(_) => attach.initial_delivery_count = Some(self.delivery_count.0),
            Direction::Receiving(receiver) => {
                attach.initial_delivery_count = None;
                receiver.limit_message_size(attach.max_message_size);
            }
        }
    }

    fn note_peers_attach(&mut self, attach: &Attach) {
        self.peers = PeersEnd::Attached;
        if self.role() == Role::Receiver {
            self.delivery_count = Count(attach.initial_delivery_count.unwrap_or(0));
        }
    }
}

/// An answer without its terminus. The `detach` with the reason follows.
pub(crate) fn is_refusal(answer: &Attach) -> bool {
    match answer.role {
        Role::Sender => answer.source.is_none(),
        Role::Receiver => answer.target.is_none(),
    }
}

/// The links that have not ended, by our role and their name. Clients use one name for both roles.
#[derive(Default)]
pub(super) struct Names {
    senders: HashMap<Arc<str>, LinkId>,
    receivers: HashMap<Arc<str>, LinkId>,
}

impl Names {
    pub(super) fn of(&mut self, role: Role) -> &mut HashMap<Arc<str>, LinkId> {
        match role {
            Role::Sender => &mut self.senders,
            Role::Receiver => &mut self.receivers,
        }
    }
}

impl Connection {
    /// Asks the peer for a link. The handle and the initial delivery count are filled in here.
    /// `None` if the session is gone or full, or a live link has the same name and role.
    pub(crate) fn attach(&mut self, session: SessionId, mut attach: Attach) -> Option<LinkId> {
        if self.sessions.get(session)?.life != SessionLife::Live
            || self.names.of(attach.role).contains_key(attach.name.as_str())
        {
            return None;
        }
        let id = self.add_link(session, &attach.name, attach.role).ok()?;
        let (link, owner) = (self.links.get_mut(id)?, self.sessions.get_mut(session)?);
        link.stamp(&mut attach);
        if self.output.attach(owner.channel, &attach).is_err() {
            self.remove_link(id);
            return None;
        }
        link.ours = OurEnd::Attached;
        owner.asked.push(id);
        self.names.of(link.role()).insert(link.name.clone(), id);
        Some(id)
    }

    /// Answers an `Attach` event. The name, handle, role and initial delivery count are filled in
    /// here, so the peer's own `attach` may serve as the draft. `max_message_size` is enforced on
    /// what we receive. Does nothing if the link has ended in the meantime.
    pub(crate) fn accept_link(&mut self, id: LinkId, mut attach: Attach) {
        let Some(link) = self.links.get_mut(id) else { return };
        let Some(session) = self.sessions.get(link.session) else { return };
        if link.ours != OurEnd::Unanswered || link.ending.is_some() {
            return;
        }
        if attach.name != *link.name {
            attach.name = link.name.to_string();
        }
        link.stamp(&mut attach);
        match self.output.attach(session.channel, &attach) {
            Ok(()) => {
                link.ours = OurEnd::Attached;
                self.send_owed_flow(id);
            }
            Err(size) => {
                let max = self.output.peer_max_frame_size();
                self.fail_link(id, Violation::AttachDoesNotFit { size, max });
            }
        }
    }

    /// Answers an `Attach` event with an `attach` that has no terminus, and a closing `detach` (§2.6.3).
    pub(crate) fn refuse_link(&mut self, id: LinkId, error: AmqpError) {
        self.detach(id, true, Some(error));
    }

    pub(crate) fn name_of(&self, link: LinkId) -> Option<&str> {
        self.links.get(link).map(|link| &*link.name)
    }

    pub(crate) fn session_of(&self, link: LinkId) -> Option<SessionId> {
        self.links.get(link).map(|link| link.session)
    }

    /// The deliveries that may still be started on a link, by us or by the peer. Zero unless the
    /// link is attached at both ends.
    pub(crate) fn credit(&self, link: LinkId) -> u32 {
        match self.links.get(link).filter(|link| link.is_live()) {
            Some(Link { direction: Direction::Sending(sender), .. }) if sender.owes_abort() => 0,
            Some(link) => link.credit,
            None => 0,
        }
    }

    pub(super) fn handle_attach(
        &mut self,
        session_id: SessionId,
        attach: Box<Attach>,
    ) -> Result<Option<Event<'static>>, Violation> {
        let Some(session) = self.sessions.get_mut(session_id) else { return Ok(None) };
        let (handle, max) = (attach.handle, self.settings.handle_max);
        if handle > max {
            return Err(Violation::HandleTooHigh { handle, max });
        }
        if let Some(holder) = session.links_by_peer_handle.get(handle).and_then(|id| self.links.get(id)) {
            // Azure's Python client answers a refusal with a second attach, and then its detach.
            let repeats_refused = holder.ours == OurEnd::Detached && *holder.name == *attach.name;
            return if repeats_refused { Ok(None) } else { Err(Violation::HandleInUse { handle }) };
        }
        let role = attach.role.opposite();
        let answered = session.asked.iter().position(|&id| {
            self.links.get(id).is_some_and(|link| link.role() == role && *link.name == *attach.name)
        });
        let Some(position) = answered else { return self.admit_link(session_id, role, attach) };

        let id = session.asked.remove(position);
        session.links_by_peer_handle.insert(handle, id);
        let Some(link) = self.links.get_mut(id) else { return Ok(None) };
        link.note_peers_attach(&attach);
        let is_live = link.is_live();
        self.send_owed_flow(id);
        Ok(is_live.then_some(Event::Attached { link: id, attach }))
    }

    fn admit_link(
        &mut self,
        session_id: SessionId,
        role: Role,
        attach: Box<Attach>,
    ) -> Result<Option<Event<'static>>, Violation> {
        let (length, max_links) = (attach.name.len(), self.settings.max_links);
        if !self.output.can_answer_attach(length) {
            return Err(Violation::NameDoesNotFit { length, max: self.output.peer_max_frame_size() });
        }
        if self.links.len() >= max_links + MAX_LINGERING_REFUSALS {
            return Err(Violation::RefusalsIgnored { max: max_links });
        }
        let refusal = if length > MAX_NAME_LENGTH {
            Some(Violation::NameTooLong { length, max: MAX_NAME_LENGTH })
        } else {
            (self.links.len() >= max_links).then_some(Violation::TooManyLinks { max: max_links })
        };
        let id = self.add_link(session_id, &attach.name, role)?;
        let (Some(link), Some(session)) = (self.links.get_mut(id), self.sessions.get_mut(session_id)) else {
            return Ok(None);
        };
        link.note_peers_attach(&attach);
        session.links_by_peer_handle.insert(attach.handle, id);

        if let Some(violation) = refusal {
            link.ending = Some(Ending::Violation(Arc::new(violation)));
            self.write_detach(id, true, None);
            if let Some(link) = self.links.get_mut(id).filter(|_| length > MAX_NAME_LENGTH) {
                link.name = Arc::default();
            }
            return Ok(None);
        }
        let name = link.name.clone();
        if (self.settings.steals)(&attach)
            && let Some(older) = self.names.of(role).insert(name, id)
        {
            // §2.6.1. The older link is seen off first, so that what it held is free for this one.
            self.fail_link(older, Violation::Stolen);
        }
        self.steps.push_back(Step::Report(Event::Attach { link: id, attach }));
        Ok(None)
    }

    fn add_link(&mut self, session_id: SessionId, name: &str, role: Role) -> Result<LinkId, Violation> {
        let session = self.sessions.get_mut(session_id).ok_or(Violation::NoFreeHandle { max: 0 })?;
        let handle = session.links_by_handle.lowest_free();
        if handle > session.peer_handle_max {
            return Err(Violation::NoFreeHandle { max: session.peer_handle_max });
        }
        let id = self.links.insert(Link {
            session: session_id,
            name: name.into(),
            handle,
            ours: OurEnd::Unanswered,
            peers: PeersEnd::Awaited,
            ending: None,
            delivery_count: Count(0),
            credit: 0,
            owes_flow: false,
            direction: match role {
                Role::Sender => Direction::Sending(Sender::default()),
                Role::Receiver => Direction::Receiving(Receiver::default()),
            },
        });
        session.links_by_handle.insert(handle, id);
        Ok(id)
    }

    pub(super) fn remove_link(&mut self, id: LinkId) {
        if let Some(link) = self.links.remove(id)
            && let Some(session) = self.sessions.get_mut(link.session)
        {
            session.links_by_handle.remove(link.handle);
        }
    }

    pub(super) fn handle_link_flow<'a>(&mut self, id: LinkId, flow: Flow<'a>) -> Option<Event<'a>> {
        let link = self.links.get_mut(id).filter(|link| link.ending.is_none())?;
        match &mut link.direction {
            Direction::Sending(sender) => {
                if let Some(granted) = flow.link_credit {
                    // A flow that was sent before our `attach` arrived counts from our first delivery.
                    let seen = Count(flow.delivery_count.unwrap_or(0));
                    link.credit = link.delivery_count.left_of_grant(seen, granted);
                }
                sender.set_drain(flow.drain);
            }
            Direction::Receiving(receiver) => {
                // A sender may give credit back by advancing its count (§2.6.7).
                let lead = flow.delivery_count.and_then(|count| Count(count).lead_over(link.delivery_count));
                let skipped = lead.unwrap_or(0);
                link.delivery_count.advance(skipped);
                link.credit = link.credit.saturating_sub(skipped);
                receiver.give_back(skipped);
            }
        }
        link.owes_flow |= flow.echo;
        self.send_owed_flow(id);
        Some(Event::Flow { link: id })
    }

    /// Writes the link's flow state if an echo, a grant or a completed drain calls for it.
    pub(super) fn send_owed_flow(&mut self, id: LinkId) {
        let Some(link) = self.links.get_mut(id).filter(|link| link.is_live()) else { return };
        let drain = match &mut link.direction {
            Direction::Sending(sender) => sender.take_due_flow(link.credit, link.owes_flow),
            Direction::Receiving(receiver) => link.owes_flow.then_some(receiver.drains),
        };
        if let Some(drain) = drain
            && let Some(session) = self.sessions.get_mut(link.session)
        {
            link.owes_flow = false;
            let state = LinkFlow {
                handle: link.handle,
                delivery_count: link.delivery_count,
                credit: link.credit,
                drain,
            };
            session.write_flow(&mut self.output, self.window_size, Some(state));
        }
    }
}
