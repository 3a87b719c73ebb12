//! Sockets, TLS, WebSocket, and the task that drives each connection.

mod dial;
mod driver;
mod input;
mod layers;
mod peer;
mod tls;
mod url;
mod websocket;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tracing::Instrument;

pub(crate) use self::dial::{Dialler, TrustError};
pub(crate) use self::driver::serve_dialled;
pub(crate) use self::layers::Socket;
use self::layers::{Failure, Opened};
pub(crate) use self::peer::Peer;
pub(crate) use self::tls::{Certificates, Prepared, TlsError, speaks_tls};
pub(crate) use self::url::Url;
use self::websocket::Origins;
pub(crate) use self::websocket::is_fixed_name;
use crate::cluster::LEADER_PATIENCE;
use crate::links::Admission;
use crate::shared::Base;

/// After a failed accept, as when file descriptors run out, trying again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long we wait for a peer to hang up, once we have.
const LINGER: Duration = Duration::from_secs(1);

/// Gives each connection a task of its own, until the node stops.
pub(crate) async fn accept_connections(listener: TcpListener, tls: Option<Certificates>, base: Arc<Base>) {
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = base.stopping() => return,
        };
        match accepted {
            Ok((socket, peer)) => {
                // Writes are batched already. This fails only on a socket that is dead.
                let _ = socket.set_nodelay(true);
                admit(&base, peer, |admission| {
                    serve(socket, peer, tls.clone(), admission, Arc::clone(&base))
                });
            }
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// Serves a connection that a follower has brought as if `peer` had made it here.
pub(crate) fn take_carried(socket: Box<dyn Socket>, peer: Peer, base: &Arc<Base>) {
    if let Some(shared) = base.term() {
        admit(base, peer.address, |admission| {
            driver::serve(socket, Vec::new(), Instant::now(), peer, admission, shared)
        });
    }
}

fn admit<F: Future + Send + 'static>(base: &Arc<Base>, peer: SocketAddr, serve: impl FnOnce(Admission) -> F) {
    // At this level, so that a log of warnings alone also says whom they are about.
    let span = tracing::error_span!("connection", %peer, id = tracing::field::Empty);
    tokio::spawn(Admission::oversee(base, serve).instrument(span));
}

/// TLS and the upgrade to WebSocket count towards the time to log in, which the [`Admission`] keeps.
async fn serve(
    socket: TcpStream,
    address: SocketAddr,
    tls: Option<Certificates>,
    admission: Admission,
    base: Arc<Base>,
) {
    let (began, mut peer) = (Instant::now(), Peer::at(address));
    let origins = Origins { listed: &base.policy.allowed_origins, is_open: base.access().is_open() };
    let opened = tokio::select! {
        opened = layers::open(socket, tls.as_ref(), origins, &mut peer) => opened,
        () = base.stopping() => return,
    };
    match (opened, base.term()) {
        (Ok(Opened::Plain(socket, first)), Some(shared)) => {
            driver::serve(socket, first, began, peer, admission, shared).await
        }
        (Ok(Opened::Layered(socket, first)), Some(shared)) => {
            driver::serve(socket, first, began, peer, admission, shared).await
        }
        (Ok(opened), None) => Box::pin(find_leader(opened, began, peer, admission, base)).await,
        (Err(failure @ Failure::Left(_)), _) => tracing::debug!("{failure}"),
        (Err(failure), _) => tracing::warn!("{failure}"),
    }
}

/// The leader may turn out to be this member.
async fn find_leader(opened: Opened, began: Instant, peer: Peer, admission: Admission, base: Arc<Base>) {
    let (Some(cluster), (socket, first)) = (&base.cluster, opened.boxed()) else { return };
    tokio::select! {
        shared = base.next_term() => driver::serve(socket, first, began, peer, admission, shared).await,
        passage = cluster.amqp_passage(&peer) => {
            admission.hand_over();
            passage.carry(socket, first, base.stopping()).await;
        }
        () = base.stopping() => {}
        // A refusal in SASL would read as a wrong password, which clients do not retry.
        () = tokio::time::sleep(LEADER_PATIENCE) => tracing::warn!("closed a connection: this member can reach no leader"),
    }
}

/// Closing a socket with unread bytes resets it, and the peer may then lose our last ones.
pub(crate) async fn hang_up(socket: &mut (impl AsyncRead + AsyncWrite + Unpin)) {
    let _ = timeout(LINGER, async {
        socket.shutdown().await?;
        while socket.read(&mut [0; 512]).await? > 0 {}
        std::io::Result::Ok(())
    })
    .await;
}
