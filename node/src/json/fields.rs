//! The fields of a message whose JSON differs from that of any other value: ids, times and keyed maps.

use amqp10_codec::{self as amqp, Annotations, ElementType};
use serde_json::{Map, Value, json};

use super::{parse, render};

pub(super) fn parse_field<T>(
    name: &str,
    field: &Option<Value>,
    parse: fn(&Value) -> Result<T, String>,
) -> Result<Option<T>, String> {
    field.as_ref().map(parse).transpose().map_err(|error| format!("{name}: {error}"))
}

pub(super) fn parse_map(
    name: &str,
    map: &Map<String, Value>,
    parse_key: fn(&str) -> amqp::Value,
) -> Result<Annotations, String> {
    map.iter()
        .map(|(key, value)| match parse::typed(value) {
            Ok(value) => Ok((parse_key(key), value)),
            Err(error) => Err(format!("{name}.{}: {error}", key.escape_debug())),
        })
        .collect::<Result<_, _>>()
        .map(Annotations)
}

/// Of a repeated key the first counts, as it does in a selector.
pub(super) fn render_map(entries: impl IntoIterator<Item = (String, amqp::Value)>) -> Map<String, Value> {
    let mut map = Map::new();
    for (key, value) in entries {
        map.entry(key).or_insert_with(|| render::typed(&value));
    }
    map
}

/// A key that is a ulong is written as `$5`, so a symbol that begins with `$` gets a second one.
pub(super) fn render_annotations(annotations: Annotations) -> Map<String, Value> {
    render_map(annotations.0.into_iter().map(|(key, value)| match key.as_str() {
        Some(name) if name.starts_with('$') => (format!("${name}"), value),
        Some(name) => (name.to_owned(), value),
        None => (format!("${}", key.as_u64().unwrap_or_default()), value),
    }))
}

pub(super) fn annotation_key(key: &str) -> amqp::Value {
    match key.strip_prefix('$') {
        Some(escaped) if escaped.starts_with('$') => amqp::Value::symbol(escaped),
        Some(number) => number.parse().map_or_else(|_| amqp::Value::symbol(key), amqp::Value::Ulong),
        None => amqp::Value::symbol(key),
    }
}

/// The only number that the standard allows as an id is a ulong (§3.2.11), so that is the implied type.
pub(super) fn render_id(id: &amqp::Value) -> Value {
    match (id, render::bare(id)) {
        (amqp::Value::Ulong(_), number @ Value::Number(_)) => number,
        (amqp::Value::Long(_), number) => json!({ "$long": number }),
        (amqp::Value::Double(_), number) => json!({ "$double": number }),
        _ => render::typed(id),
    }
}

pub(super) fn parse_id(id: &Value) -> Result<amqp::Value, String> {
    if id.is_number() { parse::bare(ElementType::Ulong, id) } else { parse::typed(id) }
}

pub(super) fn render_user(user: Vec<u8>) -> Value {
    String::from_utf8(user)
        .map_or_else(|not_text| render::typed(&amqp::Value::Binary(not_text.into_bytes())), Value::String)
}

pub(super) fn parse_user(user: &Value) -> Result<Vec<u8>, String> {
    match parse::typed(user)? {
        amqp::Value::String(name) => Ok(name.into_bytes()),
        amqp::Value::Binary(bytes) => Ok(bytes),
        _ => Err("expected a string or a $binary".to_owned()),
    }
}

pub(super) fn parse_time(time: &Value) -> Result<i64, String> {
    let time = parse::bare(ElementType::Timestamp, time.get("$timestamp").unwrap_or(time))?;
    Ok(time.as_timestamp().unwrap_or_default())
}
