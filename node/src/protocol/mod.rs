//! The AMQP 1.0 connection, session and link state machines, for both ends of a connection.
//!
//! Nothing here has a socket, a clock, a lock or `async`: bytes and the time go in, events and
//! bytes come out. The layer above decides what to accept, and this one enforces the rules.
//! [`Connection`] gives the calling order. Section numbers refer to OASIS AMQP 1.0.

mod closing;
mod connection;
mod event;
mod frame_text;
mod frame_trace;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod handshake;
mod link;
mod output;
mod receiving;
mod sending;
mod serial;
mod session;
mod settings;
mod slots;
mod unsettled;
mod violation;

pub(crate) use connection::{Connection, EMPTY_FRAME};
pub(crate) use event::{Ending, Event, IncomingTransfer};
pub(crate) use handshake::{Credential, Login};
pub(crate) use link::is_refusal;
pub(crate) use sending::NewDelivery;
pub(crate) use serial::DeliveryId;
pub(crate) use settings::Settings;
pub(crate) use slots::{LinkId, SessionId};
pub(crate) use unsettled::{Disposed, Token};
pub(crate) use violation::{Violation, error};
