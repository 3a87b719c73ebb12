//! The probes: `/healthz` says that the process answers, `/readyz` that it takes AMQP connections.
//! `/health` says the second in the words of Azure's emulator.

use std::sync::{Arc, OnceLock};
use std::time::{Instant, SystemTime};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use parking_lot::RwLock;

use super::carry::NO_LEADER;
use crate::dialect::azure::atom::Namespace;
use crate::shared::{Base, DEFAULT_HOST, Shared};

/// What HTTP may act on.
#[derive(Clone, Default)]
pub(crate) struct Readiness(Arc<Inner>);

#[derive(Default)]
struct Inner {
    /// Whether an open node answers to any host name, as `--allow-anonymous` asks.
    allows_anonymous: bool,
    started: OnceLock<SystemTime>,
    /// Empty during recovery.
    base: OnceLock<Arc<Base>>,
    /// Empty while the node has no router.
    ready: RwLock<Option<Arc<Ready>>>,
}

pub(super) struct Ready {
    pub(super) shared: Arc<Shared>,
    pub(super) namespace: Namespace,
}

impl Readiness {
    pub(crate) fn new(allows_anonymous: bool) -> Self {
        Self(Arc::new(Inner { allows_anonymous, ..Inner::default() }))
    }

    pub(crate) fn set_base(&self, base: &Arc<Base>) {
        self.started();
        self.0.base.get_or_init(|| Arc::clone(base));
    }

    pub(crate) fn set(&self, shared: Arc<Shared>) {
        let namespace = Namespace::new(shared.router.host(DEFAULT_HOST));
        *self.0.ready.write() = Some(Arc::new(Ready { shared, namespace }));
    }

    pub(crate) fn clear(&self) {
        *self.0.ready.write() = None;
    }

    pub(super) fn allows_anonymous(&self) -> bool {
        self.0.allows_anonymous
    }

    /// It is read from the clock once, since Prometheus takes any change for a restart.
    pub(super) fn started(&self) -> SystemTime {
        *self.0.started.get_or_init(SystemTime::now)
    }

    pub(super) fn base(&self) -> Option<&Arc<Base>> {
        self.0.base.get()
    }

    pub(super) fn get(&self) -> Option<Arc<Ready>> {
        self.0.ready.read().clone()
    }

    /// Why a client that came now would not be served.
    fn obstacle(&self) -> Option<&'static str> {
        if self.get().is_some_and(|ready| ready.shared.router.is_waiting_for_room()) {
            return Some("the disk is full");
        }
        let has_router = self.get().is_some_and(|ready| ready.shared.check_lease(Instant::now()).is_none());
        match self.base().filter(|base| !base.is_stopping()).and_then(|base| base.cluster.as_ref()) {
            _ if has_router => None,
            Some(cluster) => (!cluster.can_carry()).then_some(NO_LEADER),
            None => Some("starting or stopping"),
        }
    }
}

pub(super) fn routes() -> Router<Readiness> {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/health", get(emulator_health))
}

async fn ready(State(readiness): State<Readiness>) -> (StatusCode, String) {
    match readiness.obstacle() {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}

async fn emulator_health(State(readiness): State<Readiness>) -> impl IntoResponse {
    let (status, word, message) = match readiness.obstacle() {
        None => (StatusCode::OK, "healthy", "ready"),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, "unhealthy", why),
    };
    (
        status,
        [(header::CONTENT_TYPE, "application/json")],
        format!(r#"{{"status":"{word}","message":"{message}"}}"#),
    )
}
