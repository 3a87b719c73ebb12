//! The node to dial, and the way to it: TCP, with TLS for an `amqps` URL.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::Url;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) struct Remote {
    pub(super) url: Url,
    tls: Option<TlsConnector>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TrustError {
    #[error("--ca is given, but the URL does not ask for TLS: begin it with amqps://")]
    Unused,
    #[error("cannot take certificates from {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("this system has no trusted certificates: name a file of them with --ca")]
    NoRoots,
}

impl Remote {
    /// With no `ca`, the system's roots are trusted.
    pub(crate) fn new(url: Url, ca: Option<&Path>) -> Result<Self, TrustError> {
        let roots = match (url.is_tls, ca) {
            (false, None) => return Ok(Self { url, tls: None }),
            (false, Some(_)) => return Err(TrustError::Unused),
            (true, None) => system_roots()?,
            (true, Some(path)) => {
                roots_in(path).map_err(|cause| TrustError::File { path: path.into(), cause })?
            }
        };
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, which is all that rustls objects to"
        )]
        let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        Ok(Self { url, tls: Some(Arc::new(config).into()) })
    }

    pub(super) async fn connect(&self) -> io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect((self.url.host.as_str(), self.url.port)).await?;
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Box::new(stream)) };
        let name = ServerName::try_from(self.url.host.clone()).map_err(io::Error::other)?;
        Ok(Box::new(tls.connect(name, stream).await.map_err(with_advice)?))
    }
}

fn roots_in(path: &Path) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|cause| cause.to_string())? {
        // The parser's complaints quote the file, which may hold a key.
        let certificate = certificate.map_err(|_| "it is not a readable PEM file")?;
        roots.add(certificate).map_err(|cause| cause.to_string())?;
    }
    if roots.is_empty() { Err("it holds none in PEM form".into()) } else { Ok(roots) }
}

fn system_roots() -> Result<RootCertStore, TrustError> {
    let found = rustls_native_certs::load_native_certs();
    for cause in found.errors {
        tracing::warn!("some of the system's certificates cannot be read: {cause}");
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() { Err(TrustError::NoRoots) } else { Ok(roots) }
}

fn with_advice(error: io::Error) -> io::Error {
    let advice = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "name the certificate of the node's authority with --ca"
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(_))) => {
            "a self-signed certificate needs `CA:FALSE` among its basic constraints"
        }
        Some(rustls::Error::InvalidMessage(_)) => "the port may not be one for TLS",
        _ => return error,
    };
    io::Error::other(format!("{error}; {advice}"))
}
