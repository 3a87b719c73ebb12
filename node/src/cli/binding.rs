//! `amqp10 binding`: what leads from a topic to a queue, a stream, a subscription or another topic.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::api::Route;
use super::consent::Consent;
use super::context::{Action, Context, Outcome};
use super::output::say;
use super::table::Row;
use crate::admin::model::{Binding, Kind, NewBinding};

pub(super) const EXAMPLES: &str = "\
Examples:
  amqp10 binding create events orders --key 'order.*'
  amqp10 binding create events audit --name large --selector 'total > 1000'
  amqp10 binding list --source events
  amqp10 binding delete events orders --key 'order.*'";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List bindings. The rules of subscriptions are among them
    List {
        /// Only those from this topic
        #[arg(long, value_name = "TOPIC")]
        source: Option<String>,
        /// Only those to this entity
        #[arg(long, value_name = "NAME")]
        destination: Option<String>,
    },
    /// Bind an entity to a topic. It replaces a binding of the same name between the two
    Create {
        #[command(flatten)]
        which: Which,
        /// Only messages that this JMS selector matches
        #[arg(long)]
        selector: Option<String>,
    },
    /// Delete a binding. If the two have several, tell it by its name or key
    Delete {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub(super) struct Which {
    /// The topic
    source: String,
    /// The address of what gets its messages
    destination: String,
    /// The routing key or pattern, such as `order.*`. A binding with none passes every key
    #[arg(long)]
    key: Option<String>,
    /// Tells it from other bindings between the two. By default it is made of the key
    #[arg(long)]
    name: Option<String>,
    /// What the destination is, if several kinds of entity have its name
    #[arg(long, value_parser = kind_parser())]
    kind: Option<Kind>,
}

fn kind_parser() -> impl TypedValueParser<Value = Kind> {
    let kinds = [Kind::Queue, Kind::Stream, Kind::Topic, Kind::Subscription];
    PossibleValuesParser::new(kinds.map(Kind::as_str)).try_map(|word| serde_json::from_value(word.into()))
}

impl Action for Command {
    fn run(self, context: &Context) -> Outcome {
        match self {
            Self::List { source, destination } => context
                .list(between(source.as_deref(), destination.as_deref()), None, "bindings", row)
                .map(drop),
            Self::Create { which: Which { source, destination, key, name, kind }, selector } => {
                let binding = NewBinding { source, destination, destination_kind: kind, name, key, selector };
                context.show(context.api.post("bindings", &binding)?, |made| {
                    say(format_args!("created {}", phrase(&made)))
                })
            }
            Self::Delete { which, consent } => {
                let route = between(Some(&which.source), Some(&which.destination));
                let binding = which.choose(context.collect(route.clone(), None)?)?;
                consent.obtain(&format!("delete {}", phrase(&binding)))?;
                let route = route.with("destination_kind", binding.destination_kind.as_str());
                context.api.delete::<()>(route.with("name", &binding.name))?;
                context.done(format_args!("deleted {}", phrase(&binding)))
            }
        }
    }
}

impl Which {
    fn choose(&self, mut bindings: Vec<Binding>) -> Result<Binding, String> {
        let Self { source, destination, key, name, kind } = self;
        bindings.retain(|binding| {
            name.as_ref().is_none_or(|name| *name == binding.name)
                && (key.is_none() || *key == binding.key)
                && kind.is_none_or(|kind| kind == binding.destination_kind)
        });
        match (bindings.pop(), bindings.len()) {
            (Some(binding), 0) => Ok(binding),
            (None, _) => Err(format!("there is no such binding from {source} to {destination}")),
            (Some(_), others) => Err(format!(
                "{} bindings lead from {source} to {destination}: choose one with --name, --key or --kind",
                others + 1
            )),
        }
    }
}

fn between(source: Option<&str>, destination: Option<&str>) -> Route {
    Route::from("bindings").with_some("source", source).with_some("destination", destination)
}

fn phrase(Binding { source, destination, destination_kind, name, .. }: &Binding) -> String {
    let name = if name.is_empty() { String::new() } else { format!(" \"{name}\"") };
    format!("the binding{name} from {source} to the {} {destination}", destination_kind.as_str())
}

fn row(binding: &Binding) -> Row {
    vec![
        ("SOURCE", binding.source.as_str().into()),
        ("DESTINATION", binding.destination.as_str().into()),
        ("KIND", binding.destination_kind.as_str().into()),
        ("NAME", Some(binding.name.as_str()).filter(|name| !name.is_empty()).into()),
        ("KEY", binding.key.as_deref().into()),
        ("FILTER", binding.filter.as_deref().into()),
    ]
}
