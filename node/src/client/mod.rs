//! A small client for the command line: one connection with one link, on the node's own protocol code.

mod duration;
mod progress;
mod receiver;
mod remote;
mod sender;
mod socket;
mod start;

use std::io;

pub(crate) use duration::parse_duration;
pub(crate) use progress::Progress;
pub(crate) use receiver::{Received, Receiver, Selection};
pub(crate) use remote::Remote;
pub(crate) use sender::Sender;
pub(crate) use socket::wait_until;
pub(crate) use start::Start;

use crate::protocol::Ending;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: io::Error },
    #[error("{address}: {how}")]
    Ended { address: String, how: Ending },
    #[error("{address}: the connection was lost: {cause}")]
    Lost { address: String, cause: String },
    #[error("cannot ask for a link to that address: the request does not fit in a frame")]
    AddressTooLong,
    #[error("--from needs a stream, and the node does not treat {0:?} as one")]
    NotStream(String),
    #[error(
        "--from places only a new group of a stream, which {0:?} is not: `amqp10 group rewind` moves one that exists"
    )]
    NotNewGroup(String),
    #[error("the node does not apply selectors at {0:?}")]
    SelectorIgnored(String),
    #[error("message {number} has {size} bytes, and the limit on this link is {max}")]
    TooLarge { number: u64, size: usize, max: u64 },
    #[error("message {number} was {outcome}")]
    NotAccepted { number: u64, outcome: String },
    #[error("{address} did not confirm the close, so the last messages may be delivered again")]
    CloseUnconfirmed { address: String },
}
