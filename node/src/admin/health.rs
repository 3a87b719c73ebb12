//! The probes: `/healthz` says that the process answers, `/readyz` that it takes AMQP connections.
//! `/health` says the second in the words of Azure's emulator.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use parking_lot::RwLock;

use crate::dialect::azure::atom::Namespace;
use crate::shared::{DEFAULT_HOST, Shared};

/// What HTTP may act on. It is empty during recovery, and again once the node is stopping.
#[derive(Clone, Default)]
pub(crate) struct Readiness(Arc<RwLock<Option<Arc<Ready>>>>);

pub(super) struct Ready {
    pub(super) shared: Arc<Shared>,
    pub(super) namespace: Namespace,
    /// Whether an open node answers to any host name, as `--allow-anonymous` asks.
    pub(super) allows_anonymous: bool,
}

impl Readiness {
    pub(crate) fn set(&self, shared: Arc<Shared>, allows_anonymous: bool) {
        let namespace = Namespace::new(shared.router.host(DEFAULT_HOST));
        *self.0.write() = Some(Arc::new(Ready { shared, namespace, allows_anonymous }));
    }

    pub(crate) fn clear(&self) {
        *self.0.write() = None;
    }

    pub(super) fn get(&self) -> Option<Arc<Ready>> {
        self.0.read().clone()
    }
}

pub(super) fn routes() -> Router<Readiness> {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/health", get(emulator_health))
}

async fn ready(State(readiness): State<Readiness>) -> (StatusCode, &'static str) {
    match readiness.get() {
        Some(_) => (StatusCode::OK, "ready\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "starting or stopping\n"),
    }
}

async fn emulator_health(State(readiness): State<Readiness>) -> impl IntoResponse {
    let (status, body) = match readiness.get() {
        Some(_) => (StatusCode::OK, r#"{"status":"healthy","message":"ready"}"#),
        None => {
            (StatusCode::SERVICE_UNAVAILABLE, r#"{"status":"unhealthy","message":"starting or stopping"}"#)
        }
    };
    (status, [(header::CONTENT_TYPE, "application/json")], body)
}
