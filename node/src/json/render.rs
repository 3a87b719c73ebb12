//! AMQP values as JSON. `parse` is the way back.

use std::collections::HashSet;

use amqp10_codec::{Array, ElementType, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Datelike, SecondsFormat};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value as Json;

/// JavaScript and `jq` round larger integers, so those are written as strings.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The standard's name for each type.
pub(super) const TYPE_NAMES: [(ElementType, &str); 24] = [
    (ElementType::Null, "null"),
    (ElementType::Bool, "boolean"),
    (ElementType::Ubyte, "ubyte"),
    (ElementType::Ushort, "ushort"),
    (ElementType::Uint, "uint"),
    (ElementType::Ulong, "ulong"),
    (ElementType::Byte, "byte"),
    (ElementType::Short, "short"),
    (ElementType::Int, "int"),
    (ElementType::Long, "long"),
    (ElementType::Float, "float"),
    (ElementType::Double, "double"),
    (ElementType::Decimal32, "decimal32"),
    (ElementType::Decimal64, "decimal64"),
    (ElementType::Decimal128, "decimal128"),
    (ElementType::Char, "char"),
    (ElementType::Timestamp, "timestamp"),
    (ElementType::Uuid, "uuid"),
    (ElementType::Binary, "binary"),
    (ElementType::String, "string"),
    (ElementType::Symbol, "symbol"),
    (ElementType::List, "list"),
    (ElementType::Map, "map"),
    (ElementType::Array, "array"),
];

/// A value, ready to be serialized as JSON.
#[derive(Clone, Copy)]
pub(crate) struct Rendered<'a> {
    value: &'a Value,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// With its type, as in `{"$int": 5}`, unless JSON implies that.
    Typed,
    /// Without its own type, which its place gives. What it holds is typed.
    Bare,
    /// With no types at all: for reading, not for sending again.
    Plain,
}

pub(super) fn typed(value: &Value) -> Json {
    Rendered { value, form: Form::Typed }.to_json()
}

pub(super) fn bare(value: &Value) -> Json {
    Rendered { value, form: Form::Bare }.to_json()
}

impl<'a> Rendered<'a> {
    /// For people: no value names its type.
    pub(crate) fn plain(value: &'a Value) -> Self {
        Self { value, form: Form::Plain }
    }

    fn to_json(self) -> Json {
        // Only a key that is no string could fail, and maps with those are written as pairs.
        serde_json::to_value(self).unwrap_or_default()
    }

    fn inner(self, value: &'a Value) -> Self {
        Self { value, form: if self.form == Form::Plain { Form::Plain } else { Form::Typed } }
    }

    fn needs_type(self) -> bool {
        match self.value {
            Value::Null | Value::Bool(_) | Value::String(_) | Value::List(_) => false,
            Value::Long(number) => number.unsigned_abs() > MAX_SAFE_INTEGER,
            Value::Double(number) => !number.is_finite(),
            Value::Map(entries) => !self.is_object(entries),
            _ => true,
        }
    }

    fn is_object(self, entries: &[(Value, Value)]) -> bool {
        if self.form == Form::Plain {
            return entries.iter().all(|(key, _)| key.as_str().is_some());
        }
        let looks_typed = matches!(entries, [(Value::String(key), _)] if key.starts_with('$'));
        let mut seen = HashSet::new();
        !looks_typed && entries.iter().all(|(key, _)| matches!(key, Value::String(key) if seen.insert(key)))
    }

    fn serialize_array<S: Serializer>(self, array: &'a Array, out: S) -> Result<S::Ok, S::Error> {
        let items = array.items().iter().map(|value| Self { value, ..self });
        if self.form == Form::Plain {
            return out.collect_seq(items);
        }
        let mut object = out.serialize_map(None)?;
        object.serialize_entry("type", type_name(array.element_type()))?;
        if !array.descriptors().is_empty() {
            let descriptors: Vec<_> = array.descriptors().iter().map(|value| self.inner(value)).collect();
            object.serialize_entry("descriptors", &descriptors)?;
        }
        object.serialize_entry("items", &items.collect::<Vec<_>>())?;
        object.end()
    }
}

