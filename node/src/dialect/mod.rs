//! What clients mean by their addresses and outcomes, and how they are told of errors.
//!
//! A dialect translates. What happens to a message is the router's business.

mod address;
mod client;
mod errors;
mod filters;
pub(crate) mod jms;
mod terms;

pub(crate) use self::address::{Node, named, source, target};
pub(crate) use self::client::{Client, offered, our_open};
pub(crate) use self::errors::refusal;
pub(crate) use self::filters::Selection;
pub(crate) use self::terms::Terms;
