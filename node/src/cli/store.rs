//! `amqp10 store`: backing up, restoring, checking and detaching a data directory.

mod backup;
mod check;
mod detach;
mod restore;

use std::error::Error;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Back up, restore, check or detach a data directory
#[derive(clap::Subcommand)]
pub(super) enum Command {
    Backup(backup::Args),
    Restore(restore::Args),
    Check(check::Args),
    Detach(detach::Args),
}

pub(super) fn run(command: Command) -> Result<(), Box<dyn Error>> {
    match command {
        Command::Backup(args) => backup::run(args),
        Command::Restore(args) => restore::run(args),
        Command::Check(args) => check::run(args),
        Command::Detach(args) => detach::run(args),
    }
}

/// It shows only if standard error is a terminal, and goes when it is dropped.
fn byte_bar(doing: &'static str, total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left",
        None => "{msg} {spinner} {bytes}",
    };
    total
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
