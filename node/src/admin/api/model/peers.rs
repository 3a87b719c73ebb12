//! Peers, their pushes and pulls, and direct addresses. Counts are since the node started.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Of the connection to a peer, or of the link of a push or pull.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PeerState {
    Up,
    Connecting,
    Down,
}

impl PeerState {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Connecting => "connecting",
            Self::Down => "down",
        }
    }
}

/// How a peer, a push or a pull is doing.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Health {
    pub(crate) state: PeerState,
    /// When it last came up or went down, or else when the node started.
    pub(crate) since: String,
    /// It stays when the trouble is over.
    pub(crate) last_error: Option<String>,
    pub(crate) last_error_at: Option<String>,
}

impl Health {
    pub(crate) fn is_up(&self) -> bool {
        self.state == PeerState::Up
    }
}

/// Another node or broker, from a `[[peer]]` table.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Peer {
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) health: Health,
    /// The host and port of each of its URLs. With none, it dials this node.
    pub(crate) dials: Vec<String>,
    /// While it is up: the far end of its connection.
    pub(crate) address: Option<String>,
    /// While it is up: the id of that connection.
    pub(crate) connection: Option<u64>,
    /// What it last said that it is.
    pub(crate) product: Option<String>,
    /// How often it has come up.
    pub(crate) connects: u64,
    /// The patterns of the addresses that it serves.
    pub(crate) routes: Vec<String>,
    /// The links that it is serving for this node's clients.
    pub(crate) routed_links: u64,
    /// The messages that wait to be pushed to it.
    pub(crate) lag: u64,
    /// The greatest of its pushes.
    pub(crate) oldest_seconds: Option<f64>,
    /// Its pushes and pulls.
    pub(crate) moves: Vec<Move>,
}

/// A push or a pull.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Move {
    /// `push` or `pull`.
    pub(crate) direction: String,
    pub(crate) from: String,
    pub(crate) to: String,
    #[serde(flatten)]
    pub(crate) health: Health,
    /// `exactly-once` or `at-least-once`. It is null until the peer has shown which it can do.
    pub(crate) guarantee: Option<String>,
    /// The messages that its target accepted.
    pub(crate) moved: u64,
    /// And those that it rejected.
    pub(crate) refused: u64,
    /// For a push whose source exists: the messages in that, or its lag if it is a group.
    pub(crate) lag: Option<u64>,
    /// For a push: how long ago the first ready or locked message of its source came.
    pub(crate) oldest_seconds: Option<f64>,
    /// That was a minute ago or more.
    pub(crate) lagging: bool,
}

/// An address that hands messages from senders to receivers, and stores none.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Direct {
    pub(crate) name: String,
    pub(crate) senders: u64,
    pub(crate) receivers: u64,
    /// What the receivers have left.
    pub(crate) credit: u64,
    /// The messages that were handed to a receiver.
    pub(crate) passed: u64,
    /// Their senders were told that no receiver had, or kept, them.
    pub(crate) returned: u64,
    /// The same, but pre-settled, so that nobody could be told.
    pub(crate) dropped: u64,
}
