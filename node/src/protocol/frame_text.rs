//! A frame as one line: the fields that are set, under the standard's names.
//!
//! It gives only the size of what an application may have put data or secrets in: the payload, text in
//! properties and annotations, and a consumer's reason for a rejection.

use std::fmt::{self, Write};

use amqp10_codec::{DescribedRef, Frame, MapRef, Performative, Role, ValueRef, descriptor};

const MOST_LINE_BYTES: usize = 1024;
const MOST_TEXT_BYTES: usize = 200;
/// That of a delivery tag (§2.8.7).
const MOST_BINARY_BYTES: usize = 32;

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Direction {
    In,
    Out,
}

pub(super) fn describe(direction: Direction, frame: &Frame<'_>) -> String {
    let mut line = Line { text: String::new(), hides_descriptions: false };
    if line.frame(direction, frame).is_err() {
        line.text.push('…');
    }
    line.text
}

/// Writing fails once it is full, which ends the walk through a frame however many values that has.
struct Line {
    text: String,
    hides_descriptions: bool,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fitting = &text[..text.floor_char_boundary(MOST_LINE_BYTES - self.text.len())];
        self.text.push_str(fitting);
        if fitting.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

impl Line {
    fn frame(&mut self, direction: Direction, frame: &Frame<'_>) -> fmt::Result {
        write!(self, "{} [{}] ", if direction == Direction::In { "<-" } else { "->" }, frame.channel)?;
        if frame.body.is_empty() {
            return self.write_str("heartbeat");
        }
        // In a frame that does not decode, any byte may be of the payload.
        let decoded = Performative::decode(frame.body).and_then(|(performative, payload)| {
            Ok((performative, ValueRef::decode(&frame.body[..frame.body.len() - payload.len()])?, payload))
        });
        let Ok((performative, value, payload)) = decoded else {
            return write!(self, "undecodable ({} bytes)", frame.size);
        };
        self.hides_descriptions = matches!(&performative, Performative::Disposition(disposition)
            if (direction, disposition.role) != (Direction::Out, Role::Receiver));
        self.value(value, false)?;
        if let Performative::Transfer(_) = performative {
            write!(self, " payload={}", payload.len())?;
        }
        Ok(())
    }

    /// The decoder has bounded its nesting.
    fn value(&mut self, value: ValueRef<'_>, is_hidden: bool) -> fmt::Result {
        match value {
            ValueRef::String(text) | ValueRef::Symbol(text) if is_hidden => self.size(text.len()),
            ValueRef::Binary(bytes) if is_hidden || bytes.len() > MOST_BINARY_BYTES => self.size(bytes.len()),
            ValueRef::String(text) | ValueRef::Symbol(text) => self.quoted(text),
            ValueRef::Binary(bytes) => self.hex(bytes),
            ValueRef::Null => self.write_str("null"),
            ValueRef::Bool(flag) => write!(self, "{flag}"),
            ValueRef::List(list) => self.items(list.iter(), is_hidden),
            ValueRef::Array(array) => self.items(array.iter(), is_hidden),
            ValueRef::Map(map) => self.map(map, is_hidden),
            ValueRef::Described(described) => self.described(described, is_hidden),
            _ => match (value.as_u64(), value.as_i64()) {
                (Some(number), _) => write!(self, "{number}"),
                (_, Some(number)) => write!(self, "{number}"),
                _ => write!(self, "{value:?}"),
            },
        }
    }

    fn size(&mut self, size: usize) -> fmt::Result {
        write!(self, "({size} bytes)")
    }

    fn quoted(&mut self, text: &str) -> fmt::Result {
        let shown = &text[..text.floor_char_boundary(MOST_TEXT_BYTES)];
        write!(self, "{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
    }

    fn hex(&mut self, bytes: &[u8]) -> fmt::Result {
        self.write_str("0x")?;
        bytes.iter().try_for_each(|byte| write!(self, "{byte:02x}"))
    }

    fn items<'a>(&mut self, items: impl Iterator<Item = ValueRef<'a>>, is_hidden: bool) -> fmt::Result {
        self.write_char('[')?;
        for (index, item) in items.enumerate() {
            self.write_str(if index > 0 { ", " } else { "" })?;
            self.value(item, is_hidden)?;
        }
        self.write_char(']')
    }

