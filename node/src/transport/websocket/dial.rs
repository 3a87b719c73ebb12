//! Asking a server for a WebSocket (RFC 6455, 4.1).

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tungstenite::handshake::client::generate_key;
use tungstenite::handshake::derive_accept_key;

use super::stream::WebSocket;

const MOST_RESPONSE_BYTES: usize = 16 * 1024;
const MOST_HEADERS: usize = 64;

/// The caller bounds the time.
pub(in crate::transport) async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
    mut socket: S,
    authority: &str,
    path: &str,
) -> io::Result<WebSocket<S>> {
    let key = generate_key();
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: {authority}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\nSec-WebSocket-Protocol: amqp, AMQPWSB10\r\n\r\n"
    );
    socket.write_all(request.as_bytes()).await?;
    socket.flush().await?;
    let refusal = |why: &str| io::Error::other(format!("the upgrade to WebSocket failed: {why}"));
    let mut bytes = Vec::with_capacity(1024);
    while bytes.len() < MOST_RESPONSE_BYTES && socket.read_buf(&mut bytes).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        let parsed = response.parse(&bytes).map_err(|_| refusal("the answer is not HTTP"))?;
        let httparse::Status::Complete(length) = parsed else { continue };
        let accept = response.headers.iter().find(|it| it.name.eq_ignore_ascii_case("Sec-WebSocket-Accept"));
        return match response.code {
            Some(101)
                if accept.is_some_and(|it| it.value == derive_accept_key(key.as_bytes()).as_bytes()) =>
            {
                Ok(WebSocket::new(socket, bytes.split_off(length)).into_client())
            }
            Some(101) => Err(refusal("its Sec-WebSocket-Accept is wrong")),
            Some(400) => Err(refusal("the answer has the status 400, as from a port that takes only TLS")),
            code => Err(refusal(&format!("the answer has the status {}", code.unwrap_or_default()))),
        };
    }
    Err(refusal("the answer is cut short, or too long"))
}
