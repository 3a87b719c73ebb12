//! Keeping a connection's links within its rights, as tokens lapse and users change.

use std::time::{Duration, Instant};

use amqp10_router::{Refusal, Timestamp};

use super::Links;
use super::table::Job;
use crate::auth::{Guard, Identity, Right};

/// The wall clock may be set, so an expiry is looked at again at least this often.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

impl Links {
    pub(super) fn log_in(&mut self, identity: Identity) {
        self.guard = Guard::new(self.shared.access(), identity);
        self.plan_review(Instant::now());
    }

    fn plan_review(&mut self, now: Instant) {
        self.next_review =
            self.guard.next_expiry().map(|time| now + time.since(Timestamp::now()).min(LONGEST_WAIT));
    }

    /// Ends the links that are no longer allowed, or the connection if its login is void.
    pub(super) fn review_rights(&mut self, now: Instant) {
        self.flush();
        let own = self.trunk.as_ref().and_then(|trunk| trunk.own_access().cloned());
        let standing = self.guard.review(own.unwrap_or_else(|| self.shared.access()), Timestamp::now());
        self.plan_review(now);
        if let Err(refusal) =
            standing.and_then(|()| if self.has_container { self.guard.check_host() } else { Ok(()) })
        {
            tracing::info!(cause = ?refusal.to_string(), "closing a connection");
            return self.wire.connection.close(Some(self.dialect.refusal(refusal)));
        }
        let (guard, host) = (&self.guard, &self.wire.host);
        let check = |job: &mut Job| -> Result<(), Refusal> {
            match job {
                Job::Producing(producing) => producing.check(guard, host),
                Job::Consuming(consuming) => {
                    guard.check_entity(host, Right::Receive, consuming.consumer.source())
                }
                Job::Claiming(claiming) => {
                    guard.check_entity(host, Right::Receive, claiming.consuming.consumer.source())
                }
                Job::Entering(entering) => entering.pass.check(guard, host, Right::Send),
                Job::Leaving(leaving) => leaving.pass.check(guard, host, Right::Receive),
                // Each request is checked.
                Job::Answering(_) => Ok(()),
            }
        };
        // The config file vouches for the links that this node has asked for.
        let theirs = self
            .table
            .iter_mut()
            .filter(|link| !self.trunk.as_ref().is_some_and(|it| it.has_asked_for(link.id)));
        let denied: Vec<_> = theirs.filter_map(|link| Some((link.id, check(&mut link.job).err()?))).collect();
        if !denied.is_empty() {
            self.transactions.doom_all("the connection has lost some of its rights");
        }
        for (link, refusal) in denied {
            tracing::info!(cause = ?refusal.to_string(), "ending a link");
            self.end_link(link, self.dialect.refusal(refusal));
        }
        self.recognise_node(now);
    }
}
