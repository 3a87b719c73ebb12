//! The nine bodies of an AMQP frame (§2.7).
//!
//! Every field is written, trailing nulls and defaults included: Azure's Python SDK indexes them by
//! position. On reading, an absent or null field takes the standard's default.

mod connection;
mod delivery;
mod link;

pub use connection::{Begin, Close, End, Open};
pub use delivery::{Disposition, Flow, Transfer};
pub use link::{Attach, Detach, ReceiverSettleMode, Role, SenderSettleMode, Unsettled};

use crate::decoder::Decoder;
use crate::error::{DecodeError, Result};
use crate::{Limits, descriptor, write_frame};

/// What an AMQP frame says.
#[derive(Clone, Debug, PartialEq)]
pub enum Performative<'a> {
    /// Opens the connection. Boxed, like `Attach`, to keep the enum cheap to move.
    Open(Box<Open>),
    /// Begins a session.
    Begin(Begin),
    /// Attaches a link.
    Attach(Box<Attach>),
    /// Updates windows and credit.
    Flow(Flow<'a>),
    /// Carries a message.
    Transfer(Transfer<'a>),
    /// Reports on deliveries.
    Disposition(Disposition<'a>),
    /// Detaches a link.
    Detach(Detach),
    /// Ends a session.
    End(End),
    /// Closes the connection.
    Close(Close),
}

impl<'a> Performative<'a> {
    /// Decodes a frame's body under the default limits. Returns the performative and the bytes
    /// after it, which are a transfer's payload.
    #[inline]
    pub fn decode(body: &'a [u8]) -> Result<(Self, &'a [u8])> {
        Self::decode_with(body, &Limits::DEFAULT)
    }

    /// Like [`decode`](Self::decode), under the given limits.
    pub fn decode_with(body: &'a [u8], limits: &Limits) -> Result<(Self, &'a [u8])> {
        let mut decoder = Decoder::new(body, limits);
        let code = decoder.byte()?;
        let performative = match decoder.described(code, "a performative")? {
            Some(descriptor::OPEN) => Open::read_fields(&mut decoder)?.into(),
            Some(descriptor::BEGIN) => Begin::read_fields(&mut decoder)?.into(),
            Some(descriptor::ATTACH) => Attach::read_fields(&mut decoder)?.into(),
            Some(descriptor::FLOW) => Flow::read_fields(&mut decoder)?.into(),
            Some(descriptor::TRANSFER) => Transfer::read_fields(&mut decoder)?.into(),
            Some(descriptor::DISPOSITION) => Disposition::read_fields(&mut decoder)?.into(),
            Some(descriptor::DETACH) => Detach::read_fields(&mut decoder)?.into(),
            Some(descriptor::END) => End::read_fields(&mut decoder)?.into(),
            Some(descriptor::CLOSE) => Close::read_fields(&mut decoder)?.into(),
            _ => return Err(DecodeError::malformed(0, "a performative")),
        };
        decoder.see_all(body);
        Ok((performative, decoder.rest()))
    }

    /// Appends the performative, without a frame header.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Open(open) => open.encode(out),
            Self::Begin(begin) => begin.encode(out),
            Self::Attach(attach) => attach.encode(out),
            Self::Flow(flow) => flow.encode(out),
            Self::Transfer(transfer) => transfer.encode(out),
            Self::Disposition(disposition) => disposition.encode(out),
            Self::Detach(detach) => detach.encode(out),
            Self::End(end) => end.encode(out),
            Self::Close(close) => close.encode(out),
        }
    }

    /// The standard's name for the performative, such as `"attach"`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Open(_) => "open",
            Self::Begin(_) => "begin",
            Self::Attach(_) => "attach",
            Self::Flow(_) => "flow",
            Self::Transfer(_) => "transfer",
            Self::Disposition(_) => "disposition",
            Self::Detach(_) => "detach",
            Self::End(_) => "end",
            Self::Close(_) => "close",
        }
    }
}

macro_rules! performative_from {
    ($($variant:ident($source:ty)),*) => {$(
        impl<'a> From<$source> for Performative<'a> {
            #[inline]
            fn from(performative: $source) -> Self {
                Self::$variant(performative.into())
            }
        }
    )*};
}
performative_from! {
    Open(Open), Begin(Begin), Attach(Attach), Flow(Flow<'a>), Transfer(Transfer<'a>),
    Disposition(Disposition<'a>), Detach(Detach), End(End), Close(Close)
}

macro_rules! frame_without_payload {
    ($($name:ty),*) => {$(
        impl $name {
            /// Appends a whole frame, with no payload.
            #[inline]
            pub fn write_frame(&self, channel: u16, out: &mut Vec<u8>) {
                write_frame(out, channel, |out| self.encode(out));
            }
        }
    )*};
}
frame_without_payload!(Performative<'_>, Open, Begin, Attach, Flow<'_>, Disposition<'_>, Detach, End, Close);
