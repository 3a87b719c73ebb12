//! An encoded message, read in place. Nothing here allocates, and nothing walks into a body.

use super::section::{self, Section};
use crate::decoder::Decoder;
use crate::error::{DecodeError, DecodeErrorKind, Result};
use crate::{Header, Limits, MapRef, PropertiesRef, ValueRef, code, descriptor};

const WITHIN_SIZE: &str = "sections within the size limit";

/// Where each section of a message starts. The header starts at 0, each section ends where the next
/// starts, and an absent one is empty.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Layout {
    /// The start of the delivery annotations.
    pub delivery_annotations: u32,
    /// The start of the message annotations.
    pub message_annotations: u32,
    /// The start of the properties, and so of the bare message.
    pub properties: u32,
    /// The start of the application properties.
    pub application_properties: u32,
    /// The start of the first body section.
    pub body: u32,
    /// The start of the footer, and so the end of the bare message.
    pub footer: u32,
    /// The length of the message.
    pub end: u32,
}

/// An encoded message, and where its sections are.
#[derive(Clone, Copy, Debug)]
pub struct MessageView<'a> {
    bytes: &'a [u8],
    layout: Layout,
}

#[derive(Clone, Copy, PartialEq)]
enum Scan {
    Whole,
    Head,
    Unchecked,
}

