//! The JMS headers of an AMQP message, with the values that a Qpid JMS consumer would see.

use std::borrow::Cow;

use amqp10_codec::ValueRef;

use super::scalar::Scalar;
use super::subject::Subject;

const HIGHEST_PRIORITY: u8 = 9;
const DELIVERY_TIME: &str = "x-opt-delivery-time";
/// What follows `ID:AMQP_` in the spelling of an id. A string that looks like one must be marked.
const ID_TYPES: [&str; 5] = ["UUID:", "ULONG:", "BINARY:", "STRING:", "NO_PREFIX:"];

#[derive(Clone, Copy)]
pub(super) enum JmsHeader {
    CorrelationId,
    DeliveryCount,
    DeliveryMode,
    DeliveryTime,
    Expiration,
    GroupId,
    GroupSequence,
    MessageId,
    Priority,
    Redelivered,
    Timestamp,
    Type,
    UserId,
}

impl JmsHeader {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "JMSCorrelationID" => Self::CorrelationId,
            "JMSDeliveryMode" => Self::DeliveryMode,
            "JMSDeliveryTime" => Self::DeliveryTime,
            "JMSExpiration" => Self::Expiration,
            "JMSMessageID" => Self::MessageId,
            "JMSPriority" => Self::Priority,
            "JMSRedelivered" => Self::Redelivered,
            "JMSTimestamp" => Self::Timestamp,
            "JMSType" => Self::Type,
            "JMSXDeliveryCount" => Self::DeliveryCount,
            "JMSXGroupID" => Self::GroupId,
            "JMSXGroupSeq" => Self::GroupSequence,
            "JMSXUserID" => Self::UserId,
            _ => return None,
        })
    }

    pub(super) fn read<'a>(self, subject: &'a Subject<'_>) -> Scalar<'a> {
        let text = |text: Option<&'a str>| text.map_or(Scalar::Null, Scalar::text);
        match self {
            Self::CorrelationId => text(subject.jms_correlation_id()),
            Self::DeliveryCount => Scalar::exact(u64::from(subject.delivery_count()) + 1),
            Self::DeliveryMode if subject.header().durable => Scalar::text("PERSISTENT"),
            Self::DeliveryMode => Scalar::text("NON_PERSISTENT"),
            // A message with no delay was due when it was sent.
            Self::DeliveryTime => {
                subject.annotation(DELIVERY_TIME).map_or_else(|| Self::Timestamp.read(subject), Scalar::from)
            }
            Self::Expiration => Scalar::exact(subject.properties().absolute_expiry_time.unwrap_or(0)),
            Self::GroupId => text(subject.properties().group_id),
            Self::GroupSequence => subject.properties().group_sequence.map_or(Scalar::Null, Scalar::exact),
            Self::MessageId => text(subject.jms_message_id()),
            Self::Priority => Scalar::exact(subject.header().priority.min(HIGHEST_PRIORITY)),
            Self::Redelivered => Scalar::Bool(subject.delivery_count() > 0),
            Self::Timestamp => Scalar::exact(subject.properties().creation_time.unwrap_or(0)),
            Self::Type => text(subject.properties().subject),
            Self::UserId => subject
                .properties()
                .user_id
                .map_or(Scalar::Null, |id| str::from_utf8(id).map_or(Scalar::Other, Scalar::text)),
        }
    }
}

/// A message-id as JMS spells it. One that a JMS client made by default is not copied.
pub(super) fn message_id(id: ValueRef<'_>) -> Option<Cow<'_, str>> {
    match id.as_str() {
        Some(text) if !text.starts_with("ID:") => Some(format!("ID:AMQP_NO_PREFIX:{text}").into()),
        _ => correlation_id(id),
    }
}

/// A correlation-id as JMS spells it, unless it has a type that no id may have.
pub(super) fn correlation_id(id: ValueRef<'_>) -> Option<Cow<'_, str>> {
    let spelled = match id {
        ValueRef::String(text) | ValueRef::Symbol(text) => match text.strip_prefix("ID:AMQP_") {
            Some(rest) if ID_TYPES.iter().any(|name| rest.starts_with(name)) => {
                format!("ID:AMQP_STRING:{text}")
            }
            _ => return Some(text.into()),
        },
        ValueRef::Ulong(number) => format!("ID:AMQP_ULONG:{number}"),
        ValueRef::Uuid(bytes) => {
            let hex = format!("{:032x}", u128::from_be_bytes(bytes));
            let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| &hex[digits]);
            format!("ID:AMQP_UUID:{}", groups.join("-"))
        }
        ValueRef::Binary(bytes) => {
            let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
            let digits = nibbles.map(|nibble| char::from(b"0123456789ABCDEF"[usize::from(nibble)]));
            "ID:AMQP_BINARY:".chars().chain(digits).collect()
        }
        _ => return None,
    };
    Some(spelled.into())
}
