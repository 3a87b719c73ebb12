//! How each configured peer, push and pull is doing.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use amqp10_router::Timestamp;
use parking_lot::Mutex;

use super::{Desk, Move, PeerSettings};
use crate::transport::Url;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A peer's words are cut to this many characters.
const ERROR_CHARACTERS: usize = 500;

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Phase {
    #[default]
    Down,
    /// It is being opened or attached.
    Starting,
    Up,
}

/// Of a connection to a peer, or of a link on it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    pub(crate) phase: Phase,
    /// When it last came up or went down.
    pub(crate) since: Timestamp,
    /// It stays when the trouble is over.
    pub(crate) last_error: Option<(Timestamp, String)>,
    /// Since it was last up for a while.
    failures: u32,
}

impl Health {
    fn new() -> Self {
        Self { since: Timestamp::now(), ..Self::default() }
    }

    pub(crate) fn enter(&mut self, phase: Phase) {
        let now = Timestamp::now();
        if self.phase == Phase::Up && now.since(self.since) > Duration::from_secs(1) {
            self.failures = 0;
        }
        if (self.phase == Phase::Up) != (phase == Phase::Up) {
            self.since = now;
        }
        self.phase = phase;
    }

    /// Returns whether the cause is news, and so worth a warning.
    fn fail(&mut self, cause: &str) -> bool {
        let cause = format!("{cause:.ERROR_CHARACTERS$}");
        let is_news =
            self.phase == Phase::Up || self.last_error.as_ref().is_none_or(|(_, last)| *last != cause);
        self.enter(Phase::Down);
        (self.failures, self.last_error) = (self.failures.saturating_add(1), Some((Timestamp::now(), cause)));
        is_news
    }

    /// It doubles with each failure. Half is left to chance, so that nodes that lost a peer together spread out.
    pub(crate) fn pause(&self) -> Duration {
        let full = FIRST_PAUSE
            .saturating_mul(2u32.saturating_pow(self.failures.saturating_sub(1)))
            .min(LONGEST_PAUSE);
        full.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

pub(crate) struct Peer {
    pub(crate) settings: Arc<PeerSettings>,
    pub(crate) desk: Arc<Desk>,
    pub(crate) shuttles: Vec<Arc<Shuttle>>,
    pub(crate) state: Mutex<PeerState>,
}

#[derive(Clone, Default)]
pub(crate) struct PeerState {
    pub(crate) health: Health,
    /// The id and the far address of the connection that serves it.
    pub(crate) connection: Option<(u64, String)>,
    pub(crate) product: Option<Box<str>>,
    /// How often it has come up.
    pub(crate) connections: u64,
    pub(crate) routed_links: u64,
    /// Where the peer has said to go next, and the other places that it has named.
    pub(crate) redirect: Option<Url>,
    pub(crate) failovers: Vec<Url>,
}

impl Peer {
    pub(super) fn new(settings: &Arc<PeerSettings>) -> Self {
        let shuttle = |route: &Move| Shuttle {
            peer: settings.name.clone(),
            route: route.clone(),
            moved: AtomicU64::new(0),
            refused: AtomicU64::new(0),
            state: Mutex::new(ShuttleState {
                health: Health::new(),
                is_exactly_once: false,
                redirected: None,
            }),
        };
        Self {
            settings: Arc::clone(settings),
            desk: Desk::new(format!("the peer {:?}", settings.name)),
            shuttles: settings.moves.iter().map(shuttle).map(Arc::new).collect(),
            state: Mutex::new(PeerState { health: Health::new(), ..PeerState::default() }),
        }
    }

    pub(crate) fn fail(&self, cause: &str) {
        let mut state = self.state.lock();
        state.connection = None;
        if state.health.fail(cause) {
            tracing::warn!(peer = self.settings.name, cause, "a peer is down");
        }
    }
}

/// One push or pull.
pub(crate) struct Shuttle {
    peer: String,
    pub(crate) route: Move,
    /// Since the node started: the messages that the far side accepted, or that came from it.
    pub(crate) moved: AtomicU64,
    /// And those that were rejected.
    pub(crate) refused: AtomicU64,
    pub(crate) state: Mutex<ShuttleState>,
}

#[derive(Clone)]
pub(crate) struct ShuttleState {
    /// While it is not down, one connection has it, and no other may start it.
    pub(crate) health: Health,
    pub(crate) is_exactly_once: bool,
    /// The far address for its next link, if the peer has redirected the last.
    pub(crate) redirected: Option<String>,
}

impl Shuttle {
    pub(crate) fn fail(&self, cause: &str) {
        if self.state.lock().health.fail(cause) {
            let Move { direction, from, to } = &self.route;
            tracing::warn!(peer = self.peer, from, to, cause, "a {} has stopped", direction.as_str());
        }
    }
}
