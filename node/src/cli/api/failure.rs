//! Why a request to the API failed, in words that say what to do about it.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use rustls::CertificateError;
use ureq::http::{Response, StatusCode};
use ureq::{Body, Timeout};

use super::url::Url;
use crate::admin::model::ErrorBody;

const MOST_ERROR_BYTES: u64 = 1 << 20;

const MOST_QUOTED_BYTES: usize = 200;

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub(in crate::cli) enum Failure {
    /// The node has answered, and the text is its own.
    #[error("{text}{advice}")]
    Refused { status: StatusCode, text: String, advice: &'static str },
    #[error(
        "no node answers at {url}: {cause}. Start one with `amqp10 serve`, or name its HTTP port with --api"
    )]
    NoNode { url: String, cause: String },
    #[error("{0} is an AMQP port: name the node's HTTP port with --api (15672 by default)")]
    AmqpPort(String),
    #[error("the answer from {url} is not that of the API: {cause}")]
    Foreign { url: String, cause: String },
    #[error("cannot use TLS with {url}: {cause}{advice}")]
    Tls { url: String, cause: rustls::Error, advice: &'static str },
    #[error("the request to {url} broke off, and may or may not have been carried out: {cause}")]
    Broken { url: String, cause: ureq::Error },
    #[error("cannot write the request: {0}")]
    Request(serde_json::Error),
}

impl Failure {
    pub(in crate::cli) fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::NOT_FOUND, .. })
    }

    pub(in crate::cli) fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::FORBIDDEN, .. })
    }

    pub(super) fn of_response(url: &Url, response: Response<Body>, has_login: bool) -> Self {
        let status = response.status();
        let body = response.into_body().into_with_config().limit(MOST_ERROR_BYTES).read_to_vec();
        let body = body.unwrap_or_default();
        let Ok(ErrorBody { error: text }) = serde_json::from_slice(&body) else {
            // Such as what a port for TLS says in the clear, but not a proxy's page of HTML.
            let is_remark =
                |text: &&str| (1..=MOST_QUOTED_BYTES).contains(&text.len()) && !text.starts_with('<');
            let remark =
                str::from_utf8(body.trim_ascii()).ok().filter(is_remark).map(|text| format!(" ({text})"));
            return Self::foreign(url, format_args!("it says {status}{}", remark.unwrap_or_default()));
        };
        let advice = if status == StatusCode::UNAUTHORIZED && !has_login {
            " (put USER@ in --api and set AMQP10_PASSWORD, or set AMQP10_TOKEN)"
        } else {
            ""
        };
        Self::Refused { status, text, advice }
    }

    pub(super) fn of_transport(url: &Url, error: ureq::Error) -> Self {
        let no_node = |cause: &dyn Display| Self::NoNode { url: url.to_string(), cause: cause.to_string() };
        let tls = match &error {
            ureq::Error::Rustls(cause) => Some(cause),
            ureq::Error::Io(cause) => cause.get_ref().and_then(|cause| cause.downcast_ref()),
            _ => None,
        };
        if let Some(cause) = tls {
            let advice = match cause {
                rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
                    "; name the certificate of the node's authority with --ca"
                }
                rustls::Error::InvalidMessage(_) => "; the port may not be one for TLS",
                _ => "",
            };
            return Self::Tls { url: url.to_string(), cause: cause.clone(), advice };
        }
        match error {
            ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => no_node(&error),
            ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => no_node(&error),
            ureq::Error::Io(cause) if is_of_dialling(&cause) => no_node(&cause),
            ureq::Error::Protocol(_) if url.is_tls => Self::foreign(url, "it does not speak HTTP"),
            ureq::Error::Protocol(_) => Self::foreign(url, "it does not speak plain HTTP, so try https://"),
            _ if speaks_amqp(url) => Self::AmqpPort(url.to_string()),
            cause => Self::Broken { url: url.to_string(), cause },
        }
    }

    pub(super) fn foreign(url: &Url, cause: impl Display) -> Self {
        if speaks_amqp(url) {
            Self::AmqpPort(url.to_string())
        } else {
            Self::Foreign { url: url.to_string(), cause: cause.to_string() }
        }
    }
}

fn is_of_dialling(error: &io::Error) -> bool {
    use ErrorKind::{AddrNotAvailable, ConnectionRefused, HostUnreachable, NetworkUnreachable};
    // The resolver's errors have no kind of their own.
    matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable | AddrNotAvailable)
        || error.to_string().starts_with("failed to lookup address")
}

/// An AMQP port may answer HTTP too, for WebSocket, so only a protocol header (§2.2) tells it apart.
fn speaks_amqp(url: &Url) -> bool {
    let greet = |address| -> io::Result<bool> {
        let (mut stream, mut answer) = (TcpStream::connect_timeout(&address, PROBE_TIMEOUT)?, [0; 4]);
        stream.set_read_timeout(Some(PROBE_TIMEOUT))?;
        stream.write_all(b"AMQP\x00\x01\x00\x00")?;
        stream.read_exact(&mut answer)?;
        Ok(&answer == b"AMQP")
    };
    let addresses = (url.host.as_str(), url.port).to_socket_addrs().into_iter().flatten();
    !url.is_tls && addresses.take(2).any(|address| greet(address).unwrap_or(false))
}
