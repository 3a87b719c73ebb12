//! Queues, exchanges, bindings and policies as RabbitMQ's users declare them, by a request or in a file.
//!
//! What was declared is kept in the entity's labels. Its settings are derived from that and from the
//! policy that applies, so they can be derived again when the policies change.

mod arguments;
mod binding;
mod exchange;
mod policy;
mod queue;
mod settings;
#[cfg(test)]
mod tests;

use amqp10_codec::{Fields, Value};
use amqp10_router::{Address, Literal, QueueSettings, Refusal};

pub(super) use self::arguments::{QUEUE_TYPE, QueueType};
pub(crate) use self::binding::BindingSpec;
pub(super) use self::binding::Route;
pub(super) use self::exchange::delete_exchange;
pub(in crate::dialect) use self::exchange::provide_exchange;
pub(crate) use self::exchange::{ExchangeSpec, provide_built_in_exchanges};
pub(crate) use self::policy::{Policy, set_policies};
pub(crate) use self::queue::QueueSpec;
pub(super) use self::queue::{check_owner, find_queue};

/// The label that holds the arguments as they were declared.
pub(super) const ARGUMENTS: &str = "rabbitmq.arguments";
/// The names of RabbitMQ's own queues and exchanges start with this.
const RESERVED_PREFIX: &str = "amq.";
/// Arguments stay in memory with their entity, so both their number and their encoded size are bounded.
pub(super) const MOST_ARGUMENTS: usize = 256;
const MOST_ARGUMENT_BYTES: usize = 16 << 10;

/// Why a declaration or a request is refused, with the HTTP status that RabbitMQ gives it.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct Failure {
    pub(crate) status: u16,
    pub(crate) reason: String,
}

impl Failure {
    pub(super) fn bad_request(reason: impl Into<String>) -> Self {
        Self { status: 400, reason: reason.into() }
    }

    fn forbidden(reason: impl Into<String>) -> Self {
        Self { status: 403, reason: reason.into() }
    }

    pub(super) fn not_found(reason: impl Into<String>) -> Self {
        Self { status: 404, reason: reason.into() }
    }

    fn conflict(reason: impl Into<String>) -> Self {
        Self { status: 409, reason: reason.into() }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(_) | Refusal::Deleted(_) => Self::not_found(refusal.to_string()),
            Refusal::Denied(why) => Self::forbidden(why),
            Refusal::Exists(_) => Self::conflict(refusal.to_string()),
            _ => Self::bad_request(refusal.to_string()),
        }
    }
}

/// A peer's text, in quotes, and safe to repeat in an error.
pub(super) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(255).map(|it| if it.is_control() { '?' } else { it }).collect();
    format!("'{start}'")
}

/// A map with string keys: RabbitMQ's clients do not take symbols for them.
pub(super) fn string_map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (Value::String(key.into()), value)).collect())
}

/// The text that arguments are stored as. It keeps the type of each value.
pub(super) fn stored(arguments: &Fields) -> String {
    Literal(arguments.clone().into()).into()
}

fn restored(text: &str) -> Fields {
    let Ok(Literal(Value::Map(entries))) = Literal::try_from(text.to_owned()) else { return Fields::new() };
    entries.into_iter().filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value))).collect()
}

/// `None` if the entity was made in another dialect.
pub(super) fn declared_arguments(settings: &QueueSettings) -> Option<Fields> {
    settings.labels.get(ARGUMENTS).map(|text| restored(text))
}

/// The form in which values are compared: the width of an integer, and the type of a text, do not count.
fn canonical(value: &Value) -> Value {
    value.as_i64().map(Value::Long).or(value.as_str().map(Value::from)).unwrap_or_else(|| value.clone())
}

fn check_size(arguments: &Fields) -> Result<(), Failure> {
    let size = || {
        let mut bytes = Vec::new();
        amqp10_codec::Encode::encode(arguments, &mut bytes);
        bytes.len()
    };
    if arguments.len() > MOST_ARGUMENTS || size() > MOST_ARGUMENT_BYTES {
        return Err(Failure::bad_request(format!(
            "there may be {MOST_ARGUMENTS} arguments, of {MOST_ARGUMENT_BYTES} bytes in all"
        )));
    }
    Ok(())
}

fn check_new_name(what: &str, name: &str) -> Result<(), Failure> {
    if name.starts_with(RESERVED_PREFIX) {
        let name = quoted(name);
        return Err(Failure::forbidden(format!("{what} {name} has the reserved prefix '{RESERVED_PREFIX}'")));
    }
    Ok(Address::check_name(name)?)
}

/// Refuses a redeclaration in which `field` differs.
fn check_same(entity: &str, field: &str, asked: Option<&Value>, held: Option<&Value>) -> Result<(), Failure> {
    let [asked, held] = [asked, held].map(|value| value.map(canonical));
    if asked == held {
        return Ok(());
    }
    let [asked, held] = [asked, held].map(|value| match value {
        None => "none".to_owned(),
        Some(Value::String(text)) => quoted(&text),
        Some(Value::Long(number)) => number.to_string(),
        Some(Value::Bool(flag)) => flag.to_string(),
        Some(other) => quoted(&format!("{other:?}")),
    });
    Err(Failure::conflict(format!(
        "inequivalent arg '{field}' for {entity}: received {asked} but current is {held}"
    )))
}

fn check_same_flag(entity: &str, field: &str, asked: bool, held: bool) -> Result<(), Failure> {
    check_same(entity, field, Some(&asked.into()), Some(&held.into()))
}
