//! `amqp10 completions`: a script that teaches a shell these commands.

use std::io::{self, ErrorKind, Write};

use clap_complete::Shell;

use super::context::Outcome;

const EXAMPLES: &str = "\
Examples:
  source <(amqp10 completions bash)
  amqp10 completions zsh > ~/.zfunc/_amqp10
  amqp10 completions fish > ~/.config/fish/completions/amqp10.fish";

/// Print a shell's completions of commands and flags
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    shell: Shell,
}

pub(super) fn run(Args { shell }: Args, mut root: clap::Command) -> Outcome {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "amqp10", &mut script);
    match io::stdout().write_all(&script) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
