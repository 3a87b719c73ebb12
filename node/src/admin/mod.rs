//! What the node answers over HTTP.

mod connections;
mod health;

use tokio::net::TcpListener;

pub(crate) use self::health::Readiness;

/// Serves until it is dropped.
pub(crate) async fn serve(listener: TcpListener, readiness: Readiness) {
    connections::serve(listener, health::routes(readiness)).await;
}
