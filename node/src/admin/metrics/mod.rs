//! `/metrics`, for Prometheus.

pub(super) fn routes() -> axum::Router<super::Readiness> {
    axum::Router::new()
}
