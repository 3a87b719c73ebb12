//! The properties that a Service Bus rule can name, and how each is read.

use amqp10_codec::ValueRef;

use super::types::{scalar, spelled};
use crate::filter::error::excerpt;
use crate::filter::evaluate::{Evaluated, Scope};
use crate::filter::scalar::{Scalar, TICKS_PER_MILLISECOND};
use crate::filter::subject::Subject;

pub(super) const PARTITION_KEY: &str = "x-opt-partition-key";
const SCHEDULED_TIME: &str = "x-opt-scheduled-enqueue-time";

const SYSTEM_NAMES: [(&str, System); 15] = [
    ("MessageId", System::MessageId),
    ("CorrelationId", System::CorrelationId),
    ("To", System::To),
    ("ReplyTo", System::ReplyTo),
    ("Label", System::Label),
    ("SessionId", System::SessionId),
    ("ReplyToSessionId", System::ReplyToSessionId),
    ("ContentType", System::ContentType),
    ("PartitionKey", System::PartitionKey),
    ("TimeToLive", System::TimeToLive),
    ("EnqueuedTimeUtc", System::EnqueuedTime),
    ("ScheduledEnqueueTimeUtc", System::ScheduledTime),
    ("SequenceNumber", System::SequenceNumber),
    ("DeliveryCount", System::DeliveryCount),
    ("Size", System::Size),
];

pub(in crate::filter) enum Name {
    /// The application property of this name or, failing that, one that differs only in case.
    User(Box<str>),
    System(System),
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::filter) enum System {
    MessageId,
    CorrelationId,
    To,
    ReplyTo,
    Label,
    SessionId,
    ReplyToSessionId,
    ContentType,
    PartitionKey,
    TimeToLive,
    EnqueuedTime,
    ScheduledTime,
    SequenceNumber,
    DeliveryCount,
    Size,
}

/// What an action has done so far. Each property is there once, and `None` has removed it.
#[derive(Default)]
pub(in crate::filter) struct Changes {
    /// The values are encoded, so that they read like the message's own.
    pub(super) properties: Vec<(String, Option<Vec<u8>>)>,
    /// By [`System::key`].
    pub(super) system: Vec<(&'static str, Option<String>)>,
}

impl Changes {
    pub(in crate::filter) const NONE: &Self = &Self { properties: Vec::new(), system: Vec::new() };
}

impl Name {
    /// What the argument of `property()` names. It may start with a scope.
    pub(in crate::filter) fn computed(text: &str) -> Evaluated<Self> {
        Ok(match text.split_once('.') {
            Some((scope, name)) if scope.eq_ignore_ascii_case("sys") => {
                Self::System(System::named(name).map_err(|_| "property() names no system property")?)
            }
            Some((scope, name)) if scope.eq_ignore_ascii_case("user") => Self::User(name.into()),
            _ => Self::User(text.into()),
        })
    }

    pub(in crate::filter) fn read<'a>(&self, scope: Scope<'a, '_>) -> Scalar<'a> {
        match self {
            Self::User(name) => find(name, scope).map_or(Scalar::Null, |(_, value)| scalar(value)),
            Self::System(system) => match scope.changes.system.iter().find(|it| Some(it.0) == system.key()) {
                Some((_, text)) => text.as_deref().map_or(Scalar::Unset, Scalar::text),
                None => system.read(scope.subject),
            },
        }
    }

    pub(in crate::filter) fn exists(&self, scope: Scope<'_, '_>) -> bool {
        match self {
            Self::User(name) => find(name, scope).is_some(),
            Self::System(_) => !matches!(self.read(scope), Scalar::Unset),
        }
    }
}

/// The application property that `name` reads, with its own spelling.
pub(super) fn find<'a>(name: &str, scope: Scope<'a, '_>) -> Option<(&'a str, ValueRef<'a>)> {
    let changed = &scope.changes.properties;
    let first = |is_name: &dyn Fn(&str) -> bool| {
        let mut set = changed.iter().filter(|(key, _)| is_name(key));
        let is_untouched = |key: &str| is_name(key) && changed.iter().all(|it| it.0 != key);
        set.find_map(|(key, bytes)| Some((key.as_str(), ValueRef::decode(bytes.as_ref()?).ok()?)))
            .or_else(|| scope.subject.message().find_property(is_untouched))
    };
    first(&|key| key == name).or_else(|| first(&|key| is_same_name(key, name)))
}

fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

impl System {
    pub(super) fn named(name: &str) -> Result<Self, String> {
        let found = SYSTEM_NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|&(_, system)| system).ok_or_else(|| {
            let known = SYSTEM_NAMES.map(|(known, _)| known).join(", ");
            format!("{} is not a system property; they are {known}", excerpt(name))
        })
    }

    /// Its name in `Edits`, if an action may change it.
    pub(super) fn key(self) -> Option<&'static str> {
        Some(match self {
            Self::MessageId => "message-id",
            Self::CorrelationId => "correlation-id",
            Self::To => "to",
            Self::ReplyTo => "reply-to",
            Self::Label => "subject",
            Self::SessionId => "group-id",
            Self::ReplyToSessionId => "reply-to-group-id",
            Self::ContentType => "content-type",
            Self::PartitionKey => PARTITION_KEY,
            Self::TimeToLive
            | Self::EnqueuedTime
            | Self::ScheduledTime
            | Self::SequenceNumber
            | Self::DeliveryCount
            | Self::Size => return None,
        })
    }

    fn read<'a>(self, subject: &'a Subject<'_>) -> Scalar<'a> {
        let facts = subject.facts();
        let value = match self {
            Self::MessageId => subject.properties().message_id.map(id),
            Self::CorrelationId => subject.properties().correlation_id.map(id),
            Self::To => subject.properties().to.map(Scalar::text),
            Self::ReplyTo => subject.properties().reply_to.map(Scalar::text),
            Self::Label => subject.properties().subject.map(Scalar::text),
            Self::SessionId => subject.properties().group_id.map(Scalar::text),
            Self::ReplyToSessionId => subject.properties().reply_to_group_id.map(Scalar::text),
            Self::ContentType => subject.properties().content_type.map(Scalar::text),
            Self::PartitionKey => subject.annotation(PARTITION_KEY).map(scalar),
            Self::TimeToLive => {
                let life = facts.expires.map(|expires| expires.0.saturating_sub(facts.enqueued.0));
                let millis = life.or_else(|| subject.header().ttl.map(u64::from));
                millis.map(|millis| Scalar::Span(i128::from(millis) * TICKS_PER_MILLISECOND))
            }
            Self::EnqueuedTime => Some(Scalar::time(facts.enqueued.0)),
            // The Python SDK sends it as a long when it sends a message again.
            Self::ScheduledTime => subject
                .annotation(SCHEDULED_TIME)
                .and_then(|it| it.as_timestamp().or(it.as_i64()))
                .map(Scalar::time),
            Self::SequenceNumber => facts.sequence.map(Scalar::exact),
            Self::DeliveryCount => Some(Scalar::exact(subject.delivery_count())),
            Self::Size => Some(Scalar::exact(facts.size)),
        };
        value.unwrap_or(Scalar::Unset)
    }
}

/// Service Bus has only strings for ids, so a uuid or a number reads as one.
fn id(id: ValueRef<'_>) -> Scalar<'_> {
    match scalar(id) {
        text @ Scalar::Text(_) => text,
        other => spelled(&other).map_or(other, |text| Scalar::Text(text.into())),
    }
}
