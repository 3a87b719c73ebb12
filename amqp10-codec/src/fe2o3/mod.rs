//! Conversions to and from [`fe2o3_amqp_types`], under the `fe2o3` feature.
//!
//! They go field by field, and never run that crate's decoder, which does not bound nesting or
//! allocation. Decode a peer's bytes with this crate, and then convert.
//!
//! | Types | Conversion |
//! |---|---|
//! | Roles, settle modes, durability, headers, SASL bodies | `From`, both ways |
//! | Values, errors, delivery states, termini, transaction requests, properties, messages, and the performatives that own their fields | `TryFrom`, both ways |
//! | [`Flow`](crate::Flow), [`Transfer`](crate::Transfer), [`Disposition`](crate::Disposition) and [`Performative`](crate::Performative), which borrow | `TryFrom` to fe2o3; back with `from_fe2o3` and a [`Storage`] |
//! | Error conditions | [`AmqpError::standard`](crate::AmqpError::standard) and [`AmqpError::fe2o3_condition`](crate::AmqpError::fe2o3_condition) |
//!
//! What the other side cannot hold is a [`ConversionError`]. Two distinctions are not kept: an empty
//! array's element type, and whether a field or section was absent or was at its default.
//!
//! ```
//! use amqp10_codec::fe2o3::types::{definitions, performatives};
//! use amqp10_codec::{AmqpError, Close, condition};
//!
//! let error = AmqpError::standard(definitions::ConnectionError::ConnectionForced, "shutting down");
//! assert_eq!(error.condition, condition::CONNECTION_FORCED);
//!
//! let close = Close { error: Some(error) };
//! let converted = performatives::Close::try_from(close.clone())?;
//! assert_eq!(Close::try_from(converted)?, close);
//! # Ok::<(), amqp10_codec::fe2o3::ConversionError>(())
//! ```

mod amqp_error;
mod convert;
mod delivery_state;
mod message;
mod performative;
mod sasl;
mod terminus;
mod value;

pub use fe2o3_amqp_types as types;
pub use performative::Storage;

/// Something that one crate's types can hold and the other's cannot.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[error("cannot convert {0}")]
pub struct ConversionError(&'static str);

type Result<T> = std::result::Result<T, ConversionError>;
