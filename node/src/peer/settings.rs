//! What the config file says of peers.

use std::collections::HashSet;
use std::sync::Arc;

use crate::auth::{Pattern, Secret};
use crate::transport::{Dialler, Url};

#[derive(Clone, Default)]
pub(crate) struct Mesh {
    pub(crate) name: Option<String>,
    pub(crate) peers: Vec<Arc<PeerSettings>>,
    pub(crate) directs: Vec<String>,
    /// The names of the entities that the file declares, or pushes from, or pulls to.
    pub(crate) own: HashSet<String>,
}

pub(crate) struct PeerSettings {
    pub(crate) name: String,
    /// Tried in turn. With none, the peer dials this node.
    pub(crate) urls: Vec<Url>,
    pub(crate) dialler: Dialler,
    pub(crate) sas: Option<Sas>,
    /// The one to ask the peer for.
    pub(crate) virtual_host: Option<String>,
    /// For a peer that dials this node: who it logs in as.
    pub(crate) user: String,
    pub(crate) moves: Vec<Move>,
    pub(crate) route: Vec<Pattern>,
    /// What a peer that this node dials may attach to, over that connection.
    pub(crate) expose: Vec<Pattern>,
}

/// What is put on the peer's `$cbs`.
pub(crate) enum Sas {
    Key { name: String, key: Secret },
    Token(Secret),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Direction {
    Push,
    Pull,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Move {
    pub(crate) direction: Direction,
    pub(crate) from: String,
    pub(crate) to: String,
}

impl Direction {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Push => "push",
            Self::Pull => "pull",
        }
    }
}

impl Move {
    pub(crate) fn local(&self) -> &str {
        if self.direction == Direction::Push { &self.from } else { &self.to }
    }

    pub(crate) fn remote(&self) -> &str {
        if self.direction == Direction::Push { &self.to } else { &self.from }
    }
}
