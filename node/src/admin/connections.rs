//! HTTP connections, bounded in number, memory and time. `axum::serve` bounds none of these.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

/// One more ends the oldest. If it had to wait instead, idle peers could make the probes fail.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEADER_BYTES: usize = 32 * 1024;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// For the one request that a connection carries, and its response.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(60);
/// A lack of file descriptors would otherwise make the loop spin.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

pub(super) async fn serve(listener: TcpListener, routes: Router) {
    let mut tasks = JoinSet::new();
    let mut oldest_first = VecDeque::<AbortHandle>::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                while tasks.try_join_next().is_some() {}
                oldest_first.retain(|task| !task.is_finished());
                oldest_first.push_back(tasks.spawn(answer(stream, routes.clone())));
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

async fn answer(stream: TcpStream, routes: Router) {
    let exchange = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes));
    match timeout(EXCHANGE_TIMEOUT, exchange).await {
        Ok(Ok(())) => {}
        Ok(Err(cause)) => tracing::debug!("an HTTP connection failed: {cause}"),
        Err(_) => tracing::debug!("an HTTP request took more than {EXCHANGE_TIMEOUT:?}"),
    }
}
