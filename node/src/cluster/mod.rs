//! Replication: one Raft group under the router's journal.
//!
//! openraft does consensus, membership and snapshots. This module gives it storage and a network, tells the
//! server when to run a router, and takes clients to the member that does.

mod carry;
mod channel;
mod detach;
mod directory;
mod founding;
mod handover;
mod lease;
mod listen;
mod log;
mod lookout;
mod machine;
mod network;
mod roster;
mod settings;
mod snapshot;
mod status;
mod talk;
#[cfg(test)]
mod tests;
mod types;
mod upkeep;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use amqp10_router::{Options, Replica, StoreError};
use openraft::async_runtime::WatchReceiver;
use openraft::{Config, SnapshotPolicy};
use tokio::sync::{Mutex, watch};
use tokio::task::{JoinSet, spawn_blocking};

pub(crate) use self::carry::Passage;
pub(crate) use self::detach::detach;
use self::directory::{Directory, Identity};
pub(crate) use self::lease::{LOST, Lease};
pub(crate) use self::listen::Carried;
use self::log::Log;
use self::lookout::Lookout;
use self::machine::Machine;
use self::network::Network;
pub(crate) use self::settings::{Door, MOST_MEMBERS, Settings, check_name};
pub(crate) use self::status::{MemberStatus, Role, Status};
use self::types::{Metrics, Raft, blocking};

const HEARTBEAT: Duration = Duration::from_millis(200);
/// A member that has heard from a leader votes for nobody until the end of this range. It stands itself after
/// that, and a random time within the range.
const ELECTION_TIMEOUT: Range<Duration> = Duration::from_millis(750)..Duration::from_millis(1500);
/// Shorter than that promise, for clocks that run apart.
const LEASE: Duration = Duration::from_millis(1400);
/// How long a client's connection or request waits for a leader.
pub(crate) const LEADER_PATIENCE: Duration = Duration::from_secs(5);

/// Why the cluster does not do what an operator asked.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refused {
    #[error("{0}")]
    Invalid(String),
    #[error("the cluster has no member {0:.80?}")]
    NoMember(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Unavailable(String),
}

/// One member.
pub(crate) struct Cluster {
    raft: Raft,
    log: Log,
    pub(crate) replica: Replica,
    directory: Arc<Directory>,
    lookout: Lookout,
    doors: Vec<Door>,
    had_data: bool,
    started: Instant,
    serves: AtomicBool,
    /// Whom the leader has been asked to make way for.
    resignation: watch::Sender<Option<String>>,
    roster_turn: Mutex<()>,
}

fn raft_config() -> io::Result<Config> {
    let millis = |time: Duration| time.as_millis() as u64;
    let config = Config {
        heartbeat_interval: millis(HEARTBEAT),
        election_timeout_min: millis(ELECTION_TIMEOUT.start),
        election_timeout_max: millis(ELECTION_TIMEOUT.end),
        // A member that was cut off must not unseat a leader when it returns.
        enable_pre_vote: Some(true),
        // A leader that is heard and cannot hear falls silent, so that the others elect one.
        quorum_loss_probe_interval: Some(millis(2 * ELECTION_TIMEOUT.end)),
        // A restarted leader stands again, so that a term has one run of one process.
        enable_leader_restore: Some(false),
        // Until `stand_later`.
        enable_elect: false,
        // `upkeep` trims, by size.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        ..Config::default()
    };
    config.validate().map_err(io::Error::other)
}

impl Cluster {
    /// `doors` are where clients reach this member. It takes part once it [listens](Self::listen) and does its
    /// [duties](Self::duties).
    pub(crate) async fn open(
        settings: Settings,
        data_dir: PathBuf,
        options: Options,
        doors: Vec<Door>,
    ) -> Result<Arc<Self>, StoreError> {
        let (path, name) = (data_dir.clone(), settings.name.clone());
        let unusable =
            move |cause: io::Error| StoreError::Directory { path: path.clone(), cause: cause.to_string() };
        let in_log = unusable.clone();
        let opened = spawn_blocking(move || {
            let replica = Replica::open(&data_dir, &options)?;
            let log =
                Log::open(&data_dir.join(Replica::LOG_FOLDER), options.memory_limit / 16).map_err(&in_log)?;
            let identity = Identity::read(&log, &name).map_err(&in_log)?;
            let machine = Machine::open(replica.clone(), identity.cluster.is_some()).map_err(&in_log)?;
            Ok((replica.has_data()?, replica, log, identity, machine))
        });
        let (had_data, replica, log, identity, machine) =
            opened.await.map_err(|it| unusable(it.into()))??;
        // The mark may have been lost, and nothing else keeps a lone node out.
        if identity.cluster.is_some() {
            log.mark_as_member().await.map_err(&unusable)?;
        }
        let directory = Arc::new(Directory::new(settings, identity, log.clone(), machine.charter()));
        let (config, network) =
            (Arc::new(raft_config().map_err(&unusable)?), Network(Arc::clone(&directory)));
        let raft = Raft::new(directory.id, config, network, log.clone(), machine).await;
        Ok(Arc::new(Self {
            raft: raft.map_err(|cause| unusable(io::Error::other(cause)))?,
            log,
            replica,
            directory,
            lookout: Lookout::default(),
            doors,
            had_data,
            started: Instant::now(),
            serves: AtomicBool::new(false),
            resignation: watch::Sender::new(None),
            roster_turn: Mutex::default(),
        }))
    }

    /// Runs until it is dropped, or until the member cannot go on.
    pub(crate) async fn duties(self: Arc<Self>) -> StoreError {
        let mut duties = JoinSet::new();
        duties.spawn(Arc::clone(&self).look_out());
        duties.spawn(Arc::clone(&self).found_or_join());
        duties.spawn(Arc::clone(&self).follow_roster());
        duties.spawn(Arc::clone(&self).keep_trimming());
        duties.spawn(Arc::clone(&self).keep_reclaiming());
        duties.spawn(Arc::clone(&self).stand_later());
        duties.spawn(self.notice_failure());
        while let Some(ended) = duties.join_next().await {
            if let Err(cause) = ended.unwrap_or_else(|panicked| Err(panicked.into())) {
                return StoreError::Replication(cause.to_string());
            }
        }
        StoreError::Stopping
    }

    /// Before its restart it may have promised a leader to vote for no other, and that includes itself.
    async fn stand_later(self: Arc<Self>) -> io::Result<()> {
        tokio::time::sleep(ELECTION_TIMEOUT.end).await;
        self.raft.runtime_config().elect(true);
        Ok(())
    }

    async fn notice_failure(self: Arc<Self>) -> io::Result<()> {
        let mut news = self.raft.server_metrics();
        while news.changed().await.is_ok() {}
        Err(self
            .raft
            .is_initialized()
            .await
            .map_or_else(io::Error::other, |_| io::Error::other("Raft ended")))
    }

    fn metrics(&self) -> Metrics {
        self.raft.metrics().borrow_watched().clone()
    }

    fn serves(&self) -> bool {
        self.serves.load(Ordering::Acquire)
    }

    /// Tells the other members whether to bring their clients here.
    pub(crate) fn set_serving(&self, serves: bool) {
        self.serves.store(serves, Ordering::Release);
    }

    /// Leaves the cluster for now, and flushes the data, so that the next start has little to replay.
    pub(crate) async fn close(&self) -> Result<(), StoreError> {
        let _ = self.raft.shutdown().await;
        let replica = self.replica.clone();
        blocking(move || replica.close()).await.map_err(|cause| StoreError::Replication(cause.to_string()))
    }
}
