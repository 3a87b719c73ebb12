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
use crate::links::Admission;
use crate::shared::Shared;

/// After a failed accept, as when file descriptors run out, trying again at once would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long we wait for a peer to hang up, once we have.
const LINGER: Duration = Duration::from_secs(1);

/// Gives each connection a task of its own, until the node closes its connections.
pub(crate) async fn accept_connections(
    listener: TcpListener,
    tls: Option<Certificates>,
    shared: Arc<Shared>,
) {
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = shared.closing() => return,
        };
        match accepted {
            Ok((socket, peer)) => {
                // Writes are batched already. This fails only on a socket that is dead.
                let _ = socket.set_nodelay(true);
                // At this level, so that a log of warnings alone also says whom they are about.
                let span = tracing::error_span!("connection", %peer, id = tracing::field::Empty);
                let serve = |admission| serve(socket, peer, tls.clone(), admission, Arc::clone(&shared));
                tokio::spawn(Admission::oversee(&shared, serve).instrument(span));
            }
            Err(cause) => {
                tracing::warn!(%cause, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// TLS and the upgrade to WebSocket count towards the time to log in, which the [`Admission`] keeps.
async fn serve(
    socket: TcpStream,
    address: SocketAddr,
    tls: Option<Certificates>,
    admission: Admission,
    shared: Arc<Shared>,
) {
    let (began, mut peer) = (Instant::now(), Peer::at(address));
    let origins = Origins { listed: &shared.policy.allowed_origins, is_open: shared.access().is_open() };
    let opened = tokio::select! {
        opened = layers::open(socket, tls.as_ref(), origins, &mut peer) => opened,
        () = shared.closing() => return,
    };
    match opened {
        Ok(Opened::Plain(socket, first)) => {
            driver::serve(socket, first, began, peer, admission, shared).await
        }
        Ok(Opened::Layered(socket, first)) => {
            driver::serve(socket, first, began, peer, admission, shared).await
        }
        Err(failure @ Failure::Left(_)) => tracing::debug!("{failure}"),
        Err(failure) => tracing::warn!("{failure}"),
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
