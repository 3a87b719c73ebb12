//! A whole message as one flat JSON object.

use amqp10_codec::{self as amqp, Annotations, Body, ElementType, Header, Limits, MessageView, Properties};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::body::{self, BodyType};
use super::{parse, preview, render};

/// A message. Absent fields are left out. A value of an AMQP type that JSON lacks is an object with one
/// key, such as `{"$int": 5}`, `{"$binary": "AQI="}` or `{"$timestamp": "2026-01-31T09:00:00Z"}`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields, expecting = "a message as a JSON object")]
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
    #[serde(skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub(crate) properties: Map<String, Value>,
    /// The message annotations, such as `x-opt-scheduled-enqueue-time`, which takes a `$timestamp`.
    #[serde(skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub(crate) annotations: Map<String, Value>,
    /// The annotations that follow the body.
    #[serde(skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub(crate) footer: Map<String, Value>,
    /// Without it, a string is sent as text, an object or an array as a data section of JSON with the
    /// content type `application/json`, and anything else as a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) body_type: Option<BodyType>,
    /// The body, as `body_type` says. Without it, the message has none.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "even_if_null")]
    pub(crate) body: Option<Value>,
}

impl Message {
    /// A message with about `most_body_bytes` of its body at most, and whether anything was left out.
    ///
    /// The body in `encoded` may be cut off at any byte. A cut that falls between two sections cannot be
    /// seen here, so the caller must report that one. A list or a map gives its first elements.
    pub(crate) fn preview(encoded: &[u8], most_body_bytes: usize) -> Result<(Self, bool), String> {
        let (message, is_truncated) = preview::read(encoded, most_body_bytes).map_err(|e| e.to_string())?;
        Ok((message.into(), is_truncated))
    }

    /// The message in AMQP's encoding. An error names the field at fault.
    pub(crate) fn encode(&self) -> Result<Vec<u8>, String> {
        let mut encoded = self.to_amqp()?.to_vec();
        if encoded.is_empty() {
            Header::default().encode(&mut encoded);
        }
        MessageView::parse(&encoded).map_err(|error| format!("the message is beyond a limit: {error}"))?;
        Ok(encoded)
    }

    fn to_amqp(&self) -> Result<amqp::Message, String> {
        let body_type = self.body_type.or(self.body.as_ref().map(BodyType::implied_by));
        let body = match (body_type, &self.body) {
            (Some(body_type), Some(body)) => {
                body_type.parse(body).map_err(|error| format!("body: {error}"))?
            }
            (Some(_), None) => return Err("body_type is given, but no body".to_owned()),
            (None, _) => Body::Empty,
        };
        let is_json = body_type == Some(BodyType::Data) && !self.body.as_ref().is_some_and(Value::is_string);
        Ok(amqp::Message {
            header: Header {
                durable: self.durable.unwrap_or(true),
                priority: self.priority.unwrap_or(Header::DEFAULT_PRIORITY),
                ttl: self.ttl_ms,
                ..Header::default()
            },
            delivery_annotations: Annotations::new(),
            message_annotations: Annotations(parse_map("annotations", &self.annotations, annotation_key)?),
            properties: Properties {
                message_id: parse_field("message_id", &self.message_id, parse_id)?,
                user_id: parse_field("user_id", &self.user_id, parse_user)?,
                to: self.to.clone(),
                subject: self.subject.clone(),
                reply_to: self.reply_to.clone(),
                correlation_id: parse_field("correlation_id", &self.correlation_id, parse_id)?,
                content_type: self.content_type.clone().or(is_json.then(|| "application/json".to_owned())),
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
            },
            application_properties: parse_map("properties", &self.properties, str::to_owned)?
                .into_iter()
                .collect(),
            body,
            footer: Annotations(parse_map("footer", &self.footer, annotation_key)?),
        })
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

fn parse_field<T>(
    name: &str,
    field: &Option<Value>,
    parse: fn(&Value) -> Result<T, String>,
) -> Result<Option<T>, String> {
    field.as_ref().map(parse).transpose().map_err(|error| format!("{name}: {error}"))
}

fn parse_map<K>(
    name: &str,
    map: &Map<String, Value>,
    parse_key: fn(&str) -> K,
) -> Result<Vec<(K, amqp::Value)>, String> {
    map.iter()
        .map(|(key, value)| match parse::typed(value) {
            Ok(value) => Ok((parse_key(key), value)),
            Err(error) => Err(format!("{name}.{}: {error}", key.escape_debug())),
        })
        .collect()
}

/// Of a repeated key the first counts, as it does in a selector.
fn render_map(entries: impl IntoIterator<Item = (String, amqp::Value)>) -> Map<String, Value> {
    let mut map = Map::new();
    for (key, value) in entries {
        map.entry(key).or_insert_with(|| render::typed(&value));
    }
    map
}

/// A key that is a ulong is written as `$5`, so a symbol that begins with `$` gets a second one.
fn render_annotations(annotations: Annotations) -> Map<String, Value> {
    render_map(annotations.0.into_iter().map(|(key, value)| match key.as_str() {
        Some(name) if name.starts_with('$') => (format!("${name}"), value),
        Some(name) => (name.to_owned(), value),
        None => (format!("${}", key.as_u64().unwrap_or_default()), value),
    }))
}

fn annotation_key(key: &str) -> amqp::Value {
    match key.strip_prefix('$') {
        Some(escaped) if escaped.starts_with('$') => amqp::Value::symbol(escaped),
        Some(number) => number.parse().map_or_else(|_| amqp::Value::symbol(key), amqp::Value::Ulong),
        None => amqp::Value::symbol(key),
    }
}

/// The only number that the standard allows as an id is a ulong (§3.2.11), so that is the implied type.
fn render_id(id: &amqp::Value) -> Value {
    match (id, render::bare(id)) {
        (amqp::Value::Ulong(_), number @ Value::Number(_)) => number,
        (amqp::Value::Long(_), number) => json!({ "$long": number }),
        (amqp::Value::Double(_), number) => json!({ "$double": number }),
        _ => render::typed(id),
    }
}

fn parse_id(id: &Value) -> Result<amqp::Value, String> {
    if id.is_number() { parse::bare(ElementType::Ulong, id) } else { parse::typed(id) }
}

fn render_user(user: Vec<u8>) -> Value {
    String::from_utf8(user)
        .map_or_else(|not_text| render::typed(&amqp::Value::Binary(not_text.into_bytes())), Value::String)
}

fn parse_user(user: &Value) -> Result<Vec<u8>, String> {
    match parse::typed(user)? {
        amqp::Value::String(name) => Ok(name.into_bytes()),
        amqp::Value::Binary(bytes) => Ok(bytes),
        _ => Err("expected a string or a $binary".to_owned()),
    }
}

fn parse_time(time: &Value) -> Result<i64, String> {
    let time = parse::bare(ElementType::Timestamp, time.get("$timestamp").unwrap_or(time))?;
    Ok(time.as_timestamp().unwrap_or_default())
}
