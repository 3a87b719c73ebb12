//! `peek`: a look at messages, which stay where they are.

use clap::ValueEnum;
use serde_json::{Value, json};

use super::name::{Name, Target};
use crate::admin::model::{Entity, Kind, State, StoredMessage};
use crate::cli::context::{Context, Outcome};
use crate::cli::output::remark;
use crate::cli::table::{Cell, Row};

const DEFAULT_LIMIT: u64 = 20;

/// Of a body or a reason, in a table.
const MOST_CHARACTERS: usize = 48;

const EXAMPLES: &str = "\
Examples:
  amqp10 KIND peek EXAMPLE
  amqp10 KIND peek EXAMPLE --state locked
  amqp10 KIND peek EXAMPLE --dead --all --json
  amqp10 KIND peek EXAMPLE --selector \"region = 'eu'\"";

/// List a KIND's messages, and take none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    name: Name,
    #[command(flatten)]
    filter: Filter,
    /// At most this many [default: 20]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// With no limit
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// How much of each body to fetch, for --json [default: 4096]
    #[arg(long, value_name = "BYTES")]
    body_bytes: Option<u64>,
}

#[derive(clap::Args)]
pub(super) struct Filter {
    /// Its dead letters, as when the name ends in `/$DeadLetterQueue`
    #[arg(long)]
    dead: bool,
    /// Only messages in this state [default: all but dead]
    #[arg(long)]
    state: Option<State>,
    /// Only messages that this JMS selector matches
    #[arg(long)]
    pub(super) selector: Option<String>,
}

impl Filter {
    pub(super) fn state(&self, target: &Target) -> Outcome<Option<State>> {
        target.state(self.dead, self.state)
    }
}

pub(super) fn name_of(state: State) -> String {
    state.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Args {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let target = self.name.resolve(context, kind)?;
        let state = self.filter.state(&target)?;
        let route = target.route().join("messages").with_some("state", state.map(name_of));
        let route =
            route.with_some("selector", self.filter.selector).with_some("body_bytes", self.body_bytes);
        let limit = (!self.all).then(|| self.limit.unwrap_or(DEFAULT_LIMIT));
        let is_dead = state == Some(State::Dead);
        let things = if is_dead { "dead letters" } else { "messages" };
        let count = context.list(route, limit, things, |stored| row(stored, kind, is_dead))?;
        if count == DEFAULT_LIMIT && self.limit.is_none() && !self.all {
            remark(format_args!("these are the first {count}; for more, pass --limit N or --all"));
        }
        if kind == Kind::Group && !is_dead && !context.json {
            let Entity { lag, depth, .. } = context.api.get(target.route())?;
            if let waiting @ 1.. = lag.unwrap_or(0).saturating_sub(depth.messages) {
                remark(format_args!("{waiting} more wait in the stream, where `stream peek` shows them"));
            }
        }
        Ok(())
    }
}

fn row(stored: &StoredMessage, kind: Kind, is_dead: bool) -> Row {
    let message = &stored.message;
    let clipped = |text: &str| Cell::clipped(text, MOST_CHARACTERS);
    let mut row = vec![("SEQUENCE", stored.sequence.into())];
    if is_dead {
        let death = stored.death.as_ref();
        row.push(("REASON", death.map(|death| clipped(&death.reason)).into()));
        row.push(("DESCRIPTION", death.map(|death| clipped(&death.description)).into()));
    } else {
        if matches!(kind, Kind::Stream | Kind::Group) {
            row.push(("OFFSET", stored.offset.into()));
        }
        if kind != Kind::Stream {
            row.extend([
                ("STATE", name_of(stored.state).into()),
                ("FAILURES", u64::from(stored.failures).into()),
            ]);
        }
    }
    let body = message.body.as_ref().map(|body| match body {
        _ if json!(message.body_type) == "base64" => "(binary)".into(),
        Value::String(text) => clipped(text),
        value => clipped(&value.to_string()),
    });
    row.extend([
        ("AGE", Cell::since(&stored.enqueued_at)),
        ("SIZE", Cell::size(stored.size)),
        ("ID", message.message_id.as_ref().into()),
        ("BODY", body.into()),
    ]);
    row
}
