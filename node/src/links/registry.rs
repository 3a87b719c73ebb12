//! The node's connections, and the link names that each container has in use (§2.6.1).

use std::collections::HashMap;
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
    connections: HashMap<ConnectionId, Arc<Mailbox>>,
    links: HashMap<Arc<LinkName>, (ConnectionId, LinkId)>,
    /// Set once the node is shutting down.
    farewell: Option<AmqpError>,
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
