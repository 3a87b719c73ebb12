//! Keeping one connection to a peer, for as long as the node runs.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::{Peer, Phase};
use crate::shared::Shared;
use crate::transport::{self, Url};

/// For TCP, TLS and the upgrade to WebSocket.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// After this many in a row, it starts again from the config file's list.
const MOST_REDIRECTS: usize = 8;

/// It must have a task to itself.
pub(crate) async fn keep_dialling(peer: Arc<Peer>, shared: Arc<Shared>) {
    while !shared.is_closing() {
        let mut places = peer.settings.urls.clone();
        places.extend(
            peer.state.lock().failovers.iter().filter(|url| !peer.settings.urls.contains(url)).cloned(),
        );
        for url in places {
            let before = peer.state.lock().connections;
            follow(&peer, url, &shared).await;
            if peer.state.lock().connections != before || shared.is_closing() {
                break;
            }
        }
        let pause = peer.state.lock().health.pause();
        tokio::select! {
            () = sleep(pause) => {}
            () = shared.closing() => {}
        }
    }
}

async fn follow(peer: &Arc<Peer>, mut url: Url, shared: &Arc<Shared>) {
    for _ in 0..=MOST_REDIRECTS {
        let span = tracing::error_span!("connection", peer = %url, id = tracing::field::Empty);
        visit(peer, &url, shared).instrument(span).await;
        let Some(next) = peer.state.lock().redirect.take() else { return };
        url = next;
    }
    peer.fail(&format!("it redirected the connection {MOST_REDIRECTS} times in a row"));
}

async fn visit(peer: &Arc<Peer>, url: &Url, shared: &Arc<Shared>) {
    peer.state.lock().health.enter(Phase::Starting);
    let dialled = tokio::select! {
        dialled = timeout(CONNECT_TIMEOUT, peer.settings.dialler.dial(url)) => dialled,
        () = shared.closing() => return,
    };
    match dialled {
        Ok(Ok((socket, far_end))) => transport::serve_dialled(socket, far_end, peer, url, shared).await,
        Ok(Err(cause)) => peer.fail(&format!("cannot connect to {url}: {cause}")),
        Err(_) => peer.fail(&format!("cannot connect to {url}: no answer within {CONNECT_TIMEOUT:?}")),
    }
}
