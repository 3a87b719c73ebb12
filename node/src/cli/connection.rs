//! `amqp10 connection`: the AMQP connections of a node.

use std::io;

use super::api::Route;
use super::context::{Action, Context, Outcome};
use super::links;
use super::table::{Cell, Row, print_fields, print_table, print_title};
use crate::admin::model::{Connection, Trace};

pub(super) const EXAMPLES: &str = "\
Examples:
  amqp10 connection list
  amqp10 connection show 7
  amqp10 connection trace 7
  amqp10 connection close 7 --reason 'stuck on order 1041'";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List connections, with how many messages each holds
    List,
    /// Show a connection, with its links, their credit and the messages that they hold
    Show {
        /// Its number, from `connection list`
        id: u64,
    },
    /// Close a connection. The messages that it holds go to other consumers
    Close {
        /// Its number, from `connection list`
        id: u64,
        /// What to tell the client
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Have the node log each frame of a connection, without bodies
    Trace {
        /// Its number, from `connection list`
        id: u64,
        #[arg(value_parser = ["on", "off"], default_value = "on")]
        switch: String,
    },
}

impl Action for Command {
    fn run(self, context: &Context) -> Outcome {
        match self {
            Self::List => context.list("connections".into(), None, "connections", row).map(drop),
            Self::Show { id } => context.show(context.api.get(route(id))?, print),
            Self::Close { id, reason } => {
                context.api.delete::<()>(route(id).with_some("reason", reason))?;
                context.done(format_args!("closed connection {id}"))
            }
            Self::Trace { id, switch } => {
                let enabled = switch == "on";
                context.api.put::<()>(route(id).join("trace"), &Trace { enabled })?;
                let verb = if enabled { "now logs" } else { "no longer logs" };
                context.done(format_args!("the node {verb} the frames of connection {id}"))
            }
        }
    }
}

pub(super) fn route(id: u64) -> Route {
    Route::from("connections").join(id)
}

fn row(connection: &Connection) -> Row {
    vec![
        ("ID", connection.id.into()),
        ("CONTAINER", connection.container.as_str().into()),
        ("PEER", connection.peer.as_str().into()),
        ("USER", connection.user.as_deref().into()),
        ("VHOST", connection.virtual_host.as_str().into()),
        ("AGE", Cell::since(&connection.connected_at)),
        ("PRODUCERS", connection.producers.into()),
        ("CONSUMERS", connection.consumers.into()),
        ("HELD", connection.held.into()),
        ("STALLED", connection.stalled_seconds.map(Cell::age).into()),
    ]
}

fn print(connection: Connection) -> io::Result<()> {
    let mut fields = row(&connection);
    fields.extend([
        ("product", connection.product.into()),
        ("encrypted", connection.encrypted.into()),
        ("traced", connection.traced.into()),
    ]);
    print_fields("", fields.into_iter().map(|(name, value)| (name.to_lowercase(), value)))?;
    let links = connection.links.unwrap_or_default();
    if !links.is_empty() {
        print_title("Links")?;
    }
    print_table(links.iter().map(links::with_address))
}
