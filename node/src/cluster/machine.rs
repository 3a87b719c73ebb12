//! Raft's state machine: the replica, and the little that the cluster knows of itself.
//!
//! A snapshot is no more than a flush. Its files are gathered only when a member needs them.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use amqp10_router::{Checkpoint, Replica};
use futures_util::{Stream, StreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::types::{Command, LogId, Membership, Roster, SnapshotMeta, Types, blocking, decode, encode};

/// The files of a snapshot. One that has only been flushed has none.
pub(super) type Files = Option<Checkpoint>;
pub(super) type Snapshot = openraft::type_config::alias::SnapshotOf<Types, Files>;

/// Written with every batch.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Bookmark {
    applied: Option<LogId>,
    membership: Membership,
    charter: Charter,
}

#[derive(Clone, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(super) struct Charter {
    pub(super) roster: Roster,
    pub(super) is_formed: bool,
}

pub(super) struct Machine {
    replica: Replica,
    bookmark: Bookmark,
    charter: watch::Sender<Charter>,
    has_snapshot: Arc<AtomicBool>,
}

impl Machine {
    /// A member that is in no cluster yet forgets how far its data, which may be a backup, had come in another.
    pub(super) fn open(replica: Replica, is_in_cluster: bool) -> io::Result<Self> {
        if !is_in_cluster {
            let forgotten = replica.apply(None, &encode(&Bookmark::default())?);
            forgotten.and_then(|()| replica.flush()).map_err(io::Error::other)?;
        }
        let bookmark = Bookmark::of(&replica)?;
        let charter = watch::Sender::new(bookmark.charter.clone());
        Ok(Self { replica, bookmark, charter, has_snapshot: Arc::default() })
    }

    pub(super) fn charter(&self) -> watch::Receiver<Charter> {
        self.charter.subscribe()
    }

    fn publish_charter(&self) {
        if *self.charter.borrow() != self.bookmark.charter {
            self.charter.send_replace(self.bookmark.charter.clone());
        }
    }
}

impl Bookmark {
    fn of(replica: &Replica) -> io::Result<Self> {
        replica.bookmark().map_err(io::Error::other)?.map_or_else(|| Ok(Self::default()), |it| decode(&it))
    }

    fn meta(&self) -> SnapshotMeta {
        SnapshotMeta { last_log_id: self.applied, last_membership: self.membership.clone() }
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Files;
    type SnapshotBuilder = Flush;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        Ok((self.bookmark.applied, self.bookmark.membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.next().await.transpose()? {
            let (bookmark, mut batch, mut is_applied) = (&mut self.bookmark, None, true);
            bookmark.applied = Some(entry.log_id);
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Membership(it) => bookmark.membership = Membership::new(bookmark.applied, it),
                EntryPayload::Normal(Command::Batch { term, transcript }) => {
                    is_applied = term == entry.log_id.leader_id.term;
                    batch = is_applied.then_some(transcript);
                }
                EntryPayload::Normal(Command::Roster(roster)) => bookmark.charter.roster = roster,
                EntryPayload::Normal(Command::Form) => bookmark.charter.is_formed = true,
            }
            let (replica, bookmark) = (self.replica.clone(), encode(bookmark)?);
            blocking(move || replica.apply(batch.as_deref(), &bookmark)).await?;
            self.publish_charter();
            responder.into_iter().for_each(|responder| responder.send(is_applied));
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Flush {
        let has_snapshot = Arc::clone(&self.has_snapshot);
        Flush { replica: self.replica.clone(), meta: self.bookmark.meta(), has_snapshot }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, files: Files) -> io::Result<()> {
        let files = files.ok_or_else(|| io::Error::other("a snapshot came without its files"))?;
        let replica = self.replica.clone();
        blocking(move || replica.install(&files)).await?;
        self.bookmark = Bookmark::of(&self.replica)?;
        if self.bookmark.applied != meta.last_log_id {
            return Err(io::Error::other("a snapshot does not end where its sender said"));
        }
        self.has_snapshot.store(true, Relaxed);
        self.publish_charter();
        Ok(())
    }

    /// Nothing is applied meanwhile, so the files end exactly at the bookmark.
    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        if !self.has_snapshot.load(Relaxed) {
            return Ok(None);
        }
        let replica = self.replica.clone();
        let files = blocking(move || replica.checkpoint()).await?;
        Ok(Some(Snapshot { meta: self.bookmark.meta(), snapshot: Some(files) }))
    }
}

/// Makes the data durable up to `meta` at least, so that the log can be trimmed to there.
pub(super) struct Flush {
    replica: Replica,
    meta: SnapshotMeta,
    has_snapshot: Arc<AtomicBool>,
}

impl RaftSnapshotBuilder<Types> for Flush {
    type SnapshotData = Files;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let replica = self.replica.clone();
        // Raft may replace the data with a later snapshot meanwhile, which is durable as it comes.
        blocking(move || replica.flush()).await?;
        self.has_snapshot.store(true, Relaxed);
        Ok(Snapshot { meta: self.meta.clone(), snapshot: None })
    }
}