    fn map(&mut self, map: MapRef<'_>, hides_values: bool) -> fmt::Result {
        self.write_char('{')?;
        for (index, (key, value)) in map.iter().enumerate() {
            self.write_str(if index > 0 { ", " } else { "" })?;
            self.value(key, hides_values && key.as_str().is_none())?;
            self.write_str(": ")?;
            self.value(value, hides_values)?;
        }
        self.write_char('}')
    }

    fn described(&mut self, described: DescribedRef<'_>, is_hidden: bool) -> fmt::Result {
        let known = described.code().and_then(composite).zip(described.value().as_list());
        let Some(((name, fields), values)) = known else {
            // Its value could be a section of a message that has gone astray.
            return match described.code() {
                Some(code) => write!(self, "described({code:#x})"),
                None => self.write_str("described"),
            };
        };
        self.write_str(name)?;
        let mut separator = '(';
        for (field, value) in fields.split(' ').zip(values.iter()) {
            let is_unset_flag = value.as_bool() == Some(false) && !matches!(field, "role" | "settled");
            if field.is_empty() || value.is_null() || is_unset_flag {
                continue;
            }
            write!(self, "{}{field}=", std::mem::replace(&mut separator, ' '))?;
            match (field, value) {
                ("role", ValueRef::Bool(is_receiver)) => {
                    self.write_str(if is_receiver { "receiver" } else { "sender" })?;
                }
                ("filter", ValueRef::Map(filters)) => self.filters(filters, is_hidden)?,
                (_, ValueRef::Map(map)) => self.map(map, true)?,
                ("description", _) => self.value(value, is_hidden || self.hides_descriptions)?,
                _ => self.value(value, is_hidden)?,
            }
        }
        if separator == '(' { Ok(()) } else { self.write_char(')') }
    }

    /// A filter's name says what it is, so its descriptor is left out.
    fn filters(&mut self, filters: MapRef<'_>, is_hidden: bool) -> fmt::Result {
        self.write_char('{')?;
        for (index, (name, filter)) in filters.iter().enumerate() {
            self.write_str(if index > 0 { ", " } else { "" })?;
            self.value(name, is_hidden)?;
            self.write_str(": ")?;
            self.value(filter.as_described().map_or(filter, |filter| filter.value()), is_hidden)?;
        }
        self.write_char('}')
    }
}

/// The name of a composite type, and those of its fields.
fn composite(code: u64) -> Option<(&'static str, &'static str)> {
    Some(match code {
        descriptor::OPEN => (
            "open",
            "container-id hostname max-frame-size channel-max idle-time-out outgoing-locales \
             incoming-locales offered-capabilities desired-capabilities properties",
        ),
        descriptor::BEGIN => (
            "begin",
            "remote-channel next-outgoing-id incoming-window outgoing-window handle-max \
             offered-capabilities desired-capabilities properties",
        ),
        descriptor::ATTACH => (
            "attach",
            "name handle role snd-settle-mode rcv-settle-mode source target unsettled incomplete-unsettled \
             initial-delivery-count max-message-size offered-capabilities desired-capabilities properties",
        ),
        descriptor::FLOW => (
            "flow",
            "next-incoming-id incoming-window next-outgoing-id outgoing-window handle delivery-count \
             link-credit available drain echo properties",
        ),
        descriptor::TRANSFER => (
            "transfer",
            "handle delivery-id delivery-tag message-format settled more rcv-settle-mode state resume \
             aborted batchable",
        ),
        descriptor::DISPOSITION => ("disposition", "role first last settled state batchable"),
        descriptor::DETACH => ("detach", "handle closed error"),
        descriptor::END => ("end", "error"),
        descriptor::CLOSE => ("close", "error"),
        descriptor::ERROR => ("error", "condition description info"),
        descriptor::RECEIVED => ("received", "section-number section-offset"),
        descriptor::ACCEPTED => ("accepted", ""),
        descriptor::REJECTED => ("rejected", "error"),
        descriptor::RELEASED => ("released", ""),
        descriptor::MODIFIED => ("modified", "delivery-failed undeliverable-here message-annotations"),
        descriptor::SOURCE => (
            "source",
            "address durable expiry-policy timeout dynamic dynamic-node-properties distribution-mode filter \
             default-outcome outcomes capabilities",
        ),
        descriptor::TARGET => {
            ("target", "address durable expiry-policy timeout dynamic dynamic-node-properties capabilities")
        }
        descriptor::COORDINATOR => ("coordinator", "capabilities"),
        descriptor::DECLARED => ("declared", "txn-id"),
        descriptor::TRANSACTIONAL_STATE => ("transactional-state", "txn-id outcome"),
        _ => return None,
    })
}
