//! What all the connections of one node share.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use amqp10_codec::AmqpError;
use amqp10_router::{Budget, Router};
use tokio::sync::watch;

use crate::auth::Access;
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

pub(crate) struct Shared {
    pub(crate) router: Router,
    pub(crate) policy: Policy,
    pub(crate) protocol: Arc<protocol::Settings>,
    pub(crate) registry: Registry,
    pub(crate) limits: Limits,
    pub(crate) census: Census,
    /// Bytes that wait for a socket to take them.
    pub(crate) output: Arc<Budget>,
    pub(crate) throttle: auth::Throttle,
    pub(crate) peers: Peers,
    pub(crate) started: Instant,
    pub(crate) traces: Option<Traces>,
    access: RwLock<Arc<Access>>,
    is_closing: watch::Sender<bool>,
}

impl Shared {
    pub(crate) fn new(
        router: Router,
        policy: Policy,
        access: Access,
        limits: Limits,
        mesh: &Mesh,
        traces: Option<Traces>,
    ) -> Arc<Self> {
        let protocol =
            protocol::Settings { sasl_optional: true, steals: dialect::may_steal, ..limits.protocol() };
        Arc::new(Self {
            peers: Peers::new(mesh, router.tag(), router.options().memory_limit / 32),
            output: Budget::new(router.options().memory_limit / 16),
            router,
            policy,
            throttle: auth::Throttle::default(),
            started: Instant::now(),
            traces,
            access: RwLock::new(Arc::new(access)),
            protocol: Arc::new(protocol),
            registry: Registry::default(),
            limits,
            census: Census::default(),
            is_closing: watch::Sender::new(false),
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
        self.registry.announce_new_access();
    }

    /// The most for a message that has to stay whole in memory: a batch, or a request.
    pub(crate) fn whole_message_size(&self) -> u64 {
        self.policy.max_message_size.min(self.router.options().memory_limit as u64 / 32)
    }

    /// Stops the accept loops, closes every connection with `error`, and waits a while for them to end.
    pub(crate) async fn close_connections(&self, error: AmqpError) {
        self.is_closing.send_replace(true);
        self.registry.close_all(error);
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.registry.emptied()).await;
    }

    pub(crate) fn is_closing(&self) -> bool {
        *self.is_closing.borrow()
    }

    pub(crate) async fn closing(&self) {
        let _ = self.is_closing.subscribe().wait_for(|is_closing| *is_closing).await;
    }
}
