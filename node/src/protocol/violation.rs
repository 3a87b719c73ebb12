//! What a peer can do wrong, which AMQP condition names it, and how much it tears down.

use amqp10_codec::{DecodeError, FrameError, FrameKind};
use fe2o3_amqp_types::definitions::{AmqpError, ConnectionError, ErrorCondition, LinkError, SessionError};

use super::DeliveryId;

/// An AMQP error with one of the standard's conditions.
pub(crate) fn error(
    condition: impl Into<ErrorCondition>,
    description: impl Into<String>,
) -> amqp10_codec::AmqpError {
    amqp10_codec::AmqpError::standard(condition, description)
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Violation {
    #[error("the peer {}", describe_header(.header))]
    ForeignHeader { header: [u8; 8] },
    #[error("the peer skipped SASL, which is required")]
    SaslSkipped,
    #[error("SASL mechanism {mechanism:.40} is not among those offered ({offered:.200})")]
    MechanismNotOffered { mechanism: String, offered: String },
    #[error("{}", describe_frame(.0))]
    BadFrame(#[from] FrameError),
    #[error("{found:?} frame where {expected:?} frames were expected")]
    WrongFrameKind { found: FrameKind, expected: FrameKind },
    #[error("undecodable frame: {0}")]
    Undecodable(#[from] DecodeError),
    #[error("expected {expected}, but got another frame")]
    OutOfTurn { expected: &'static str },
    #[error("max-frame-size of {size} is below the minimum of 512")]
    MaxFrameSizeTooSmall { size: u32 },
    #[error("channel {channel} is over the channel-max of {max}: limits.sessions = {}", u32::from(*.max) + 1)]
    ChannelTooHigh { channel: u16, max: u16 },
    #[error("channel {channel} already has a session")]
    ChannelInUse { channel: u16 },
    #[error("channel {channel} has no session")]
    NoSession { channel: u16 },
    #[error("begin answers channel {channel}, on which none is awaited")]
    UnaskedBegin { channel: u16 },
    #[error("no channel is free for another session within the peer's channel-max of {max}")]
    NoFreeChannel { max: u16 },
    #[error("handle {handle} is over the handle-max of {max}")]
    HandleTooHigh { handle: u32, max: u32 },
    #[error("handle {handle} is already attached")]
    HandleInUse { handle: u32 },
    #[error("handle {handle} is not attached")]
    UnattachedHandle { handle: u32 },
    #[error("no handle is free for another link within the peer's handle-max of {max}")]
    NoFreeHandle { max: u32 },
    #[error("over {max} links on this connection, refused ones that were never detached included")]
    RefusalsIgnored { max: usize },
    #[error("transfer {transfer_id} is beyond the session's incoming window")]
    WindowExceeded { transfer_id: u32 },
    #[error("disposition's last delivery {last} comes before its first, {first}")]
    BackwardRange { first: DeliveryId, last: DeliveryId },
    #[error("a link name of {length} bytes cannot be answered within the peer's max-frame-size of {max}")]
    NameDoesNotFit { length: usize, max: u32 },
    #[error("attach of {size} bytes does not fit the peer's max-frame-size of {max}")]
    AttachDoesNotFit { size: usize, max: u32 },
    #[error("link name of {length} bytes is over the limit of {max}")]
    NameTooLong { length: usize, max: usize },
    #[error("this connection has too many links: limits.links = {max}")]
    TooManyLinks { max: usize },
    #[error("another link with the same name and role was attached")]
    Stolen,
    #[error("transfer on handle {handle}, on which the peer is the receiver")]
    TransferFromReceiver { handle: u32 },
    #[error("the first transfer of a delivery on handle {handle} has no delivery-id")]
    MissingDeliveryId { handle: u32 },
    #[error("delivery {found} began before delivery {unfinished} was complete")]
    OverlappingDeliveries { unfinished: DeliveryId, found: DeliveryId },
    #[error("delivery {id} was sent without link credit")]
    NoCredit { id: DeliveryId },
    #[error("message of at least {size} bytes is over the max-message-size of {max}")]
    MessageTooLarge { size: u64, max: u64, unsettled: Option<DeliveryId> },
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Scope {
    Link,
    Session,
    Connection,
    /// The connection, and where its next frame starts can no longer be told.
    Framing,
}

impl Violation {
    /// No wildcard arm: a new violation does not compile until someone chooses its scope.
    fn verdict(&self) -> (Scope, ErrorCondition) {
        use Scope::{Connection, Framing, Link, Session};
        match self {
            Self::ForeignHeader { .. } | Self::BadFrame(_) | Self::WrongFrameKind { .. } => {
                (Framing, ConnectionError::FramingError.into())
            }
            // §2.7.1 and §2.7.2 name this condition and this scope.
            Self::ChannelTooHigh { .. } | Self::HandleTooHigh { .. } => {
                (Connection, ConnectionError::FramingError.into())
            }
            Self::SaslSkipped | Self::MechanismNotOffered { .. } => {
                (Connection, AmqpError::UnauthorizedAccess.into())
            }
            // What cannot be read may have been meant for the connection itself.
            Self::Undecodable(_) => (Connection, AmqpError::DecodeError.into()),
            Self::OutOfTurn { .. }
            | Self::ChannelInUse { .. }
            | Self::NoSession { .. }
            | Self::UnaskedBegin { .. } => (Connection, AmqpError::IllegalState.into()),
            Self::MaxFrameSizeTooSmall { .. } => (Connection, AmqpError::InvalidField.into()),
            Self::NoFreeChannel { .. } => (Connection, AmqpError::ResourceLimitExceeded.into()),
            Self::HandleInUse { .. } => (Session, SessionError::HandleInUse.into()),
            Self::UnattachedHandle { .. } => (Session, SessionError::UnattachedHandle.into()),
            Self::NoFreeHandle { .. } | Self::RefusalsIgnored { .. } => {
                (Session, AmqpError::ResourceLimitExceeded.into())
            }
            Self::WindowExceeded { .. } => (Session, SessionError::WindowViolation.into()),
            Self::BackwardRange { .. } => (Session, AmqpError::InvalidField.into()),
            Self::NameDoesNotFit { .. } => (Session, AmqpError::FrameSizeTooSmall.into()),
            Self::AttachDoesNotFit { .. } => (Link, AmqpError::FrameSizeTooSmall.into()),
            Self::NameTooLong { .. } | Self::TooManyLinks { .. } => {
                (Link, AmqpError::ResourceLimitExceeded.into())
            }
            Self::Stolen => (Link, LinkError::Stolen.into()),
            Self::TransferFromReceiver { .. } => (Link, AmqpError::NotAllowed.into()),
            Self::MissingDeliveryId { .. } | Self::OverlappingDeliveries { .. } => {
                (Link, AmqpError::InvalidField.into())
            }
            Self::NoCredit { .. } => (Link, LinkError::TransferLimitExceeded.into()),
            Self::MessageTooLarge { .. } => (Link, LinkError::MessageSizeExceeded.into()),
        }
    }

    pub(super) fn scope(&self) -> Scope {
        self.verdict().0
    }

    pub(crate) fn to_error(&self) -> amqp10_codec::AmqpError {
        error(self.verdict().1, self.to_string())
    }
}

fn describe_frame(error: &FrameError) -> String {
    match error {
        FrameError::TooLarge { max, .. } => format!("{error}: limits.frame_size = {max}"),
        _ => error.to_string(),
    }
}

fn describe_header(header: &[u8; 8]) -> String {
    match header {
        b"AMQP\x00\x00\x09\x01" => {
            "speaks AMQP 0-9-1, which this node does not: use an AMQP 1.0 client".to_owned()
        }
        b"AMQP\x03\x01\x00\x00" => "asked for a SASL layer where none was on offer".to_owned(),
        b"AMQP\x02\x01\x00\x00" => "asks for TLS where plain AMQP was expected".to_owned(),
        b"AMQP\x00\x01\x00\x00" => "does not offer a SASL layer".to_owned(),
        [0x15 | 0x16, 0x03, ..] => "speaks TLS where plain AMQP was expected".to_owned(),
        _ => format!("sent \"{}\" instead of an AMQP 1.0 header", header.escape_ascii()),
    }
}
