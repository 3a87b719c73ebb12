//! What lies between TCP and AMQP on one connection: nothing, TLS, WebSocket, or both. The client's first
//! bytes tell which.

use std::io;

use amqp10_codec::ProtocolHeader;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use super::websocket::{self, Origins};
use super::{Certificates, Peer, hang_up, speaks_tls};

/// Asks for TLS, and agrees to it (§5.2.1).
const TLS_HEADER: FirstBytes = *b"AMQP\x02\x01\x00\x00";

pub(super) const SESSION_KEY_LABEL: &[u8] = b"EXPORTER-Channel-Binding";

type FirstBytes = [u8; ProtocolHeader::SIZE];

/// A stream of AMQP bytes.
pub(crate) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    /// Tells a layer that has frames of its own how large the peer lets them be.
    fn limit_frames(&mut self, _size: u32) {}

    /// Under TLS, a value that only the two ends of this session know (RFC 9266).
    fn session_key(&self) -> Option<[u8; 32]> {
        None
    }
}

impl Socket for TcpStream {}

impl Socket for TlsStream<TcpStream> {
    fn session_key(&self) -> Option<[u8; 32]> {
        self.get_ref().1.export_keying_material([0; 32], SESSION_KEY_LABEL, None).ok()
    }
}

impl Socket for Box<dyn Socket> {
    fn limit_frames(&mut self, size: u32) {
        (**self).limit_frames(size);
    }

    fn session_key(&self) -> Option<[u8; 32]> {
        (**self).session_key()
    }
}

/// A socket that is ready for AMQP, and the bytes of AMQP that were read to find that out.
pub(super) enum Opened {
    Plain(TcpStream, Vec<u8>),
    Layered(Box<dyn Socket>, Vec<u8>),
}

impl Opened {
    pub(super) fn boxed(self) -> (Box<dyn Socket>, Vec<u8>) {
        match self {
            Self::Plain(socket, first) => (Box::new(socket), first),
            Self::Layered(socket, first) => (socket, first),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// As health checks and port scans do.
    #[error("the peer left before it said anything: {0}")]
    Left(#[from] io::Error),
    #[error("the peer sent \"{}\" to a listener that takes only TLS", .0.escape_ascii())]
    NotTls(FirstBytes),
    #[error("the TLS handshake failed: {0}")]
    Tls(io::Error),
    #[error("refused a WebSocket: {0}")]
    Upgrade(#[from] websocket::Refusal),
}

/// The caller bounds the time. The rarer paths are boxed, since a task is as large as its largest state.
pub(super) async fn open(
    mut socket: TcpStream,
    certificates: Option<&Certificates>,
    origins: Origins<'_>,
    peer: &mut Peer,
) -> Result<Opened, Failure> {
    if let Some(certificates) = certificates {
        return Box::pin(open_tls(socket, certificates, origins, peer)).await;
    }
    match read_first(&mut socket).await? {
        first if is_http(first) => Box::pin(open_websocket(socket, first, origins)).await,
        first => Ok(Opened::Plain(socket, first.into())),
    }
}

async fn open_tls(
    mut socket: TcpStream,
    certificates: &Certificates,
    origins: Origins<'_>,
    peer: &mut Peer,
) -> Result<Opened, Failure> {
    if !speaks_tls(&socket).await? {
        let first = read_first(&mut socket).await?;
        if is_http(first) {
            return Err(websocket::Refusal::NotTls.send(&mut socket).await.into());
        }
        socket.write_all(&TLS_HEADER).await?;
        if first != TLS_HEADER {
            hang_up(&mut socket).await;
            return Err(Failure::NotTls(first));
        }
    }
    let mut socket = certificates.accept(socket, peer).await.map_err(Failure::Tls)?;
    match read_first(&mut socket).await? {
        first if is_http(first) => open_websocket(socket, first, origins).await,
        first => Ok(Opened::Layered(Box::new(socket), first.into())),
    }
}

async fn open_websocket(
    socket: impl Socket + 'static,
    first: FirstBytes,
    origins: Origins<'_>,
) -> Result<Opened, Failure> {
    Ok(Opened::Layered(Box::new(websocket::accept(socket, &first, origins).await?), Vec::new()))
}

async fn read_first(socket: &mut impl Socket) -> io::Result<FirstBytes> {
    let mut first = FirstBytes::default();
    socket.read_exact(&mut first).await?;
    Ok(first)
}

fn is_http(first: FirstBytes) -> bool {
    first.starts_with(b"GET ")
}
