//! The certificates of a port, read from PEM files and replaceable while it serves.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;

use super::Peer;
use crate::config::TlsFiles;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// The first byte that a TLS client sends.
const HANDSHAKE_RECORD: u8 = 0x16;

/// It never quotes the file, which may hold a key.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as the TLS `{role}`: {cause}", path.display())]
pub(crate) struct TlsError {
    role: &'static str,
    path: PathBuf,
    cause: String,
}

/// What one port shows to clients, and whom it trusts to vouch for them. Clones share it.
#[derive(Clone)]
pub(crate) struct Certificates(Arc<RwLock<Arc<ServerConfig>>>);

/// Certificates that have been read and checked, and are not yet in use.
#[must_use]
pub(crate) struct Prepared {
    place: Certificates,
    config: Arc<ServerConfig>,
}

impl Certificates {
    pub(crate) fn load(files: &TlsFiles) -> Result<Self, TlsError> {
        Ok(Self(Arc::new(RwLock::new(server_config(files)?))))
    }

    /// Reads replacements, and changes nothing.
    pub(crate) fn prepare(&self, files: &TlsFiles) -> Result<Prepared, TlsError> {
        Ok(Prepared { place: self.clone(), config: server_config(files)? })
    }

    /// Shakes hands, and notes in `peer` what that proved. The caller bounds the time.
    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
        peer: &mut Peer,
    ) -> io::Result<TlsStream<TcpStream>> {
        let config = Arc::clone(&self.0.read());
        let stream = TlsAcceptor::from(config).accept(socket).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        peer.certificate_names = certificate.map(names).unwrap_or_default();
        peer.is_encrypted = true;
        Ok(stream)
    }
}

impl Prepared {
    /// Open connections go on as they are. No earlier TLS session can be resumed.
    pub(crate) fn install(self) {
        *self.place.0.write() = self.config;
    }
}

/// Waits for the first byte, and leaves it unread.
pub(crate) async fn speaks_tls(socket: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    socket.peek(&mut first).await?;
    Ok(first == [HANDSHAKE_RECORD])
}

fn server_config(files: &TlsFiles) -> Result<Arc<ServerConfig>, TlsError> {
    let blame = |role, path: &Path| {
        let path = path.to_owned();
        move |cause| TlsError { role, path, cause }
    };
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, which is all that rustls objects to"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let chain = read_certificates(&files.certificate).map_err(blame("certificate", &files.certificate))?;
    let key = read_key(&files.key).map_err(blame("key", &files.key))?;
    let verifier = match &files.client_ca {
        Some(path) => read_verifier(path, &provider).map_err(blame("client_ca", path))?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_client_cert_verifier(verifier).with_single_cert(chain, key));
    config.map(Arc::new).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => blame("key", &files.key)(format!(
            "it does not match the first certificate in {}",
            files.certificate.display()
        )),
        rustls::Error::InvalidCertificate(cause) => blame("certificate", &files.certificate)(format!(
            "its first certificate is not a valid X.509 version 3 certificate: {cause}"
        )),
        _ => blame("key", &files.key)(
            "it is not an RSA key of 2048 to 4096 bits, an ECDSA P-256 or P-384 key, or an Ed25519 key"
                .into(),
        ),
    })
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<_, _>>().map_err(describe_damage)?;
    if chain.is_empty() {
        return Err("it holds no certificate in PEM form (BEGIN CERTIFICATE)".into());
    }
    for (number, der) in (1..).zip(&chain) {
        let (_, certificate) = parse_x509_certificate(der)
            .map_err(|_| format!("its certificate {number} is not valid X.509"))?;
        let validity = certificate.validity();
        // Not an error: a node that restarts on the day should still serve its other ports.
        if !validity.is_valid() {
            let (path, from, to) = (path.display(), validity.not_before, validity.not_after);
            tracing::warn!("certificate {number} in {path} is valid only from {from} to {to}");
        }
    }
    Ok(chain)
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let bytes = read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err("it is encrypted; remove the passphrase with `openssl pkey`".into());
    }
    PrivateKeyDer::from_pem_slice(&bytes).map_err(|error| match error {
        pem::Error::NoItemsFound => "it holds no private key in PEM form (BEGIN PRIVATE KEY)".into(),
        error => describe_damage(error),
    })
}

/// A client may come without a certificate, and log in by other means.
fn read_verifier(path: &Path, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ClientCertVerifier>, String> {
    let mut roots = RootCertStore::empty();
    for (number, certificate) in (1..).zip(read_certificates(path)?) {
        roots.add(certificate).map_err(|cause| format!("its certificate {number} is of no use: {cause}"))?;
    }
    let builder = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), Arc::clone(provider));
    builder.allow_unauthenticated().build().map_err(|cause| cause.to_string())
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| cause.to_string())? as u64 > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    Ok(bytes)
}

/// The error's own text may quote a line of a key.
fn describe_damage(error: pem::Error) -> String {
    let damage = match error {
        pem::Error::MissingSectionEnd { .. } => "an END line is missing",
        pem::Error::IllegalSectionStart { .. } => "a BEGIN line is malformed",
        _ => "a section is not valid base64",
    };
    format!("its PEM text is damaged: {damage}")
}

/// The common names, then the alternative ones.
fn names(der: &CertificateDer<'_>) -> Vec<String> {
    let Ok((_, certificate)) = parse_x509_certificate(der) else { return Vec::new() };
    let common = certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok());
    let extension = certificate.subject_alternative_name().ok().flatten();
    let alternative = extension.iter().flat_map(|it| &it.value.general_names).filter_map(|name| match name {
        GeneralName::DNSName(name) | GeneralName::RFC822Name(name) | GeneralName::URI(name) => Some(*name),
        _ => None,
    });
    common.chain(alternative).map(str::to_owned).collect()
}
