//! What every operator's command works with: the node's API, and the choice of tables or JSON.
//!
//! A family of commands is `Family<ItsSubcommands>`, where those implement [`Action`].

use std::error::Error;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::api::{self, Client, Route};
use super::output::{json_line, print_json, remark, say};
use super::progress;
use super::table::{Row, print_table};

pub(super) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Print the API's JSON, for scripts. A list is one array
    #[arg(long, global = true, display_order = 99)]
    json: bool,
    #[command(flatten)]
    node: api::Args,
}

impl Args {
    pub(super) fn run(self, action: impl FnOnce(&Context) -> Outcome) -> Outcome {
        let outcome = action(&Context { api: self.node.client()?, json: self.json });
        // Whoever closes the pipe, as `head` does, has all that they want.
        let is_closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
        outcome.or_else(
            |error| if error.downcast_ref().is_some_and(is_closed_pipe) { Ok(()) } else { Err(error) },
        )
    }
}

pub(super) trait Action: clap::Subcommand {
    fn run(self, context: &Context) -> Outcome;
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Family<A: Action> {
    #[command(subcommand)]
    action: A,
    #[command(flatten)]
    context: Args,
}

impl<A: Action> Family<A> {
    pub(super) fn run(self) -> Outcome {
        self.context.run(|context| self.action.run(context))
    }
}

/// An answer of the API, which keeps its JSON: `--json` loses no field that a newer node has added.
pub(super) struct Answer<T> {
    pub(super) value: T,
    json: Box<RawValue>,
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Answer<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self { value: serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?, json })
    }
}

impl<T> Serialize for Answer<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

pub(super) struct Context {
    pub(super) api: Client,
    pub(super) json: bool,
}

impl Context {
    /// Prints the answer's JSON, or else has it printed for people.
    pub(super) fn show<T>(&self, answer: Answer<T>, for_people: impl FnOnce(T) -> io::Result<()>) -> Outcome {
        Ok(if self.json { print_json(&answer) } else { for_people(answer.value) }?)
    }

    /// For a deed that the API answers with no content, so that `--json` prints nothing.
    pub(super) fn done(&self, text: impl Display) -> Outcome {
        Ok(if self.json { Ok(()) } else { say(text) }?)
    }

    /// Prints a list from all its pages, and gives the number of its items. `things` is their plural.
    pub(super) fn list<T: DeserializeOwned>(
        &self,
        route: Route,
        limit: Option<u64>,
        things: &str,
        row: impl Fn(&T) -> Row,
    ) -> Outcome<u64> {
        let bar = progress::counter("listing", None);
        let (mut rows, mut count) = (Vec::new(), 0);
        for (number, page) in self.api.pages::<Answer<T>>(route, limit).enumerate() {
            let mut json = String::new();
            for item in page? {
                if self.json {
                    json += if count == 0 { "[\n" } else { ",\n" };
                    json += &json_line(&item)?;
                } else {
                    rows.push(row(&item.value));
                }
                count += 1;
            }
            // A bar would be drawn over an unfinished line of JSON.
            let is_in_the_way = self.json && io::stdout().is_terminal();
            if number > 0 && !is_in_the_way {
                bar.set_position(count);
            }
            io::stdout().write_all(json.as_bytes())?;
        }
        drop(bar);
        match (self.json, count) {
            (true, 0) => writeln!(io::stdout(), "[]")?,
            (true, _) => writeln!(io::stdout(), "\n]")?,
            (false, 0) => remark(format_args!("no {things}")),
            (false, _) => print_table(rows)?,
        }
        Ok(count)
    }

    /// A whole list, for a command that chooses from it.
    pub(super) fn collect<T: DeserializeOwned>(
        &self,
        route: Route,
        limit: Option<u64>,
    ) -> Result<Vec<T>, api::Failure> {
        let pages = self.api.pages(route, limit).collect::<Result<Vec<_>, _>>()?;
        Ok(pages.into_iter().flatten().collect())
    }
}
