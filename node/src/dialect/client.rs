//! The two `open` frames: what we learn of a client, and what we tell it.

use std::sync::Arc;

use amqp10_codec::{AmqpError, Open, Value};
use amqp10_router::Refusal;
use fe2o3_amqp_types::definitions::AmqpError::PreconditionFailed;
use fe2o3_amqp_types::transaction::TransactionError::Rollback;

use super::{jms, rabbitmq};
use crate::protocol::error;
use crate::shared::Policy;

/// What a peer's `open` says about it.
#[derive(Debug, Default)]
pub(crate) struct Client {
    pub(crate) container: Arc<str>,
    /// It asks that no other connection have its container id.
    pub(crate) is_sole: bool,
    /// The virtual host that it names, if it does.
    pub(crate) virtual_host: Option<String>,
    /// It is told that the node is RabbitMQ.
    pub(crate) expects_rabbitmq: bool,
    /// Its library, and the version of that.
    pub(crate) product: Option<Box<str>>,
    pub(super) is_qpid_jms: bool,
}

impl Client {
    pub(crate) fn from_open(open: &Open, policy: &Policy) -> Self {
        let virtual_host =
            open.hostname.as_deref().and_then(|it| it.strip_prefix("vhost:")).map(str::to_owned);
        let product = open.properties.get("product").and_then(Value::as_str);
        Self {
            container: open.container_id.as_str().into(),
            is_sole: open.desired_capabilities.iter().any(|it| it == jms::SOLE_CONNECTION),
            expects_rabbitmq: virtual_host.is_some() || policy.identifies_as_rabbitmq,
            virtual_host,
            product: product.map(|name| {
                let version = open.properties.get("version").and_then(Value::as_str).unwrap_or_default();
                format!("{name:.80} {version:.40}").trim_end().into()
            }),
            is_qpid_jms: product == Some("QpidJMS"),
        }
    }

    /// Whether a link's name is meant to identify it across connections. Proton makes names of the
    /// container id and the address, so one program's connections would steal from each other.
    pub(crate) fn has_chosen(&self, link_name: &str) -> bool {
        !self.container.is_empty() && !link_name.starts_with(&*self.container)
    }

    /// The answer to a commit that failed. Qpid JMS reports the standard's condition as a transaction in
    /// doubt, and every other one as a `TransactionRolledBackException`.
    pub(crate) fn rolled_back(&self, cause: &Refusal) -> AmqpError {
        let description = format!("the transaction was rolled back: {cause}");
        if self.is_qpid_jms { error(PreconditionFailed, description) } else { error(Rollback, description) }
    }
}

fn capabilities() -> impl Iterator<Item = &'static str> {
    ["ANONYMOUS-RELAY", "LINK_PAIR_V1_0"].into_iter().chain(jms::CAPABILITIES)
}

/// Those of a link's desired capabilities that the node has.
pub(crate) fn offered(desired: &[String]) -> Vec<String> {
    capabilities().filter(|ours| desired.iter().any(|it| it == ours)).map(str::to_owned).collect()
}

pub(crate) fn our_open(client: &Client) -> Open {
    let mut open = Open::new("amqp10");
    open.offered_capabilities = capabilities().map(str::to_owned).collect();
    open.properties.insert("product", "amqp10");
    open.properties.insert("version", env!("CARGO_PKG_VERSION"));
    if client.expects_rabbitmq {
        open.properties.extend(rabbitmq::open_properties());
    }
    open
}
