//! The two `open` frames: what we learn of a client, and what we tell it.

use std::sync::Arc;

use amqp10_codec::{Open, Value};

/// What a peer's `open` says about it.
#[derive(Debug, Default)]
pub(crate) struct Client {
    pub(crate) container: Arc<str>,
    pub(super) is_qpid_jms: bool,
}

impl Client {
    pub(crate) fn from_open(open: &Open) -> Self {
        let product = open.properties.get("product").and_then(Value::as_str);
        Self { container: open.container_id.as_str().into(), is_qpid_jms: product == Some("QpidJMS") }
    }

    /// Whether a link's name is meant to identify it across connections. Proton makes names of the
    /// container id and the address, so one program's connections would steal from each other.
    pub(crate) fn has_chosen(&self, link_name: &str) -> bool {
        !self.container.is_empty() && !link_name.starts_with(&*self.container)
    }
}

pub(crate) fn our_open() -> Open {
    let mut open = Open::new("amqp10");
    open.offered_capabilities = vec!["ANONYMOUS-RELAY".to_owned()];
    open.properties.insert("product", "amqp10");
    open.properties.insert("version", env!("CARGO_PKG_VERSION"));
    open
}
