//! Sockets, and the task that drives each connection.

mod driver;
mod input;
mod peer;

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tracing::Instrument;

pub(crate) use self::peer::Peer;
use crate::links::Admission;
use crate::shared::Shared;

/// After a failed accept, as when file descriptors run out, trying again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Gives each connection a task of its own, until the node closes its connections.
pub(crate) async fn accept_connections(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = shared.closing() => return,
        };
        match accepted {
            Ok((socket, peer)) => {
                // Writes are batched already. This fails only on a socket that is dead.
                let _ = socket.set_nodelay(true);
                let span = tracing::info_span!("connection", %peer);
                tokio::spawn(
                    Admission::oversee(&shared, |admission| {
                        driver::serve(
                            socket,
                            Peer { address: peer, is_encrypted: false, certificate_names: Vec::new() },
                            admission,
                            Arc::clone(&shared),
                        )
                    })
                    .instrument(span),
                );
            }
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}
