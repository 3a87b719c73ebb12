//! Messages as JSON, for the API and the commands.
//!
//! A message that is written as JSON and read back has the same values of the same AMQP types.

mod body;
mod fields;
mod message;
mod parse;
mod preview;
mod render;
mod salvage;
#[cfg(test)]
mod tests;

pub(crate) use message::{Message, decode};
pub(crate) use parse::typed as parse_value;
pub(crate) use render::Rendered;

/// The most that lists, maps, arrays and described values nest. Each level takes up to three in JSON,
/// whose parser stops at 128.
const MAX_DEPTH: u32 = amqp10_codec::Limits::DEFAULT.depth;
