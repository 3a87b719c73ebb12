//! A whole message as one flat JSON object.

use std::fmt;

use amqp10_codec::{self as amqp, Body, Header, Limits, MessageView, Properties, descriptor};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::body::{self, BodyType};
use super::fields::{
    annotation_key, parse_field, parse_id, parse_map, parse_time, parse_user, render_annotations, render_id,
    render_map, render_user,
};
use super::{preview, render};

/// A message. Absent fields are left out. A value of an AMQP type that JSON lacks is an object with one
/// key, such as `{"$int": 5}`, `{"$binary": "AQI="}` or `{"$timestamp": "2026-01-31T09:00:00Z"}`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
pub(crate) struct Message {
    /// Identifies the message: a string, a whole number (a ulong), a `$uuid` or a `$binary`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) message_id: Option<Value>,
    /// Ties it to another message, such as a request. It has the forms of `message_id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) correlation_id: Option<Value>,
    /// Who sent it: a string, or a `$binary` if it is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) user_id: Option<Value>,
    /// The address that it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) to: Option<String>,
    /// What it is about. A topic routes by this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) subject: Option<String>,
    /// The address for replies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reply_to: Option<String>,
    /// The MIME type of the body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) content_type: Option<String>,
    /// How the body is encoded, such as `gzip`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) content_encoding: Option<String>,
    /// The group, or session, that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) group_id: Option<String>,
    /// Its place in that group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) group_sequence: Option<u32>,
    /// The group for replies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reply_to_group_id: Option<String>,
    /// When it was made: RFC 3339, or milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) creation_time: Option<Value>,
    /// When it expires: RFC 3339, or milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) absolute_expiry_time: Option<Value>,
    /// Whether it must survive a restart. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) durable: Option<bool>,
    /// Higher is more urgent. The default is 4.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) priority: Option<u8>,
    /// How many milliseconds it lives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ttl_ms: Option<u32>,
    /// How many deliveries have failed. It is ignored on input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) delivery_count: Option<u32>,
    /// The application properties.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub(crate) properties: Map<String, Value>,
    /// The message annotations, such as `x-opt-scheduled-enqueue-time`, which takes a `$timestamp`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub(crate) annotations: Map<String, Value>,
    /// The annotations that follow the body.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub(crate) footer: Map<String, Value>,
    /// Without it, a string is sent as text, an object or an array as a data section of JSON with the
    /// content type `application/json`, and anything else as a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) body_type: Option<BodyType>,
    /// The body, as `body_type` says. Without it, the message has none.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "even_if_null")]
    pub(crate) body: Option<Value>,
}

impl Message {
    /// A message with about `most_body_bytes` of its body at most, and whether anything was left out.
    ///
    /// The body in `encoded` may be cut off at any byte. A cut that falls between two sections cannot be
    /// seen here, so the caller must report that one. A list or a map gives its first elements.
    pub(crate) fn preview(encoded: &[u8], most_body_bytes: usize) -> Result<(Self, bool), String> {
        let preview = preview::read(encoded, most_body_bytes).map_err(|error| error.to_string())?;
        Ok((Self { properties: render_map(preview.properties), ..preview.rest.into() }, preview.is_truncated))
    }

    /// The message in AMQP's encoding. An error names the field at fault.
    pub(crate) fn encode(&self) -> Result<Vec<u8>, String> {
        let body_type = self.body_type.or(self.body.as_ref().map(BodyType::implied_by));
        let body = match (body_type, &self.body) {
            (Some(body_type), Some(body)) => {
                body_type.parse(body).map_err(|error| format!("body: {error}"))?
            }
            (Some(_), None) => return Err("body_type is given, but no body".to_owned()),
            (None, _) => Body::Empty,
        };
        let is_json = body_type == Some(BodyType::Data) && !self.body.as_ref().is_some_and(Value::is_string);
        let header = Header {
            durable: self.durable.unwrap_or(true),
            priority: self.priority.unwrap_or(Header::DEFAULT_PRIORITY),
            ttl: self.ttl_ms,
            ..Header::default()
        };
        let properties = self.standard_properties(is_json.then_some("application/json"))?;

        // Section by section, since building an `amqp::Message` takes time quadratic in its properties.
        let mut out = Vec::new();
        header.encode(&mut out);
        parse_map("annotations", &self.annotations, annotation_key)?
            .encode_section(descriptor::MESSAGE_ANNOTATIONS, &mut out);
        if properties != Properties::default() {
            properties.encode(&mut out);
        }
        parse_map("properties", &self.properties, |key| key.into())?
            .encode_section(descriptor::APPLICATION_PROPERTIES, &mut out);
        body.encode(&mut out);
        parse_map("footer", &self.footer, annotation_key)?.encode_section(descriptor::FOOTER, &mut out);
        MessageView::parse(&out).map_err(|error| format!("the message is beyond a limit: {error}"))?;
        Ok(out)
    }

