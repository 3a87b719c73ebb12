//! What members say to each other on a [`Channel`](super::channel::Channel).

use std::io;
use std::time::Duration;

use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use serde::{Deserialize, Serialize};

use super::Door;
use super::types::{NodeId, SnapshotMeta, Types, Vote};
use crate::transport::Peer;

/// For connecting and proving the secret, and for an answer that carries little.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);

/// The dialler's first frame. The listener answers with a [`Welcome`].
#[derive(Deserialize, Serialize)]
pub(super) struct Hello {
    /// The cluster that the dialler is in.
    pub(super) cluster: Option<NodeId>,
    /// Whom it means to reach.
    pub(super) name: String,
    pub(super) purpose: Purpose,
}

pub(super) type Welcome = Result<Report, String>;

#[derive(Clone, Deserialize, Serialize)]
pub(super) enum Purpose {
    /// Each `()` is answered by a [`Report`].
    Watch,
    /// Each [`Request`] is answered by a [`Response`], from that node and no other of its name.
    Raft(NodeId),
    /// The bytes of a client's connection follow, if the report says that the listener serves.
    Amqp(Peer),
    Http(Peer),
}

/// How a member is.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Report {
    pub(super) id: NodeId,
    /// The id of its cluster's founder.
    pub(super) cluster: Option<NodeId>,
    /// Whether it brings the data of a lone node.
    pub(super) has_own_data: bool,
    pub(super) term: u64,
    /// Whether it leads, and has a router.
    pub(super) serves: bool,
    pub(super) applied: Option<u64>,
    pub(super) log_bytes: u64,
    pub(super) doors: Vec<Door>,
    pub(super) version: String,
}

#[derive(Deserialize, Serialize)]
pub(super) enum Request {
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    Transfer(TransferLeaderRequest<Types>),
    /// The bytes of each file follow.
    Snapshot {
        vote: Vote,
        meta: SnapshotMeta,
        files: Vec<(String, u64)>,
    },
}

#[derive(Deserialize, Serialize)]
pub(super) enum Response {
    Append(AppendEntriesResponse<Types>),
    Vote(VoteResponse<Types>),
    Transfer(TransferLeaderResponse<Types>),
    Snapshot(SnapshotResponse<Types>),
}

pub(super) async fn within<T>(time: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {time:.0?}"));
    tokio::time::timeout(time, work).await.map_err(late)?
}

/// Whether the far end is there, and is the wrong one. Health checks, and members that go, are not.
pub(super) fn is_refusal(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        io::ErrorKind::PermissionDenied | io::ErrorKind::Other | io::ErrorKind::InvalidData
    )
}
