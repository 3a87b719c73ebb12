//! The start and the end of a connection between peers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use amqp10_codec::{AmqpError, Open, Value, condition};
use amqp10_router::Publisher;

use super::Trunk;
use super::shuttles::Errand;
use super::tokens::Tokens;
use crate::auth::{Access, Grant, Guard, Identity, Pattern, User};
use crate::dialect::{self, Client};
use crate::links::Links;
use crate::peer::{Desk, Peer, Phase};
use crate::protocol::{Connection, Ending, Login, Settings};
use crate::shared::{DEFAULT_HOST, Shared};
use crate::transport::Url;

/// Properties of `open` by which nodes know each other: the router's tag, and the name from the config file.
const TAG: &str = "amqp10:node";
const NAME: &str = "amqp10:name";
/// A line that is silent for twice this long is taken to be down.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_FAILOVERS: usize = 16;

fn introduce(open: &mut Open, shared: &Shared) {
    open.properties.insert(TAG, shared.peers.tag);
    open.properties.extend(shared.peers.name.as_deref().map(|name| (NAME, name)));
}

fn node_of(open: &Open) -> Option<(u64, Option<String>)> {
    let name = open.properties.get(NAME).and_then(Value::as_str).map(|name| format!("{name:.255}"));
    Some((open.properties.get(TAG)?.as_u64()?, name))
}

/// A connection that introduces this node to a peer.
pub(crate) fn dial(peer: &Peer, url: &Url, shared: &Shared) -> Connection {
    let mut open = dialect::our_open(&Client::default());
    // It is the same after a restart, so that a pull takes the place of its own dead link.
    let identity = shared.router.host(DEFAULT_HOST).identity();
    open.container_id = format!("{}-{identity:.12}", shared.peers.name.as_deref().unwrap_or("amqp10"));
    open.hostname = Some(
        peer.settings.virtual_host.as_ref().map_or(url.hostname().to_owned(), |it| format!("vhost:{it}")),
    );
    introduce(&mut open, shared);
    let settings = Settings { idle_timeout: Some(IDLE_TIMEOUT), ..Settings::clone(&shared.protocol) };
    Connection::dial(
        settings,
        Login { open, credential: Some(peer.settings.dialler.credential(url)) },
        Instant::now(),
    )
}

/// Whatever this node's own users may do, a peer that it has dialled reaches only what is exposed to it.
fn access_of(peer: &Peer) -> (Arc<Access>, Arc<User>) {
    let (name, expose) = (format!("peer {}", peer.settings.name), &peer.settings.expose);
    let grant = Grant {
        hosts: vec![Pattern::glob(DEFAULT_HOST)],
        send: expose.clone(),
        receive: expose.clone(),
        ..Grant::default()
    };
    let user =
        Arc::new(User { name: name.clone(), grants: vec![grant], may_impersonate: true, ..User::default() });
    (Arc::new(Access { users: [(name, Arc::clone(&user))].into(), oauth: None }), user)
}

impl Links {
    /// Makes it the connection that [`dial`] began.
    pub(crate) fn lead_to(&mut self, peer: &Arc<Peer>, url: &Url) {
        let (access, user) = access_of(peer);
        self.guard = Guard::new(Arc::clone(&access), Identity::User(user));
        self.trunk = Some(Box::new(Trunk {
            peer: Some(Arc::clone(peer)),
            dialled: Some((url.clone(), access)),
            ..Trunk::default()
        }));
    }

    /// Handles the answer to our `open`. Returns false if this end did not dial.
    pub(in crate::links) fn handle_open_answer(&mut self, open: &Open, now: Instant) -> bool {
        let Some(Trunk { peer: Some(peer), dialled: Some((url, _)), node, tokens, .. }) =
            self.trunk.as_deref_mut()
        else {
            return false;
        };
        self.client = Client::from_open(open, &Default::default());
        self.publisher = Publisher { connection: self.id, container: Arc::clone(&self.client.container) };
        *node = node_of(open);
        if open.properties.get("amqp:connection-establishment-failed").and_then(Value::as_bool) == Some(true)
        {
            return true;
        }
        // A stand-in that names no others must not make this node forget the stand-in itself.
        if let Some(listed) = open.properties.get("failover-server-list").and_then(Value::as_slice) {
            let failovers = listed.iter().filter_map(|place| url.redirected(|key| place.get(key)));
            peer.state.lock().failovers = failovers.take(MOST_FAILOVERS).collect();
        }
        if node.as_ref().is_some_and(|(tag, _)| *tag == self.shared.peers.tag) {
            self.give_up("its URL leads to this very node");
        } else if peer.settings.sas.is_some() {
            *tokens = Some(Tokens::new(now));
        } else {
            self.start_trunk(now);
        }
        true
    }

