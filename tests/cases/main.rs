//! Black-box tests of the built binary, one module for each subject.
//!
//! The harness blocks while it waits for a process or a file. Tests that must have their client
//! answer the node meanwhile use a multi-threaded runtime.

mod commands;
mod damage;
mod dead_letters;
#[cfg(target_os = "linux")]
mod disk;
mod formats;
mod health;
mod limits;
mod shutdown;
mod start_up;
#[cfg(target_os = "linux")]
mod sync;
#[cfg(target_os = "linux")]
mod sync_topics;
