//! How ATOM spells times, and the typed values of a rule's properties and parameters.

use std::time::Duration;

use amqp10_codec::{Described, Value};
use amqp10_router::{Literal, Timestamp};
use chrono::{DateTime, NaiveDateTime, SecondsFormat};

use super::Failure;
use super::xml::Element;
use crate::dialect::azure::{format_duration, parse_duration};

const PAIR: &str = "KeyValueOfstringanyType";
/// Describes a count of ticks, which is how the SDKs put a duration in a message.
const TIME_SPAN: &str = "com.microsoft:timespan";
const TICKS_IN_A_SECOND: u64 = 10_000_000;

pub(super) fn time(name: &str, time: Timestamp) -> Element {
    Element::leaf(name, format_time(time.to_amqp()))
}

fn format_time(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// A time with no zone is in UTC.
fn parse_time(text: &str) -> Option<i64> {
    let zoned = DateTime::parse_from_rfc3339(text).map(|time| time.naive_utc());
    zoned.or_else(|_| text.parse::<NaiveDateTime>()).ok().map(|time| time.and_utc().timestamp_millis())
}

pub(super) fn parse_boolean(text: &str) -> Option<bool> {
    match text.trim() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

fn parse_time_span(text: &str) -> Option<Value> {
    let (sign, length) = text.strip_prefix('-').map_or((1, text), |length| (-1, length));
    let ticks = parse_duration(length).ok()?.and_then(|it| i64::try_from(it.as_nanos() / 100).ok());
    let (descriptor, value) =
        (Value::Symbol(TIME_SPAN.to_owned()), Value::Long(sign * ticks.unwrap_or(i64::MAX)));
    Some(Value::Described(Box::new(Described { descriptor, value })))
}

fn format_time_span(ticks: i64) -> String {
    let (seconds, rest) =
        (ticks.unsigned_abs() / TICKS_IN_A_SECOND, ticks.unsigned_abs() % TICKS_IN_A_SECOND);
    let length = format_duration(Some(Duration::from_secs(seconds) + Duration::from_nanos(rest * 100)));
    if ticks < 0 { format!("-{length}") } else { length }
}

pub(super) fn read_pairs(parent: &Element, name: &str) -> Result<Vec<(String, Literal)>, Failure> {
    let pairs = parent.child(name).into_iter().flat_map(|list| &list.children);
    pairs
        .map(|pair| {
            let key =
                pair.field("Key").ok_or_else(|| Failure::bad(format!("an item of {name} has no Key")))?;
            let value = pair.child("Value").map_or(Ok(Value::Null), |value| read_value(key, value))?;
            Ok((key.to_owned(), Literal(value)))
        })
        .collect()
}

fn read_value(key: &str, element: &Element) -> Result<Value, Failure> {
    let (type_name, text) = (element.type_name().unwrap_or("string"), element.text.trim());
    let value = match type_name {
        "string" => Some(Value::String(element.text.clone())),
        // Python calls every negative number an int.
        "int" => text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Long)).ok(),
        "long" => text.parse().map(Value::Long).ok(),
        "double" => text.parse().map(Value::Double).ok(),
        "boolean" => parse_boolean(text).map(Value::Bool),
        "dateTime" => parse_time(text).map(Value::Timestamp),
        "duration" => parse_time_span(text),
        _ => {
            return Err(Failure::bad(format!(
                "'{key:.80}' has the type '{type_name:.80}': use string, int, long, double, boolean, dateTime \
                 or duration"
            )));
        }
    };
    value
        .ok_or_else(|| Failure::bad(format!("'{key:.80}' is '{text:.80}', which is not a valid {type_name}")))
}

/// Nothing if there are none: JS throws on an empty list.
pub(super) fn write_pairs(name: &str, pairs: &[(String, Literal)]) -> Option<Element> {
    let items = pairs.iter().map(|(key, Literal(value))| {
        Element::new(PAIR).with([Element::leaf("Key", key), write_value(value)])
    });
    (!pairs.is_empty()).then(|| Element::new(name).with(items))
}

fn write_value(value: &Value) -> Element {
    let time_span = value.as_described().filter(|it| it.descriptor.as_str() == Some(TIME_SPAN));
    let (type_name, text) = match (value, value.as_i64(), time_span.and_then(|it| it.value.as_i64())) {
        (Value::String(text) | Value::Symbol(text), ..) => ("string", text.clone()),
        (Value::Char(character), ..) => ("string", character.to_string()),
        (Value::Bool(truth), ..) => ("boolean", truth.to_string()),
        (Value::Float(number), ..) => ("double", number.to_string()),
        (Value::Double(number), ..) => ("double", number.to_string()),
        (Value::Timestamp(millis), ..) => ("dateTime", format_time(*millis)),
        (Value::Null, ..) => return Element::new("Value").nil(),
        // JS throws on a long, so only a number that needs to be one is called one.
        (_, Some(number), _) if i32::try_from(number).is_ok() => ("int", number.to_string()),
        (_, Some(number), _) => ("long", number.to_string()),
        (.., Some(ticks)) => ("duration", format_time_span(ticks)),
        (other, ..) => ("string", format!("{other:?}")),
    };
    // JS takes the prefix to have four letters.
    Element::leaf("Value", text)
        .typed(&format!("d6p1:{type_name}"))
        .attribute("xmlns:d6p1", "http://www.w3.org/2001/XMLSchema")
}
