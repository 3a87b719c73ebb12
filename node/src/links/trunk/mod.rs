//! A connection to a peer or from another node, on which this node asks for links too.
//!
//! Whichever end dialled, the links that either asks for are served by the same code as a client's.

mod opening;
mod shuttles;
mod tokens;

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use amqp10_codec::{AmqpError, Attach, DeliveryState, Role};
use fe2o3_amqp_types::definitions::AmqpError::ResourceLimitExceeded;

pub(crate) use self::opening::dial;
use self::shuttles::Errand;
use self::tokens::Tokens;
use super::Links;
use super::mailbox::Doorbell;
use super::passing::{Entering, Leaving, Pass};
use super::table::{Job, Link};
use crate::auth::Access;
use crate::peer::{Desk, Inlet, Outlet, Peer, Request, Switch};
use crate::protocol::{Ending, LinkId, SessionId, error, is_refusal};
use crate::transport::Url;

#[derive(Default)]
pub(super) struct Trunk {
    /// The one of the config file that it leads to.
    peer: Option<Arc<Peer>>,
    /// If this node dialled: where, and the far side's only rights here.
    dialled: Option<(Url, Arc<Access>)>,
    /// The far side's tag and name, if it is a node.
    node: Option<(u64, Option<String>)>,
    /// Set once links may be asked for.
    desk: Option<Arc<Desk>>,
    tokens: Option<Tokens>,
    errands: Vec<Errand>,
    asked: HashMap<LinkId, Asked>,
    /// Each link has a session to itself while it lasts, since some brokers end a session for a link's fault.
    idle_sessions: Vec<SessionId>,
    links_asked: u64,
}

/// A link that this node has asked for.
struct Asked {
    session: SessionId,
    purpose: Purpose,
    is_accepted: bool,
}

enum Purpose {
    Route(Arc<Switch>),
    /// By its place among the errands.
    Shuttle(usize),
    Tokens,
}

impl Trunk {
    pub(super) fn own_access(&self) -> Option<&Arc<Access>> {
        self.dialled.as_ref().map(|(_, access)| access)
    }

    pub(super) fn has_asked_for(&self, link: LinkId) -> bool {
        self.asked.contains_key(&link)
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let errands = self.errands.iter().filter_map(|errand| errand.due);
        errands.chain(self.tokens.as_ref().and_then(|tokens| tokens.due)).min()
    }
}

impl Links {
    /// The far side's tag, if it is another node.
    pub(super) fn neighbour(&self) -> Option<u64> {
        self.trunk.as_ref()?.node.as_ref().map(|(tag, _)| *tag)
    }

    pub(super) fn serve_trunk(&mut self, now: Instant) {
        self.serve_tokens(now);
        let Some(desk) = self.trunk.as_ref().and_then(|trunk| trunk.desk.clone()) else { return };
        if self.wire.connection.is_open() {
            desk.take(self.id).into_iter().for_each(|request| self.ask_for_route(request));
            self.start_shuttles(now);
        }
    }

    fn ask(&mut self, attach: &Attach, purpose: Purpose) -> Result<(LinkId, Arc<Doorbell>), AmqpError> {
        let (connection, trunk) = (&mut self.wire.connection, self.trunk.get_or_insert_default());
        let mut asked = None;
        // An idle session may have been ended since.
        while let Some(session) = trunk.idle_sessions.pop_if(|_| asked.is_none()) {
            asked = connection.attach(session, attach.clone()).zip(Some(session));
        }
        let fresh = asked.is_none().then(|| connection.begin()).flatten();
        let mut others = fresh.into_iter().chain(trunk.asked.values().map(|asked| asked.session));
        let asked = asked.or_else(|| {
            others.find_map(|session| connection.attach(session, attach.clone()).zip(Some(session)))
        });
        let (link, session) = asked.ok_or_else(|| {
            trunk.idle_sessions.extend(fresh);
            error(
                ResourceLimitExceeded,
                "the connection to the peer has no room for another link, or for one with so large an attach",
            )
        })?;
        trunk.asked.insert(link, Asked { session, purpose, is_accepted: false });
        Ok((link, Doorbell::new(&self.mailbox, link)))
    }

    fn ask_for_route(&mut self, Request { mut attach, switch }: Request) {
        let Some(trunk) = self.trunk.as_mut().filter(|_| !switch.is_abandoned()) else { return };
        switch.note_asked();
        trunk.links_asked += 1;
        attach.name = format!("{}-{}-{}", self.shared.peers.tag, self.id, trunk.links_asked);
        if trunk.node.is_none() {
            attach.properties =
                attach.properties.into_iter().filter(|(key, _)| !key.starts_with("amqp10:")).collect();
        }
        let (id, doorbell) = match self.ask(&attach, Purpose::Route(Arc::clone(&switch))) {
            Ok(asked) => asked,
            Err(error) => return switch.fail(error, &DeliveryState::Released),
        };
        let waker = Waker::from(Arc::clone(&doorbell));
        let job = match attach.role {
            Role::Sender => Job::Leaving(Box::new(Leaving::new(
                Pass::asked(),
                Outlet::new(&switch, waker),
                attach.snd_settle_mode,
            ))),
            Role::Receiver => {
                Job::Entering(Box::new(Entering::new(Pass::asked(), Inlet::new(&switch, waker, true))))
            }
        };
        self.table.insert(Link { id, doorbell, name: None, job, timer: None });
        self.passing.call(id);
        self.trunk.iter().flat_map(|trunk| &trunk.peer).for_each(|peer| peer.state.lock().routed_links += 1);
    }

    pub(super) fn handle_attached(&mut self, link: LinkId, answer: Box<Attach>) {
        let asked = self.trunk.as_mut().and_then(|trunk| trunk.asked.get_mut(&link));
        let Some(asked) = asked.filter(|_| !is_refusal(&answer)) else { return };
        asked.is_accepted = true;
        match &asked.purpose {
            Purpose::Route(switch) => switch.answer(answer),
            &Purpose::Shuttle(at) => self.handle_shuttle_attached(link, at, &answer),
            Purpose::Tokens => {}
        }
    }

    /// What to call the far side, for a link that this node has asked for.
    pub(super) fn far_side(&self, link: LinkId) -> Option<&str> {
        let trunk = self.trunk.as_ref().filter(|trunk| trunk.has_asked_for(link))?;
        Some(trunk.desk.as_ref().map_or("the peer", |desk| &desk.title))
    }

    pub(super) fn was_refused(&self, link: LinkId, how: &Ending) -> bool {
        let asked = self.trunk.as_ref().and_then(|trunk| trunk.asked.get(&link));
        asked.is_some_and(|asked| !asked.is_accepted)
            && matches!(how, Ending::PeerDetached { .. } | Ending::PeerEnded { .. })
    }

    pub(super) fn end_asked(&mut self, link: LinkId, how: &Ending, now: Instant) {
        let Some(trunk) = self.trunk.as_mut() else { return };
        let Some(Asked { session, purpose, .. }) = trunk.asked.remove(&link) else { return };
        if trunk.asked.values().all(|other| other.session != session) {
            trunk.idle_sessions.push(session);
        }
        match purpose {
            Purpose::Route(_) => trunk.peer.iter().for_each(|peer| peer.state.lock().routed_links -= 1),
            Purpose::Shuttle(at) => self.handle_shuttle_end(at, how, now),
            Purpose::Tokens => self.give_up(&format!("`$cbs` is not served: {how}")),
        }
    }
}
