//! The performatives that attach and detach links, and the modes that they agree on.

use crate::composite::Decode;
use crate::decoder::Decoder;
use crate::encode::Symbols;
use crate::error::Result;
use crate::{
    AmqpError, AttachTarget, DeliveryState, Encode, Fields, ListWriter, MapWriter, Source, code, descriptor,
};

/// Attaches a link to a session (§2.7.3).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attach {
    /// Identifies the link between two containers.
    pub name: String,
    /// The number by which the sender of this frame will refer to the link.
    pub handle: u32,
    /// Which end of the link the sender of this frame is.
    pub role: Role,
    /// Whether deliveries are sent settled.
    pub snd_settle_mode: SenderSettleMode,
    /// Whether the receiver settles first.
    pub rcv_settle_mode: ReceiverSettleMode,
    /// Where messages come from. `None` in an answer refuses a receiver.
    pub source: Option<Source>,
    /// Where messages go. `None` in an answer refuses a sender.
    pub target: Option<AttachTarget>,
    /// When a link is resumed, the deliveries that are still unsettled.
    pub unsettled: Option<Unsettled>,
    /// Whether `unsettled` was cut short to fit the frame.
    pub incomplete_unsettled: bool,
    /// Where a sender's delivery count starts.
    pub initial_delivery_count: Option<u32>,
    /// The largest message accepted. `None` and zero mean no limit.
    pub max_message_size: Option<u64>,
    /// The extensions that the sender supports.
    pub offered_capabilities: Vec<String>,
    /// The extensions that the sender may use if they are offered.
    pub desired_capabilities: Vec<String>,
    /// Further information, by name.
    pub properties: Fields,
}

impl Attach {
    /// An `attach` with no termini, and every other field at its default.
    pub fn new(name: impl Into<String>, handle: u32, role: Role) -> Self {
        Self { name: name.into(), handle, role, ..Self::default() }
    }

    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::ATTACH)
            .item(&self.name)
            .item(self.handle)
            .item(self.role)
            .item(self.snd_settle_mode)
            .item(self.rcv_settle_mode)
            .item(&self.source)
            .item(&self.target)
            .item(self.unsettled.as_deref().map(UnsettledMap))
            .item(self.incomplete_unsettled)
            .item(self.initial_delivery_count)
            .item(self.max_message_size)
            .item(Symbols::or_null(&self.offered_capabilities))
            .item(Symbols::or_null(&self.desired_capabilities))
            .item(self.properties.or_null());
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                name: fields.required("attach.name")?,
                handle: fields.required("attach.handle")?,
                role: fields.required("attach.role")?,
                snd_settle_mode: fields.or_default("attach.snd-settle-mode")?,
                rcv_settle_mode: fields.or_default("attach.rcv-settle-mode")?,
                source: fields.optional("attach.source")?,
                target: fields.optional("attach.target")?,
                unsettled: fields.optional("attach.unsettled")?,
                incomplete_unsettled: fields.or_default("attach.incomplete-unsettled")?,
                initial_delivery_count: fields.optional("attach.initial-delivery-count")?,
                max_message_size: fields.optional("attach.max-message-size")?,
                offered_capabilities: fields.or_default("attach.offered-capabilities")?,
                desired_capabilities: fields.or_default("attach.desired-capabilities")?,
                properties: fields.or_default("attach.properties")?,
            })
        })
    }
}

/// Detaches a link from its session (§2.7.7).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detach {
    /// The link.
    pub handle: u32,
    /// Whether the link is destroyed, and not only suspended.
    pub closed: bool,
    /// Why, if it is because of an error.
    pub error: Option<AmqpError>,
}

impl Detach {
    /// Appends the encoding, with every field written.
    pub fn encode(&self, out: &mut Vec<u8>) {
        ListWriter::described(out, descriptor::DETACH).item(self.handle).item(self.closed).item(&self.error);
    }

    pub(crate) fn read_fields(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.fields(|fields| {
            Ok(Self {
                handle: fields.required("detach.handle")?,
                closed: fields.or_default("detach.closed")?,
                error: fields.optional("detach.error")?,
            })
        })
    }
}

/// The tag and the last known state of each unsettled delivery on a link.
pub type Unsettled = Vec<(Vec<u8>, Option<DeliveryState>)>;

struct UnsettledMap<'a>(&'a [(Vec<u8>, Option<DeliveryState>)]);

impl Encode for UnsettledMap<'_> {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut map = MapWriter::new(out);
        for (tag, state) in self.0 {
            map.entry(tag, state);
        }
    }
}

impl Decode<'_> for Unsettled {
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        if !matches!(code, code::MAP_8 | code::MAP_32) {
            return Err(decoder.wrong_code("a map"));
        }
        let (count, outer) = decoder.enter(code)?;
        let mut deliveries = Self::new();
        for _ in 0..count / 2 {
            let tag_code = decoder.byte()?;
            let tag = Vec::<u8>::read(decoder, tag_code)?;
            let state = match decoder.byte()? {
                code::NULL => None,
                state_code => Some(DeliveryState::read(decoder, state_code)?),
            };
            deliveries.push((tag, state));
        }
        decoder.leave(outer)?;
        Ok(deliveries)
    }
}

/// One end of a link (§2.8.1).
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum Role {
    /// The end that sends messages.
    #[default]
    Sender,
    /// The end that receives them.
    Receiver,
}

impl Role {
    /// The role of the other end.
    pub fn opposite(self) -> Self {
        match self {
            Self::Sender => Self::Receiver,
            Self::Receiver => Self::Sender,
        }
    }
}

impl Encode for Role {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        (*self == Self::Receiver).encode(out);
    }
}

impl Decode<'_> for Role {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        Ok(if bool::read(decoder, code)? { Self::Receiver } else { Self::Sender })
    }
}

/// Whether a sender settles deliveries as it sends them (§2.8.2).
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum SenderSettleMode {
    /// Never.
    Unsettled = 0,
    /// Always.
    Settled = 1,
    /// As it chooses for each delivery.
    #[default]
    Mixed = 2,
}

impl Encode for SenderSettleMode {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        (*self as u8).encode(out);
    }
}

impl Decode<'_> for SenderSettleMode {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match u8::read(decoder, code)? {
            0 => Ok(Self::Unsettled),
            1 => Ok(Self::Settled),
            2 => Ok(Self::Mixed),
            _ => Err(decoder.wrong_code("a sender settle mode from 0 to 2")),
        }
    }
}

/// When a receiver settles deliveries (§2.8.3).
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub enum ReceiverSettleMode {
    /// As soon as it has an outcome.
    #[default]
    First = 0,
    /// Only after the sender has settled.
    Second = 1,
}

impl Encode for ReceiverSettleMode {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        (*self as u8).encode(out);
    }
}

impl Decode<'_> for ReceiverSettleMode {
    #[inline]
    fn read(decoder: &mut Decoder<'_>, code: u8) -> Result<Self> {
        match u8::read(decoder, code)? {
            0 => Ok(Self::First),
            1 => Ok(Self::Second),
            _ => Err(decoder.wrong_code("a receiver settle mode of 0 or 1")),
        }
    }
}
