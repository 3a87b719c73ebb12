//! The map in a `$management` request. Any integer type will do for another, and a list for an array.

use amqp10_codec::{AmqpError, Fields, Value};

use super::errors::bad_argument;

/// One request names at most this many messages.
const MOST_ITEMS: usize = 10_000;

#[derive(Clone, Copy)]
pub(super) struct Arguments<'a>(pub(super) &'a Value);

impl<'a> Arguments<'a> {
    /// `read` gives none for a value that is not `what`. Null counts as absent.
    pub(super) fn optional<T>(
        self,
        name: &str,
        what: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, AmqpError> {
        let value = self.0.get(name).filter(|value| !value.is_null());
        value
            .map(|value| read(value).ok_or_else(|| bad_argument(format!("'{name}' must be {what}"))))
            .transpose()
    }

    pub(super) fn required<T>(
        self,
        name: &str,
        what: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T, AmqpError> {
        self.optional(name, what, read)?.ok_or_else(|| bad_argument(format!("the request has no '{name}'")))
    }

    pub(super) fn text(self, name: &str) -> Result<Option<&'a str>, AmqpError> {
        self.optional(name, "a string", Value::as_str)
    }

    pub(super) fn count(self, name: &str) -> Result<Option<usize>, AmqpError> {
        self.optional(name, "a number that is not negative", |value| value.as_u64()?.try_into().ok())
    }

    pub(super) fn time(self, name: &str) -> Result<Option<i64>, AmqpError> {
        self.optional(name, "a timestamp", |value| value.as_timestamp().or(value.as_i64()))
    }

    pub(super) fn map(self, name: &str) -> Result<Option<Self>, AmqpError> {
        self.optional(name, "a map", |value| value.as_map().map(|_| Self(value)))
    }

    pub(super) fn fields(self, name: &str) -> Result<Fields, AmqpError> {
        let entry = |(key, value): &(Value, Value)| Some((key.as_str()?.to_owned(), value.clone()));
        let read = |value: &Value| value.as_map()?.iter().map(entry).collect();
        Ok(self.optional(name, "a map whose keys are strings", read)?.unwrap_or_default())
    }

    pub(super) fn items<T>(
        self,
        name: &str,
        what: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Vec<T>, AmqpError> {
        let what = format!("an array of up to {MOST_ITEMS} {what}");
        self.required(name, &what, |value| {
            value.as_slice().filter(|it| it.len() <= MOST_ITEMS)?.iter().map(read).collect()
        })
    }
}
