//! A message body as text: strings and bytes as they are, other values in the manner of JSON.

use std::io::{self, Write};

use amqp10_codec::{Body, Value};

pub(super) fn write_body(body: &Body, out: &mut impl Write) -> io::Result<()> {
    match body {
        Body::Empty => Ok(()),
        Body::Data(sections) => sections.iter().try_for_each(|section| out.write_all(section)),
        Body::Sequence(sections) => write_list(sections.iter().flatten(), out),
        Body::Value(Value::String(text) | Value::Symbol(text)) => out.write_all(text.as_bytes()),
        Body::Value(Value::Binary(bytes)) => out.write_all(bytes),
        Body::Value(value) => write_value(value, out),
    }
}

fn write_value(value: &Value, out: &mut impl Write) -> io::Result<()> {
    match value {
        Value::Null => write!(out, "null"),
        Value::Bool(value) => write!(out, "{value}"),
        Value::Ubyte(number) => write!(out, "{number}"),
        Value::Ushort(number) => write!(out, "{number}"),
        Value::Uint(number) => write!(out, "{number}"),
        Value::Ulong(number) => write!(out, "{number}"),
        Value::Byte(number) => write!(out, "{number}"),
        Value::Short(number) => write!(out, "{number}"),
        Value::Int(number) => write!(out, "{number}"),
        Value::Long(number) | Value::Timestamp(number) => write!(out, "{number}"),
        Value::Float(number) => write!(out, "{number:?}"),
        Value::Double(number) => write!(out, "{number:?}"),
        Value::Decimal32(bytes) => write!(out, "\"{}\"", hex(bytes)),
        Value::Decimal64(bytes) => write!(out, "\"{}\"", hex(bytes)),
        Value::Decimal128(bytes) => write!(out, "\"{}\"", hex(bytes)),
        Value::Binary(bytes) => write!(out, "\"{}\"", hex(bytes)),
        Value::Uuid(bytes) => {
            let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group]));
            write!(out, "\"{}\"", groups.join("-"))
        }
        Value::Char(character) => write_string(character.encode_utf8(&mut [0; 4]), out),
        Value::String(text) | Value::Symbol(text) => write_string(text, out),
        Value::List(items) => write_list(items.iter(), out),
        Value::Array(array) => write_list(array.items().iter(), out),
        Value::Map(entries) => {
            write!(out, "{{")?;
            for (position, (key, value)) in entries.iter().enumerate() {
                write!(out, "{}", if position == 0 { "" } else { ", " })?;
                write_value(key, out)?;
                write!(out, ": ")?;
                write_value(value, out)?;
            }
            write!(out, "}}")
        }
        Value::Described(described) => {
            write!(out, "{{\"descriptor\": ")?;
            write_value(&described.descriptor, out)?;
            write!(out, ", \"value\": ")?;
            write_value(&described.value, out)?;
            write!(out, "}}")
        }
    }
}

fn write_list<'a>(items: impl Iterator<Item = &'a Value>, out: &mut impl Write) -> io::Result<()> {
    write!(out, "[")?;
    for (position, item) in items.enumerate() {
        write!(out, "{}", if position == 0 { "" } else { ", " })?;
        write_value(item, out)?;
    }
    write!(out, "]")
}

fn write_string(text: &str, out: &mut impl Write) -> io::Result<()> {
    write!(out, "\"")?;
    for character in text.chars() {
        match character {
            '"' | '\\' => write!(out, "\\{character}")?,
            '\n' => write!(out, "\\n")?,
            _ if character.is_control() => write!(out, "\\u{:04x}", u32::from(character))?,
            _ => write!(out, "{character}")?,
        }
    }
    write!(out, "\"")
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_body_has_a_text() {
        let map = Value::Map(vec![
            ("note".into(), "a \"b\"\n".into()),
            ("raw".into(), Value::Binary(vec![1, 171])),
        ]);
        for (body, want) in [
            (Body::Empty, ""),
            (Body::Data(vec![b"one ".into(), b"two".into()]), "one two"),
            (Body::Value("as \"it\" is".into()), "as \"it\" is"),
            (Body::Value(Value::Double(1.0)), "1.0"),
            (Body::Value(Value::Uuid([17; 16])), "\"11111111-1111-1111-1111-111111111111\""),
            (Body::Value(map), r#"{"note": "a \"b\"\n", "raw": "01ab"}"#),
            (Body::Sequence(vec![vec![Value::Int(1)], vec![Value::Null, true.into()]]), "[1, null, true]"),
        ] {
            let mut text = Vec::new();
            write_body(&body, &mut text).unwrap();
            assert_eq!(String::from_utf8(text).unwrap(), want);
        }
    }
}
