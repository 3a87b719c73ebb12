//! One JSON object for each event.
//!
//! The subscriber's own format would mask no secrets, and would leave a peer's text in two pairs of quotes.

use std::fmt::{self, Write};

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::span::Record;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::registry::LookupSpan;

use super::{is_unsafe, secrets};

/// Each span around an event is an object under its own name, such as `connection`.
pub(super) struct Json;

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, Self> for Json {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, Self>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let Members { message, text } = Members::of(event, String::new());
        begin(&mut out, *event.metadata().level(), event.metadata().target(), &message)?;
        write!(out, r#","fields":{{{text}}}"#)?;
        for span in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            if let Some(members) = span.extensions().get::<FormattedFields<Self>>() {
                write!(out, r#",{}:{{{members}}}"#, Quoted(span.name()))?;
            }
        }
        out.write_str("}\n")
    }
}

impl<'a> FormatFields<'a> for Json {
    fn format_fields<R: RecordFields>(&self, mut out: Writer<'a>, fields: R) -> fmt::Result {
        out.write_str(&Members::of(fields, String::new()).text)
    }

    fn add_fields(&self, current: &'a mut FormattedFields<Self>, fields: &Record<'_>) -> fmt::Result {
        current.fields = Members::of(fields, std::mem::take(&mut current.fields)).text;
        Ok(())
    }
}

/// A whole line for an error that does not pass through the subscriber.
pub(super) fn error_line(message: &str) -> String {
    let mut line = String::new();
    let _ = begin(&mut Writer::new(&mut line), Level::ERROR, "amqp10", message);
    line + ",\"fields\":{}}\n"
}

fn begin(out: &mut Writer<'_>, level: Level, target: &str, message: &str) -> fmt::Result {
    out.write_str(r#"{"timestamp":""#)?;
    SystemTime.format_time(out)?;
    let (target, message) = (Quoted(target), Quoted(&secrets::mask(message)));
    write!(out, r#"","level":"{level}","target":{target},"message":{message}"#)
}

/// Fields as the inside of an object, and the message apart from them.
struct Members {
    message: String,
    text: String,
}

impl Members {
    fn of(fields: impl RecordFields, earlier: String) -> Self {
        let mut members = Self { message: String::new(), text: earlier };
        fields.record(&mut members);
        members
    }

    fn add(&mut self, field: &Field, value: impl fmt::Display) {
        let comma = if self.text.is_empty() { "" } else { "," };
        let _ = write!(self.text, "{comma}{}:{value}", Quoted(field.name()));
    }
}

impl Visit for Members {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let text = format!("{value:?}");
        // Rust quotes most strings as JSON does.
        let unquoted = serde_json::from_str::<String>(&text).ok().filter(|_| field.name() != "message");
        self.record_str(field, &unquoted.unwrap_or(text));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => value.clone_into(&mut self.message),
            _ => self.add(field, Quoted(&secrets::mask(value))),
        }
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, Value::from(value));
    }
}

/// A JSON string. It escapes more than JSON asks, since some readers end a line at U+0085 or U+2028.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::from(self.0).to_string().chars().try_for_each(|character| {
            if is_unsafe(character) {
                write!(out, "\\u{:04x}", u32::from(character))
            } else {
                out.write_char(character)
            }
        })
    }
}
