//! A virtual host: its entities, behind one lock.
//!
//! In one short hold of the lock an operation changes state, takes its sequence numbers and joins the
//! open batch. Parsing, copying, I/O and wake-ups happen outside.

mod attachment;
mod bindings;
mod body;
mod catalogue;
mod commit;
mod compaction;
mod consumer;
mod documents;
mod duplicates;
mod entities;
mod forward;
mod identity;
mod inspect;
mod publish;
mod quota;
mod reads;
mod reception;
mod state;
mod streams;
mod subscriptions;
mod sweep;
mod transaction;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::time::Instant;

use parking_lot::Mutex;

pub use self::attachment::{Attachment, Destination};
pub use self::bindings::RuleInfo;
pub(crate) use self::body::Upload;
pub use self::body::{BodyReader, Piece};
pub use self::catalogue::EntityInfo;
pub use self::consumer::{Consumer, Reading};
pub(crate) use self::documents::Document;
pub(crate) use self::duplicates::IdChecks;
pub(crate) use self::identity::Identity;
pub use self::inspect::{Found, Peek};
pub use self::publish::Receipt;
pub use self::reception::{MOST_UNCONFIRMED, Mark, Origin, Reception};
use self::state::State;
pub use self::streams::Start;
pub use self::subscriptions::Claim;
pub use self::sweep::{Selection, Swept};
pub use self::transaction::{Retired, Transaction};
use crate::router::Services;
use crate::routing::Routes;
use crate::signal::Beacon;
use crate::{Listener, Timestamp};

/// Stands for everything that a host had done when it was issued. Later tickets complete later.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Ticket(u64);

/// How far producers are ahead of the disk.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Pressure {
    /// They may go on.
    None,
    /// The journal is behind, or the disk is nearly full: they should get no more credit.
    High,
    /// The credit that they already have is overrunning memory or the disk: they should not be read.
    Severe,
}

/// A namespace of entities. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Host(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    services: Arc<Services>,
    state: Mutex<State>,
    routes: Arc<Routes>,
    /// The number of the last batch that takes no more changes.
    closed: Beacon,
    /// The number of the last batch that is on disk.
    synced: Beacon,
}

impl Host {
    pub(crate) fn new(name: &str, services: &Arc<Services>) -> Self {
        let routes = Arc::<Routes>::default();
        let state = Mutex::new(State::new(name, services, &routes));
        let (closed, synced) = Default::default();
        Self(Arc::new(Inner { services: Arc::clone(services), state, routes, closed, synced }))
    }

    pub(crate) fn services(&self) -> &Services {
        &self.0.services
    }

    /// Runs one operation under the lock, then does what it left to be done.
    fn operate<T>(&self, operation: impl FnOnce(&mut State) -> T) -> T {
        let now = Timestamp::now();
        let mut state = self.0.state.lock();
        state.effects.now = now;
        let result = operation(&mut state);
        while let Some(id) = state.unused.pop() {
            state.delete(id);
        }
        state.feed_groups();
        let errands = state.errands();
        drop(state);

        let services = self.services();
        if let Some(haste) = errands.commit {
            services.journal.ring_at(Instant::now() + haste.delay());
        }
        if let Some(due) = errands.tick.and_then(|time| Instant::now().checked_add(time.since(now))) {
            services.clock.ring_at(due);
        }
        for (queue, load) in errands.loads {
            // It fails only once the router is closed.
            let _ = services.reads.send(crate::workers::Read::Chunks { host: self.clone(), queue, load });
        }
        for id in errands.forwards {
            let _ = services.forwards.send(Some((self.clone(), id)));
        }
        errands.wakers.into_iter().for_each(Waker::wake);
        result
    }

    /// Starts a commit of everything done so far, if any is needed.
    pub fn flush(&self) -> Ticket {
        self.operate(State::ticket)
    }

    /// Whether the ticket's changes are on disk.
    pub fn is_synced(&self, ticket: Ticket) -> bool {
        self.0.synced.value() >= ticket.0
    }

    /// Like [`Self::is_synced`], and if they are not, `waker` is woken when they are.
    pub fn poll_synced(&self, ticket: Ticket, listener: &mut Listener, waker: &Waker) -> bool {
        self.0.synced.poll(ticket.0, listener, waker)
    }

    /// Whether later changes go into a later batch than the ticket's. If not, `waker` is woken when they do.
    pub fn poll_closed(&self, ticket: Ticket, listener: &mut Listener, waker: &Waker) -> bool {
        self.0.closed.poll(ticket.0, listener, waker)
    }

    /// Ends once the ticket's changes are on disk, and never if the store fails first.
    pub async fn synced(&self, ticket: Ticket) {
        let mut listener = Listener::default();
        poll_fn(|context| match self.poll_synced(ticket, &mut listener, context.waker()) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }

    /// Whether the disk has less than `min_free_disk`, which only consumers can mend.
    pub fn is_disk_low(&self) -> bool {
        self.services().disk_is_low.load(Relaxed)
    }

    /// The pressure now. While there is any, `waker` is woken whenever it may have fallen.
    pub fn poll_pressure(&self, listener: &mut Listener, waker: &Waker) -> Pressure {
        let services = self.services();
        let seen = services.relief.value();
        let pressure = if services.backlog.is_overdrawn() || services.disk_is_critical.load(Relaxed) {
            Pressure::Severe
        } else if services.backlog.is_spent() || services.disk_is_low.load(Relaxed) {
            Pressure::High
        } else {
            return Pressure::None;
        };
        if services.relief.poll(seen + 1, listener, waker) {
            waker.wake_by_ref();
        }
        pressure
    }
}
