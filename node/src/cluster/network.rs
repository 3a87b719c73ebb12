//! Raft's calls to another member.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use tokio::sync::Mutex;

use super::channel::Channel;
use super::directory::Directory;
use super::machine::{Files, Snapshot};
use super::snapshot;
use super::talk::{PATIENCE, Purpose, Request, Response, within};
use super::types::{Member, NodeId, Types, Vote};

/// A request gets a second more for each so many bytes.
const SLOWEST_BYTES_PER_SECOND: usize = 1 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Network(pub(super) Arc<Directory>);

impl RaftNetworkFactory<Types> for Network {
    type Network = Line;

    async fn new_client(&mut self, id: NodeId, member: &Member) -> Line {
        Line { directory: Arc::clone(&self.0), id, name: member.name.clone(), channel: Arc::default() }
    }
}

/// One connection, with one request at a time.
#[derive(Clone)]
pub(super) struct Line {
    directory: Arc<Directory>,
    id: NodeId,
    name: String,
    channel: Arc<Mutex<Option<Channel>>>,
}

impl Line {
    async fn connect(&self) -> io::Result<Channel> {
        Ok(self.directory.dial(&self.name, Purpose::Raft(self.id)).await?.0)
    }

    /// Raft soon gives up on a heartbeat. The exchange has a task of its own, so that this does not cost the
    /// connection, whose handshake might never fit in that time.
    async fn call(&self, request: Request) -> io::Result<Response> {
        let (mut slot, line) = (Arc::clone(&self.channel).lock_owned().await, self.clone());
        let exchange = async move {
            let mut channel = match slot.take() {
                Some(channel) => channel,
                None => line.connect().await?,
            };
            let frame = Channel::frame(&request)?;
            drop(request);
            let time = PATIENCE + Duration::from_secs((frame.len() / SLOWEST_BYTES_PER_SECOND) as u64);
            let response = within(time, async {
                channel.write(&frame).await?;
                channel.receive().await
            });
            let response = response.await?;
            *slot = Some(channel);
            Ok(response)
        };
        tokio::spawn(exchange).await?
    }

    async fn ask_for_vote(&self, request: Request) -> Result<VoteResponse<Types>, RPCError<Types>> {
        match self.call(request).await {
            Ok(Response::Vote(response)) => Ok(response),
            other => Err(unreachable(other).into()),
        }
    }
}

fn unreachable(result: io::Result<Response>) -> Unreachable<Types> {
    Unreachable::new(&result.err().unwrap_or_else(|| io::Error::other("it answered another question")))
}

impl RaftNetworkV2<Types> for Line {
    type SnapshotData = Files;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        match self.call(Request::Append(request)).await {
            Ok(Response::Append(response)) => Ok(response),
            other => Err(unreachable(other).into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_for_vote(Request::Vote(request)).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_for_vote(Request::PreVote(request)).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        match self.call(Request::Transfer(request)).await {
            Ok(Response::Transfer(response)) => Ok(response),
            other => Err(unreachable(other).into()),
        }
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let send = async {
            match self.connect().await {
                Ok(channel) => snapshot::send(channel, vote, snapshot, &self.name).await,
                // Raft's next try takes a new checkpoint, and so a flush: that waits until the member is back.
                Err(cause) => {
                    tokio::task::spawn_blocking(|| drop(snapshot));
                    while self.connect().await.is_err() {
                        tokio::time::sleep(RETRY_PAUSE).await;
                    }
                    Err(cause)
                }
            }
        };
        tokio::select! {
            closed = cancel => Err(closed.into()),
            sent = send => match sent {
                Ok(Response::Snapshot(response)) => Ok(response),
                other => Err(unreachable(other).into()),
            },
        }
    }
}
