//! `create` and `update`, which take settings by the keys of the config file.

use serde_json::{Map, Value};

use super::name::Name;
use crate::admin::model::{Entity, Kind};
use crate::cli::context::{Context, Outcome};
use crate::cli::output::say;

const CREATE_EXAMPLES: &str = "\
Examples:
  amqp10 KIND create EXAMPLE
  amqp10 KIND create EXAMPLE --set dedupe_window=10m
  amqp10 KIND create EXAMPLE --selector 'amount > 1000'
  amqp10 KIND create EXAMPLE --routing fanout
  amqp10 KIND create EXAMPLE --start next";

const UPDATE_EXAMPLES: &str = "\
Examples:
  amqp10 KIND update EXAMPLE --set dedupe_window=1h
  amqp10 KIND update EXAMPLE --unset dedupe_window";

/// Create a KIND. It fails if there is one of that name
#[derive(clap::Args)]
#[command(after_help = CREATE_EXAMPLES)]
pub(super) struct Create {
    #[command(flatten)]
    name: Name,
    #[command(flatten)]
    settings: Settings,
    /// Take only the messages that this JMS selector matches. `binding create` changes it later
    #[arg(long)]
    selector: Option<String>,
    /// How it matches messages with its bindings [default: topic]
    #[arg(long, value_parser = ["topic", "direct", "fanout", "headers"])]
    routing: Option<String>,
    /// Where it starts: `first`, `last`, `next`, an offset, an RFC 3339 time, or an age such as `2h`
    #[arg(long, value_name = "PLACE")]
    start: Option<String>,
}

/// Change some of a KIND's settings, and keep the rest
#[derive(clap::Args)]
#[command(after_help = UPDATE_EXAMPLES)]
pub(super) struct Update {
    #[command(flatten)]
    name: Name,
    #[command(flatten)]
    settings: Settings,
    /// Return a setting to its default. It may be repeated
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
}

#[derive(clap::Args)]
struct Settings {
    /// A setting, as in the config file, where text needs no quotes. It may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_setting)]
    set: Vec<(String, Value)>,
}

impl Create {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let target = self.name.resolve_new(kind)?.itself()?;
        let selector = self.selector.map(|selector| ("selector".to_owned(), selector.into()));
        let routing = self.routing.map(|routing| ("routing".to_owned(), routing.into()));
        let start = self.start.map(|start| ("start".to_owned(), place(start)));
        let settings = self.settings.with([selector, routing, start].into_iter().flatten())?;
        context.show(context.api.put(target.route(), &settings)?, |_: Entity| {
            say(format_args!("created {target}"))
        })
    }
}

impl Update {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let settings = self.settings.with(self.unset.into_iter().map(|key| (key, Value::Null)))?;
        if settings.is_empty() {
            return Err("say what to change, with --set KEY=VALUE or --unset KEY".into());
        }
        let target = self.name.resolve(context, kind)?.itself()?;
        context.show(context.api.patch(target.route(), &settings)?, |_: Entity| {
            say(format_args!("updated {target}"))
        })
    }
}

impl Settings {
    fn with(self, others: impl Iterator<Item = (String, Value)>) -> Result<Map<String, Value>, String> {
        let mut settings = Map::new();
        for (key, value) in self.set.into_iter().chain(others) {
            if settings.insert(key.clone(), value).is_some() {
                return Err(format!("`{key}` is given twice"));
            }
        }
        Ok(settings)
    }
}

/// A place in a stream. An offset is a number, and all else is text.
pub(super) fn place(text: String) -> Value {
    text.parse::<u64>().map_or_else(|_| text.into(), Value::from)
}

fn parse_setting(text: &str) -> Result<(String, Value), String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE, as in ttl=10m")?;
    let value = value.trim();
    let value = match value.parse::<toml::Value>() {
        Ok(parsed) if !parsed.is_datetime() => {
            serde_json::to_value(parsed).map_err(|cause| cause.to_string())?
        }
        // `show` prints a table as JSON, so that is taken too.
        Err(cause) if value.starts_with(['{', '[']) => serde_json::from_str(value).map_err(|_| {
            format!("{}; a table is written as {{ first = \"1s\", max = \"5m\" }}", cause.message())
        })?,
        _ => value.into(),
    };
    Ok((key.trim().to_owned(), value))
}
