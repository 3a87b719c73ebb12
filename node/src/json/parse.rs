//! JSON as AMQP values: the way back from `render`.

use std::str::FromStr;

use amqp10_codec::{Array, ElementType, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::DateTime;
use serde_json::{Map, Value as Json};

use super::MAX_DEPTH;
use super::render::{TYPE_NAMES, type_name};

/// An error quotes this many characters of the value at fault.
const QUOTED_CHARS: usize = 40;

/// A value whose type is named, as in `{"$int": 5}`, or implied.
pub(crate) fn typed(json: &Json) -> Result<Value, String> {
    Parser { depth_left: MAX_DEPTH }.typed(json)
}

/// A value whose type is known from its place.
pub(super) fn bare(kind: ElementType, json: &Json) -> Result<Value, String> {
    Parser { depth_left: MAX_DEPTH }.bare(kind, json)
}

#[derive(Clone, Copy)]
struct Parser {
    depth_left: u32,
}

impl Parser {
    fn typed(self, json: &Json) -> Result<Value, String> {
        let kind = match json {
            Json::Null => ElementType::Null,
            Json::Bool(_) => ElementType::Bool,
            Json::Number(number) if number.is_i64() => ElementType::Long,
            Json::Number(number) if number.is_u64() => ElementType::Ulong,
            Json::Number(_) => ElementType::Double,
            Json::String(_) => ElementType::String,
            Json::Array(_) => ElementType::List,
            Json::Object(object) => match named_type(object) {
                Some(("described", inner)) => return self.descend()?.described(inner),
                Some((name, inner)) => return self.bare(type_named(name)?, inner),
                None => ElementType::Map,
            },
        };
        self.bare(kind, json)
    }

    fn bare(self, kind: ElementType, json: &Json) -> Result<Value, String> {
        let text = json.as_str();
        let value = match kind {
            ElementType::Null => json.as_null().map(|()| Value::Null),
            ElementType::Bool => literal(json).map(Value::Bool),
            ElementType::Ubyte => literal(json).map(Value::Ubyte),
            ElementType::Ushort => literal(json).map(Value::Ushort),
            ElementType::Uint => literal(json).map(Value::Uint),
            ElementType::Ulong => literal(json).map(Value::Ulong),
            ElementType::Byte => literal(json).map(Value::Byte),
            ElementType::Short => literal(json).map(Value::Short),
            ElementType::Int => literal(json).map(Value::Int),
            ElementType::Long => literal(json).map(Value::Long),
            ElementType::Float => float(json).map(Value::Float),
            ElementType::Double => float(json).map(Value::Double),
            ElementType::Decimal32 => text.and_then(unhex).map(Value::Decimal32),
            ElementType::Decimal64 => text.and_then(unhex).map(Value::Decimal64),
            ElementType::Decimal128 => text.and_then(unhex).map(Value::Decimal128),
            ElementType::Char => text.and_then(|text| text.parse().ok()).map(Value::Char),
            ElementType::Timestamp => literal(json)
                .or_else(|| Some(DateTime::parse_from_rfc3339(text?).ok()?.timestamp_millis()))
                .map(Value::Timestamp),
            ElementType::Uuid => text.and_then(|text| unhex(&text.replace('-', ""))).map(Value::Uuid),
            ElementType::Binary => text.and_then(|text| BASE64_STANDARD.decode(text).ok()).map(Value::Binary),
            ElementType::String => text.map(Value::from),
            ElementType::Symbol => text.map(Value::symbol),
            ElementType::List => Some(Value::List(self.descend()?.list(json)?)),
            ElementType::Map => Some(Value::Map(self.descend()?.map(json)?)),
            ElementType::Array => Some(Value::Array(self.descend()?.array(json)?)),
        };
        value.ok_or_else(|| mismatch(kind, json))
    }

    fn descend(self) -> Result<Self, String> {
        let depth_left = self.depth_left.checked_sub(1);
        Ok(Self { depth_left: depth_left.ok_or_else(|| format!("values nest more than {MAX_DEPTH} deep"))? })
    }

    fn list(self, json: &Json) -> Result<Vec<Value>, String> {
        let items = json.as_array().ok_or_else(|| mismatch(ElementType::List, json))?;
        items.iter().map(|item| self.typed(item)).collect()
    }

    fn map(self, json: &Json) -> Result<Vec<(Value, Value)>, String> {
        let pair = |pair: &Json| match pair.as_array().map(Vec::as_slice) {
            Some([key, value]) => Ok((self.typed(key)?, self.typed(value)?)),
            _ => Err(mismatch(ElementType::Map, json)),
        };
        match json {
            Json::Object(object) => {
                object.iter().map(|(key, value)| Ok((key.as_str().into(), self.typed(value)?))).collect()
            }
            Json::Array(pairs) => pairs.iter().map(pair).collect(),
            _ => Err(mismatch(ElementType::Map, json)),
        }
    }

    fn array(self, json: &Json) -> Result<Array, String> {
        let wrong = || mismatch(ElementType::Array, json);
        let descriptors = json.get("descriptors");
        let key_count = 2 + usize::from(descriptors.is_some());
        let (Some(name), Some(items)) = (json["type"].as_str(), json["items"].as_array()) else {
            return Err(wrong());
        };
        if json.as_object().map(Map::len) != Some(key_count) {
            return Err(wrong());
        }
        let kind = type_named(name)?;
        let items = items.iter().map(|item| self.bare(kind, item)).collect::<Result<_, _>>()?;
        let descriptors = descriptors.map(|descriptors| self.list(descriptors)).transpose()?;
        Ok(Array::new(kind, items).ok_or_else(wrong)?.with_descriptors(descriptors.unwrap_or_default()))
    }

    fn described(self, json: &Json) -> Result<Value, String> {
        match (json.get("descriptor"), json.get("value"), json.as_object().map(Map::len)) {
            (Some(descriptor), Some(value), Some(2)) => {
                Ok(Value::described(self.typed(descriptor)?, self.typed(value)?))
            }
            _ => Err(r#"$described takes {"descriptor": ..., "value": ...}"#.to_owned()),
        }
    }
}

fn named_type(object: &Map<String, Json>) -> Option<(&str, &Json)> {
    let (key, inner) = object.iter().next().filter(|_| object.len() == 1)?;
    Some((key.strip_prefix('$')?, inner))
}

fn type_named(name: &str) -> Result<ElementType, String> {
    TYPE_NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind).ok_or_else(|| {
        let names = TYPE_NAMES.map(|(_, name)| name).join(", ");
        format!("{} is not an AMQP type; the types are {names}", quote(&name.into()))
    })
}

/// A number or a boolean, with or without quotes.
fn literal<T: FromStr>(json: &Json) -> Option<T> {
    match json {
        Json::String(text) => text.parse().ok(),
        Json::Number(_) | Json::Bool(_) => json.to_string().parse().ok(),
        _ => None,
    }
}

/// Digits that are too many for the type would be read as infinity.
fn float<T: FromStr + Copy + Into<f64>>(json: &Json) -> Option<T> {
    let is_word = json.as_str().is_some_and(|text| !text.contains(|letter: char| letter.is_ascii_digit()));
    literal(json).filter(|&number: &T| is_word || number.into().is_finite())
}

fn unhex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let is_hex = text.len() == 2 * N && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    u128::from_str_radix(text, 16).ok().filter(|_| is_hex)?.to_be_bytes().last_chunk().copied()
}

fn mismatch(kind: ElementType, json: &Json) -> String {
    let hint = match kind {
        ElementType::Decimal32 | ElementType::Decimal64 | ElementType::Decimal128 => {
            "; write its bytes in hex"
        }
        ElementType::Timestamp => "; write a time such as 2026-01-31T09:00:00Z, or milliseconds since 1970",
        ElementType::Binary => "; write it in base64",
        ElementType::Map => "; write an object, or [[key, value], ...]",
        ElementType::Array => r#"; write {"type": ..., "items": [...]}"#,
        _ => "",
    };
    format!("{} is not a valid {}{hint}", quote(json), type_name(kind))
}

fn quote(json: &Json) -> String {
    let text = json.to_string();
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
