//! Counts connections against the limits: as strangers from their accept, and as members from their login.
//!
//! At the limit a new stranger pushes out the oldest, and a new member is refused. So connections that never
//! log in cannot keep a user out, and nothing pushes out one that has.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use fe2o3_amqp_types::definitions::AmqpError::ResourceLimitExceeded;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Links;
use crate::protocol::error;
use crate::shared::Base;

/// How long a connection that is late with its login has to read our `close`.
const PARTING: Duration = Duration::from_secs(2);

/// The connections of one node.
#[derive(Default)]
pub(crate) struct Census(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    arrivals: u64,
    /// In the order of their arrival.
    strangers: BTreeMap<u64, Arc<Fate>>,
    members: usize,
    /// Only the users that have a connection.
    by_user: HashMap<String, usize>,
}

/// What becomes of a stranger.
#[derive(Default)]
struct Fate {
    /// Why it has to go.
    dismissal: OnceLock<String>,
    /// It has become a member, or has been pushed out.
    decided: Notify,
}

enum Standing {
    Stranger,
    Member { user: Option<String> },
    Gone,
}

/// One connection's place in the counts, until this is dropped.
pub(crate) struct Admission {
    base: Arc<Base>,
    arrival: u64,
    fate: Arc<Fate>,
    standing: Standing,
}

impl Admission {
    /// Counts a socket that has just been accepted. `serve` makes the future that serves it, and the one
    /// returned runs that until it ends, is pushed out, or is late with its login.
    pub(crate) fn oversee<F: Future + Send + 'static>(
        base: &Arc<Base>,
        serve: impl FnOnce(Self) -> F,
    ) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let admission = Self::new(base);
        let (fate, timeout) = (Arc::clone(&admission.fate), base.limits.login_timeout);
        let mut serving = Box::pin(serve(admission));
        Box::pin(async move {
            let lateness = async {
                sleep(timeout).await;
                fate.dismissal.get_or_init(|| format!("no login within limits.login_timeout = {timeout:?}"));
                sleep(PARTING).await;
            };
            tokio::select! {
                // `serving` comes last, so that it sees a dismissal in the same turn.
                biased;
                () = fate.decided.notified() => {}
                () = lateness => {}
                _ = &mut serving => return fate.log_dismissal(),
            }
            if fate.dismissal.get().is_none() {
                serving.await;
            } else {
                fate.log_dismissal();
                // One more turn writes the `close`. Waiting for the answer would keep the socket, uncounted.
                let _ = poll_fn(|context| Poll::Ready(serving.as_mut().poll(context).is_ready())).await;
            }
        })
    }

    fn new(base: &Arc<Base>) -> Self {
        let (fate, most) = (Arc::<Fate>::default(), base.limits.connections_before_login);
        let mut counts = base.census.0.lock();
        if counts.strangers.len() >= most
            && let Some((_, oldest)) = counts.strangers.pop_first()
        {
            oldest.dismissal.get_or_init(|| {
                format!("too many connections have yet to log in: limits.connections_before_login = {most}")
            });
            oldest.decided.notify_one();
        }
        counts.arrivals += 1;
        let arrival = counts.arrivals;
        counts.strangers.insert(arrival, Arc::clone(&fate));
        Self { base: Arc::clone(base), arrival, fate, standing: Standing::Stranger }
    }

    /// Makes a member of a stranger, or says which limit is in the way.
    fn join(&mut self, user: Option<&str>) -> Result<(), String> {
        let limits = &self.base.limits;
        let own_limit = user.and_then(|name| self.base.access().users.get(name)?.max_connections);
        let mut counts = self.base.census.0.lock();
        if let Some(why) = self.fate.dismissal.get() {
            return Err(why.clone());
        }
        if counts.members >= limits.connections {
            return Err(format!(
                "the node has too many connections: limits.connections = {}",
                limits.connections
            ));
        }
        if let Some(name) = user {
            let (key, most) = match own_limit {
                Some(most) => ("max_connections", most),
                None => ("limits.connections_per_user", limits.connections_per_user),
            };
            if counts.by_user.get(name).copied().unwrap_or(0) >= most {
                return Err(format!("user {name:?} has too many connections: {key} = {most}"));
            }
            *counts.by_user.entry(name.to_owned()).or_default() += 1;
        }
        counts.members += 1;
        counts.strangers.remove(&self.arrival);
        self.standing = Standing::Member { user: user.map(str::to_owned) };
        self.fate.decided.notify_one();
        Ok(())
    }

    /// The connection goes on to the cluster's leader, which counts it and times its login.
    pub(crate) fn hand_over(self) {
        self.fate.decided.notify_one();
    }

    /// Frees a member's place ahead of our `close`, so that its client can come straight back.
    pub(super) fn leave(&mut self) {
        let Standing::Member { user } = std::mem::replace(&mut self.standing, Standing::Gone) else { return };
        let mut counts = self.base.census.0.lock();
        counts.members -= 1;
        let Some(name) = user else { return };
        match counts.by_user.get_mut(&name) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(counts.by_user.remove(&name)),
        }
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.leave();
        self.base.census.0.lock().strangers.remove(&self.arrival);
    }
}

impl Fate {
    fn log_dismissal(&self) {
        if let Some(why) = self.dismissal.get() {
            tracing::warn!("closed a connection: {why}");
        }
    }
}

impl Links {
    /// Counts the connection as a member once it has logged in. False if it is closed instead.
    pub(super) fn review_admission(&mut self) -> bool {
        let Some(admission) = self.admission.as_mut().filter(|it| matches!(it.standing, Standing::Stranger))
        else {
            return true;
        };
        let (connection, fate) = (&mut self.wire.connection, Arc::clone(&admission.fate));
        if connection.is_past_sasl() && self.guard.is_known() {
            // A refusal waits for the client's `open`: before that there is no way to give the reason.
            if let Err(why) = admission.join(self.guard.name())
                && connection.has_peer_opened()
            {
                fate.dismissal.get_or_init(|| why);
            }
        }
        let Some(why) = fate.dismissal.get() else { return true };
        connection.close(Some(error(ResourceLimitExceeded, why)));
        false
    }
}
