//! `list`: the entities of one kind, with the columns that tell most about that kind.

use super::name::collection;
use crate::admin::model::{Entity, Kind};
use crate::cli::context::{Context, Outcome};
use crate::cli::table::{Cell, Row};

const EXAMPLES: &str = "\
Examples:
  amqp10 KIND list --sort oldest --limit 10
  amqp10 KIND list --json | jq -r '.[].name'";

/// List KINDs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Only those with this in their name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those of this topic or stream
    #[arg(long, value_name = "NAME")]
    parent: Option<String>,
    /// All but `name` put the highest first
    #[arg(long, value_name = "BY", value_parser = ["name", "messages", "oldest", "dead"], default_value = "name")]
    sort: String,
    /// At most this many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
}

impl Args {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let route = collection(kind).with("sort", self.sort);
        let route = route.with_some("search", self.search).with_some("parent", self.parent);
        context.list(route, self.limit, &format!("{}s", kind.as_str()), row).map(drop)
    }
}

fn row(entity: &Entity) -> Row {
    let name = ("NAME", entity.name.as_str().into());
    match entity.kind {
        Kind::Queue | Kind::Subscription => backlog_row(entity),
        Kind::Group => {
            let mut row = backlog_row(entity);
            row.retain(|(heading, _)| !matches!(*heading, "MESSAGES" | "SIZE"));
            row.insert(1, ("LAG", entity.lag.into()));
            row
        }
        Kind::Topic => vec![
            name,
            ("SUBSCRIPTIONS", entity.children.into()),
            ("ROUTED", entity.totals.routed.into()),
            ("UNROUTABLE", entity.totals.unroutable.into()),
        ],
        Kind::Stream => vec![
            name,
            ("MESSAGES", entity.depth.messages.into()),
            ("SIZE", Cell::size(entity.depth.bytes)),
            ("OLDEST", entity.oldest_seconds.map(Cell::age).into()),
            ("FIRST", entity.first_offset.into()),
            ("NEXT", entity.next_offset.into()),
            ("GROUPS", entity.children.into()),
            ("CONSUMERS", entity.consumers.into()),
        ],
    }
}

/// For a queue, a subscription or a group, whose messages are its lag.
pub(in crate::cli) fn backlog_row(entity: &Entity) -> Row {
    vec![
        ("NAME", entity.name.as_str().into()),
        ("MESSAGES", entity.lag.unwrap_or(entity.depth.messages).into()),
        ("READY", entity.depth.ready.into()),
        ("LOCKED", entity.depth.locked.into()),
        ("DEAD", entity.depth.dead.into()),
        ("SIZE", Cell::size(entity.depth.bytes)),
        ("OLDEST", entity.oldest_seconds.map(Cell::age).into()),
        ("CONSUMERS", entity.consumers.into()),
    ]
}
