//! A message body as text: strings and bytes as they are, other values as JSON without their types.

use std::io::{self, Write};

use amqp10_codec::{Body, Value};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::json::Rendered;

pub(super) fn write_body(body: &Body, out: &mut impl Write) -> io::Result<()> {
    match body {
        Body::Empty => Ok(()),
        Body::Data(sections) => sections.iter().try_for_each(|section| out.write_all(section)),
        Body::Sequence(sections) => {
            write_json(&sections.iter().flatten().map(Rendered::plain).collect::<Vec<_>>(), out)
        }
        Body::Value(Value::String(text) | Value::Symbol(text)) => out.write_all(text.as_bytes()),
        Body::Value(Value::Binary(bytes)) => out.write_all(bytes),
        Body::Value(value) => write_json(&Rendered::plain(value), out),
    }
}

fn write_json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Spaced))?)
}

/// One line, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        if is_first { Ok(()) } else { out.write_all(b", ") }
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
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
