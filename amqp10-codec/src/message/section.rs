//! Which sections there are, what each may hold, and which may follow which (§3.2).

use crate::error::{DecodeError, Result};
use crate::{code, descriptor};

pub(super) const EXPECTED: &str = "a message section";

/// Room for the longest descriptor of a body or footer section, `amqp:amqp-sequence:list` as a sym32.
pub(super) const DESCRIPTOR_CAPACITY: usize = 32;

/// In the order that they must come in.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Section {
    Header,
    DeliveryAnnotations,
    MessageAnnotations,
    Properties,
    ApplicationProperties,
    /// A footer with no body before it. One may follow, since that is the order in which rhea writes them.
    EarlyFooter,
    Data,
    Sequence,
    Value,
    Footer,
}

impl Section {
    /// The section that `descriptor`, found at `offset`, begins, if it may follow `previous`.
    #[inline]
    pub(super) fn after(previous: Option<Self>, descriptor: Option<u64>, offset: usize) -> Result<Self> {
        let section = match descriptor {
            Some(descriptor::HEADER) => Self::Header,
            Some(descriptor::DELIVERY_ANNOTATIONS) => Self::DeliveryAnnotations,
            Some(descriptor::MESSAGE_ANNOTATIONS) => Self::MessageAnnotations,
            Some(descriptor::PROPERTIES) => Self::Properties,
            Some(descriptor::APPLICATION_PROPERTIES) => Self::ApplicationProperties,
            Some(descriptor::DATA) => Self::Data,
            Some(descriptor::AMQP_SEQUENCE) => Self::Sequence,
            Some(descriptor::AMQP_VALUE) => Self::Value,
            Some(descriptor::FOOTER) if previous <= Some(Self::EarlyFooter) => Self::EarlyFooter,
            Some(descriptor::FOOTER) => Self::Footer,
            _ => return Err(DecodeError::malformed(offset, EXPECTED)),
        };
        match previous {
            Some(previous @ (Self::Data | Self::Sequence)) if previous == section => Ok(section),
            Some(previous) if previous.is_body() && section.is_body() => {
                let expected = "a body of data sections, of amqp-sequence sections or of one amqp-value";
                Err(DecodeError::malformed(offset, expected))
            }
            Some(previous) if previous >= section => {
                Err(DecodeError::malformed(offset, "sections in the standard's order, none repeated"))
            }
            _ => Ok(section),
        }
    }

    #[inline]
    pub(super) fn is_footer(self) -> bool {
        matches!(self, Self::EarlyFooter | Self::Footer)
    }

    pub(super) fn is_body(self) -> bool {
        matches!(self, Self::Data | Self::Sequence | Self::Value)
    }

    /// Checks the format code, found at `offset`, of the section's value. Null stands for an empty
    /// map, binary or sequence, which is how Java clients write a section that was given nothing.
    #[inline]
    pub(super) fn check_code(self, code: u8, offset: usize) -> Result<()> {
        let is_list = matches!(code, code::LIST_0 | code::LIST_8 | code::LIST_32);
        let (allowed, expected) = match self {
            Self::Header | Self::Properties => (is_list, "a list of fields"),
            Self::DeliveryAnnotations
            | Self::MessageAnnotations
            | Self::ApplicationProperties
            | Self::EarlyFooter
            | Self::Footer => (matches!(code, code::MAP_8 | code::MAP_32 | code::NULL), "a map"),
            Self::Data => (matches!(code, code::BINARY_8 | code::BINARY_32 | code::NULL), "a binary"),
            Self::Sequence => (is_list || code == code::NULL, "a list"),
            Self::Value => return Ok(()),
        };
        if allowed { Ok(()) } else { Err(DecodeError::malformed(offset, expected).in_field(self.name())) }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::DeliveryAnnotations => "delivery-annotations",
            Self::MessageAnnotations => "message-annotations",
            Self::Properties => "properties",
            Self::ApplicationProperties => "application-properties",
            Self::Data => "data",
            Self::Sequence => "amqp-sequence",
            Self::Value => "amqp-value",
            Self::EarlyFooter | Self::Footer => "footer",
        }
    }
}
