//! How RabbitMQ spells what the router offers.

mod address;
mod exchange;
pub(super) mod filters;
mod link;
mod management;
mod topology;

use amqp10_codec::Fields;
use amqp10_router::QueueSettings;

pub(crate) use self::address::dynamic_address;
pub(super) use self::address::{QUEUE_BY_SUBJECT, has_own_form, named};
pub(crate) use self::exchange::{ExchangeType, is_exchange, subscription_rule};
pub(crate) use self::link::{STREAM_CAPABILITIES, consumer_rank, is_dynamic_link};
pub(super) use self::link::{encode, verdict};
pub(super) use self::management::manage;
pub(super) use self::topology::provide_exchange;
pub(crate) use self::topology::{
    BindingSpec, ExchangeSpec, Failure, Policy, QueueSpec, provide_built_in_exchanges, set_policies,
};

/// The name that the node goes by, as the leader of every queue too.
const NODE_NAME: &str = "rabbit@amqp10";

pub(crate) fn is_built_in_exchange(name: &str) -> bool {
    exchange::BUILT_IN.iter().any(|(built_in, _)| *built_in == name)
}

/// Those of a classic queue with no arguments.
pub(crate) fn default_settings() -> QueueSettings {
    QueueSettings {
        max_deliveries: None,
        max_priority: 0,
        dead_letter: false,
        labels: [(topology::ARGUMENTS.to_owned(), topology::stored(&Fields::new()))].into(),
        ..QueueSettings::default()
    }
}

/// Clients unlock their features by this version, which has to parse under PEP 440.
pub(super) fn open_properties() -> [(&'static str, &'static str); 6] {
    [
        ("product", "RabbitMQ"),
        ("version", concat!("4.2.0+amqp10.", env!("CARGO_PKG_VERSION"))),
        ("node", NODE_NAME),
        ("cluster_name", NODE_NAME),
        ("platform", "Rust"),
        ("information", "This is amqp10, which speaks RabbitMQ's AMQP 1.0 dialect"),
    ]
}
