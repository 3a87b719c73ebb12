//! HTTP connections, bounded in number, memory and time. `axum::serve` bounds none of these.

mod pace;

use std::cmp::Reverse;
use std::io;
use std::sync::Arc;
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

use self::pace::{Pace, Paced};
use crate::transport::{Certificates, Peer, hang_up, speaks_tls};

/// One more ends the stalest. If it had to wait instead, idle peers could make the probes fail.
const MAX_CONNECTIONS: usize = 128;
/// This many that have moved the most are spared, or any burst of connections would end a download.
const SPARED: usize = MAX_CONNECTIONS / 4;
const MAX_HEADER_BYTES: usize = 32 * 1024;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// A lack of file descriptors would otherwise make the loop spin.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);
const NOT_TLS: &str =
    "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\nthis port takes only TLS: use https://\n";

/// Each request has its [`Peer`] among its extensions.
pub(super) async fn serve(listener: TcpListener, tls: Option<Certificates>, routes: Router) {
    let mut tasks = JoinSet::new();
    let mut connections = Vec::<(AbortHandle, Arc<Pace>)>::new();
    loop {
        match listener.accept().await {
            Ok((stream, address)) => {
                while tasks.try_join_next().is_some() {}
                connections.retain(|(task, _)| !task.is_finished());
                if connections.len() >= MAX_CONNECTIONS {
                    end_stalest(&mut connections);
                }
                let pace = Pace::start();
                let task = open(stream, Peer::at(address), tls.clone(), routes.clone(), Arc::clone(&pace));
                connections.push((tasks.spawn(task), pace));
            }
            Err(cause) => {
                tracing::warn!("cannot accept an HTTP connection: {cause}");
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

fn end_stalest(connections: &mut Vec<(AbortHandle, Arc<Pace>)>) {
    let mut ranked: Vec<_> = connections.iter().map(|(_, pace)| pace.strides()).zip(0..).collect();
    ranked.sort_unstable_by_key(|(strides, _)| Reverse(strides.count));
    let spared = ranked.iter().take(SPARED).filter(|(strides, _)| strides.count > 0).count();
    if let Some((_, stalest)) = ranked[spared..].iter().min_by_key(|(strides, _)| strides.last) {
        connections.swap_remove(*stalest).0.abort();
    }
}

async fn open(
    mut stream: TcpStream,
    mut peer: Peer,
    tls: Option<Certificates>,
    routes: Router,
    pace: Arc<Pace>,
) {
    let Some(certificates) = tls else { return answer(stream, peer, routes, pace).await };
    let handshake = async {
        if speaks_tls(&stream).await? {
            return certificates.accept(stream, &mut peer).await.map(Some);
        }
        stream.write_all(NOT_TLS.as_bytes()).await?;
        hang_up(&mut stream).await;
        io::Result::Ok(None)
    };
    match timeout(HEADER_TIMEOUT, handshake).await {
        Ok(Ok(Some(stream))) => answer(stream, peer, routes, pace).await,
        Ok(Ok(None)) => tracing::debug!("{} did not speak TLS to the HTTP port", peer.address),
        Ok(Err(cause)) => tracing::warn!("TLS with {} on the HTTP port failed: {cause}", peer.address),
        Err(_) => tracing::debug!("a TLS handshake on the HTTP port took more than {HEADER_TIMEOUT:?}"),
    }
}

pub(super) async fn answer_one(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router) {
    answer(stream, peer, routes, Pace::start()).await;
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router, pace: Arc<Pace>) {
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
        .serve_connection(TokioIo::new(Paced { stream, pace: Arc::clone(&pace) }), service);
    tokio::select! {
        ended = exchange => ended.unwrap_or_else(|cause| tracing::debug!("an HTTP connection failed: {cause}")),
        () = pace.stalled() => tracing::debug!("an HTTP connection was ended for lack of progress"),
    }
}
