//! `amqp10 config check`, and the flags that it shares with `serve`.

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::BoolishValueParser;

use crate::server::{self, Sources};

/// Work with config files
#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Check config files, and the keys and certificates that they name
    ///
    /// It opens no port and no data directory. Whether the files fit the entities that a node
    /// already has is found only when that node starts.
    Check {
        /// The TOML file, as for `serve --config`
        file: PathBuf,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Entities to declare, in the Config.json of the Azure Service Bus emulator. With it, using an
    /// address creates nothing
    #[arg(long, env = "AMQP10_AZURE_CONFIG", value_name = "FILE")]
    azure_config: Option<PathBuf>,
    /// Virtual hosts, users, queues, exchanges, bindings and policies to add, as `rabbitmqctl
    /// export_definitions` writes them. It may be repeated
    #[arg(long, env = "AMQP10_RABBITMQ_DEFINITIONS", value_name = "FILE")]
    rabbitmq_definitions: Vec<PathBuf>,
    /// Permit addresses beyond loopback with no users. Anyone who can reach them may do anything
    #[arg(long, env = "AMQP10_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    pub(super) allow_anonymous: bool,
}

impl Flags {
    pub(super) fn sources(&self, toml: Option<PathBuf>) -> Sources {
        Sources { toml, azure: self.azure_config.clone(), rabbitmq: self.rabbitmq_definitions.clone() }
    }
}

pub(super) async fn run(Command::Check { file, flags }: Command) -> Result<(), Box<dyn Error>> {
    let config = flags.sources(Some(file.clone())).load()?;
    server::check(&config, flags.allow_anonymous).await?;
    let who = match (config.access.users.len(), config.access.oauth.is_some()) {
        (0, false) => "no users, so anyone who can reach the node may do anything".to_owned(),
        (users, has_oauth) => {
            format!(
                "{users} user{}{}",
                if users == 1 { "" } else { "s" },
                if has_oauth { " and OAuth" } else { "" }
            )
        }
    };
    Ok(writeln!(io::stdout(), "{} is valid, with {who}", file.display())?)
}
