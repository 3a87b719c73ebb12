//! The amqp10 node: a durable AMQP 1.0 broker.

mod admin;
mod archive;
mod auth;
mod buffers;
mod cli;
mod client;
mod config;
mod dialect;
mod json;
mod limits;
mod links;
mod pcre;
mod peer;
mod protocol;
mod server;
mod shared;
mod traces;
mod transport;

pub use cli::run_command_line;
