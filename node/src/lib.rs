//! The amqp10 node: a durable AMQP 1.0 broker.
//!
//! A [`Node`] runs the broker inside your program or test. Any AMQP 1.0 client connects to its URL.
//!
//! ```
//! use amqp10_node::Node;
//!
//! let node = Node::builder().config("[[queue]]\nname = 'orders'").start()?;
//! assert!(node.url().starts_with("amqp://127.0.0.1:"));
//! node.stop()?;
//! # Ok::<(), amqp10_node::Error>(())
//! ```

mod admin;
#[cfg(target_env = "gnu")]
mod allocator;
mod archive;
mod auth;
mod buffers;
mod cli;
mod client;
mod cluster;
mod config;
mod dialect;
mod duration;
mod embed;
mod json;
mod limits;
mod links;
mod pcre;
mod peer;
mod protocol;
mod runtime;
mod server;
mod shared;
#[cfg(target_env = "gnu")]
mod start_up_code;
mod traces;
mod transport;

#[doc(hidden)]
pub use cli::run_command_line;
pub use embed::{Builder, Error, Node};

/// What `tests/fuzz` needs of the node's inside.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::config::fuzzing::{read_azure_config, read_rabbitmq_definitions, read_toml};
    pub use crate::protocol::fuzzing::{Command, Endpoint, Setup};
}
