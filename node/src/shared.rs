//! What all the connections of one node share.

use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use amqp10_codec::{AmqpError, condition};
use amqp10_router::{Budget, Router};
use tokio::sync::watch;

use crate::auth::Access;
use crate::cluster::{Cluster, LOST, Lease};
use crate::limits::Limits;
use crate::links::{Census, Registry};
use crate::peer::{Mesh, Peers};
use crate::traces::Traces;
use crate::{auth, dialect, protocol};
use parking_lot::RwLock;

/// The virtual host of every client that does not name one.
pub(crate) const DEFAULT_HOST: &str = "/";

/// How long a shutdown waits for peers to answer its `close`.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

/// The same at the end of a term, while the whole cluster waits.
const HANDOVER_GRACE: Duration = Duration::from_millis(500);

/// What the operator has decided about links.
#[derive(Clone, Debug)]
pub(crate) struct Policy {
    /// Whether naming an entity that does not exist creates it.
    pub(crate) auto_create: bool,
    pub(crate) max_message_size: u64,
    /// Whether every client is told that the node is RabbitMQ.
    pub(crate) identifies_as_rabbitmq: bool,
    /// The web pages that may open a WebSocket.
    pub(crate) allowed_origins: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            auto_create: true,
            max_message_size: 128 << 20,
            identifies_as_rabbitmq: false,
            allowed_origins: Vec::new(),
        }
    }
}

/// What lasts as long as the node runs.
pub(crate) struct Base {
    pub(crate) policy: Policy,
    pub(crate) protocol: Arc<protocol::Settings>,
    pub(crate) limits: Limits,
    pub(crate) census: Census,
    pub(crate) throttle: auth::Throttle,
    pub(crate) started: Instant,
    pub(crate) traces: Option<Traces>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    mesh: Mesh,
    access: RwLock<Arc<Access>>,
    term: watch::Sender<Option<Arc<Shared>>>,
    is_stopping: watch::Sender<bool>,
}

impl Base {
    pub(crate) fn new(
        policy: Policy,
        access: Access,
        limits: Limits,
        mesh: Mesh,
        traces: Option<Traces>,
        cluster: Option<Arc<Cluster>>,
    ) -> Arc<Self> {
        let protocol =
            protocol::Settings { sasl_optional: true, steals: dialect::may_steal, ..limits.protocol() };
        Arc::new(Self {
            policy,
            protocol: Arc::new(protocol),
            limits,
            census: Census::default(),
            throttle: auth::Throttle::default(),
            started: Instant::now(),
            traces,
            cluster,
            mesh,
            access: RwLock::new(Arc::new(access)),
            term: watch::Sender::new(None),
            is_stopping: watch::Sender::new(false),
        })
    }

    pub(crate) fn attempts(&self, address: IpAddr) -> auth::Attempts<'_> {
        auth::Attempts { throttle: &self.throttle, address, limit: self.limits.failed_logins }
    }

    pub(crate) fn access(&self) -> Arc<Access> {
        Arc::clone(&self.access.read())
    }

    /// Every connection then checks its login and its links again.
    pub(crate) fn set_access(&self, access: Access) {
        *self.access.write() = Arc::new(access);
        self.term().iter().for_each(|shared| shared.registry.announce_new_access());
    }

    /// What takes new connections. A follower has none.
    pub(crate) fn term(&self) -> Option<Arc<Shared>> {
        self.term.borrow().clone()
    }

    /// The present one, if there is one.
    pub(crate) async fn next_term(&self) -> Arc<Shared> {
        let mut news = self.term.subscribe();
        loop {
            if let Some(shared) = self.term() {
                return shared;
            }
            let _ = news.changed().await;
        }
    }

    pub(crate) fn set_term(&self, term: Option<Arc<Shared>>) {
        let serves = term.is_some();
        self.term.send_replace(term);
        self.cluster.iter().for_each(|cluster| cluster.set_serving(serves));
    }

    /// Ends the accept loops, and the connections that no router has.
    pub(crate) fn stop(&self) {
        self.is_stopping.send_replace(true);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        *self.is_stopping.borrow()
    }

    pub(crate) async fn stopping(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }
}

/// What lasts as long as one router: for a lone node's whole run, or for one term of a cluster's leader.
pub(crate) struct Shared {
    base: Arc<Base>,
    pub(crate) router: Router,
    pub(crate) registry: Registry,
    /// Bytes that wait for a socket to take them.
    pub(crate) output: Arc<Budget>,
    pub(crate) peers: Peers,
    lease: Option<Arc<Lease>>,
    is_closing: watch::Sender<bool>,
}

impl Deref for Shared {
    type Target = Base;

    fn deref(&self) -> &Base {
        &self.base
    }
}

impl Shared {
    pub(crate) fn new(base: Arc<Base>, router: Router, lease: Option<Arc<Lease>>) -> Arc<Self> {
        Arc::new(Self {
            peers: Peers::new(&base.mesh, router.tag(), router.options().memory_limit / 32),
            output: Budget::new(router.options().memory_limit / 16),
            base,
            router,
            registry: Registry::default(),
            lease,
            is_closing: watch::Sender::new(false),
        })
    }

    /// Gives up the router if another member may be leading by now, and says what to tell a client.
    pub(crate) fn check_lease(&self, now: Instant) -> Option<AmqpError> {
        self.lease.as_ref().filter(|lease| !lease.holds(now))?.end();
        self.router.abandon(LOST);
        Some(AmqpError::new(condition::CONNECTION_FORCED, LOST))
    }

    pub(crate) async fn lease_ended(&self) {
        match &self.lease {
            Some(lease) => lease.ended().await,
            None => std::future::pending().await,
        }
    }

    /// The most for a message that has to stay whole in memory: a batch, or a request.
    pub(crate) fn whole_message_size(&self) -> u64 {
        self.policy.max_message_size.min(self.router.options().memory_limit as u64 / 32)
    }

    /// Closes every connection with `error`, and waits a while for them to end.
    pub(crate) async fn close_connections(&self, error: AmqpError) {
        self.is_closing.send_replace(true);
        self.registry.close_all(error);
        let grace = if self.lease.is_some() { HANDOVER_GRACE } else { SHUTDOWN_GRACE };
        let _ = tokio::time::timeout(grace, self.registry.emptied()).await;
    }

    pub(crate) fn is_closing(&self) -> bool {
        *self.is_closing.borrow()
    }

    pub(crate) async fn closing(&self) {
        let _ = self.is_closing.subscribe().wait_for(|is_closing| *is_closing).await;
    }
}