    fn standard_properties(&self, implied_content_type: Option<&str>) -> Result<Properties, String> {
        Ok(Properties {
            message_id: parse_field("message_id", &self.message_id, parse_id)?,
            user_id: parse_field("user_id", &self.user_id, parse_user)?,
            to: self.to.clone(),
            subject: self.subject.clone(),
            reply_to: self.reply_to.clone(),
            correlation_id: parse_field("correlation_id", &self.correlation_id, parse_id)?,
            content_type: self.content_type.as_deref().or(implied_content_type).map(String::from),
            content_encoding: self.content_encoding.clone(),
            absolute_expiry_time: parse_field(
                "absolute_expiry_time",
                &self.absolute_expiry_time,
                parse_time,
            )?,
            creation_time: parse_field("creation_time", &self.creation_time, parse_time)?,
            group_id: self.group_id.clone(),
            group_sequence: self.group_sequence,
            reply_to_group_id: self.reply_to_group_id.clone(),
        })
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, out)
    }
}

/// The derived code alone would also take an array, as the fields in their order.
impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Object;
        impl<'de> Visitor<'de> for Object {
            type Value = Message;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str(r#"a message, such as {"body": "hello"}"#)
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Message, A::Error> {
                Message::deserialize(MapAccessDeserializer::new(fields))
            }
        }
        input.deserialize_map(Object)
    }
}

impl From<amqp::Message> for Message {
    fn from(message: amqp::Message) -> Self {
        let amqp::Message { header, properties, .. } = message;
        let (body_type, body) = body::render(message.body).unzip();
        let time = |millis| render::bare(&amqp::Value::Timestamp(millis));
        Self {
            message_id: properties.message_id.as_ref().map(render_id),
            correlation_id: properties.correlation_id.as_ref().map(render_id),
            user_id: properties.user_id.map(render_user),
            to: properties.to,
            subject: properties.subject,
            reply_to: properties.reply_to,
            content_type: properties.content_type,
            content_encoding: properties.content_encoding,
            group_id: properties.group_id,
            group_sequence: properties.group_sequence,
            reply_to_group_id: properties.reply_to_group_id,
            creation_time: properties.creation_time.map(time),
            absolute_expiry_time: properties.absolute_expiry_time.map(time),
            durable: Some(header.durable),
            priority: Some(header.priority).filter(|&priority| priority != Header::DEFAULT_PRIORITY),
            ttl_ms: header.ttl,
            delivery_count: Some(header.delivery_count).filter(|&count| count != 0),
            properties: render_map(message.application_properties),
            annotations: render_annotations(message.message_annotations),
            footer: render_annotations(message.footer),
            body_type,
            body,
        }
    }
}

/// Decodes a whole message. Its body may have any number of elements that take room in the encoding.
pub(crate) fn decode(encoded: &[u8]) -> Result<amqp::Message, amqp::DecodeError> {
    let elements = Limits::DEFAULT.elements.saturating_add(encoded.len().try_into().unwrap_or(u32::MAX));
    amqp::Message::decode_with(encoded, &Limits { elements, size: u32::MAX, ..Limits::DEFAULT })
}

/// A body of null is an amqp-value, which differs from no body.
fn even_if_null<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(input).map(Some)
}
