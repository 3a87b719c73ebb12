//! AMQP over WebSocket (RFC 6455, and the OASIS binding): binary frames as one stream of bytes.
//!
//! Frames are unwrapped as their bytes arrive. A library that hands over whole messages would let a peer
//! choose how much we buffer, and would keep its buffers while the connection is idle.

mod decoder;
mod dial;
mod origin;
mod stream;
#[cfg(test)]
mod tests;
mod upgrade;

pub(super) use self::dial::connect;
pub(super) use self::origin::Origins;
pub(crate) use self::origin::is_fixed_name;
pub(super) use self::upgrade::{Refusal, accept};
