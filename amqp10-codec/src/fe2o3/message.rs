//! Messages and their sections.

use fe2o3_amqp_types::messaging::annotations::OwnedKey;
use fe2o3_amqp_types::messaging::{self as theirs, AmqpSequence, AmqpValue, Data, MessageId};
use fe2o3_amqp_types::primitives::{self, SimpleValue};

use super::convert::{Convert, conversions, convert_all, convert_map, public_conversions, same_fields};
use super::{ConversionError, Result};
use crate::{Annotations, Body, Fields, Header, Message, Properties, Value};

type AnyBody = theirs::Body<primitives::Value>;

public_conversions! {
    Message => theirs::Message<AnyBody>, |message| theirs::Message {
        header: unless_default(message.header).map(Into::into),
        delivery_annotations: section(message.delivery_annotations, theirs::DeliveryAnnotations)?,
        message_annotations: section(message.message_annotations, theirs::MessageAnnotations)?,
        properties: unless_default(message.properties).convert()?,
        application_properties: unless_default(message.application_properties).convert()?,
        body: message.body.convert()?,
        footer: section(message.footer, theirs::Footer)?,
    };
    theirs::Message<AnyBody> => Message, |message| Message {
        header: message.header.map(Into::into).unwrap_or_default(),
        delivery_annotations: message.delivery_annotations.unwrap_or_default().0.convert()?,
        message_annotations: message.message_annotations.unwrap_or_default().0.convert()?,
        properties: message.properties.unwrap_or_default().convert()?,
        application_properties: message.application_properties.unwrap_or_default().convert()?,
        body: message.body.convert()?,
        footer: message.footer.unwrap_or_default().0.convert()?,
    };
    Body => AnyBody, |body| match body {
        Body::Empty => AnyBody::Empty,
        Body::Data(sections) => AnyBody::Data(convert_all(sections)?.into()),
        Body::Sequence(sections) => AnyBody::Sequence(convert_all(sections)?.into()),
        Body::Value(value) => AnyBody::Value(AmqpValue(value.convert()?)),
    };
    AnyBody => Body, |body| match body {
        AnyBody::Empty => Body::Empty,
        AnyBody::Data(sections) => Body::Data(convert_all(sections)?),
        AnyBody::Sequence(sections) => Body::Sequence(convert_all(sections)?),
        AnyBody::Value(AmqpValue(value)) => Body::Value(value.convert()?),
    };
    Annotations => theirs::Annotations, |annotations| convert_map(annotations.0)?;
    theirs::Annotations => Annotations, |annotations| Annotations(convert_all(annotations)?);
    Fields => theirs::ApplicationProperties, |fields| theirs::ApplicationProperties(convert_map(fields)?);
    theirs::ApplicationProperties => Fields, |section| Fields::from_distinct(convert_all(section.0)?);
}

same_fields! {
    Properties <=> theirs::Properties: message_id, user_id, to, subject, reply_to, correlation_id,
    content_type, content_encoding, absolute_expiry_time, creation_time, group_id, group_sequence,
    reply_to_group_id
}

conversions! {
    Vec<u8> => Data, |bytes| Data(bytes.into());
    Data => Vec<u8>, |data| data.0.into_vec();
    Vec<Value> => AmqpSequence<primitives::Value>, |items| AmqpSequence(convert_all(items)?);
    AmqpSequence<primitives::Value> => Vec<Value>, |sequence| convert_all(sequence.0)?;
    Value => SimpleValue, |value| primitives::Value::try_from(value)?
        .try_into()
        .map_err(|_| ConversionError("an application property that is a list, map or array"))?;
    SimpleValue => Value, |value| primitives::Value::from(value).convert()?;
    Value => OwnedKey, |key| match key {
        Value::Symbol(name) | Value::String(name) => OwnedKey::Symbol(name.into()),
        Value::Ulong(code) => OwnedKey::Ulong(code),
        _ => return Err(ConversionError("an annotation key that is neither a symbol nor a ulong")),
    };
    OwnedKey => Value, |key| match key {
        OwnedKey::Symbol(name) => Value::Symbol(name.0),
        OwnedKey::Ulong(code) => Value::Ulong(code),
    };
    Value => MessageId, |id| match id {
        Value::Ulong(number) => MessageId::Ulong(number),
        Value::Uuid(bytes) => MessageId::Uuid(bytes.into()),
        Value::Binary(bytes) => MessageId::Binary(bytes.into()),
        Value::String(text) => MessageId::String(text),
        _ => return Err(ConversionError("a message id that is not a ulong, uuid, binary or string")),
    };
    MessageId => Value, |id| match id {
        MessageId::Ulong(number) => Value::Ulong(number),
        MessageId::Uuid(uuid) => Value::Uuid(uuid.into_inner()),
        MessageId::Binary(bytes) => Value::Binary(bytes.into_vec()),
        MessageId::String(text) => Value::String(text),
    };
}

impl From<Header> for theirs::Header {
    fn from(Header { durable, priority, ttl, first_acquirer, delivery_count }: Header) -> Self {
        Self { durable, priority: theirs::Priority(priority), ttl, first_acquirer, delivery_count }
    }
}

impl From<theirs::Header> for Header {
    fn from(header: theirs::Header) -> Self {
        let theirs::Header { durable, priority, ttl, first_acquirer, delivery_count } = header;
        Self { durable, priority: priority.0, ttl, first_acquirer, delivery_count }
    }
}

fn unless_default<T: Default + PartialEq>(section: T) -> Option<T> {
    (section != T::default()).then_some(section)
}

fn section<T>(annotations: Annotations, wrap: fn(theirs::Annotations) -> T) -> Result<Option<T>> {
    unless_default(annotations).map(|annotations| annotations.convert().map(wrap)).transpose()
}
