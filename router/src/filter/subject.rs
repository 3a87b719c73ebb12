//! A message as filters see it: its fields read in place, under any edits stored beside it.

use std::borrow::Cow;
use std::cell::OnceCell;

use amqp10_codec::{Header, MapRef, MessageView, PropertiesRef, ValueRef};

use super::jms::{self, JmsHeader};
use super::scalar::Scalar;

/// What a name in a filter stands for.
pub(super) enum Field {
    /// The application property with exactly this name.
    Property(Box<str>),
    Jms(JmsHeader),
}

/// One message, to be shown to many filters. What is costly to read is read once, when first needed.
pub(crate) struct Subject<'a> {
    message: MessageView<'a>,
    failures: u32,
    annotation_edits: Layers<'a>,
    property_edits: Layers<'a>,
    header: OnceCell<Header>,
    properties: OnceCell<PropertiesRef<'a>>,
    application_properties: OnceCell<Option<MapRef<'a>>>,
    jms_message_id: OnceCell<Option<Cow<'a, str>>>,
    jms_correlation_id: OnceCell<Option<Cow<'a, str>>>,
}

/// Maps that lie over one of the message's own, newest first.
#[derive(Default)]
struct Layers<'a>([Option<MapRef<'a>>; 2]);

impl<'a> Layers<'a> {
    fn push(&mut self, map: Option<MapRef<'a>>) {
        if map.is_some() {
            debug_assert!(self.0[1].is_none(), "a message has at most two layers of edits");
            self.0 = [map, self.0[0]];
        }
    }

    fn get(&self, key: &str) -> Option<ValueRef<'a>> {
        self.0.iter().flatten().find_map(|map| map.get(key))
    }
}

impl<'a> Subject<'a> {
    pub(crate) fn new(message: MessageView<'a>) -> Self {
        Self {
            message,
            failures: 0,
            annotation_edits: Layers::default(),
            property_edits: Layers::default(),
            header: OnceCell::new(),
            properties: OnceCell::new(),
            application_properties: OnceCell::new(),
            jms_message_id: OnceCell::new(),
            jms_correlation_id: OnceCell::new(),
        }
    }

    /// Sets how many attempts to deliver it have failed here.
    pub(crate) fn with_failures(mut self, failures: u32) -> Self {
        self.failures = failures;
        self
    }

    /// Lays message annotations and application properties over those so far. Call it at most twice.
    pub(crate) fn with_edits(
        mut self,
        annotations: Option<MapRef<'a>>,
        properties: Option<MapRef<'a>>,
    ) -> Self {
        self.annotation_edits.push(annotations);
        self.property_edits.push(properties);
        self
    }

    pub(super) fn read(&self, field: &Field) -> Scalar<'_> {
        match field {
            Field::Property(name) => self.property(name).map_or(Scalar::Null, Scalar::from),
            Field::Jms(header) => header.read(self),
        }
    }

    pub(super) fn header(&self) -> &Header {
        self.header.get_or_init(|| self.message.header())
    }

    pub(super) fn properties(&self) -> &PropertiesRef<'a> {
        self.properties.get_or_init(|| self.message.properties())
    }

    /// The count that its header would have on the way out, where the sender's own is replaced.
    pub(super) fn delivery_count(&self) -> u32 {
        self.failures
    }

    pub(super) fn annotation(&self, key: &str) -> Option<ValueRef<'a>> {
        self.annotation_edits.get(key).or_else(|| self.message.message_annotations()?.get(key))
    }

    pub(super) fn jms_message_id(&self) -> Option<&str> {
        self.jms_message_id.get_or_init(|| jms::message_id(self.properties().message_id?)).as_deref()
    }

    pub(super) fn jms_correlation_id(&self) -> Option<&str> {
        let spell = || jms::correlation_id(self.properties().correlation_id?);
        self.jms_correlation_id.get_or_init(spell).as_deref()
    }

    fn property(&self, name: &str) -> Option<ValueRef<'a>> {
        let own = || self.application_properties.get_or_init(|| self.message.application_properties());
        self.property_edits.get(name).or_else(|| own().as_ref()?.get(name))
    }
}