impl<'a> MessageView<'a> {
    /// Finds and checks the sections of a message, under the default limits.
    ///
    /// The order, framing and type of every section are checked. All but the body are also validated
    /// in full. A message need not have a body.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::parse_with(bytes, &Limits::DEFAULT)
    }

    /// Like [`parse`](Self::parse), under the given limits.
    pub fn parse_with(bytes: &'a [u8], limits: &Limits) -> Result<Self> {
        Self::scan(bytes, limits, Scan::Whole)
    }

    /// Like [`parse`](Self::parse), for the first part of a message too large to hold. It stops where
    /// the body starts (or the footer, if there is no body), and the view ends there. Give the rest,
    /// from `layout().end` on, to a [`BodyCheck`](crate::BodyCheck).
    ///
    /// If `bytes` end before the descriptor of that section does, even between two sections, the error
    /// is [`Truncated`](DecodeErrorKind::Truncated): more of the head may follow. Once the head is sure to
    /// be over the size limit, it is [`LimitExceeded`](DecodeErrorKind::LimitExceeded) instead.
    pub fn parse_head(bytes: &'a [u8]) -> Result<Self> {
        Self::parse_head_with(bytes, &Limits::DEFAULT)
    }

    /// Like [`parse_head`](Self::parse_head), under the given limits.
    pub fn parse_head_with(bytes: &'a [u8], limits: &Limits) -> Result<Self> {
        // A caller buffers for as long as it hears `Truncated`, so that answer must have an end.
        let most_needed = (limits.size as usize).saturating_add(section::DESCRIPTOR_CAPACITY);
        Self::scan(bytes, limits, Scan::Head).map_err(|error| match error.kind() {
            DecodeErrorKind::Truncated if bytes.len() > most_needed => {
                DecodeError::over_limit(error.offset(), WITHIN_SIZE)
            }
            _ => error,
        })
    }

    /// Finds the sections of a message, or of a head, that was validated earlier. It only hops from
    /// one to the next. On other bytes the accessors may give less than is there, but never panic.
    pub fn locate(bytes: &'a [u8]) -> Result<Self> {
        Self::scan(bytes, &Limits::WIDEST, Scan::Unchecked)
    }

    #[inline(always)]
    fn scan(bytes: &'a [u8], limits: &Limits, scan: Scan) -> Result<Self> {
        if scan != Scan::Head && u32::try_from(bytes.len()).is_err() {
            return Err(DecodeError::over_limit(0, "a message shorter than 4 GiB"));
        }
        let mut decoder = Decoder::unlimited_size(bytes, limits);
        // The end of each kind of section, in order; all body sections count as one kind.
        let mut ends = [0_u32; 7];
        let mut previous = None;
        while !decoder.rest().is_empty() {
            let start = decoder.position();
            let mark = decoder.byte()?;
            let section = Section::after(previous, decoder.described(mark, section::EXPECTED)?, start)?;
            previous = Some(section);
            if scan == Scan::Head && section >= Section::EarlyFooter {
                return Ok(Self::from_ends(bytes, ends));
            }
            if scan == Scan::Unchecked || section.is_body() {
                let code = decoder.byte()?;
                section.check_code(code, decoder.position() - 1)?;
                decoder.skip(code).map_err(|error| error.in_field(section.name()))?;
            } else {
                validate(&mut decoder, section).map_err(|error| error.in_field(section.name()))?;
                let counted_from = if section.is_footer() { start } else { 0 };
                if decoder.position() - counted_from > limits.size as usize {
                    let error = DecodeError::over_limit(start, WITHIN_SIZE);
                    return Err(error.in_field(section.name()));
                }
            }
            let kind = match section {
                Section::Data | Section::Sequence | Section::Value => 5,
                Section::EarlyFooter | Section::Footer => 6,
                head => head as usize,
            };
            ends[kind] = decoder.position() as u32;
        }
        if scan == Scan::Head {
            return Err(DecodeError::new(DecodeErrorKind::Truncated, bytes.len(), "the start of the body"));
        }
        Ok(Self::from_ends(bytes, ends))
    }

    #[inline]
    fn from_ends(bytes: &'a [u8], mut ends: [u32; 7]) -> Self {
        for kind in 1..ends.len() {
            ends[kind] = ends[kind].max(ends[kind - 1]);
        }
        let [
            delivery_annotations,
            message_annotations,
            properties,
            application_properties,
            body,
            footer,
            end,
        ] = ends;
        let layout = Layout {
            delivery_annotations,
            message_annotations,
            properties,
            application_properties,
            body,
            footer,
            end,
        };
        Self { bytes: bytes.get(..end as usize).unwrap_or_default(), layout }
    }

    /// Where each section starts.
    #[inline]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// All the bytes of the view.
    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The encoded properties, application properties and body, which nobody on the way may change.
    #[inline]
    pub fn bare(&self) -> &'a [u8] {
        self.slice(self.layout.properties, self.layout.footer)
    }

    /// The header, or the default if there is none.
    #[inline]
    pub fn header(&self) -> Header {
        self.section(0, self.layout.delivery_annotations)
            .and_then(|mut decoder| Header::read_fields(&mut decoder).ok())
            .unwrap_or_default()
    }

    /// The annotations for the next hop only.
    pub fn delivery_annotations(&self) -> Option<MapRef<'a>> {
        self.map(self.layout.delivery_annotations, self.layout.message_annotations)
    }

    /// The annotations that travel with the message.
    pub fn message_annotations(&self) -> Option<MapRef<'a>> {
        self.map(self.layout.message_annotations, self.layout.properties)
    }

    /// All the properties. To read one, [`message_id`](Self::message_id),
    /// [`absolute_expiry_time`](Self::absolute_expiry_time) and the like are cheaper.
    pub fn properties(&self) -> PropertiesRef<'a> {
        self.section(self.layout.properties, self.layout.application_properties)
            .and_then(|mut decoder| PropertiesRef::read_fields(&mut decoder).ok())
            .unwrap_or_default()
    }

    /// The `message-id` property.
    pub fn message_id(&self) -> Option<ValueRef<'a>> {
        self.property(0).filter(|id| !id.is_null())
    }

    /// The `to` property.
    pub fn to(&self) -> Option<&'a str> {
        self.property(2)?.as_str()
    }

    /// The `subject` property.
    pub fn subject(&self) -> Option<&'a str> {
        self.property(3)?.as_str()
    }

    /// The `absolute-expiry-time` property, in milliseconds since the Unix epoch.
    pub fn absolute_expiry_time(&self) -> Option<i64> {
        self.property(8)?.as_timestamp()
    }

    /// The `group-id` property.
    pub fn group_id(&self) -> Option<&'a str> {
        self.property(10)?.as_str()
    }

    /// The application's own properties.
    pub fn application_properties(&self) -> Option<MapRef<'a>> {
        self.map(self.layout.application_properties, self.layout.body)
    }

    /// The sections of the body, in order.
    pub fn body(&self) -> BodySections<'a> {
        BodySections(Decoder::unlimited(self.slice(self.layout.body, self.layout.footer)))
    }

    /// The annotations that follow the body, such as a hash of it.
    ///
    /// One that comes before the body, as rhea writes it, is found too. The layout counts it as body.
    pub fn footer(&self) -> Option<MapRef<'a>> {
        let Layout { body, footer, end, .. } = self.layout;
        let mut first = Decoder::unlimited(self.slice(body, footer).get(1..).unwrap_or_default());
        let is_early = body < footer && matches!(first.descriptor(), Ok(Some(descriptor::FOOTER)));
        self.map(if is_early { body } else { footer }, end)
    }

    #[inline]
    fn slice(&self, start: u32, end: u32) -> &'a [u8] {
        self.bytes.get(start as usize..end as usize).unwrap_or_default()
    }

    /// A decoder just past the descriptor of the section at `start..end`, if there is one.
    #[inline]
    fn section(&self, start: u32, end: u32) -> Option<Decoder<'a>> {
        let (_mark, section) = self.slice(start, end).split_first()?;
        let mut decoder = Decoder::unlimited(section);
        decoder.descriptor().ok()?;
        Some(decoder)
    }

    fn map(&self, start: u32, end: u32) -> Option<MapRef<'a>> {
        let mut decoder = self.section(start, end)?;
        match decoder.byte().ok()? {
            code::NULL => Some(MapRef::default()),
            code => decoder.shallow_map(code).ok(),
        }
    }

    #[inline]
    fn property(&self, index: u32) -> Option<ValueRef<'a>> {
        let mut decoder = self.section(self.layout.properties, self.layout.application_properties)?;
        let code = decoder.byte().ok()?;
        let (count, _) = decoder.enter(code).ok()?;
        if index >= count {
            return None;
        }
        for _ in 0..index {
            decoder.skip_next().ok()?;
        }
        let code = decoder.byte().ok()?;
        decoder.shallow(code).ok()
    }
}

