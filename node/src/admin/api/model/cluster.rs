//! The cluster as one member sees it, and the changes that an operator asks of it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// As the member that answers sees it.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct ClusterStatus {
    /// Of the member that answers.
    pub(crate) name: String,
    /// The cluster's id, in hex. It is null until this member has founded or joined one.
    pub(crate) cluster: Option<String>,
    /// It rises with each election.
    pub(crate) term: u64,
    /// The member that serves clients, if this one can reach it.
    pub(crate) leader: Option<String>,
    /// In the order of their names.
    pub(crate) members: Vec<Member>,
}

/// The figures of one that cannot be reached are the last that it gave.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Member {
    pub(crate) name: String,
    /// Of its cluster port.
    pub(crate) address: Option<String>,
    pub(crate) role: Role,
    pub(crate) reachable: bool,
    /// Why it is not.
    pub(crate) error: Option<String>,
    /// The index of the last entry of the log that it has applied.
    pub(crate) applied: Option<u64>,
    /// How many entries the member that is furthest has applied beyond that.
    pub(crate) behind: Option<u64>,
    pub(crate) log_bytes: Option<u64>,
    pub(crate) version: Option<String>,
}

/// One that is `joining` has no vote until it has caught up. One that is `leaving` has been removed.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Leader,
    Follower,
    Joining,
    Leaving,
}

impl Role {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Leader => "leader",
            Self::Follower => "follower",
            Self::Joining => "joining",
            Self::Leaving => "leaving",
        }
    }

    pub(crate) fn votes(self) -> bool {
        matches!(self, Self::Leader | Self::Follower)
    }
}

impl ClusterStatus {
    pub(crate) fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }
}

/// Where a member is.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewMember {
    /// `HOST:PORT` of its cluster port.
    pub(crate) address: String,
}

/// Who is to lead next.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StepDown {
    /// With none, it is the voter that has most of the log.
    pub(crate) to: Option<String>,
}

/// A change of leader that has begun.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Handover {
    pub(crate) from: String,
    pub(crate) to: String,
}
