//! What the transport knows of the far end of a connection.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// A follower sends it to the leader, field by field in this order.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    pub(crate) is_encrypted: bool,
    /// The common name, and then the alternative names, of a verified client certificate.
    pub(crate) certificate_names: Vec<String>,
}

impl Peer {
    /// Before any TLS.
    pub(crate) fn at(address: SocketAddr) -> Self {
        Self { address, is_encrypted: false, certificate_names: Vec::new() }
    }
}