    /// If a client's `open` shows it to be a node, has ours say so too.
    pub(in crate::links) fn greet_node(&mut self, theirs: &Open, ours: &mut Open) {
        if let Some(node) = node_of(theirs) {
            introduce(ours, &self.shared);
            self.wire.connection.set_idle_timeout(IDLE_TIMEOUT);
            self.trunk = Some(Box::new(Trunk { node: Some(node), ..Trunk::default() }));
        }
    }

    /// Starts to ask a node that has dialled this one for links, once it is known who that is.
    pub(in crate::links) fn recognise_node(&mut self, now: Instant) {
        let is_ready = self.wire.connection.is_open()
            && self.guard.check_welcome().is_ok()
            && self.guard.host() == DEFAULT_HOST;
        let Some(Trunk { node: Some((_, name)), dialled: None, desk: None, peer, .. }) =
            self.trunk.as_deref_mut().filter(|_| is_ready)
        else {
            return;
        };
        let user = self.guard.name().filter(|_| !self.guard.is_open());
        let fits = |peer: &&Arc<Peer>| {
            let settings = &peer.settings;
            let is_named = name.as_ref() == Some(&settings.name);
            settings.urls.is_empty()
                && user.map_or(is_named, |user| user == settings.user && (is_named || user == settings.name))
        };
        *peer = self.shared.peers.configured.iter().find(fits).cloned();
        if peer.is_none() && self.shared.peers.configured.iter().any(|it| it.settings.urls.is_empty()) {
            tracing::warn!(
                ?name,
                user,
                "a node has dialled in that matches no [[peer]]: see its top-level `name`"
            );
        }
        self.start_trunk(now);
    }

    pub(super) fn start_trunk(&mut self, now: Instant) {
        let Some(trunk) = self.trunk.as_deref_mut().filter(|trunk| trunk.desk.is_none()) else { return };
        let desk = trunk
            .peer
            .as_ref()
            .map_or_else(|| Desk::new("another node".to_owned()), |peer| Arc::clone(&peer.desk));
        if let Some(older) = desk.staff(self.id, &self.wire.waker) {
            tracing::warn!(
                "{} has connected again, which ends its older connection: if this repeats, two nodes share a name",
                desk.title
            );
            let error = AmqpError::new(
                condition::CONNECTION_FORCED,
                "a newer connection has come from the same peer",
            );
            self.shared.registry.close(older, error);
        }
        if let Some((tag, _)) = trunk.node {
            self.shared.peers.paths.add_neighbour(tag, self.id, self.guard.name(), &desk);
        }
        trunk.desk = Some(desk);
        let Some(peer) = &trunk.peer else { return };
        trunk.errands = peer.shuttles.iter().map(|shuttle| Errand::new(shuttle, now)).collect();
        let place = trunk.dialled.as_ref().map_or(self.peer.address.to_string(), |(url, _)| url.to_string());
        tracing::info!(peer = peer.settings.name, at = place, "a peer is up");
        let mut state = peer.state.lock();
        state.health.enter(Phase::Up);
        (state.connection, state.product) = (Some((self.id, place)), self.client.product.clone());
        state.connections += 1;
    }

    /// Closes a connection that cannot serve.
    pub(super) fn give_up(&mut self, why: &str) {
        self.wire.connection.close(Some(AmqpError::new(condition::CONNECTION_FORCED, why)));
    }

    pub(in crate::links) fn end_trunk(&mut self, how: &Ending) {
        let Some(trunk) = self.trunk.as_deref_mut() else { return };
        trunk.errands.iter_mut().for_each(|errand| errand.due = None);
        trunk.tokens = None;
        trunk.node.iter().for_each(|(tag, _)| self.shared.peers.paths.remove_neighbour(*tag, self.id));
        let was_serving = trunk.desk.take().is_some_and(|desk| desk.leave(self.id));
        let Some(peer) = trunk
            .peer
            .take()
            .filter(|_| (was_serving || trunk.dialled.is_some()) && !self.shared.is_closing())
        else {
            return;
        };
        // TLS 1.3 refuses a client's certificate only after the client has finished its handshake.
        let is_shown =
            trunk.dialled.as_ref().is_some_and(|(url, _)| peer.settings.dialler.shows_certificate(url));
        let is_suspect = is_shown && !was_serving && matches!(how, Ending::TransportLost);
        let advice = if is_suspect { "; the peer may not trust this node's certificate" } else { "" };
        peer.fail(&format!("{how}{advice}"));
        if let (Some((url, _)), Ending::PeerClosed { error: Some(error) }) = (&trunk.dialled, how)
            && error.condition == condition::CONNECTION_REDIRECT
        {
            peer.state.lock().redirect = url.redirected(|key| error.info.get(key));
        }
    }
}
