//! The HTTP request that opens a WebSocket, and its answer.

use std::io;

use httparse::{EMPTY_HEADER, Header, Request, Status};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tungstenite::handshake::derive_accept_key;

use super::Origins;
use super::stream::WebSocket;
use crate::transport::hang_up;

/// Room for the cookies that a browser adds.
const MAX_REQUEST_BYTES: usize = 32 * 1024;
const MAX_HEADERS: usize = 100;
/// The most of a peer's text that an error repeats.
const MAX_QUOTED_CHARACTERS: usize = 200;
const SUBPROTOCOLS: [&str; 3] = ["amqp", "AMQPWSB10", "binary"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("this listener takes only TLS: use wss://")]
    NotTls,
    #[error("the request has more than {MAX_REQUEST_BYTES} bytes or {MAX_HEADERS} headers")]
    TooLarge,
    #[error("the request is not valid HTTP: {0}")]
    Malformed(httparse::Error),
    #[error("this port takes AMQP 1.0, by itself or over WebSocket, and the request asks for no upgrade")]
    NoUpgrade,
    #[error("Sec-WebSocket-Version is not 13")]
    Version,
    #[error("the request has no Sec-WebSocket-Key")]
    NoKey,
    #[error("the request offers none of the subprotocols {}", SUBPROTOCOLS.join(", "))]
    Subprotocol,
    #[error("the origin {0:?} is not in the node's `allowed_origins`")]
    Origin(String),
    #[error("the connection broke during the upgrade: {0}")]
    Broken(#[from] io::Error),
}

impl Refusal {
    /// Tells the client, if it still listens, and hangs up.
    pub(crate) async fn send(self, socket: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> Self {
        let status = match self {
            Self::Broken(_) => return self,
            Self::NotTls | Self::Malformed(_) | Self::NoKey | Self::Subprotocol => "400 Bad Request",
            Self::Origin(_) => "403 Forbidden",
            Self::NoUpgrade | Self::Version => {
                "426 Upgrade Required\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13"
            }
            Self::TooLarge => "431 Request Header Fields Too Large",
        };
        let body = format!("{self}\n");
        let response = format!(
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        if socket.write_all(response.as_bytes()).await.is_ok() {
            hang_up(socket).await;
        }
        self
    }
}

/// Answers the request that begins with `first`, whatever its path. The caller bounds the time.
pub(crate) async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
    mut socket: S,
    first: &[u8],
    origins: Origins<'_>,
) -> Result<WebSocket<S>, Refusal> {
    match upgrade(&mut socket, first, origins).await {
        Ok(early) => Ok(WebSocket::new(socket, early)),
        Err(refusal) => Err(refusal.send(&mut socket).await),
    }
}

/// Returns the bytes that came behind the request.
async fn upgrade(
    socket: &mut (impl AsyncRead + AsyncWrite + Unpin),
    first: &[u8],
    origins: Origins<'_>,
) -> Result<Vec<u8>, Refusal> {
    let mut bytes = first.to_vec();
    let (length, response) = loop {
        let (known, room) = (bytes.len(), MAX_REQUEST_BYTES.saturating_sub(bytes.len()));
        if room == 0 {
            return Err(Refusal::TooLarge);
        }
        bytes.reserve(room.min(1024));
        if (&mut *socket).take(room as u64).read_buf(&mut bytes).await? == 0 {
            return Err(Refusal::Broken(io::ErrorKind::UnexpectedEof.into()));
        }
        // Once for each line at most, however finely the peer cuts them.
        if bytes[known..].contains(&b'\n')
            && let Some(answer) = answer(&bytes, origins)?
        {
            break answer;
        }
    };
    socket.write_all(response.as_bytes()).await?;
    socket.flush().await?;
    Ok(bytes.split_off(length))
}

/// The length of the request and the response to it, once it is whole.
fn answer(bytes: &[u8], origins: Origins<'_>) -> Result<Option<(usize, String)>, Refusal> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut request = Request::new(&mut headers);
    match request.parse(bytes) {
        Ok(Status::Complete(length)) => Ok(Some((length, agree(request.headers, origins)?))),
        Ok(Status::Partial) => Ok(None),
        Err(httparse::Error::TooManyHeaders) => Err(Refusal::TooLarge),
        Err(cause) => Err(Refusal::Malformed(cause)),
    }
}

fn agree(headers: &[Header<'_>], origins: Origins<'_>) -> Result<String, Refusal> {
    // What is not UTF-8 must still count as present, above all as an origin.
    let values = |name: &'static str| {
        let named = headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| str::from_utf8(header.value).unwrap_or("\u{fffd}").trim())
    };
    let items = |name| values(name).flat_map(|value| value.split(',')).map(str::trim);
    let lists = |name, wanted| items(name).any(|item| item.eq_ignore_ascii_case(wanted));

    if !lists("Upgrade", "websocket") || !lists("Connection", "upgrade") {
        return Err(Refusal::NoUpgrade);
    }
    if !lists("Sec-WebSocket-Version", "13") {
        return Err(Refusal::Version);
    }
    let host = values("Host").next().unwrap_or_default();
    if let Some(origin) = values("Origin").find(|origin| !origins.allow(origin, host)) {
        return Err(Refusal::Origin(origin.chars().take(MAX_QUOTED_CHARACTERS).collect()));
    }
    let key = values("Sec-WebSocket-Key").next().ok_or(Refusal::NoKey)?;
    let offers = || items("Sec-WebSocket-Protocol").filter(|offer| !offer.is_empty());
    let echo = match offers().find(|offer| SUBPROTOCOLS.iter().any(|it| it.eq_ignore_ascii_case(offer))) {
        Some(offer) => format!("Sec-WebSocket-Protocol: {offer}\r\n"),
        None if offers().next().is_some() => return Err(Refusal::Subprotocol),
        None => String::new(),
    };
    Ok(format!(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {}\r\n{echo}\r\n",
        derive_accept_key(key.as_bytes())
    ))
}
