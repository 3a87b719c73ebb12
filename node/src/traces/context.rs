//! Finds a message's W3C trace context.
//!
//! The SDK's own parser takes ids of any length, and allocates for the many that are not sampled.

use amqp10_codec::{MapRef, MessageView};
use opentelemetry::trace::{SpanContext, SpanId, TraceFlags, TraceId, TraceState};

/// What Trace Context §3.3.1.5 asks to be carried. A longer `tracestate` stays off the spans.
const MOST_STATE_BYTES: usize = 512;

/// The first valid context, if that is sampled. Azure's SDKs give `traceparent` a name of their own.
pub(super) fn sampled_parent(message: &MessageView<'_>) -> Option<SpanContext> {
    let (properties, annotations) = (message.application_properties(), message.message_annotations());
    let places = [(properties, "traceparent"), (annotations, "traceparent"), (properties, "Diagnostic-Id")];
    let (map, (trace, span, flags)) =
        places.into_iter().find_map(|(map, key)| Some((map?, parse(text(map?, key)?)?)))?;
    flags.is_sampled().then(|| {
        let state = text(map, "tracestate").filter(|state| state.len() <= MOST_STATE_BYTES);
        let state = state.and_then(|state| state.parse::<TraceState>().ok()).unwrap_or_default();
        SpanContext::new(trace, span, TraceFlags::SAMPLED, true, state)
    })
}

/// Some clients send every header as binary.
fn text<'a>(map: MapRef<'a>, key: &str) -> Option<&'a str> {
    let value = map.get(key)?;
    value.as_str().or_else(|| str::from_utf8(value.as_bytes()?).ok())
}

/// Trace Context §3.2. A later version may add fields, and an id of zeros is no id.
fn parse(traceparent: &str) -> Option<(TraceId, SpanId, TraceFlags)> {
    let mut fields = traceparent.splitn(5, '-');
    let mut hex = |digits: usize| {
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let field = fields.next().filter(|field| field.len() == digits && field.bytes().all(is_digit))?;
        u128::from_str_radix(field, 16).ok()
    };
    let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    let is_valid = version != 0xff && (version > 0 || fields.next().is_none()) && trace != 0 && span != 0;
    is_valid.then(|| (trace.into(), (span as u64).into(), TraceFlags::new(flags as u8)))
}
