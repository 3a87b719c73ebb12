//! AMQP 1.0 values, frames, performatives and messages, with no I/O.

#![forbid(unsafe_code)]

mod amqp_error;
mod code;
mod composite;
pub mod condition;
mod decoder;
mod delivery_state;
pub mod descriptor;
mod encode;
mod error;
mod fields;
mod frame;
mod limits;
mod message;
mod performative;
mod sasl;
mod terminus;
mod transaction;
mod value;

pub use amqp_error::{AmqpError, AmqpErrorRef};
pub use delivery_state::{DeliveryState, DeliveryStateRef, OutcomeRef, UnknownStateRef};
pub use encode::{Encode, ListWriter, MapWriter};
pub use error::{DecodeError, DecodeErrorKind};
pub use fields::{Fields, FieldsRef};
pub use frame::{
    Frame, FrameError, FrameHeader, FrameKind, MIN_MAX_FRAME_SIZE, ProtocolHeader, write_empty_frame,
    write_frame,
};
pub use limits::Limits;
pub use message::{
    Annotations, Body, BodyCheck, BodySection, BodySections, Header, Layout, Message, MessageView,
    Properties, PropertiesRef,
};
pub use performative::{
    Attach, Begin, Close, Detach, Disposition, End, Flow, Open, Performative, ReceiverSettleMode, Role,
    SenderSettleMode, Transfer, Unsettled,
};
pub use sasl::{SaslChallenge, SaslCode, SaslFrame, SaslInit, SaslMechanisms, SaslOutcome, SaslResponse};
pub use terminus::{
    AttachTarget, DistributionMode, ExpiryPolicy, LifetimePolicy, Source, Target, TerminusDurability,
};
pub use transaction::{Coordinator, Declare, Discharge, TransactionRequest};
pub use value::{
    Array, ArrayRef, Described, DescribedRef, ElementType, Elements, Entries, ListRef, MapRef, Value,
    ValueRef,
};
