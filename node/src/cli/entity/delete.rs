//! `delete`: says what would go with an entity before it goes.

use super::name::Name;
use crate::admin::model::{Entity, Kind};
use crate::cli::consent::Consent;
use crate::cli::context::{Context, Outcome};
use crate::cli::output::{counted, say};

/// Delete a KIND, with all that it holds
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    name: Name,
    /// Fail if it has messages
    #[arg(long)]
    if_empty: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Args {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let target = self.name.resolve(context, kind)?.itself()?;
        self.consent.obtain(&format!("delete {target}{}", belongings(&context.api.get(target.route())?)))?;
        let answer =
            context.api.delete(target.route().with_some("if_empty", self.if_empty.then_some(true)))?;
        context.show(answer, |entity| say(format_args!("deleted {target}{}", belongings(&entity))))
    }
}

fn belongings(entity: &Entity) -> String {
    let child = if entity.kind == Kind::Topic { Kind::Subscription } else { Kind::Group };
    // A group's messages are its stream's, and stay.
    let messages = if entity.kind == Kind::Group { 0 } else { entity.depth.messages };
    let counts =
        [(messages, "message"), (entity.depth.dead, "dead letter"), (entity.children, child.as_str())];
    let parts: Vec<_> = counts
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, noun)| counted(count, noun))
        .collect();
    if parts.is_empty() { String::new() } else { format!(" with its {}", parts.join(" and ")) }
}
