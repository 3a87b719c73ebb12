//! Ending links, sessions and the connection.
//!
//! An ending is reported first and answered afterwards. Both are queued as steps, which
//! `next_event` takes before it parses anything more. So the caller has handled every `LinkEnded`
//! by the time that the frame which tells the peer is written.

use std::sync::Arc;
use std::time::Instant;

use amqp10_codec::{AmqpError, Attach, Detach};
use fe2o3_amqp_types::definitions::AmqpError::ResourceLimitExceeded;

use super::connection::Life;
use super::link::{Direction, OurEnd, PeersEnd};
use super::session::SessionLife;
use super::violation::Scope;
use super::{Connection, Ending, Event, LinkId, SessionId, Violation};

pub(super) enum Step {
    Report(Event<'static>),
    FinishLink(LinkId),
    FinishSession(SessionId, Ending),
    FinishConnection(Ending),
}

impl Ending {
    /// The error for our own `detach`, `end` or `close`. The peer's is not sent back to it.
    fn error_to_send(&self) -> Option<AmqpError> {
        match self {
            Self::Local { error } => error.as_deref().cloned(),
            Self::Violation(violation) => Some(violation.to_error()),
            Self::TimedOut { .. } => Some(super::error(ResourceLimitExceeded, self.to_string())),
            Self::PeerDetached { .. }
            | Self::PeerEnded { .. }
            | Self::PeerClosed { .. }
            | Self::LoginRefused(_)
            | Self::TransportLost => None,
        }
    }
}

impl Connection {
    /// Writes our `detach` now. On a live link, its `LinkEnded` follows. While that event is being
    /// handled, this replaces the answer that would mirror the peer's `closed` and carry no error.
    pub(crate) fn detach(&mut self, link: LinkId, closed: bool, error: Option<AmqpError>) {
        self.end_link(link, Ending::Local { error: error.clone().map(Arc::new) });
        self.write_detach(link, closed, error);
    }

    /// Closes the connection. The `close` is written by `next_event`, after the endings have been
    /// reported, and behind an `open` if we had not sent one.
    pub(crate) fn close(&mut self, error: Option<AmqpError>) {
        self.end_connection(Ending::Local { error: error.map(Arc::new) });
    }

    /// The transport has no more bytes for us, or has failed.
    pub(crate) fn handle_eof(&mut self) {
        self.end_connection(Ending::TransportLost);
        self.stop_listening();
    }

    /// Nothing more is awaited from the peer, not even its `close`.
    pub(super) fn stop_listening(&mut self) {
        self.life = match self.life {
            Life::Live | Life::Ending { .. } => Life::Ending { awaits_close: false },
            Life::CloseSent { .. } | Life::Finished => Life::Finished,
        };
    }

    /// Takes queued steps until one is an event.
    pub(super) fn take_steps(&mut self, now: Instant) -> Option<Event<'static>> {
        while let Some(step) = self.steps.pop_front() {
            match step {
                Step::Report(event) => return Some(event),
                Step::FinishLink(link) => self.finish_link(link),
                Step::FinishSession(session, how) => self.finish_session(session, &how),
                Step::FinishConnection(how) => self.finish_connection(&how, now),
            }
        }
        None
    }

    /// Ends the session that the violation happened on, if that holds it, or else the connection.
    pub(super) fn fail(&mut self, session: Option<SessionId>, violation: Violation) {
        let scope = violation.scope();
        let how = Ending::Violation(Arc::new(violation));
        self.has_lost_framing |= scope == Scope::Framing;
        match (scope, session) {
            (Scope::Link | Scope::Session, Some(session)) => self.end_session(session, how),
            (Scope::Link | Scope::Session, None) | (Scope::Connection | Scope::Framing, _) => {
                self.end_connection(how)
            }
        }
    }

    pub(super) fn fail_link(&mut self, link: LinkId, violation: Violation) {
        debug_assert_eq!(violation.scope(), Scope::Link);
        self.end_link(link, Ending::Violation(Arc::new(violation)));
    }

    pub(super) fn handle_detach(&mut self, session: SessionId, detach: Detach) {
        let Some(session) = self.sessions.get_mut(session) else { return };
        // A repeated detach asks for what is already so.
        let Some(id) = session.links_by_peer_handle.get(detach.handle) else { return };
        session.links_by_peer_handle.remove(detach.handle);
        let Some(link) = self.links.get_mut(id) else { return };
        link.peers = PeersEnd::Detached;
        if link.ours == OurEnd::Detached {
            self.remove_link(id);
        } else {
            self.end_link(
                id,
                Ending::PeerDetached { closed: detach.closed, error: detach.error.map(Arc::new) },
            );
        }
    }

