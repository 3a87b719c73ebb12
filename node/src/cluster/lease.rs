//! The time in which no other member can be leading, and so in which one router may serve.
//!
//! A member that has answered a leader votes for no other for a while. The lease ends before that while does,
//! counted from when the leader asked. It relies on clocks that run at about the same rate, not on their time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use amqp10_router::Journal;
use openraft::Instant as _;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::sleep;

use super::types::{Command, Metrics, Raft};
use super::{Cluster, LEASE};

const RENEWAL_PERIOD: Duration = Duration::from_millis(25);

pub(crate) const LOST: &str = "this member has lost the lead of its cluster";

/// Once it has ended, it stays so.
pub(crate) struct Lease {
    pub(crate) term: u64,
    origin: Instant,
    /// Microseconds after `origin`.
    expiry: AtomicU64,
    has_ended: watch::Sender<bool>,
}

impl Lease {
    pub(crate) fn holds(&self, now: Instant) -> bool {
        (now.saturating_duration_since(self.origin).as_micros() as u64) < self.expiry.load(Ordering::Acquire)
    }

    pub(crate) fn end(&self) {
        self.has_ended.send_modify(|has_ended| {
            *has_ended = true;
            self.expiry.store(0, Ordering::Release);
        });
    }

    pub(crate) async fn ended(&self) {
        let _ = self.has_ended.subscribe().wait_for(|has_ended| *has_ended).await;
    }

    /// Returns whether it holds.
    fn renew(&self, metrics: &Metrics) -> bool {
        let leads =
            metrics.state.is_leader() && metrics.current_term == self.term && metrics.running_state.is_ok();
        // Our clock is read first, so that a pause between the two readings shortens the lease.
        let now = self.origin.elapsed();
        // Raft notes a majority's answer only when another member gives one.
        let is_alone = metrics.membership_config.voter_ids().eq([metrics.id]);
        let age = metrics.last_quorum_acked.map(|it| it.into_inner().elapsed());
        let age = is_alone.then_some(Duration::ZERO).or(age).filter(|_| leads);
        let expiry = age.map_or(Duration::ZERO, |age| (now + LEASE).saturating_sub(age));
        // The borrow keeps `end` out.
        if let has_ended = self.has_ended.borrow()
            && !*has_ended
        {
            self.expiry.store(expiry.as_micros() as u64, Ordering::Release);
        }
        self.holds(Instant::now())
    }
}

impl Cluster {
    /// Waits until this member leads a cluster that has formed, and has applied all that any router before wrote.
    pub(crate) async fn lead(self: &Arc<Self>) -> Arc<Lease> {
        loop {
            let (metrics, origin) = (self.metrics(), Instant::now());
            let (term, has_ended) = (metrics.current_term, watch::Sender::new(false));
            let lease = Arc::new(Lease { term, origin, expiry: AtomicU64::new(0), has_ended });
            if self.directory.charter.borrow().is_formed && lease.renew(&metrics) {
                tokio::spawn(Arc::clone(self).keep_renewing(Arc::clone(&lease)));
                tokio::select! {
                    written = self.raft.write_blank() => match written {
                        Ok(it) if it.log_id.leader_id.term == term => return lease,
                        _ => lease.end(),
                    },
                    () = lease.ended() => {}
                }
            }
            sleep(RENEWAL_PERIOD).await;
        }
    }

    async fn keep_renewing(self: Arc<Self>, lease: Arc<Lease>) {
        while lease.renew(&self.metrics()) {
            sleep(RENEWAL_PERIOD).await;
        }
        lease.end();
    }

    pub(crate) fn journal(&self, lease: &Arc<Lease>) -> impl Journal + use<> {
        Proposer { raft: self.raft.clone(), lease: Arc::clone(lease), runtime: Handle::current() }
    }
}

struct Proposer {
    raft: Raft,
    lease: Arc<Lease>,
    runtime: Handle,
}

impl Journal for Proposer {
    fn commit(&self, transcript: Vec<u8>) -> Result<(), String> {
        let batch = Command::Batch { term: self.lease.term, transcript: transcript.into() };
        let is_applied = self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.lease.ended() => false,
                written = self.raft.client_write(batch) => written.is_ok_and(|response| response.data),
            }
        });
        if is_applied { Ok(()) } else { Err(LOST.to_owned()) }
    }
}
