//! The header section (§3.2.1).

use crate::decoder::Decoder;
use crate::error::Result;
use crate::{ListWriter, descriptor};

/// How a message is to be delivered. A message without the section has the default.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Header {
    /// The message must survive a restart.
    pub durable: bool,
    /// Higher is more urgent.
    pub priority: u8,
    /// How many milliseconds the message lives.
    pub ttl: Option<u32>,
    /// No other link has acquired the message.
    pub first_acquirer: bool,
    /// How many attempts to deliver the message have failed.
    pub delivery_count: u32,
}

impl Header {
    /// The priority of a message that states none.
    pub const DEFAULT_PRIORITY: u8 = 4;

    /// Appends the whole section, with every field written.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::HEADER)
            .item(self.durable)
            .item(self.priority)
            .item(self.ttl)
            .item(self.first_acquirer)
            .item(self.delivery_count);
    }

    #[inline]
    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                durable: fields.or_default("header.durable")?,
                priority: fields.optional("header.priority")?.unwrap_or(Self::DEFAULT_PRIORITY),
                ttl: fields.optional("header.ttl")?,
                first_acquirer: fields.or_default("header.first-acquirer")?,
                delivery_count: fields.or_default("header.delivery-count")?,
            })
        })
    }
}

impl Default for Header {
    fn default() -> Self {
        Self {
            durable: false,
            priority: Self::DEFAULT_PRIORITY,
            ttl: None,
            first_acquirer: false,
            delivery_count: 0,
        }
    }
}
