//! The parts of a message that RabbitMQ's filters can name, and how each is read.

use amqp10_codec::{PropertiesRef, ValueRef};

use crate::filter::error::excerpt;
use crate::filter::scalar::Scalar;
use crate::filter::subject::Subject;

type ReadField = for<'a> fn(&PropertiesRef<'a>) -> Option<ValueRef<'a>>;

const FIELDS: [(&str, ReadField); 13] = [
    ("message-id", |it| it.message_id),
    ("user-id", |it| it.user_id.map(ValueRef::Binary)),
    ("to", |it| it.to.map(ValueRef::String)),
    ("subject", |it| it.subject.map(ValueRef::String)),
    ("reply-to", |it| it.reply_to.map(ValueRef::String)),
    ("correlation-id", |it| it.correlation_id),
    ("content-type", |it| it.content_type.map(ValueRef::Symbol)),
    ("content-encoding", |it| it.content_encoding.map(ValueRef::Symbol)),
    ("absolute-expiry-time", |it| it.absolute_expiry_time.map(ValueRef::Timestamp)),
    ("creation-time", |it| it.creation_time.map(ValueRef::Timestamp)),
    ("group-id", |it| it.group_id.map(ValueRef::String)),
    ("group-sequence", |it| it.group_sequence.map(ValueRef::Uint)),
    ("reply-to-group-id", |it| it.reply_to_group_id.map(ValueRef::String)),
];

pub(in crate::filter) enum Place {
    /// An application property.
    Property(Box<str>),
    /// An application property or, failing that, a message annotation.
    PropertyOrAnnotation(Box<str>),
    Annotation(&'static str),
    /// A field of the properties section.
    Field(ReadField),
    Priority,
}

impl Place {
    /// The field with this name, which has `separator` between its words.
    pub(super) fn field(name: &str, separator: &str) -> Result<Self, String> {
        let spelled = |known: &str| known.replace('-', separator);
        let found = FIELDS.iter().find(|(known, _)| spelled(known) == name);
        found.map(|&(_, read)| Self::Field(read)).ok_or_else(|| {
            let known = FIELDS.map(|(known, _)| spelled(known)).join(", ");
            format!("{} is not a field of the properties; they are {known}", excerpt(name))
        })
    }

    pub(in crate::filter) fn read<'a>(&self, subject: &Subject<'a>) -> Option<ValueRef<'a>> {
        match self {
            Self::Property(name) => subject.message().property(name),
            Self::PropertyOrAnnotation(name) => {
                subject.message().property(name).or_else(|| subject.annotation(name))
            }
            Self::Annotation(key) => subject.annotation(key),
            Self::Field(read) => read(subject.properties()),
            Self::Priority => Some(ValueRef::Ubyte(subject.header().priority)),
        }
    }
}

/// As a selector sees it, except that binary values and uuids are bytes that can be compared.
pub(in crate::filter) fn scalar(value: ValueRef<'_>) -> Scalar<'_> {
    match value {
        ValueRef::Binary(bytes) => Scalar::Binary(bytes.into()),
        ValueRef::Uuid(bytes) => Scalar::Uuid(bytes),
        _ => value.into(),
    }
}