impl Serialize for Rendered<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.form == Form::Typed && self.needs_type() {
            let name = ElementType::of(self.value).map_or("described", type_name);
            return out.collect_map([(format!("${name}"), Self { form: Form::Bare, ..*self })]);
        }
        let is_plain = self.form == Form::Plain;
        match self.value {
            Value::Null => out.serialize_unit(),
            Value::Bool(value) => out.serialize_bool(*value),
            Value::Ubyte(number) => out.serialize_u8(*number),
            Value::Ushort(number) => out.serialize_u16(*number),
            Value::Uint(number) => out.serialize_u32(*number),
            Value::Ulong(number) if is_plain || *number <= MAX_SAFE_INTEGER => out.serialize_u64(*number),
            Value::Ulong(number) => out.collect_str(number),
            Value::Byte(number) => out.serialize_i8(*number),
            Value::Short(number) => out.serialize_i16(*number),
            Value::Int(number) => out.serialize_i32(*number),
            Value::Timestamp(millis) if !is_plain && rfc3339(*millis).is_some() => {
                rfc3339(*millis).serialize(out)
            }
            Value::Long(number) | Value::Timestamp(number) => {
                if is_plain || number.unsigned_abs() <= MAX_SAFE_INTEGER {
                    out.serialize_i64(*number)
                } else {
                    out.collect_str(number)
                }
            }
            // By way of its shortest text, so that 0.1 does not widen to 0.10000000149011612.
            Value::Float(number) => serialize_float(number.to_string().parse().unwrap_or(f64::NAN), out),
            Value::Double(number) => serialize_float(*number, out),
            Value::Decimal32(bytes) => out.serialize_str(&hex(bytes)),
            Value::Decimal64(bytes) => out.serialize_str(&hex(bytes)),
            Value::Decimal128(bytes) => out.serialize_str(&hex(bytes)),
            Value::Char(character) => out.serialize_char(*character),
            Value::Uuid(bytes) => out
                .serialize_str(&[0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-")),
            Value::Binary(bytes) if is_plain => out.serialize_str(&hex(bytes)),
            Value::Binary(bytes) => out.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Value::String(text) | Value::Symbol(text) => out.serialize_str(text),
            Value::List(items) => out.collect_seq(items.iter().map(|item| self.inner(item))),
            Value::Map(entries) => {
                let pairs = entries.iter().map(|(key, value)| (self.inner(key), self.inner(value)));
                if self.is_object(entries) { out.collect_map(pairs) } else { out.collect_seq(pairs) }
            }
            Value::Array(array) => self.serialize_array(array, out),
            Value::Described(described) => out.collect_map([
                ("descriptor", self.inner(&described.descriptor)),
                ("value", self.inner(&described.value)),
            ]),
        }
    }
}

pub(super) fn type_name(kind: ElementType) -> &'static str {
    TYPE_NAMES.iter().find(|(named, _)| *named == kind).map_or("", |(_, name)| name)
}

fn serialize_float<S: Serializer>(number: f64, out: S) -> Result<S::Ok, S::Error> {
    match number {
        f64::INFINITY => out.serialize_str("Infinity"),
        f64::NEG_INFINITY => out.serialize_str("-Infinity"),
        _ if number.is_nan() => out.serialize_str("NaN"),
        _ => out.serialize_f64(number),
    }
}

/// `None` outside the years that RFC 3339 can write.
fn rfc3339(millis: i64) -> Option<String> {
    let time = DateTime::from_timestamp_millis(millis).filter(|time| (0..=9999).contains(&time.year()))?;
    Some(time.to_rfc3339_opts(SecondsFormat::Millis, true))
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}
