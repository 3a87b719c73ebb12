//! Where in a stream a receiver starts, as a flag gives it and as a source's filter says it.

use std::str::FromStr;
use std::time::SystemTime;

use amqp10_codec::Value;
use chrono::DateTime;

use super::parse_duration;
use crate::dialect::START_FILTER;

/// `first`, `last`, `next`, an offset, a time in RFC 3339, or an age.
#[derive(Clone, Debug)]
pub(crate) struct Start(Value);

impl Start {
    pub(super) fn into_filter(self) -> Value {
        Value::described(Value::symbol(START_FILTER), self.0)
    }
}

impl FromStr for Start {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if matches!(text, "first" | "last" | "next") {
            return Ok(Self(text.into()));
        }
        if let Ok(offset) = text.parse() {
            return Ok(Self(Value::Ulong(offset)));
        }
        if let Ok(time) = DateTime::parse_from_rfc3339(text) {
            return Ok(Self(Value::Timestamp(time.timestamp_millis())));
        }
        if crate::duration::parse(text).is_none() {
            return Err(
                "expected first, last, next, an offset, a time such as 2026-01-31T09:00:00Z, or an age such as 10m",
            );
        }
        let age = parse_duration(text)?;
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(age);
        Ok(Self(Value::Timestamp(since_epoch.as_millis().try_into().unwrap_or(i64::MAX))))
    }
}
