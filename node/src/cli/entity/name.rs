//! From what a user calls an entity to its address.

use std::fmt;

use amqp10_router::Address;
use clap::builder::NonEmptyStringValueParser;

use crate::admin::model::{Entity, Kind, State};
use crate::cli::api::Route;
use crate::cli::context::{Context, Outcome};

const DEAD_LETTERS: &str = "/$DeadLetterQueue";

/// Of the candidates in a complaint.
const MOST_NAMED: usize = 5;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Name {
    /// The KIND's name
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
}

/// An entity, by its whole address.
pub(super) struct Target {
    kind: Kind,
    address: String,
    /// The name ended in `/$DeadLetterQueue`.
    means_dead_letters: bool,
}

pub(in crate::cli) fn collection(kind: Kind) -> Route {
    format!("{}s", kind.as_str()).as_str().into()
}

impl Name {
    /// For an entity that exists.
    pub(super) fn resolve(&self, context: &Context, kind: Kind) -> Outcome<Target> {
        self.complete(kind, |word, short| {
            let last = short.rsplit('/').next().unwrap_or(short);
            let mut found: Vec<Entity> = context.collect(collection(kind).with("search", last), None)?;
            found.retain(|entity| {
                let parent = entity.parent.as_deref().unwrap_or_default();
                let own = entity.name.get(parent.len() + word.len()..).unwrap_or_default();
                short == own || short == format!("{parent}/{own}")
            });
            let names: Vec<_> = found.into_iter().take(MOST_NAMED).map(|entity| entity.name).collect();
            match &names[..] {
                [address] => Ok(address.clone()),
                [] => Err(format!("there is no {} {short}", kind.as_str()).into()),
                _ => Err(format!("{short} could mean {}: give the whole address", names.join(" or ")).into()),
            }
        })
    }

    /// For an entity to be made, whose short name has nothing to be compared with.
    pub(super) fn resolve_new(&self, kind: Kind) -> Outcome<Target> {
        let parent = if kind == Kind::Group { "STREAM" } else { "TOPIC" };
        self.complete(kind, |word, short| match short.split_once('/') {
            Some((parent, own)) if !own.contains('/') => Ok(format!("{parent}{word}{own}")),
            _ => Err(format!("name the new {} as {parent}{word}NAME", kind.as_str()).into()),
        })
    }

    /// `lengthen` gets the word between a parent and its child, and a child's name that lacks it.
    fn complete(&self, kind: Kind, lengthen: impl FnOnce(&str, &str) -> Outcome<String>) -> Outcome<Target> {
        let scheme = match kind {
            Kind::Queue => "queue://",
            Kind::Topic | Kind::Subscription => "topic://",
            Kind::Stream | Kind::Group => "stream://",
        };
        let name = self.name.strip_prefix(scheme).unwrap_or(&self.name);
        let parsed = Address::parse(name);
        let name = if parsed.dead_letters { &name[..name.len() - DEAD_LETTERS.len()] } else { name };
        let address = match kind {
            Kind::Subscription if parsed.subscription.is_none() => lengthen("/Subscriptions/", name)?,
            Kind::Group if parsed.group().is_none() => lengthen("/groups/", name)?,
            _ => name.to_owned(),
        };
        if address.is_empty() {
            return Err(format!("{} names no {}", self.name, kind.as_str()).into());
        }
        Ok(Target { kind, address, means_dead_letters: parsed.dead_letters })
    }
}

impl Target {
    pub(super) fn route(&self) -> Route {
        collection(self.kind).join(&self.address)
    }

    /// For a verb that would otherwise strike the entity, when the user has named its dead letters.
    pub(super) fn itself(self) -> Outcome<Self> {
        if self.means_dead_letters {
            return Err(format!(
                "this acts on {self} itself. For its dead letters there are peek, get, remove, purge and redrive"
            )
            .into());
        }
        Ok(self)
    }

    /// The state that the flags and the name ask for between them.
    pub(super) fn state(&self, dead: bool, state: Option<State>) -> Outcome<Option<State>> {
        match (dead || self.means_dead_letters, state) {
            (true, None | Some(State::Dead)) => Ok(Some(State::Dead)),
            (true, Some(_)) => Err("dead letters have no other --state".into()),
            (false, state) => Ok(state),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the {} {}", self.kind.as_str(), self.address)
    }
}
