//! The node's connections, their container ids, and the link names that each container has in use (§2.6.1).

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use amqp10_codec::{AmqpError, Role};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::mailbox::{Letter, Mailbox};
use crate::protocol::LinkId;

pub(super) type ConnectionId = u64;

/// A name is unique between two containers, in one direction.
#[derive(Debug, Eq, Hash, PartialEq)]
pub(super) struct LinkName {
    pub(super) container: Arc<str>,
    pub(super) role: Role,
    pub(super) name: Box<str>,
}

#[derive(Default)]
pub(crate) struct Registry {
    state: Mutex<State>,
    emptied: Notify,
}

#[derive(Default)]
struct State {
    last_id: ConnectionId,
    connections: BTreeMap<ConnectionId, Arc<Mailbox>>,
    links: HashMap<Arc<LinkName>, (ConnectionId, LinkId)>,
    containers: HashMap<Arc<str>, Container>,
    /// Set once the node is shutting down.
    farewell: Option<AmqpError>,
}

/// The open connections that have one container id.
struct Container {
    connections: usize,
    is_sole: bool,
}

impl State {
    fn post(&self, connection: ConnectionId, letter: Letter) {
        if let Some(mailbox) = self.connections.get(&connection) {
            mailbox.post(letter);
        }
    }
}

impl Registry {
    pub(super) fn enter(&self, mailbox: &Arc<Mailbox>) -> ConnectionId {
        let mut state = self.state.lock();
        state.last_id += 1;
        let id = state.last_id;
        state.connections.insert(id, Arc::clone(mailbox));
        if let Some(error) = &state.farewell {
            mailbox.post(Letter::Close(error.clone()));
        }
        id
    }

    pub(super) fn leave(&self, id: ConnectionId) {
        let mut state = self.state.lock();
        state.connections.remove(&id);
        if state.connections.is_empty() {
            self.emptied.notify_waiters();
        }
    }

    /// False if another connection has the id, and either of the two asked to have it alone.
    pub(super) fn take_container(&self, id: &Arc<str>, is_sole: bool) -> bool {
        let mut state = self.state.lock();
        let container =
            state.containers.entry(Arc::clone(id)).or_insert(Container { connections: 0, is_sole });
        let is_free = container.connections == 0 || !(is_sole || container.is_sole);
        container.connections += usize::from(is_free);
        is_free
    }

    pub(super) fn release_container(&self, id: &str) {
        let mut state = self.state.lock();
        let Some(container) = state.containers.get_mut(id) else { return };
        container.connections -= 1;
        if container.connections == 0 {
            state.containers.remove(id);
        }
    }

    /// Takes the name. Returns whether another link had it, whose end is then told by a letter.
    pub(super) fn claim(&self, name: &Arc<LinkName>, connection: ConnectionId, link: LinkId) -> bool {
        let mut state = self.state.lock();
        let loser = state.links.insert(Arc::clone(name), (connection, link));
        loser.inspect(|(connection, link)| state.post(*connection, Letter::Stolen(*link))).is_some()
    }

    pub(super) fn release(&self, name: &LinkName, connection: ConnectionId, link: LinkId) {
        let mut state = self.state.lock();
        match state.links.get(name).copied() {
            Some(holder) if holder == (connection, link) => drop(state.links.remove(name)),
            Some((connection, heir)) => state.post(connection, Letter::Inherited(heir)),
            None => {}
        }
    }

    /// Up to `most` of the connections with this id or a later one.
    pub(super) fn mailboxes(&self, from: ConnectionId, most: usize) -> Vec<(ConnectionId, Arc<Mailbox>)> {
        let state = self.state.lock();
        state.connections.range(from..).take(most).map(|(id, mailbox)| (*id, Arc::clone(mailbox))).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.state.lock().connections.len()
    }

    pub(crate) fn close(&self, id: ConnectionId, error: AmqpError) {
        self.state.lock().post(id, Letter::Close(error));
    }

    pub(crate) fn trace(&self, id: ConnectionId, is_on: bool) {
        self.state.lock().post(id, Letter::Trace(is_on));
    }

    pub(crate) fn announce_new_access(&self) {
        self.state.lock().connections.values().for_each(|mailbox| mailbox.post(Letter::NewAccess));
    }

    /// Asks every connection to close, those that come later too.
    pub(crate) fn close_all(&self, error: AmqpError) {
        let mut state = self.state.lock();
        state.connections.values().for_each(|mailbox| mailbox.post(Letter::Close(error.clone())));
        state.farewell = Some(error);
    }

    pub(crate) async fn emptied(&self) {
        let emptied = self.emptied.notified();
        if !self.state.lock().connections.is_empty() {
            emptied.await;
        }
    }
}
