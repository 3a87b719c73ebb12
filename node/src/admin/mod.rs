//! What the node answers over HTTP.

mod api;
mod azure;
mod caller;
mod carry;
mod connections;
mod console;
mod health;
mod login;
mod metrics;
mod origin;
mod problem;
mod process;

use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};
use tokio::net::TcpListener;

pub(crate) use self::api::model;
pub(crate) use self::health::Readiness;
use crate::transport::{Certificates, Peer, Socket};

/// Serves until it is dropped.
pub(crate) async fn serve(listener: TcpListener, tls: Option<Certificates>, readiness: Readiness) {
    connections::serve(listener, tls, routes(&readiness)).await;
}

/// Makes what answers the connections that followers bring. Each of those bounds their number.
pub(crate) fn carried(readiness: &Readiness) -> impl Fn(Box<dyn Socket>, Peer) + use<> {
    let routes = routes(readiness).layer(Extension(carry::Brought));
    move |socket, peer| drop(tokio::spawn(connections::answer_one(socket, peer, routes.clone())))
}

fn routes(readiness: &Readiness) -> Router {
    let routes = health::routes().merge(api::routes()).merge(metrics::routes()).merge(console::routes());
    routes
        .with_state(readiness.clone())
        .layer(from_fn_with_state(readiness.clone(), azure::intercept))
        .layer(from_fn_with_state(readiness.clone(), carry::intercept))
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    #[tokio::test]
    async fn azure_clients_are_told_to_wait_until_recovery_is_done() -> std::io::Result<()> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        tokio::spawn(serve(listener, None, Readiness::default()));
        for (path, words) in [("/health", "unhealthy"), ("/orders?api-version=2021-05", "<Code>503</Code>")] {
            let (mut stream, mut reply) = (TcpStream::connect(address).await?, String::new());
            stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).await?;
            stream.read_to_string(&mut reply).await?;
            assert!(reply.starts_with("HTTP/1.1 503") && reply.contains(words), "{reply}");
        }
        Ok(())
    }
}
