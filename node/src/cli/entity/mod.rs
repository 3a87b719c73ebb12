//! `amqp10 queue`, `topic`, `stream`, `subscription` and `group`: one set of verbs for all five.

mod delete;
mod kinds;
mod list;
mod message;
mod name;
mod peek;
mod publish;
mod settings;
mod show;
mod sweep;

pub(super) use self::kinds::Command;
pub(super) use self::list::backlog_row;
use self::name::Name;
pub(super) use self::name::collection;
use super::context::{Context, Outcome};
use super::links;
use super::output::say;
use crate::admin::model::{Entity, Kind, Rewind};

// `kinds` puts the kind in place of KIND and an entity's name in place of EXAMPLE, and leaves out the
// verbs and flags that a kind has no use for.
#[derive(clap::Subcommand)]
enum Verb {
    List(list::Args),
    /// Show a KIND's settings, what it holds, and what has become of its messages
    Show(Name),
    Create(settings::Create),
    Update(settings::Update),
    Delete(delete::Args),
    /// List a KIND's consumers and producers, the longest stalled first
    ///
    /// HELD counts the messages that a consumer has taken and not settled, and SEQUENCES gives their
    /// numbers, for `get`. STALLED is how long it has held messages and settled none.
    Consumers(Name),
    Peek(peek::Args),
    Get(message::Get),
    Remove(message::Remove),
    Publish(publish::Args),
    Purge(sweep::Purge),
    Redrive(sweep::Redrive),
    /// Move a KIND to another place in its stream, back or forward
    #[command(after_help = "Examples:\n  amqp10 KIND rewind EXAMPLE first\n  amqp10 KIND rewind EXAMPLE 2h")]
    Rewind {
        #[command(flatten)]
        name: Name,
        /// `first`, `last`, `next`, an offset, an RFC 3339 time, or an age such as `2h`
        to: String,
    },
}

impl Verb {
    fn run(self, context: &Context, kind: Kind) -> Outcome {
        match self {
            Self::List(args) => args.run(context, kind),
            Self::Show(name) => {
                context.show(context.api.get(name.resolve(context, kind)?.route())?, show::print)
            }
            Self::Create(args) => args.run(context, kind),
            Self::Update(args) => args.run(context, kind),
            Self::Delete(args) => args.run(context, kind),
            Self::Consumers(name) => {
                let route = name.resolve(context, kind)?.itself()?.route().join("links");
                context.list(route, None, "consumers or producers", links::with_client).map(drop)
            }
            Self::Peek(args) => args.run(context, kind),
            Self::Get(args) => args.run(context, kind),
            Self::Remove(args) => args.run(context, kind),
            Self::Publish(args) => args.run(context, kind),
            Self::Purge(args) => args.run(context, kind),
            Self::Redrive(args) => args.run(context, kind),
            Self::Rewind { name, to } => {
                let group = name.resolve(context, kind)?.itself()?;
                let answer =
                    context.api.post(group.route().join("rewind"), &Rewind { to: settings::place(to) })?;
                context.show(answer, |moved: Entity| {
                    say(format_args!("moved {group}, whose lag is now {}", moved.lag.unwrap_or(0)))
                })
            }
        }
    }
}
