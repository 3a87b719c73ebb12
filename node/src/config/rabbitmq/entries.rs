//! One queue, exchange, binding or policy. Names are taken as they are, since RabbitMQ allows spaces.

use amqp10_codec::Value;

use super::arguments;
use crate::config::Mistake;
use crate::config::json::{self, Object, expected, switch, text};
use crate::dialect::rabbitmq::{BindingSpec, ExchangeSpec, Policy, QueueSpec};

pub(super) const QUEUE_TYPE: &str = "x-queue-type";

pub(super) fn queue(object: &mut Object<'_>, name: &str) -> Result<QueueSpec, Mistake> {
    let mut arguments = arguments::read(object, "arguments")?;
    match (object.get("type", queue_type)?, arguments.get(QUEUE_TYPE).map(Value::as_str)) {
        (Some(kind), None) => drop(arguments.insert(QUEUE_TYPE, kind)),
        (Some(kind), Some(Some(other))) if kind != other => {
            return Err(object.mistake("type", &format!("it is {kind:?}, but {QUEUE_TYPE} is {other:?}")));
        }
        _ => {}
    }
    let durable = object.get("durable", switch)?.unwrap_or(true);
    let auto_delete = object.get("auto_delete", switch)?.unwrap_or(false);
    object.warn_of_other_keys();
    Ok(QueueSpec { name: name.to_owned(), durable, auto_delete, arguments })
}

/// RabbitMQ 3 exports the name of the Erlang module.
pub(super) fn queue_type(value: &json::Value<'_>) -> Result<&'static str, String> {
    let word = word(value)?;
    let name = word.trim_start_matches("rabbit_").trim_end_matches("_queue");
    let known = ["classic", "quorum", "stream"].into_iter().find(|kind| *kind == name);
    known.ok_or_else(|| expected("classic, quorum or stream", value))
}

pub(super) fn exchange(object: &mut Object<'_>, name: &str) -> Result<ExchangeSpec, Mistake> {
    let kind = object.get("type", word)?;
    let durable = object.get("durable", switch)?.unwrap_or(true);
    let auto_delete = object.get("auto_delete", switch)?.unwrap_or(false);
    let internal = object.get("internal", switch)?.unwrap_or(false);
    let arguments = arguments::read(object, "arguments")?;
    object.warn_of_other_keys();
    let kind = kind.ok_or_else(|| object.lacks("type"))?;
    Ok(ExchangeSpec { name: name.to_owned(), kind, durable, auto_delete, internal, arguments })
}

pub(super) fn binding(object: &mut Object<'_>, destination: &str) -> Result<BindingSpec, Mistake> {
    let source = object.get("source", text)?;
    let is_to_exchange = object.get("destination_type", |value| match word(value)?.as_str() {
        "queue" => Ok(false),
        "exchange" => Ok(true),
        _ => Err(expected("queue or exchange", value)),
    })?;
    let key = object.get("routing_key", text)?.unwrap_or_default().to_owned();
    let arguments = arguments::read(object, "arguments")?;
    object.warn_of_other_keys();
    Ok(BindingSpec {
        source: may_be_empty(object, "source", source)?,
        destination: destination.to_owned(),
        is_to_exchange: is_to_exchange.ok_or_else(|| object.lacks("destination_type"))?,
        key,
        arguments,
    })
}

pub(super) fn policy(object: &mut Object<'_>, name: &str) -> Result<Policy, Mistake> {
    let pattern = object.get("pattern", text)?;
    let apply_to = object.get("apply-to", word)?.unwrap_or_else(|| "all".to_owned());
    let priority = object.get("priority", |value| {
        text(value)
            .ok()
            .and_then(|it| it.trim().parse().ok())
            .ok_or_else(|| expected("a whole number", value))
    })?;
    let definition = arguments::read(object, "definition")?;
    object.warn_of_other_keys();
    if definition.is_empty() {
        return Err(object.lacks("definition"));
    }
    let pattern = may_be_empty(object, "pattern", pattern)?;
    Ok(Policy { name: name.to_owned(), pattern, apply_to, priority: priority.unwrap_or(0), definition })
}

fn may_be_empty(object: &Object<'_>, key: &str, found: Option<&str>) -> Result<String, Mistake> {
    let found = found.or_else(|| object.is_empty_string(key).then_some(""));
    found.map(str::to_owned).ok_or_else(|| object.lacks(key))
}

fn word(value: &json::Value<'_>) -> Result<String, String> {
    text(value).map(|word| word.trim().to_ascii_lowercase())
}
