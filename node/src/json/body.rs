//! A body as JSON, with the word that says which kind of section it is.

use amqp10_codec::{Body, ElementType, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::{parse, render};

/// How `body` is carried in AMQP.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BodyType {
    /// An amqp-value that is a string.
    Text,
    /// A data section that is valid UTF-8, as a string. On input, other JSON is sent as its text.
    Data,
    /// A data section, in base64.
    Base64,
    /// Any other amqp-value.
    Value,
    /// An amqp-sequence, as an array.
    Sequence,
}

impl BodyType {
    /// What a body that comes with no type is sent as.
    pub(super) fn implied_by(body: &Json) -> Self {
        match body {
            Json::String(_) => Self::Text,
            Json::Array(_) | Json::Object(_) => Self::Data,
            Json::Null | Json::Bool(_) | Json::Number(_) => Self::Value,
        }
    }

    pub(super) fn parse(self, body: &Json) -> Result<Body, String> {
        Ok(match (self, body) {
            (Self::Text, _) => Body::Value(parse::bare(ElementType::String, body)?),
            (Self::Data, Json::String(text)) => Body::data(text.as_str()),
            (Self::Data, _) => Body::data(body.to_string()),
            (Self::Base64, _) => {
                Body::data(parse::bare(ElementType::Binary, body)?.as_bytes().unwrap_or_default())
            }
            (Self::Value, _) => Body::Value(parse::typed(body)?),
            (Self::Sequence, _) => Body::Sequence(vec![
                parse::bare(ElementType::List, body)?.as_slice().unwrap_or_default().into(),
            ]),
        })
    }
}

/// Several sections are joined into one.
pub(super) fn render(body: Body) -> Option<(BodyType, Json)> {
    Some(match body {
        Body::Empty => return None,
        Body::Data(sections) => match String::from_utf8(sections.concat()) {
            Ok(text) => (BodyType::Data, text.into()),
            Err(not_text) => (BodyType::Base64, BASE64_STANDARD.encode(not_text.as_bytes()).into()),
        },
        Body::Sequence(sections) => {
            (BodyType::Sequence, sections.iter().flatten().map(render::typed).collect())
        }
        Body::Value(Value::String(text)) => (BodyType::Text, text.into()),
        Body::Value(value) => (BodyType::Value, render::typed(&value)),
    })
}
