//! The start of a message, in memory that is bounded by what is read and what is asked for.

use amqp10_codec::{
    Annotations, Body, DecodeError, Limits, MapRef, Message, MessageView, PropertiesRef, Value, ValueRef,
    descriptor,
};

use super::salvage::{DESCRIBED, ELEMENT_BYTES, Salvage};

/// Outside the body, this many elements that take no bytes are shown. Ten bytes can claim 100,000.
const ZERO_WIDTH_ELEMENTS: usize = 256;

pub(super) struct Preview {
    /// The application properties. A `Message` takes them only in quadratic time.
    pub(super) properties: Vec<(String, Value)>,
    pub(super) rest: Message,
    pub(super) is_truncated: bool,
}

pub(super) fn read(encoded: &[u8], most_body_bytes: usize) -> Result<Preview, DecodeError> {
    let (head, mut rest) = encoded.split_at(head_length(encoded)?);
    let Preview { properties, rest: mut message, mut is_truncated } = read_head(&MessageView::parse(head)?);
    let mut body = Salvage::new(most_body_bytes);
    while !rest.is_empty() && !body.is_truncated {
        let Some((section, contents)) = section_start(rest) else {
            body.is_truncated = true;
            break;
        };
        rest = contents;
        if section == descriptor::FOOTER {
            let mut footer = all_of(rest.len().min(most_body_bytes));
            if let Some(Value::Map(entries)) = footer.value(&mut rest) {
                message.footer = Annotations(entries);
            }
            is_truncated |= footer.is_truncated;
        } else if let Some(value) = body.value(&mut rest) {
            append(&mut message.body, section, value);
        }
    }
    if let (true, Body::Data(sections)) = (body.is_truncated, &mut message.body) {
        sections.iter_mut().for_each(drop_half_character);
    }
    Ok(Preview { properties, rest: message, is_truncated: is_truncated || body.is_truncated })
}

fn head_length(encoded: &[u8]) -> Result<usize, DecodeError> {
    let mut rest = encoded;
    while let Some((descriptor::HEADER..descriptor::DATA, contents)) = section_start(rest) {
        rest = ValueRef::decode_prefix(contents, &Limits::DEFAULT)?.1;
    }
    Ok(encoded.len() - rest.len())
}

/// The descriptor of the section that `bytes` begin with, and what follows it.
fn section_start(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (name, rest) = ValueRef::decode_prefix(bytes.strip_prefix(&[DESCRIBED])?, &Limits::DEFAULT).ok()?;
    let section = name.as_u64().or_else(|| descriptor::from_symbol(name.as_str()?))?;
    (descriptor::HEADER..=descriptor::FOOTER).contains(&section).then_some((section, rest))
}

/// An allowance that covers whatever takes room in this many bytes.
fn all_of(length: usize) -> Salvage {
    Salvage::new(length.saturating_add(ZERO_WIDTH_ELEMENTS).saturating_mul(ELEMENT_BYTES))
}

fn read_head(view: &MessageView<'_>) -> Preview {
    let mut salvage = all_of(view.as_bytes().len());
    let mut is_truncated = false;
    let mut own = |value: ValueRef<'_>| {
        let mut encoded = Vec::new();
        value.encode(&mut encoded);
        let value = salvage.value(&mut &encoded[..]);
        is_truncated |= std::mem::take(&mut salvage.is_truncated);
        value
    };
    let borrowed = view.properties();
    let mut properties = PropertiesRef { message_id: None, correlation_id: None, ..borrowed }.to_owned();
    properties.message_id = borrowed.message_id.and_then(&mut own);
    properties.correlation_id = borrowed.correlation_id.and_then(&mut own);
    let mut entries = |map: Option<MapRef<'_>>| match map.map(ValueRef::Map).and_then(&mut own) {
        Some(Value::Map(entries)) => entries,
        _ => Vec::new(),
    };
    let application_properties = entries(view.application_properties())
        .into_iter()
        .filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value)))
        .collect();
    let message_annotations = Annotations(entries(view.message_annotations()));
    let rest = Message { header: view.header(), message_annotations, properties, ..Message::default() };
    Preview { properties: application_properties, rest, is_truncated }
}

/// Sections are joined, so that a great many empty ones take no memory.
fn append(body: &mut Body, section: u64, value: Value) {
    let (bytes, items) = (value.as_bytes().unwrap_or_default(), value.as_slice().unwrap_or_default());
    match (section, &mut *body) {
        (descriptor::DATA, Body::Data(joined)) => joined.iter_mut().for_each(|data| data.extend(bytes)),
        (descriptor::DATA, _) => *body = Body::data(bytes),
        (descriptor::AMQP_SEQUENCE, Body::Sequence(joined)) => {
            joined.iter_mut().for_each(|list| list.extend_from_slice(items));
        }
        (descriptor::AMQP_SEQUENCE, _) => *body = Body::Sequence(vec![items.to_vec()]),
        _ => *body = Body::Value(value),
    }
}

/// Text that was cut inside a character would otherwise be shown as base64.
fn drop_half_character(bytes: &mut Vec<u8>) {
    if let Err(error) = str::from_utf8(bytes)
        && error.error_len().is_none()
    {
        bytes.truncate(error.valid_up_to());
    }
}
