//! The properties section (§3.2.4), owned and borrowed.

use crate::composite::{CheckedText, CheckedValue, Timestamp};
use crate::decoder::Decoder;
use crate::encode::Symbol;
use crate::error::Result;
use crate::{ListWriter, Value, ValueRef, descriptor};

/// The standard properties of a message, owned.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Properties {
    /// Identifies the message: a ulong, uuid, binary or string, though any value is read.
    pub message_id: Option<Value>,
    /// Who produced the message.
    pub user_id: Option<Vec<u8>>,
    /// The node that the message is for.
    pub to: Option<String>,
    /// What the message is about.
    pub subject: Option<String>,
    /// The node that replies go to.
    pub reply_to: Option<String>,
    /// Ties the message to another, such as the request that it answers.
    pub correlation_id: Option<Value>,
    /// The MIME type of a body of data sections.
    pub content_type: Option<String>,
    /// How that body is encoded, such as `gzip`.
    pub content_encoding: Option<String>,
    /// When the message expires, in milliseconds since the Unix epoch.
    pub absolute_expiry_time: Option<i64>,
    /// When the message was made, in milliseconds since the Unix epoch.
    pub creation_time: Option<i64>,
    /// The group that the message belongs to.
    pub group_id: Option<String>,
    /// Its position in that group.
    pub group_sequence: Option<u32>,
    /// The group that replies belong to.
    pub reply_to_group_id: Option<String>,
}

impl Properties {
    /// Appends the whole section, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::PROPERTIES)
            .item(&self.message_id)
            .item(&self.user_id)
            .item(&self.to)
            .item(&self.subject)
            .item(&self.reply_to)
            .item(&self.correlation_id)
            .item(self.content_type.as_deref().map(Symbol))
            .item(self.content_encoding.as_deref().map(Symbol))
            .item(self.absolute_expiry_time.map(ValueRef::Timestamp))
            .item(self.creation_time.map(ValueRef::Timestamp))
            .item(&self.group_id)
            .item(self.group_sequence)
            .item(&self.reply_to_group_id);
    }
}

/// The standard properties of a message, borrowed from its encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PropertiesRef<'a> {
    /// Identifies the message: a ulong, uuid, binary or string, though any value is read.
    pub message_id: Option<ValueRef<'a>>,
    /// Who produced the message.
    pub user_id: Option<&'a [u8]>,
    /// The node that the message is for.
    pub to: Option<&'a str>,
    /// What the message is about.
    pub subject: Option<&'a str>,
    /// The node that replies go to.
    pub reply_to: Option<&'a str>,
    /// Ties the message to another, such as the request that it answers.
    pub correlation_id: Option<ValueRef<'a>>,
    /// The MIME type of a body of data sections.
    pub content_type: Option<&'a str>,
    /// How that body is encoded, such as `gzip`.
    pub content_encoding: Option<&'a str>,
    /// When the message expires, in milliseconds since the Unix epoch.
    pub absolute_expiry_time: Option<i64>,
    /// When the message was made, in milliseconds since the Unix epoch.
    pub creation_time: Option<i64>,
    /// The group that the message belongs to.
    pub group_id: Option<&'a str>,
    /// Its position in that group.
    pub group_sequence: Option<u32>,
    /// The group that replies belong to.
    pub reply_to_group_id: Option<&'a str>,
}

impl<'a> PropertiesRef<'a> {
    /// Copies the properties.
    pub fn to_owned(self) -> Properties {
        Properties {
            message_id: self.message_id.map(Value::from),
            user_id: self.user_id.map(Vec::from),
            to: self.to.map(String::from),
            subject: self.subject.map(String::from),
            reply_to: self.reply_to.map(String::from),
            correlation_id: self.correlation_id.map(Value::from),
            content_type: self.content_type.map(String::from),
            content_encoding: self.content_encoding.map(String::from),
            absolute_expiry_time: self.absolute_expiry_time,
            creation_time: self.creation_time,
            group_id: self.group_id.map(String::from),
            group_sequence: self.group_sequence,
            reply_to_group_id: self.reply_to_group_id.map(String::from),
        }
    }

    /// Appends the whole section, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::PROPERTIES)
            .item(self.message_id)
            .item(self.user_id)
            .item(self.to)
            .item(self.subject)
            .item(self.reply_to)
            .item(self.correlation_id)
            .item(self.content_type.map(Symbol))
            .item(self.content_encoding.map(Symbol))
            .item(self.absolute_expiry_time.map(ValueRef::Timestamp))
            .item(self.creation_time.map(ValueRef::Timestamp))
            .item(self.group_id)
            .item(self.group_sequence)
            .item(self.reply_to_group_id);
    }

    pub(super) fn read_fields(decoder: &mut Decoder<'a>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                message_id: fields.optional("properties.message-id")?,
                user_id: fields.optional("properties.user-id")?,
                to: fields.optional("properties.to")?,
                subject: fields.optional("properties.subject")?,
                reply_to: fields.optional("properties.reply-to")?,
                correlation_id: fields.optional("properties.correlation-id")?,
                content_type: fields.optional("properties.content-type")?,
                content_encoding: fields.optional("properties.content-encoding")?,
                absolute_expiry_time: fields
                    .optional("properties.absolute-expiry-time")?
                    .map(|Timestamp(millis)| millis),
                creation_time: fields.optional("properties.creation-time")?.map(|Timestamp(millis)| millis),
                group_id: fields.optional("properties.group-id")?,
                group_sequence: fields.optional("properties.group-sequence")?,
                reply_to_group_id: fields.optional("properties.reply-to-group-id")?,
            })
        })
    }

    /// Accepts what `read_fields` does, but builds nothing.
    #[inline]
    pub(super) fn check_fields(decoder: &mut Decoder<'_>) -> Result<()> {
        decoder.fields(|fields| {
            fields.optional::<CheckedValue>("properties.message-id")?;
            fields.optional::<&[u8]>("properties.user-id")?;
            fields.optional::<CheckedText>("properties.to")?;
            fields.optional::<CheckedText>("properties.subject")?;
            fields.optional::<CheckedText>("properties.reply-to")?;
            fields.optional::<CheckedValue>("properties.correlation-id")?;
            fields.optional::<CheckedText>("properties.content-type")?;
            fields.optional::<CheckedText>("properties.content-encoding")?;
            fields.optional::<Timestamp>("properties.absolute-expiry-time")?;
            fields.optional::<Timestamp>("properties.creation-time")?;
            fields.optional::<CheckedText>("properties.group-id")?;
            fields.optional::<u32>("properties.group-sequence")?;
            fields.optional::<CheckedText>("properties.reply-to-group-id")?;
            Ok(())
        })
    }
}
