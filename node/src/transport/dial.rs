//! Dialling: TCP, with TLS and WebSocket as the URL asks.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use sasl::client::Mechanism;
use sasl::client::mechanisms::{Anonymous, Plain};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{Peer, Socket, Url, websocket};
use crate::protocol::Credential;

impl Socket for tokio_rustls::client::TlsStream<TcpStream> {
    fn session_key(&self) -> Option<[u8; 32]> {
        self.get_ref().1.export_keying_material([0; 32], super::layers::SESSION_KEY_LABEL, None).ok()
    }
}

/// Whom to trust, and which certificate to show.
pub(crate) struct Dialler {
    tls: Option<TlsConnector>,
    has_certificate: bool,
    /// How the user names a file of authorities.
    ca_setting: &'static str,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TrustError {
    #[error("{0} is given, but the URL does not ask for TLS: begin it with amqps://")]
    Unused(&'static str),
    #[error("cannot take certificates from {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("cannot take a key from {}: {cause}", path.display())]
    Key { path: PathBuf, cause: String },
    #[error("this system has no trusted certificates: name a file of them with {0}")]
    NoRoots(&'static str),
}

impl Dialler {
    /// With no `ca`, the system's roots are trusted. `identity` is a certificate and its key.
    pub(crate) fn new(
        needs_tls: bool,
        ca: Option<&Path>,
        identity: Option<(&Path, &Path)>,
        ca_setting: &'static str,
    ) -> Result<Self, TrustError> {
        let unreadable = |path: &Path, cause| TrustError::File { path: path.into(), cause };
        let roots = match (needs_tls, ca) {
            (false, None) if identity.is_some() => return Err(TrustError::Unused("a certificate")),
            (false, None) => return Ok(Self { tls: None, has_certificate: false, ca_setting }),
            (false, Some(_)) => return Err(TrustError::Unused(ca_setting)),
            (true, None) => system_roots().ok_or(TrustError::NoRoots(ca_setting))?,
            (true, Some(path)) => roots_in(path).map_err(|cause| unreadable(path, cause))?,
        };
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, which is all that rustls objects to"
        )]
        let builder = ClientConfig::builder().with_root_certificates(roots);
        let config = match identity {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let chain = certificates_in(certificate).map_err(|cause| unreadable(certificate, cause))?;
                let bad_key = |cause: &str| TrustError::Key { path: key.into(), cause: cause.to_owned() };
                let secret = PrivateKeyDer::from_pem_file(key)
                    .map_err(|_| bad_key("it is not a readable PEM file of a key with no passphrase"))?;
                builder.with_client_auth_cert(chain, secret).map_err(|cause| bad_key(&cause.to_string()))?
            }
        };
        Ok(Self { tls: Some(Arc::new(config).into()), has_certificate: identity.is_some(), ca_setting })
    }

    /// The caller bounds the time.
    pub(crate) async fn dial(&self, url: &Url) -> io::Result<(Box<dyn Socket>, Peer)> {
        let stream = TcpStream::connect((url.host.as_str(), url.port)).await?;
        stream.set_nodelay(true)?;
        let peer = Peer { is_encrypted: url.is_tls, ..Peer::at(stream.peer_addr()?) };
        let socket: Box<dyn Socket> = match &self.tls {
            _ if !url.is_tls => Box::new(stream),
            None => return Err(io::Error::other("it needs TLS, and no URL of the config file does")),
            Some(tls) => {
                let name = ServerName::try_from(url.hostname().to_owned()).map_err(io::Error::other)?;
                Box::new(
                    tls.connect(name, stream).await.map_err(|cause| with_advice(cause, self.ca_setting))?,
                )
            }
        };
        match &url.websocket_path {
            Some(path) => Ok((Box::new(websocket::connect(socket, &url.to_string(), path).await?), peer)),
            None => Ok((socket, peer)),
        }
    }

    pub(crate) fn shows_certificate(&self, url: &Url) -> bool {
        self.has_certificate && url.is_tls
    }

    /// PLAIN if the URL has a user, EXTERNAL with a certificate, and otherwise ANONYMOUS.
    pub(crate) fn credential(&self, url: &Url) -> Credential {
        fn of(mut mechanism: impl Mechanism) -> Credential {
            Credential { mechanism: mechanism.name().to_owned(), initial_response: mechanism.initial() }
        }
        match &url.login {
            Some((user, password)) => of(Plain::new(user, password)),
            None if self.shows_certificate(url) => {
                Credential { mechanism: "EXTERNAL".to_owned(), initial_response: Vec::new() }
            }
            None => of(Anonymous::new()),
        }
    }
}

fn certificates_in(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_file_iter(path).map_err(|cause| cause.to_string())?.collect();
    // The parser's complaints quote the file, which may hold a key.
    let certificates = found.map_err(|_| "it is not a readable PEM file")?;
    if certificates.is_empty() { Err("it holds none in PEM form".into()) } else { Ok(certificates) }
}

fn roots_in(path: &Path) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    certificates_in(path)?.into_iter().try_for_each(|it| roots.add(it)).map_err(|cause| cause.to_string())?;
    Ok(roots)
}

fn system_roots() -> Option<RootCertStore> {
    let found = rustls_native_certs::load_native_certs();
    for cause in found.errors {
        tracing::warn!("some of the system's certificates cannot be read: {cause}");
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    (!roots.is_empty()).then_some(roots)
}

fn with_advice(error: io::Error, ca_setting: &str) -> io::Error {
    let advice = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            &format!("name the certificate of the node's authority with {ca_setting}")
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(_))) => {
            "a self-signed certificate needs `CA:FALSE` among its basic constraints"
        }
        Some(rustls::Error::InvalidMessage(_)) => "the port may not be one for TLS",
        _ => return error,
    };
    io::Error::other(format!("{error}; {advice}"))
}
