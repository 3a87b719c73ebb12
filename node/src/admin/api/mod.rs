//! The HTTP API under `/api/v1`.

mod backup;
pub(crate) mod model;

pub(super) fn routes() -> axum::Router<super::Readiness> {
    axum::Router::new().route("/api/v1/backup", axum::routing::get(backup::download))
}
