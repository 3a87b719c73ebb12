//! One span, named and described by OpenTelemetry's conventions for messaging.

use std::fmt::Write;

use amqp10_codec::{MessageView, ValueRef};
use amqp10_router::{Address, Delivery, Timestamp};
use opentelemetry::trace::{Span as _, SpanContext, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::SdkTracer;

use super::Outcome;

/// Names and ids are cut to this.
const MOST_TEXT_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Enqueue,
    Deliver,
}

/// It ends when it is dropped, if not before.
pub(super) struct Span(opentelemetry_sdk::trace::Span);

impl Span {
    /// `None` if the sampler drops it.
    pub(super) fn begin(
        tracer: &SdkTracer,
        parent: SpanContext,
        operation: Operation,
        entity: Option<&str>,
    ) -> Option<Self> {
        let (verb, operation_type, kind) = match operation {
            Operation::Enqueue => ("enqueue", "receive", SpanKind::Consumer),
            Operation::Deliver => ("deliver", "send", SpanKind::Producer),
        };
        // Backends index spans by name, so it leaves out names that are made up for one use.
        let name = match entity {
            Some(entity) if !Address::parse(entity).is_temporary() => format!("{verb} {}", cut(entity)),
            _ => verb.to_owned(),
        };
        let parent = Context::new().with_remote_span_context(parent);
        let span = tracer.span_builder(name).with_kind(kind).start_with_context(tracer, &parent);
        let mut span = span.is_recording().then_some(Self(span))?;
        span.set("messaging.system", super::NAME);
        span.set("messaging.operation.name", verb);
        span.set("messaging.operation.type", operation_type);
        entity.into_iter().for_each(|entity| span.describe_entity(entity));
        Some(span)
    }

    pub(super) fn extend(&mut self, attributes: &[KeyValue]) {
        self.0.set_attributes(attributes.iter().cloned());
    }

    fn describe_entity(&mut self, entity: &str) {
        let address = Address::parse(entity);
        self.set("messaging.destination.name", cut(entity));
        if address.is_temporary() {
            self.set("messaging.destination.temporary", true);
        }
        if let Some(subscription) = address.subscription {
            self.set("messaging.destination.subscription.name", cut(subscription));
        }
        if let Some((_, group)) = address.group() {
            self.set("messaging.consumer.group.name", cut(group));
        }
    }

    pub(super) fn describe_message(&mut self, message: &MessageView<'_>) {
        let properties = message.properties();
        for (key, id) in [
            ("messaging.message.id", properties.message_id),
            ("messaging.message.conversation_id", properties.correlation_id),
        ] {
            id.and_then(id_text).into_iter().for_each(|id| self.set(key, id));
        }
    }

    pub(super) fn describe_delivery(&mut self, delivery: &Delivery, now: Timestamp) {
        let message = delivery.message();
        let waited = now.since(delivery.enqueued()).as_millis();
        self.set("messaging.message.envelope.size", i64::from(delivery.size()));
        self.set("amqp10.sequence_number", delivery.lock().sequence.cast_signed());
        self.set("amqp10.delivery_count", i64::from(delivery.header(&message, now).delivery_count));
        self.set("amqp10.queue_time_ms", i64::try_from(waited).unwrap_or(i64::MAX));
    }

    pub(super) fn end(mut self, outcome: Outcome<'_>) {
        self.set("amqp10.outcome", outcome.name);
        if outcome.is_provisional {
            self.set("amqp10.in_transaction", true);
        }
        if let Some(error) = outcome.error {
            self.set("error.type", cut(error));
            self.0.set_status(Status::error(outcome.name));
        }
        self.0.end();
    }

    fn set(&mut self, key: &'static str, value: impl Into<opentelemetry::Value>) {
        self.0.set_attribute(KeyValue::new(key, value));
    }
}

pub(super) fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(MOST_TEXT_BYTES)].to_owned()
}

/// The four types of id in messaging §3.2.11 to §3.2.14.
fn id_text(id: ValueRef<'_>) -> Option<String> {
    let hex = |bytes: &[u8]| {
        bytes.iter().take(MOST_TEXT_BYTES / 2).fold(String::new(), |mut text, byte| {
            let _ = write!(text, "{byte:02x}");
            text
        })
    };
    match id {
        ValueRef::Uuid(id) => {
            Some([&id[..4], &id[4..6], &id[6..8], &id[8..10], &id[10..]].map(hex).join("-"))
        }
        ValueRef::Binary(id) => Some(hex(id)),
        _ => id.as_str().map(cut).or_else(|| Some(id.as_u64()?.to_string())),
    }
}
