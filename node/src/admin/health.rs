//! The probes: `/healthz` says that the process answers, `/readyz` that it takes AMQP connections.
//! `/health` says the second in the words of Azure's emulator.

use std::sync::Arc;

use amqp10_router::Host;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use parking_lot::RwLock;

use crate::dialect::azure::atom::Namespace;

/// What HTTP may act on. It is empty during recovery, and again once the node is stopping.
#[derive(Clone, Default)]
pub(crate) struct Readiness(Arc<RwLock<Option<Arc<Namespace>>>>);

impl Readiness {
    pub(crate) fn set(&self, host: Option<Host>) {
        *self.0.write() = host.map(|host| Arc::new(Namespace::new(host)));
    }

    pub(super) fn namespace(&self) -> Option<Arc<Namespace>> {
        self.0.read().clone()
    }
}

pub(super) fn routes(readiness: Readiness) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/health", get(emulator_health))
        .with_state(readiness)
}

async fn ready(State(readiness): State<Readiness>) -> (StatusCode, &'static str) {
    match readiness.namespace() {
        Some(_) => (StatusCode::OK, "ready\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "starting or stopping\n"),
    }
}

async fn emulator_health(State(readiness): State<Readiness>) -> impl IntoResponse {
    let (status, body) = match readiness.namespace() {
        Some(_) => (StatusCode::OK, r#"{"status":"healthy","message":"ready"}"#),
        None => {
            (StatusCode::SERVICE_UNAVAILABLE, r#"{"status":"unhealthy","message":"starting or stopping"}"#)
        }
    };
    (status, [(header::CONTENT_TYPE, "application/json")], body)
}
