//! What happens to a message in an amqp10 node. The router knows no frames, sockets or dialects.
//!
//! A [`Router`] owns a data directory and its virtual [`Host`]s. A link gets an [`Attachment`] to an
//! entity, and then publishes to its [`Destination`] or turns it into a [`Consumer`]. No call blocks on
//! the disk: a change gives a [`Ticket`], and the caller's waker is woken once that is synced.
//!
//! This crate is the inside of `amqp10-node`, and its interface changes with the node's needs.

mod budget;
mod check;
mod checkpoint;
mod error;
mod filter;
mod host;
mod message;
mod queue;
mod ranges;
mod router;
mod routing;
mod signal;
mod store;
mod time;
mod topology;
mod workers;

pub use budget::{Budget, Charge};
pub use check::{CheckProgress, CheckReport, Damage, check_directory};
pub use error::{Refusal, StoreError};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use filter::fuzzing;
pub use filter::{Action, ActionSpec, Correlation, Filter, FilterError, FilterSpec, Literal};
pub use host::{
    Attachment, BodyReader, Claim, Consumer, Destination, EntityInfo, Found, Host, MOST_UNCONFIRMED, Mark,
    Origin, Peek, Piece, Pressure, Reading, Receipt, Reception, Retired, RuleInfo, Selection, Start, Swept,
    Ticket, Transaction,
};
pub use message::{
    Assembled, Assembly, Delay, Delivery, Edited, Edits, Envelope, Publication, Stamp, Standing, dead_letter,
    route,
};
pub use queue::{Counts, Death, DeathReason, Departure, Holding, Lock, Locking, Supply, Verb, Verdict, Want};
pub use router::{Histogram, Options, Router, Vitals};
pub use signal::Listener;
pub use store::{Checkpoint, Journal, Replica, Restore};
// For the node's Raft log, which is a RocksDB too.
#[doc(hidden)]
pub use store::{Survey, Watermark, write_after_stall};
pub use time::Timestamp;
pub use topology::{
    Address, EntityKind, IdleLimit, Key, Lifetime, Log, Overflow, Publisher, QueueSettings, Republish,
    RetryDelay, Rule, Sender, Sharing,
};
