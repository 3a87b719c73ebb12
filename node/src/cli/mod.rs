//! The command line, with one file for each subcommand.

mod api;
mod binding;
mod body_text;
mod cluster;
mod completions;
mod config;
mod connection;
mod consent;
mod context;
mod entity;
mod lines;
mod links;
mod logging;
mod output;
mod passwords;
mod peer;
mod progress;
mod receive;
mod remote;
mod send;
mod serve;
mod signals;
mod status;
mod store;
mod table;
mod user;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tokio::runtime::Builder;

use self::context::Family;

const EXAMPLES: &str = "\
Examples:
  amqp10 serve
  amqp10 send orders hello
  amqp10 receive orders --count 1
  amqp10 status
  amqp10 queue peek orders --dead";

/// A durable AMQP 1.0 messaging node
#[derive(Parser)]
#[command(name = "amqp10", version, after_help = EXAMPLES, max_term_width = 100)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: logging::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    Serve(serve::Args),
    Send(send::Args),
    Receive(receive::Args),
    Status(status::Args),
    #[command(flatten)]
    Entity(entity::Command),
    /// See and change what leads from topics to queues, streams and other topics
    #[command(after_help = binding::EXAMPLES)]
    Binding(Family<binding::Command>),
    /// See, trace and close clients' connections
    #[command(after_help = connection::EXAMPLES)]
    Connection(Family<connection::Command>),
    /// See the other nodes and brokers that the node links to
    #[command(after_help = peer::EXAMPLES)]
    Peer(Family<peer::Command>),
    /// See the addresses that hand messages straight to receivers
    #[command(after_help = peer::DIRECT_EXAMPLES)]
    Direct(Family<peer::DirectCommand>),
    /// See and change the members of a cluster
    #[command(after_help = cluster::EXAMPLES)]
    Cluster(Family<cluster::Command>),
    User(user::Args),
    #[command(subcommand)]
    Config(config::Command),
    #[command(subcommand)]
    Store(store::Command),
    Completions(completions::Args),
}

/// Runs the `amqp10` command with the arguments and environment of this process.
pub fn run_command_line() -> ExitCode {
    let CommandLine { command, log } = CommandLine::try_parse().unwrap_or_else(|error| exit_with(&error));
    let log = logging::start(log);
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log.report(&passwords::hide(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

/// Prints help, or a complaint about the command line.
fn exit_with(error: &clap::Error) -> ! {
    let text = error.render().to_string();
    let hidden = passwords::hide(&text);
    if hidden == text {
        error.exit();
    }
    let bytes = hidden.as_bytes();
    if error.use_stderr() { io::stderr().write_all(bytes) } else { io::stdout().write_all(bytes) }.ok();
    std::process::exit(error.exit_code())
}

fn run(command: Command) -> Result<(), Box<dyn Error>> {
    let runtime = |mut builder: Builder| builder.enable_all().build();
    match command {
        Command::Serve(args) => {
            crate::runtime::start(&mut Builder::new_multi_thread())?.block_on(serve::run(args))
        }
        Command::Send(args) => runtime(Builder::new_current_thread())?.block_on(send::run(args)),
        Command::Receive(args) => runtime(Builder::new_current_thread())?.block_on(receive::run(args)),
        Command::Status(args) => status::run(args),
        Command::Entity(command) => command.run(),
        Command::Binding(family) => family.run(),
        Command::Connection(family) => family.run(),
        Command::Peer(family) => family.run(),
        Command::Direct(family) => family.run(),
        Command::Cluster(family) => family.run(),
        Command::Completions(args) => completions::run(args, CommandLine::command()),
        Command::Store(command) => store::run(command),
        Command::User(args) => user::run(args),
        Command::Config(command) => runtime(Builder::new_current_thread())?.block_on(config::run(command)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The flags that say which node to use, and what to log.
    const SHARED_SETTINGS: [&str; 6] = ["url", "api", "ca", "vhost", "log", "log-format"];

    /// Their own flags may have variables or not.
    const CLIENTS: [&str; 2] = ["send", "receive"];

    fn check_variables(command: &clap::Command, family: &str) {
        for argument in command.get_arguments() {
            let Some(flag) = argument.get_long() else { continue };
            let variable = format!("AMQP10_{}", flag.to_uppercase().replace('-', "_"));
            let is_setting = matches!(family, "serve" | "config") || SHARED_SETTINGS.contains(&flag);
            let has_one = is_setting || (CLIENTS.contains(&family) && argument.get_env().is_some());
            assert_eq!(argument.get_env(), has_one.then_some(variable.as_ref()), "{family} --{flag}");
        }
        for inner in command.get_subcommands() {
            check_variables(inner, if family.is_empty() { inner.get_name() } else { family });
        }
    }

    /// A stray variable must not be able to confirm or widen a purge.
    #[test]
    fn settings_have_a_variable_of_their_name_and_actions_have_none() {
        check_variables(&CommandLine::command(), "");
    }
}
