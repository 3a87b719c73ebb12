//! Trims the log by its size, and gives back the space of deleted messages on a follower.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::Cluster;
use super::roster::matched;
use super::types::blocking;

const TRIM_PERIOD: Duration = Duration::from_millis(250);
const RECLAIM_PERIOD: Duration = Duration::from_secs(1);
/// For a member that is catching up, the log may grow to this many times its size. Otherwise a snapshot that
/// takes longer than a turn of the log would be followed by another, for ever.
const STRETCH: u64 = 16;
/// The log is cut at marks, of which it has about this many when it is full.
const MARKS: u64 = 16;

impl Cluster {
    pub(super) async fn keep_trimming(self: Arc<Self>) -> io::Result<()> {
        let size = self.directory.settings.log_size;
        // An index, and how many bytes had been written when it was the last.
        let (mut marks, mut trimmed) = (VecDeque::<(u64, u64)>::new(), 0);
        loop {
            sleep(TRIM_PERIOD).await;
            let (metrics, written) = (self.metrics(), self.log.written());
            if written - marks.back().map_or(trimmed, |(_, bytes)| *bytes) >= size / MARKS {
                marks.extend(metrics.last_log_index.map(|index| (index, written)));
            }
            if written - trimmed <= size {
                continue;
            }
            let mut limit = metrics.last_applied.map(|it| it.index);
            if metrics.state.is_leader() && written - trimmed <= size.saturating_mul(STRETCH) {
                let members = self.reached().into_iter().map(|(_, id)| id);
                let members = members.filter(|id| metrics.membership_config.get_node(id).is_some());
                limit = members.map(|id| matched(&metrics, id)).fold(limit, Ord::min);
            }
            let mut cut = None;
            while let Some((index, bytes)) = marks.front().copied()
                && Some(index) <= limit
                && written - trimmed > size / 2
            {
                (cut, trimmed) = (Some(index), bytes);
                marks.pop_front();
            }
            if let Some(index) = cut {
                self.trim_to(index).await?;
            }
        }
    }

    /// The entry at `index` must have been applied.
    pub(super) async fn trim_to(&self, index: u64) -> io::Result<()> {
        // A request is ignored while an earlier snapshot is being made.
        while self.metrics().snapshot.is_none_or(|it| it.index < index) {
            self.raft.trigger().snapshot().await.map_err(io::Error::other)?;
            let wait = self.raft.wait(Some(TRIM_PERIOD));
            let _ = wait.metrics(|it| it.snapshot.is_some_and(|it| it.index >= index), "a flush").await;
        }
        self.raft.trigger().purge_log(index).await.map_err(io::Error::other)
    }

    pub(super) async fn keep_reclaiming(self: Arc<Self>) -> io::Result<()> {
        loop {
            sleep(RECLAIM_PERIOD).await;
            if !self.serves() {
                let replica = self.replica.clone();
                blocking(move || replica.reclaim()).await?;
            }
        }
    }
}
