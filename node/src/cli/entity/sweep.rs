//! `purge` and `redrive`, done in short requests so that there is progress to show.

use std::collections::BTreeSet;

use super::name::Name;
use super::peek::{Filter, name_of};
use crate::admin::model::{Depth, Entity, Kind, State, Sweep, Swept};
use crate::cli::api::Route;
use crate::cli::consent::Consent;
use crate::cli::context::{Context, Outcome};
use crate::cli::output::{counted, print_json, say};
use crate::cli::progress;

const STEP_SECONDS: f64 = 0.5;

const PURGE_EXAMPLES: &str = "\
Examples:
  amqp10 KIND purge EXAMPLE
  amqp10 KIND purge EXAMPLE --dead --yes
  amqp10 KIND purge EXAMPLE --selector \"tenant = 'test'\"";

const REDRIVE_EXAMPLES: &str = "\
Examples:
  amqp10 KIND redrive EXAMPLE --limit 1
  amqp10 KIND redrive EXAMPLE --sequence 3,8
  amqp10 KIND redrive EXAMPLE --selector \"region = 'eu'\"";

/// Delete a KIND's messages, all or some
///
/// Those that consumers hold stay, as do those that come after it has begun.
#[derive(clap::Args)]
#[command(after_help = PURGE_EXAMPLES)]
pub(super) struct Purge {
    #[command(flatten)]
    name: Name,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    bounds: Bounds,
    #[command(flatten)]
    consent: Consent,
}

/// Send a KIND's dead letters back to it, all or some
///
/// Nothing else gets a second copy. One that dies again meanwhile stays dead.
#[derive(clap::Args)]
#[command(after_help = REDRIVE_EXAMPLES)]
pub(super) struct Redrive {
    #[command(flatten)]
    name: Name,
    /// Only dead letters that this JMS selector matches
    #[arg(long)]
    selector: Option<String>,
    #[command(flatten)]
    bounds: Bounds,
}

#[derive(clap::Args)]
struct Bounds {
    /// Only those with these numbers, from `peek`
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    sequence: Option<Vec<u64>>,
    /// At most this many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
}

impl Purge {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let target = self.name.resolve(context, kind)?;
        let state = self.filter.state(&target)?;
        if kind == Kind::Group && state != Some(State::Dead) {
            return Err("a group's messages are its stream's: skip them with `group rewind NAME next`, \
                        or pass --dead to purge its dead letters"
                .into());
        }
        let sweep = self.bounds.sweep(state, self.filter.selector);
        let most = most_swept(&sweep, state, &context.api.get::<Entity>(target.route())?.depth);
        let noun = match state {
            None => "message".to_owned(),
            Some(State::Dead) => "dead letter".to_owned(),
            Some(state) => format!("{} message", name_of(state)),
        };
        let share = if sweep.selector.is_some() { "what the selector matches of the " } else { "" };
        self.consent.obtain(&format!("delete {share}{} from {target}", counted(most, &noun)))?;
        let phrase = |count| format!("purged {} from {target}", counted(count, &noun));
        carry_out(context, target.route().join("purge"), sweep, ("purging", most), phrase)
    }
}

impl Redrive {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let target = self.name.resolve(context, kind)?;
        let sweep = self.bounds.sweep(None, self.selector);
        let most = most_swept(&sweep, Some(State::Dead), &context.api.get::<Entity>(target.route())?.depth);
        let phrase = |count| format!("sent {} back to {target}", counted(count, "dead letter"));
        carry_out(context, target.route().join("redrive"), sweep, ("redriving", most), phrase)
    }
}

impl Bounds {
    fn sweep(self, state: Option<State>, selector: Option<String>) -> Sweep {
        let Self { sequence: sequences, limit } = self;
        Sweep { state, selector, sequences, limit, seconds: Some(STEP_SECONDS), resume: None }
    }
}

fn most_swept(sweep: &Sweep, state: Option<State>, depth: &Depth) -> u64 {
    let present = match state {
        None => depth.messages.saturating_sub(depth.locked),
        Some(State::Ready) => depth.ready,
        Some(State::Locked) => depth.locked,
        Some(State::Scheduled) => depth.scheduled,
        Some(State::Deferred) => depth.deferred,
        Some(State::Dead) => depth.dead,
    };
    let named = sweep.sequences.as_ref().map(|numbers| numbers.len() as u64);
    named.into_iter().chain(sweep.limit).fold(present, u64::min)
}

fn carry_out(
    context: &Context,
    route: Route,
    mut sweep: Sweep,
    (doing, most): (&'static str, u64),
    phrase: impl Fn(u64) -> String,
) -> Outcome {
    // How many a selector will match is not known.
    let bar = progress::counter(doing, sweep.selector.is_none().then_some(most));
    bar.tick();
    let (mut total, is_limited) = (0, sweep.limit.is_some() || sweep.selector.is_some());
    loop {
        let Swept { count, resume } =
            context.api.post(route.clone(), &sweep).map_err(|failure| match total {
                0 => failure.to_string(),
                _ => format!("{failure} (before that, it {})", phrase(total)),
            })?;
        total += count;
        bar.set_position(total);
        sweep.limit = sweep.limit.map(|limit| limit.saturating_sub(count));
        sweep.resume = resume;
        if sweep.resume.is_none() || sweep.limit == Some(0) {
            break;
        }
    }
    drop(bar);
    if context.json { print_json(&Swept { count: total, resume: None }) } else { say(phrase(total)) }?;
    let named = sweep.sequences.map_or(0, |numbers| BTreeSet::from_iter(numbers).len() as u64);
    if total < named && !is_limited {
        return Err(format!("{} of those named are missing, or held by a consumer", named - total).into());
    }
    Ok(())
}
