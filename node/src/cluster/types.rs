//! What Raft agrees on. These types are stored and sent by postcard, which numbers variants and fields by
//! their order: add only variants, at the end.

use std::collections::BTreeMap;
use std::fmt;
use std::io;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A random number for each data directory, so that a member that lost its disk is a stranger to Raft.
pub(super) type NodeId = u64;

/// The members that the operator wants, by name, with their addresses.
pub(super) type Roster = BTreeMap<String, String>;

openraft::declare_raft_types!(
    /// The answer to a command is whether it was applied.
    pub(super) Types: D = Command, R = bool, Node = Member
);

pub(super) type Raft = openraft::Raft<Types, super::machine::Machine>;
pub(super) type Metrics = openraft::RaftMetrics<Types>;
pub(super) type LogId = openraft::type_config::alias::LogIdOf<Types>;
pub(super) type Vote = openraft::type_config::alias::VoteOf<Types>;
pub(super) type Entry = openraft::type_config::alias::EntryOf<Types>;
pub(super) type Membership = openraft::type_config::alias::StoredMembershipOf<Types>;
pub(super) type SnapshotMeta = openraft::type_config::alias::SnapshotMetaOf<Types>;

#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(super) struct Member {
    pub(super) name: String,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) enum Command {
    /// A batch of the router of that term. In any other term it would rest on state that never was.
    Batch {
        term: u64,
        transcript: Bytes,
    },
    Roster(Roster),
    /// A majority of the first roster has joined, so the cluster may serve.
    Form,
}

/// It shows no message.
impl fmt::Debug for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Batch { term, transcript } => {
                write!(formatter, "{} bytes of term {term}", transcript.len())
            }
            Self::Roster(roster) => write!(formatter, "roster {roster:?}"),
            Self::Form => formatter.write_str("form"),
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// Appends to `out`.
pub(super) fn encode_into(value: &impl Serialize, mut out: Vec<u8>) -> io::Result<Vec<u8>> {
    let size = postcard::experimental::serialized_size(value).map_err(io::Error::other)?;
    out.reserve_exact(size);
    postcard::to_io(value, out).map_err(io::Error::other)
}

pub(super) fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    encode_into(value, Vec::new())
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|cause| {
        let what = std::any::type_name::<T>().split('<').next().and_then(|it| it.rsplit(':').next());
        io::Error::new(
            io::ErrorKind::InvalidData,
            format!("a {} is damaged: {cause}", what.unwrap_or("record")),
        )
    })
}

/// Runs work that waits for the disk.
pub(super) async fn blocking<T: Send + 'static, E: std::error::Error + Send + Sync + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(io::Error::other)
}