    pub(super) fn handle_end(&mut self, id: SessionId, error: Option<AmqpError>) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        session.peer_ended = true;
        if session.life == SessionLife::EndSent {
            self.remove_session(id);
        } else {
            self.end_session(id, Ending::PeerEnded { error: error.map(Arc::new) });
        }
    }

    pub(super) fn handle_close(&mut self, error: Option<AmqpError>) {
        self.end_connection(Ending::PeerClosed { error: error.map(Arc::new) });
        self.stop_listening();
    }

    fn end_link(&mut self, link: LinkId, how: Ending) {
        if self.report_link(link, how) {
            self.steps.push_back(Step::FinishLink(link));
        }
    }

    fn end_session(&mut self, session: SessionId, how: Ending) {
        if self.report_session(session, &how) {
            self.steps.push_back(Step::FinishSession(session, how));
        }
    }

    pub(super) fn end_connection(&mut self, how: Ending) {
        if self.life != Life::Live {
            return;
        }
        self.life = Life::Ending { awaits_close: true };
        for session in self.sessions.ids() {
            self.report_session(session, &how);
        }
        self.steps.push_back(Step::Report(Event::Closed { how: how.clone() }));
        self.steps.push_back(Step::FinishConnection(how));
    }

    /// Queues the link's one `LinkEnded`. False if that has been done before.
    fn report_link(&mut self, id: LinkId, how: Ending) -> bool {
        let Some(link) = self.links.get_mut(id).filter(|link| link.ending.is_none()) else { return false };
        link.ending = Some(how.clone());
        if self.names.of(link.role()).get(&link.name) == Some(&id) {
            self.names.of(link.role()).remove(&link.name);
        }
        self.steps.push_back(Step::Report(Event::LinkEnded { link: id, how }));
        true
    }

    fn report_session(&mut self, id: SessionId, how: &Ending) -> bool {
        let Some(session) = self.sessions.get_mut(id).filter(|session| session.life == SessionLife::Live)
        else {
            return false;
        };
        session.life = SessionLife::Ending;
        for link in session.links_by_handle.values().collect::<Vec<_>>() {
            self.report_link(link, how.clone());
        }
        self.steps.push_back(Step::Report(Event::SessionEnded { how: how.clone() }));
        true
    }

    pub(super) fn write_detach(&mut self, id: LinkId, closed: bool, error: Option<AmqpError>) {
        let Some(link) = self.links.get_mut(id).filter(|link| link.ours != OurEnd::Detached) else { return };
        let Some(session) = self.sessions.get(link.session) else { return };
        if link.ours == OurEnd::Unanswered {
            let mut refusal = Attach { name: link.name.to_string(), ..Attach::default() };
            link.stamp(&mut refusal);
            let written = self.output.attach(session.channel, &refusal);
            debug_assert!(written.is_ok(), "the name was measured when it came");
        }
        let error = match &link.ending {
            Some(Ending::Violation(violation)) if violation.scope() == Scope::Link => {
                Some(violation.to_error())
            }
            _ => error,
        };
        self.output.detach(session.channel, link.handle, closed, error);
        link.ours = OurEnd::Detached;
        // The link lingers until the peer answers, and need not keep an error of any size.
        link.ending = Some(Ending::Local { error: None });
    }

    fn finish_link(&mut self, id: LinkId) {
        let Some(link) = self.links.get(id) else { return };
        let closed = !matches!(link.ending, Some(Ending::PeerDetached { closed: false, .. }));
        let (session, role_is_sender) = (link.session, matches!(link.direction, Direction::Sending(_)));
        let is_done = link.peers == PeersEnd::Detached;
        self.write_detach(id, closed, None);
        if role_is_sender && let Some(session) = self.sessions.get_mut(session) {
            session.unsettled.forget_link(id);
            session.aborts_owed.retain(|&link| link != id);
        }
        if is_done {
            self.remove_link(id);
        }
    }

    fn finish_session(&mut self, id: SessionId, how: &Ending) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        self.output.end(session.channel, how.error_to_send());
        for link in session.links_by_handle.values() {
            self.links.remove(link);
        }
        session.discard_contents();
        if session.peer_ended {
            self.remove_session(id);
        }
    }

    fn remove_session(&mut self, id: SessionId) {
        let Some(session) = self.sessions.remove(id) else { return };
        self.sessions_by_channel.remove(session.channel.into());
        if let Some(channel) = session.peer_channel {
            self.sessions_by_peer_channel.remove(channel.into());
        }
    }

    fn finish_connection(&mut self, how: &Ending, now: Instant) {
        let can_say_close = !matches!(how, Ending::TransportLost) && self.ensure_open_is_sent();
        if can_say_close {
            self.output.close(how.error_to_send());
        }
        self.output.seal();
        for link in self.links.ids() {
            self.links.remove(link);
        }
        for session in self.sessions.ids() {
            self.remove_session(session);
        }
        self.life = if can_say_close && self.life == (Life::Ending { awaits_close: true }) {
            Life::CloseSent { deadline: now + self.settings.close_timeout }
        } else {
            Life::Finished
        };
    }
}
