//! `amqp10 store`: backing up, restoring and checking a data directory.

use std::error::Error;

/// Back up, restore or check a data directory
#[derive(clap::Subcommand)]
pub(super) enum Command {}

pub(super) fn run(command: Command) -> Result<(), Box<dyn Error>> {
    match command {}
}
