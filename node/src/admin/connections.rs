//! HTTP connections, bounded in number, memory and time. `axum::serve` bounds none of these.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::transport::{Certificates, Peer, hang_up, speaks_tls};

/// One more ends the oldest. If it had to wait instead, idle peers could make the probes fail.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEADER_BYTES: usize = 32 * 1024;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// For the one request that a connection carries, and its response.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(60);
/// A lack of file descriptors would otherwise make the loop spin.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);
const NOT_TLS: &str =
    "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\nthis port takes only TLS: use https://\n";

/// Each request has its [`Peer`] among its extensions.
pub(super) async fn serve(listener: TcpListener, tls: Option<Certificates>, routes: Router) {
    let mut tasks = JoinSet::new();
    let mut oldest_first = VecDeque::<AbortHandle>::new();
    loop {
        match listener.accept().await {
            Ok((stream, address)) => {
                while tasks.try_join_next().is_some() {}
                oldest_first.retain(|task| !task.is_finished());
                oldest_first.push_back(tasks.spawn(open(
                    stream,
                    Peer::at(address),
                    tls.clone(),
                    routes.clone(),
                )));
                let excess = oldest_first.len().saturating_sub(MAX_CONNECTIONS);
                oldest_first.drain(..excess).for_each(|task| task.abort());
            }
            Err(cause) => {
                tracing::warn!("cannot accept an HTTP connection: {cause}");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

async fn open(mut stream: TcpStream, mut peer: Peer, tls: Option<Certificates>, routes: Router) {
    let Some(certificates) = tls else { return answer(stream, peer, routes).await };
    let handshake = async {
        if speaks_tls(&stream).await? {
            return certificates.accept(stream, &mut peer).await.map(Some);
        }
        stream.write_all(NOT_TLS.as_bytes()).await?;
        hang_up(&mut stream).await;
        io::Result::Ok(None)
    };
    match timeout(HEADER_TIMEOUT, handshake).await {
        Ok(Ok(Some(stream))) => answer(stream, peer, routes).await,
        Ok(Ok(None)) => tracing::debug!("{} did not speak TLS to the HTTP port", peer.address),
        Ok(Err(cause)) => tracing::warn!("TLS with {} on the HTTP port failed: {cause}", peer.address),
        Err(_) => tracing::debug!("a TLS handshake on the HTTP port took more than {HEADER_TIMEOUT:?}"),
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer.clone());
        routes.call(request)
    });
    let exchange = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    match timeout(EXCHANGE_TIMEOUT, exchange).await {
        Ok(Ok(())) => {}
        Ok(Err(cause)) => tracing::debug!("an HTTP connection failed: {cause}"),
        Err(_) => tracing::debug!("an HTTP request took more than {EXCHANGE_TIMEOUT:?}"),
    }
}
