//! RabbitMQ's filters: its SQL, its maps of wanted values, and the bindings of a headers exchange.

mod maps;
mod names;
pub(super) mod operators;
mod sql;

pub(super) use maps::{Test, application_properties, headers, properties, stream_values};
pub(super) use names::{Place, scalar};
pub(super) use sql::parse;