/// Fully checks the value of a section that is not part of the body.
#[inline]
fn validate(decoder: &mut Decoder<'_>, section: Section) -> Result<()> {
    match section {
        Section::Header => Header::read_fields(decoder).map(drop),
        Section::Properties => PropertiesRef::check_fields(decoder),
        _ => match decoder.byte()? {
            code::NULL => Ok(()),
            code if section == Section::ApplicationProperties => {
                decoder.keyed_map(code, code::is_text, "a string as a key").map(drop)
            }
            code => decoder.keyed_map(code, is_annotation_key, "a symbol or ulong as a key").map(drop),
        },
    }
}

#[inline]
fn is_annotation_key(code: u8) -> bool {
    code::is_text(code) || matches!(code, code::ULONG_0 | code::SMALL_ULONG | code::ULONG)
}

/// One section of a body. What a sequence or a value holds has not been checked:
/// [`ValueRef::decode`] does that.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum BodySection<'a> {
    /// The bytes of a `data` section.
    Data(&'a [u8]),
    /// The encoded list of an `amqp-sequence` section.
    Sequence(&'a [u8]),
    /// The encoded value of an `amqp-value` section.
    Value(&'a [u8]),
}

/// The sections of a [`MessageView`]'s body.
#[derive(Clone)]
pub struct BodySections<'a>(Decoder<'a>);

impl<'a> Iterator for BodySections<'a> {
    type Item = BodySection<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let decoder = &mut self.0;
        if decoder.rest().is_empty() {
            return None;
        }
        decoder.byte().ok()?;
        let descriptor = decoder.descriptor().ok()??;
        let start = decoder.position();
        Some(match (descriptor, decoder.byte().ok()?) {
            (descriptor::FOOTER, code) => {
                decoder.skip(code).ok()?;
                return self.next();
            }
            (descriptor::DATA, code::NULL) => BodySection::Data(&[]),
            (descriptor::DATA, code) => BodySection::Data(decoder.sized(code).ok()?),
            (descriptor::AMQP_SEQUENCE, code::NULL) => BodySection::Sequence(&[code::LIST_0]),
            (_, code) => {
                decoder.skip(code).ok()?;
                let encoded = decoder.since(start);
                if descriptor == descriptor::AMQP_SEQUENCE {
                    BodySection::Sequence(encoded)
                } else {
                    BodySection::Value(encoded)
                }
            }
        })
    }
}
