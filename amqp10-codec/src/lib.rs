//! AMQP 1.0 values, frames, performatives and messages, with no I/O.
//!
//! Decoders take a `&[u8]` and encoders append to a `Vec<u8>`, so the crate fits any runtime. Section
//! numbers refer to the OASIS AMQP 1.0 standard.
//!
//! | Layer | Borrowed from the input | Owned |
//! |---|---|---|
//! | Values | [`ValueRef`] | [`Value`] |
//! | Frames | [`Frame`] | [`ProtocolHeader`], [`FrameHeader`] |
//! | Frame bodies | [`Transfer`], [`Flow`], [`Disposition`] | the rest of [`Performative`], [`SaslFrame`] |
//! | Outcomes | [`DeliveryStateRef`] | [`DeliveryState`] |
//! | Messages | [`MessageView`] | [`Message`], [`TransactionRequest`] |
//!
//! The borrowed types decode without allocating.
//!
//! # Frames and messages
//!
//! ```
//! use amqp10_codec::{Body, BodySection, Frame, Message, MessageView, Performative, Transfer};
//!
//! let mut message = Message::from(Body::data("two coffees"));
//! message.properties.subject = Some("order".into());
//! message.application_properties.insert("table", 12);
//!
//! let transfer = Transfer {
//!     delivery_id: Some(7),
//!     delivery_tag: Some(b"tag"),
//!     message_format: Some(0),
//!     ..Transfer::default()
//! };
//! let mut stream = Vec::new();
//! transfer.write_frame(0, &message.to_vec(), &mut stream);
//!
//! // `None` asks for more input.
//! let max_frame_size = 65_536;
//! assert_eq!(Frame::parse(&stream[..20], max_frame_size)?, None);
//!
//! let frame = Frame::parse(&stream, max_frame_size)?.expect("a whole frame");
//! let (performative, payload) = Performative::decode(frame.body)?;
//! assert_eq!(performative, Performative::Transfer(transfer));
//!
//! let view = MessageView::parse(payload)?;
//! assert_eq!(view.subject(), Some("order"));
//! let table = view.application_properties().and_then(|map| map.get("table")?.as_i64());
//! assert_eq!(table, Some(12));
//! assert_eq!(view.body().next(), Some(BodySection::Data(b"two coffees")));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A message too large to hold is checked in two parts: [`MessageView::parse_head`], then [`BodyCheck`].
//!
//! # Values
//!
//! [`ListWriter`] and [`MapWriter`] write a compound without building a [`Value`] first.
//!
//! ```
//! use amqp10_codec::{MapWriter, Value, ValueRef};
//!
//! let mut bytes = Vec::new();
//! MapWriter::new(&mut bytes).entry("region", "eu").entry("retries", 3_u32);
//!
//! let view = ValueRef::decode(&bytes)?;
//! assert_eq!(view.get("region"), Some(ValueRef::String("eu")));
//! assert_eq!(view.to_owned().get("retries"), Some(&Value::Uint(3)));
//! # Ok::<(), amqp10_codec::DecodeError>(())
//! ```
//!
//! # Untrusted input
//!
//! No input panics a decoder. [`Limits`] bound nesting, size and the number of elements, and a
//! [`DecodeError`] says what was expected and where.
//!
//! ```
//! use amqp10_codec::{DecodeErrorKind, Performative, Value};
//!
//! let error = Performative::decode(b"\x00\x53\x14\xc0\x02\x01\x41").unwrap_err();
//! assert_eq!(error.to_string(), "expected a uint at offset 6, in transfer.handle");
//!
//! let four_billion_nulls = b"\xf0\0\0\0\x05\xff\xff\xff\xff\x40";
//! assert_eq!(Value::decode(four_billion_nulls).unwrap_err().kind(), DecodeErrorKind::LimitExceeded);
//! ```
//!
//! # What is read, and what is written
//!
//! Every legal encoding is read. So are these departures from the standard:
//!
//! - a string for a symbol, or the reverse, in a field or a key, and a symbol that is not ASCII
//! - a message with no body, and null as the value of a map, data or sequence section
//! - an empty array with no constructor
//! - a map with a repeated key, in which a look-up finds the first
//! - extra fields at the end of a composite, which are checked and dropped
//!
//! An unknown condition, filter, delivery state or target is kept for the caller to judge.
//!
//! Values are written in their shortest form. A composite is written with a one-byte descriptor and
//! all its fields, trailing nulls included, and a `multiple` field as an array: some clients read
//! nothing else.
//!
//! # Features
//!
//! `fe2o3` adds the module of that name, with conversions to and from `fe2o3-amqp-types` 0.18.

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
#[cfg(feature = "fe2o3")]
pub mod fe2o3;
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

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
