//! A message that owns its sections, for building one or taking one apart.

use crate::decoder::Decoder;
use crate::encode::put_descriptor;
use crate::error::Result;
use crate::{
    BodySection, Encode, Fields, Header, Limits, MapRef, MapWriter, MessageView, Properties, Value, ValueRef,
    descriptor,
};

/// A whole message. A section that is empty, or all defaults, is not written.
///
/// Decoding and encoding again keeps the values but not the bytes. To pass a message on unchanged,
/// use a [`MessageView`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    /// How the message is to be delivered.
    pub header: Header,
    /// Annotations for the next hop only.
    pub delivery_annotations: Annotations,
    /// Annotations that travel with the message.
    pub message_annotations: Annotations,
    /// The standard properties.
    pub properties: Properties,
    /// The application's own properties. Their keys are written as strings.
    pub application_properties: Fields,
    /// The body.
    pub body: Body,
    /// Annotations that follow the body.
    pub footer: Annotations,
}

impl Message {
    /// Decodes and fully checks a message, under the default limits.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        Self::decode_with(bytes, &Limits::DEFAULT)
    }

    /// Decodes and fully checks a message. The limits apply once to the body and once to the rest.
    pub fn decode_with(bytes: &[u8], limits: &Limits) -> Result<Self> {
        let view = MessageView::parse_with(bytes, limits)?;
        let annotations = |map: Option<MapRef<'_>>| map.map(Annotations::from).unwrap_or_default();
        Ok(Self {
            header: view.header(),
            delivery_annotations: annotations(view.delivery_annotations()),
            message_annotations: annotations(view.message_annotations()),
            properties: view.properties().to_owned(),
            application_properties: view.application_properties().map(Fields::from_map).unwrap_or_default(),
            body: Body::from_view(&view, limits)?,
            footer: annotations(view.footer()),
        })
    }

    /// Appends every section.
    pub fn encode(&self, out: &mut Vec<u8>) {
        if self.header != Header::default() {
            self.header.encode(out);
        }
        self.delivery_annotations.encode_section(descriptor::DELIVERY_ANNOTATIONS, out);
        self.message_annotations.encode_section(descriptor::MESSAGE_ANNOTATIONS, out);
        if self.properties != Properties::default() {
            self.properties.encode(out);
        }
        self.application_properties.encode_application_properties(out);
        self.body.encode(out);
        self.footer.encode_section(descriptor::FOOTER, out);
    }

    /// The encoding, in a new vector.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.encode(&mut out);
        out
    }
}

impl From<Body> for Message {
    fn from(body: Body) -> Self {
        Self { body, ..Self::default() }
    }
}

impl Fields {
    /// Appends the entries as an application-properties section, with string keys. Appends nothing
    /// if there are none.
    pub fn encode_application_properties(&self, out: &mut Vec<u8>) {
        if !self.is_empty() {
            let mut map = MapWriter::described(out, descriptor::APPLICATION_PROPERTIES);
            for (key, value) in self.iter() {
                map.entry(key, value);
            }
        }
    }
}

/// The body of a message.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Body {
    /// No body section. The standard asks for one, but real clients leave it out.
    #[default]
    Empty,
    /// The bytes of each `data` section.
    Data(Vec<Vec<u8>>),
    /// The items of each `amqp-sequence` section.
    Sequence(Vec<Vec<Value>>),
    /// An `amqp-value` section.
    Value(Value),
}

impl Body {
    /// A body of one `data` section.
    pub fn data(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Data(vec![bytes.into()])
    }

    /// Checks and copies the body of `view`.
    pub fn from_view(view: &MessageView<'_>, limits: &Limits) -> Result<Self> {
        if !matches!(view.body().next(), None | Some(BodySection::Data(_))) {
            validate_sections(view, limits)?;
        }
        let own = |encoded| ValueRef::decode_with(encoded, &Limits::WIDEST).map(Value::from);
        let (mut data, mut sequences) = (Vec::new(), Vec::new());
        for section in view.body() {
            match section {
                BodySection::Data(bytes) => data.push(bytes.to_vec()),
                BodySection::Sequence(encoded) => {
                    if let Value::List(items) = own(encoded)? {
                        sequences.push(items);
                    }
                }
                BodySection::Value(encoded) => return own(encoded).map(Self::Value),
            }
        }
        Ok(match (data.is_empty(), sequences.is_empty()) {
            (false, _) => Self::Data(data),
            (true, false) => Self::Sequence(sequences),
            (true, true) => Self::Empty,
        })
    }

    /// Appends every section of the body.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Empty => {}
            Self::Data(sections) => {
                for bytes in sections {
                    put_descriptor(out, descriptor::DATA);
                    bytes.encode(out);
                }
            }
            Self::Sequence(sections) => {
                for items in sections {
                    put_descriptor(out, descriptor::AMQP_SEQUENCE);
                    Value::encode_list(items, out);
                }
            }
            Self::Value(value) => {
                put_descriptor(out, descriptor::AMQP_VALUE);
                value.encode(out);
            }
        }
    }
}

/// One decoder checks all the body's sections, so that they share one allowance of elements and
/// error offsets count from the start of the message.
fn validate_sections(view: &MessageView<'_>, limits: &Limits) -> Result<()> {
    let layout = view.layout();
    let size = limits.size.saturating_add(layout.body);
    let mut decoder = Decoder::new(view.as_bytes(), &Limits { size, ..*limits });
    decoder.take(layout.body as usize)?;
    while decoder.position() < layout.footer as usize {
        decoder.byte()?;
        decoder.descriptor()?;
        decoder.validate_next()?;
    }
    Ok(())
}

/// An ordered map whose keys are symbols or, reserved for the standard, ulongs (§3.2.10).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Annotations(pub Vec<(Value, Value)>);

impl Annotations {
    /// An empty map.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// The value for the symbol `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// Sets the value for the symbol `key`, and returns the one that it replaces.
    pub fn insert(&mut self, key: impl Into<String>, value: impl Into<Value>) -> Option<Value> {
        let (key, value) = (key.into(), value.into());
        if let Some((_, held)) = self.0.iter_mut().find(|(name, _)| name.as_str() == Some(&key)) {
            return Some(std::mem::replace(held, value));
        }
        self.0.push((Value::Symbol(key), value));
        None
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends the entries as the section that `descriptor` names. Appends nothing if there are none.
    pub fn encode_section(&self, descriptor: u64, out: &mut Vec<u8>) {
        if !self.is_empty() {
            let mut map = MapWriter::described(out, descriptor);
            for (key, value) in &self.0 {
                map.entry(key, value);
            }
        }
    }
}

impl From<MapRef<'_>> for Annotations {
    fn from(map: MapRef<'_>) -> Self {
        Self(map.iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl From<Fields> for Annotations {
    fn from(fields: Fields) -> Self {
        Self(fields.into_iter().map(|(key, value)| (Value::Symbol(key), value)).collect())
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Annotations {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Fields::from_iter(entries).into()
    }
}
