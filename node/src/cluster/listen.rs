//! The cluster's port: it answers other members.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::channel::Channel;
use super::machine::Snapshot;
use super::talk::{Hello, PATIENCE, Purpose, Request, Response, Welcome, is_refusal, within};
use super::{Cluster, ELECTION_TIMEOUT, snapshot};
use crate::transport::{Certificates, Peer, Socket};

/// One more that has yet to prove the secret ends the oldest.
const MOST_STRANGERS: usize = 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// A member that is silent for so long has gone without closing its connection.
const SILENCE: Duration = Duration::from_secs(600);
/// Whoever is refused tries again several times a second.
const WARNING_PERIOD: Duration = Duration::from_secs(10);

/// A client's connection that a follower has brought.
pub(crate) enum Carried {
    Amqp(Box<dyn Socket>, Peer),
    Http(Box<dyn Socket>, Peer),
}

impl Cluster {
    /// Serves until it is dropped. `take` must not block.
    pub(crate) async fn listen(
        self: Arc<Self>,
        listener: TcpListener,
        tls: Option<Certificates>,
        take: impl Fn(Carried),
    ) {
        let (mut greetings, mut members) = (JoinSet::new(), JoinSet::new());
        let mut strangers = VecDeque::<AbortHandle>::new();
        let mut next_warning = Instant::now();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, address)) => {
                        strangers.retain(|task| !task.is_finished());
                        if strangers.len() >= MOST_STRANGERS {
                            strangers.pop_front().iter().for_each(AbortHandle::abort);
                        }
                        let greeting = Arc::clone(&self).greet(socket, Peer::at(address), tls.clone());
                        strangers.push_back(greetings.spawn(async move { (address, within(PATIENCE, greeting).await) }));
                    }
                    Err(cause) => {
                        tracing::warn!(%cause, "cannot accept a member's connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
                Some(greeted) = greetings.join_next() => match greeted {
                    Ok((_, Ok((channel, Purpose::Amqp(peer))))) => take(Carried::Amqp(channel.0, peer)),
                    Ok((_, Ok((channel, Purpose::Http(peer))))) => take(Carried::Http(channel.0, peer)),
                    Ok((_, Ok((channel, Purpose::Watch)))) => drop(members.spawn(Arc::clone(&self).keep_reporting(channel))),
                    Ok((_, Ok((channel, Purpose::Raft(_))))) => drop(members.spawn(Arc::clone(&self).serve_raft(channel))),
                    Ok((address, Err(cause))) if is_refusal(&cause) && Instant::now() >= next_warning => {
                        next_warning = Instant::now() + WARNING_PERIOD;
                        tracing::warn!("refused {address} on the cluster's port: {cause}");
                    }
                    _ => {}
                },
                Some(ended) = members.join_next() => {
                    if let Ok(Err(cause)) = ended {
                        tracing::debug!("a member's connection ended: {cause}");
                    }
                }
            }
        }
    }

    async fn greet(
        self: Arc<Self>,
        socket: TcpStream,
        mut peer: Peer,
        tls: Option<Certificates>,
    ) -> io::Result<(Channel, Purpose)> {
        socket.set_nodelay(true)?;
        let socket: Box<dyn Socket> = match tls {
            Some(certificates) => Box::new(certificates.accept(socket, &mut peer).await?),
            None => Box::new(socket),
        };
        let mut channel = Channel::as_listener(socket, &self.directory.settings.secret).await?;
        let hello: Hello = channel.receive().await?;
        let welcome = self.welcome(&hello).await?;
        channel.send(&welcome).await?;
        let report = welcome.map_err(io::Error::other)?;
        match hello.purpose {
            Purpose::Amqp(_) | Purpose::Http(_) if !report.serves => Err(io::ErrorKind::NotConnected.into()),
            purpose => Ok((channel, purpose)),
        }
    }

    async fn welcome(&self, hello: &Hello) -> io::Result<Welcome> {
        let (directory, report) = (&self.directory, self.report());
        let name = &directory.settings.name;
        let is_foreign = || format!("{name:?} and its caller are members of different clusters");
        Ok(match (&hello.purpose, hello.cluster) {
            _ if hello.name != *name => Err(format!("the member there is {name:?}, not {:.80?}", hello.name)),
            (_, Some(theirs)) if report.cluster.is_some_and(|ours| ours != theirs) => Err(is_foreign()),
            (Purpose::Raft(id), _) if *id != directory.id => {
                Err(format!("{name:?} has a new data directory"))
            }
            (Purpose::Raft(_), _) if report.has_own_data => Err(format!("{name:?} has data of its own")),
            (Purpose::Raft(_), Some(theirs)) if directory.enter(theirs).await? => Ok(report),
            (Purpose::Raft(_), _) => Err(is_foreign()),
            _ => Ok(report),
        })
    }

    async fn keep_reporting(self: Arc<Self>, mut channel: Channel) -> io::Result<()> {
        loop {
            within(SILENCE, channel.receive::<()>()).await?;
            within(PATIENCE, channel.send(&self.report())).await?;
        }
    }

    async fn serve_raft(self: Arc<Self>, mut channel: Channel) -> io::Result<()> {
        let raft = &self.raft;
        loop {
            let response = match within(SILENCE, channel.receive()).await? {
                Request::Append(it) => {
                    Response::Append(raft.append_entries(it).await.map_err(io::Error::other)?)
                }
                // Before its restart it may have promised a leader not to vote for a while.
                Request::Vote(it)
                    if !it.leadership_transfer && self.started.elapsed() < ELECTION_TIMEOUT.end =>
                {
                    return Ok(());
                }
                Request::Vote(it) => Response::Vote(raft.vote(it).await.map_err(io::Error::other)?),
                Request::PreVote(it) => Response::Vote(raft.pre_vote(it).await.map_err(io::Error::other)?),
                Request::Transfer(it) => {
                    Response::Transfer(raft.handle_transfer_leader(it).await.map_err(io::Error::other)?)
                }
                Request::Snapshot { vote, meta, files } => {
                    let files = snapshot::receive(&mut channel, &files, &self.replica).await;
                    let files =
                        files.inspect_err(|cause| tracing::warn!("a snapshot did not arrive: {cause}"))?;
                    let installed =
                        raft.install_full_snapshot(vote, Snapshot { meta, snapshot: Some(files) });
                    let response = installed.await.map_err(io::Error::other)?;
                    tracing::info!("took a snapshot from the leader");
                    Response::Snapshot(response)
                }
            };
            within(PATIENCE, channel.send(&response)).await?;
        }
    }
}
