//! Where links that a peer is to serve wait for the connection to it.

use std::sync::Arc;
use std::task::Waker;

use amqp10_codec::Attach;
use parking_lot::Mutex;

use super::Switch;

/// The link to ask the peer for, and the switch to join it to.
pub(crate) struct Request {
    pub(crate) attach: Attach,
    pub(crate) switch: Arc<Switch>,
}

pub(crate) struct Desk {
    /// What errors call the far side.
    pub(crate) title: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each belongs to a link that ends if it waits too long, which bounds them.
    requests: Vec<Request>,
    /// The connection that serves it.
    clerk: Option<(u64, Waker)>,
}

impl Desk {
    pub(crate) fn new(title: String) -> Arc<Self> {
        Arc::new(Self { title, state: Mutex::default() })
    }

    pub(crate) fn ask(&self, request: Request) {
        let mut state = self.state.lock();
        if state.requests.len() == state.requests.capacity() {
            state.requests.retain(|request| !request.switch.is_abandoned());
        }
        state.requests.push(request);
        state.clerk.iter().for_each(|(_, waker)| waker.wake_by_ref());
    }

    /// Has a connection serve it from now on. Returns the one that did.
    pub(crate) fn staff(&self, connection: u64, waker: &Waker) -> Option<u64> {
        self.state.lock().clerk.replace((connection, waker.clone())).map(|(id, _)| id)
    }

    /// Returns whether that connection was still the one that served it.
    pub(crate) fn leave(&self, connection: u64) -> bool {
        self.state.lock().clerk.take_if(|(id, _)| *id == connection).is_some()
    }

    pub(crate) fn take(&self, connection: u64) -> Vec<Request> {
        let mut state = self.state.lock();
        let is_clerk = state.clerk.as_ref().is_some_and(|(id, _)| *id == connection);
        if is_clerk { std::mem::take(&mut state.requests) } else { Vec::new() }
    }
}
