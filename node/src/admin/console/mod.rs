//! The web console, whose files are inside the binary.

pub(super) fn routes() -> axum::Router<super::Readiness> {
    axum::Router::new()
}
