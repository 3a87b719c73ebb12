//! The harness of the black-box tests: it runs the built `amqp10` binary and talks to it over
//! loopback. Nothing here links the node's code, and every failure is a panic.

mod binary;
mod client;
mod data_dir;
#[cfg(target_os = "linux")]
mod disk;
mod http;
mod node;
mod peer;
mod sync_faults;
mod wait;

pub use binary::{Finished, amqp10, run};
pub use client::{Client, Received, receive, send_accepted, text};
pub use data_dir::{check_store, files_under, free_port, lone_member, member_config};
#[cfg(target_os = "linux")]
pub use disk::{Disk, Fault, Loss, Moment};
pub use http::{call_api, call_api_with};
pub use node::Node;
pub use peer::Peer;
pub use sync_faults::SyncFaults;
pub use wait::{soon, wait_until};
