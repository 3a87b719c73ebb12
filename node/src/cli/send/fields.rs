//! The flags that set a message's fields, and the messages made with them.

use std::time::{Duration, SystemTime};

use amqp10_codec::{Body, Value};
use serde_json::{Value as Json, json};

use crate::client::parse_duration;
use crate::json::{self, Message};

/// A time and not a delay, so that a message that is moved later does not wait again.
const SCHEDULED_TIME: &str = "x-opt-scheduled-enqueue-time";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The message's id, by which a queue with a dedupe_window drops repeats
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,
    /// The id of what the message belongs with, such as the request that it answers
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// What the message is about. A topic routes by it
    #[arg(long, value_name = "TEXT")]
    subject: Option<String>,
    /// The group, or session, whose messages stay in order
    #[arg(long, value_name = "ID")]
    group_id: Option<String>,
    /// Where replies go
    #[arg(long, value_name = "ADDRESS")]
    reply_to: Option<String>,
    /// The body's MIME type. With it, BODY or a plain line is sent as binary data
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,
    /// How long the message lives, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = parse_ttl)]
    ttl: Option<u32>,
    /// From 0 to 255, and higher is more urgent. Without it, 4
    #[arg(long, value_name = "N")]
    priority: Option<u8>,
    /// Deliver it no sooner than this long from now, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    delay: Option<Duration>,
    /// An application property; repeat it for more. It is a string unless TYPE says otherwise: boolean,
    /// int, long, double, timestamp, uuid, binary, another simple AMQP type, or json
    #[arg(long, value_name = "KEY[:TYPE]=VALUE", value_parser = parse_entry)]
    property: Vec<(String, Json)>,
    /// A message annotation, written like a property
    #[arg(long, value_name = "KEY[:TYPE]=VALUE", value_parser = parse_entry)]
    annotation: Vec<(String, Json)>,
}

fn parse_ttl(text: &str) -> Result<u32, &'static str> {
    parse_duration(text)?.as_millis().try_into().map_err(|_| "AMQP allows at most 49 days")
}

fn parse_entry(text: &str) -> Result<(String, Json), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE or KEY:TYPE=VALUE")?;
    let (key, kind) = key.rsplit_once(':').unwrap_or((key, "string"));
    if key.is_empty() {
        return Err("the key is empty".to_owned());
    }
    let value = match kind {
        "json" => serde_json::from_str(value).map_err(|error| format!("the value is not JSON: {error}"))?,
        _ => json!({ format!("${kind}"): value }),
    };
    json::parse_value(&value)?;
    Ok((key.to_owned(), value))
}

/// Makes messages that have the flags' fields.
pub(super) struct Template {
    fields: Args,
    /// The sections before the body, which only a delay makes differ from one message to the next.
    head: Vec<u8>,
}

impl Template {
    pub(super) fn new(fields: Args) -> Result<Self, String> {
        let mut template = Self { fields, head: Vec::new() };
        template.head = template.encode(Message::default())?;
        Ok(template)
    }

    /// A message with no body yet.
    pub(super) fn head(&self) -> Result<Vec<u8>, String> {
        if self.fields.delay.is_some() { self.encode(Message::default()) } else { Ok(self.head.clone()) }
    }

    pub(super) fn with_body(&self, body: Vec<u8>) -> Result<Vec<u8>, String> {
        let body = match String::from_utf8(body) {
            // §3.2.4: a content type describes data sections.
            Ok(text) if self.fields.content_type.is_some() => Body::data(text),
            Ok(text) => Body::Value(Value::String(text)),
            Err(not_text) => Body::data(not_text.into_bytes()),
        };
        let mut message = self.head()?;
        body.encode(&mut message);
        Ok(message)
    }

    /// A flag wins over the message's own field.
    pub(super) fn encode(&self, mut message: Message) -> Result<Vec<u8>, String> {
        let fields = &self.fields;
        message.properties.extend(fields.property.iter().cloned());
        message.annotations.extend(fields.annotation.iter().cloned());
        if let Some(delay) = fields.delay {
            let due = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_add(delay);
            let millis = i64::try_from(due.as_millis()).map_err(|_| "--delay is too long")?;
            message.annotations.insert(SCHEDULED_TIME.to_owned(), json!({ "$timestamp": millis }));
        }
        Message {
            message_id: fields.message_id.clone().map(Json::String).or(message.message_id),
            correlation_id: fields.correlation_id.clone().map(Json::String).or(message.correlation_id),
            subject: fields.subject.clone().or(message.subject),
            group_id: fields.group_id.clone().or(message.group_id),
            reply_to: fields.reply_to.clone().or(message.reply_to),
            content_type: fields.content_type.clone().or(message.content_type),
            ttl_ms: fields.ttl.or(message.ttl_ms),
            priority: fields.priority.or(message.priority),
            ..message
        }
        .encode()
    }
}
