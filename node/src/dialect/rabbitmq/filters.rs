//! The values of RabbitMQ's source filters.

use amqp10_codec::{AmqpError, Value};
use amqp10_router::Literal;
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;

use crate::protocol::error;

/// The entries of a properties or application-properties filter, which is `what`.
pub(in crate::dialect) fn read_entries(
    what: &str,
    value: &Value,
) -> Result<Vec<(String, Literal)>, AmqpError> {
    let entry = |(name, wanted): &(Value, Value)| Some((name.as_str()?.to_owned(), Literal(wanted.clone())));
    let entries = value.as_map().and_then(|entries| entries.iter().map(entry).collect());
    entries
        .ok_or_else(|| error(InvalidField, format!("{what} must be a map with strings or symbols as keys")))
}

pub(in crate::dialect) fn write_entries(entries: &[(String, Literal)], key: fn(String) -> Value) -> Value {
    entries.iter().map(|(name, wanted)| (key(name.clone()), wanted.0.clone())).collect::<Vec<_>>().into()
}

pub(in crate::dialect) fn read_stream_values(value: &Value) -> Result<Vec<String>, AmqpError> {
    let values = value.as_slice().unwrap_or(std::slice::from_ref(value));
    let strings: Option<_> = values.iter().map(|it| it.as_str().map(str::to_owned)).collect();
    strings.ok_or_else(|| error(InvalidField, "rabbitmq:stream-filter must be a string or a list of strings"))
}
