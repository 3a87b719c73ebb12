//! A message as it reads with the edits that are stored beside it.

use amqp10_codec::{Header, MapRef, MapWriter, MessageView, PropertiesRef, ValueRef, descriptor};

use super::edits::{StoredEdits, is_removal, merged};

/// It reads in place, and copies nothing.
#[derive(Clone, Copy)]
pub struct Edited<'a> {
    message: MessageView<'a>,
    /// The older first.
    layers: [StoredEdits<'a>; 2],
}

/// What a link adds to a message on its way out. It is not stored.
#[derive(Default)]
pub struct Stamp<'a> {
    /// For this hop alone.
    pub delivery_annotations: &'a [(&'a str, ValueRef<'a>)],
    /// Message annotations. They replace any of the same name.
    pub annotations: &'a [(&'a str, ValueRef<'a>)],
    /// In place of the properties section.
    pub fields: Option<PropertiesRef<'a>>,
    /// Application properties. They replace any of the same name.
    pub properties: &'a [(&'a str, ValueRef<'a>)],
}

/// The newest value whose key passes, unless that is a removal.
fn find<'a>(maps: [Option<MapRef<'a>>; 3], is_key: impl Fn(&str) -> bool) -> Option<(&'a str, ValueRef<'a>)> {
    let entries = maps.into_iter().rev().flatten().flat_map(|map| map.iter());
    let mut named = entries.filter_map(|(key, value)| Some((key.as_str()?, value)));
    named.find(|(key, _)| is_key(key)).filter(|(_, value)| !is_removal(*value))
}

impl<'a> Edited<'a> {
    pub(crate) fn new(message: MessageView<'a>, edits: [&'a [u8]; 2]) -> Self {
        Self { message, layers: edits.map(StoredEdits::read) }
    }

    /// The message as it was sent. That of a large one ends before its body.
    pub fn original(&self) -> &MessageView<'a> {
        &self.message
    }

    fn annotations(&self) -> [Option<MapRef<'a>>; 3] {
        [self.message.message_annotations(), self.layers[0].annotations, self.layers[1].annotations]
    }

    fn application_properties(&self) -> [Option<MapRef<'a>>; 3] {
        [self.message.application_properties(), self.layers[0].properties, self.layers[1].properties]
    }

    /// A message annotation.
    pub fn annotation(&self, key: &str) -> Option<ValueRef<'a>> {
        find(self.annotations(), |it| it == key).map(|(_, value)| value)
    }

    /// A message annotation that the node or a consumer has added, and not the sender.
    pub fn added_annotation(&self, key: &str) -> Option<ValueRef<'a>> {
        find([None, self.layers[0].annotations, self.layers[1].annotations], |it| it == key)
            .map(|(_, value)| value)
    }

    /// An application property.
    pub fn property(&self, name: &str) -> Option<ValueRef<'a>> {
        self.find_property(|it| it == name).map(|(_, value)| value)
    }

    /// An application property whose name passes, and that name.
    pub fn find_property(&self, is_name: impl Fn(&str) -> bool) -> Option<(&'a str, ValueRef<'a>)> {
        find(self.application_properties(), is_name)
    }

    /// The application properties, among them those that an edit has replaced or removed.
    pub(crate) fn every_property(&self) -> impl Iterator<Item = (&'a str, ValueRef<'a>)> {
        let entries = self.application_properties().into_iter().flatten().flat_map(|map| map.iter());
        entries.filter_map(|(key, value)| Some((key.as_str()?, value)))
    }

    fn has_edited_fields(&self) -> bool {
        self.layers.iter().any(|layer| layer.fields.is_some())
    }

    /// The properties section.
    pub fn fields(&self) -> PropertiesRef<'a> {
        let mut fields = self.message.properties();
        for (name, value) in self.layers.iter().filter_map(|layer| layer.fields).flatten() {
            let (id, text) = (Some(value).filter(|it| !it.is_null() && !is_removal(*it)), value.as_str());
            match name.as_str().unwrap_or_default() {
                "message-id" => fields.message_id = id,
                "correlation-id" => fields.correlation_id = id,
                "to" => fields.to = text,
                "subject" => fields.subject = text,
                "reply-to" => fields.reply_to = text,
                "content-type" => fields.content_type = text,
                "group-id" => fields.group_id = text,
                "reply-to-group-id" => fields.reply_to_group_id = text,
                _ => {}
            }
        }
        fields
    }

    /// Its `group-id`.
    pub fn group_id(&self) -> Option<&'a str> {
        if self.has_edited_fields() { self.fields().group_id } else { self.message.group_id() }
    }

    /// Writes to `head` as much of the message as differs from the original, and returns the rest.
    pub fn encode(&self, header: &Header, stamp: &Stamp<'_>, head: &mut Vec<u8>) -> &'a [u8] {
        let (bytes, layout) = (self.message.as_bytes(), self.message.layout());
        let mut rest = layout.message_annotations as usize;
        let mut replace = |head: &mut Vec<u8>, start: u32, end: u32| {
            head.extend_from_slice(&bytes[rest..start as usize]);
            rest = end as usize;
        };
        header.encode(head);
        if !stamp.delivery_annotations.is_empty() {
            write_map(head, descriptor::DELIVERY_ANNOTATIONS, [None; 3], stamp.delivery_annotations);
        }
        if !stamp.annotations.is_empty() || self.layers.iter().any(|layer| layer.annotations.is_some()) {
            replace(head, layout.message_annotations, layout.properties);
            write_map(head, descriptor::MESSAGE_ANNOTATIONS, self.annotations(), stamp.annotations);
        }
        if let Some(fields) = stamp.fields.or_else(|| self.has_edited_fields().then(|| self.fields())) {
            replace(head, layout.properties, layout.application_properties);
            fields.encode(head);
        }
        if !stamp.properties.is_empty() || self.layers.iter().any(|layer| layer.properties.is_some()) {
            replace(head, layout.application_properties, layout.body);
            write_map(
                head,
                descriptor::APPLICATION_PROPERTIES,
                self.application_properties(),
                stamp.properties,
            );
        }
        &bytes[rest..]
    }
}

fn write_map<'a>(
    out: &mut Vec<u8>,
    section: u64,
    maps: [Option<MapRef<'a>>; 3],
    stamped: &[(&'a str, ValueRef<'a>)],
) {
    let key = if section == descriptor::APPLICATION_PROPERTIES { ValueRef::String } else { ValueRef::Symbol };
    let stamped = stamped.iter().map(|(name, value)| (key(name), *value));
    let mut map = MapWriter::described(out, section);
    let write = |(key, value)| _ = map.entry(key, value);
    if maps.iter().all(Option::is_none) {
        stamped.for_each(write);
    } else {
        merged(&maps, stamped).filter(|(_, value)| !is_removal(*value)).for_each(write);
    }
}
