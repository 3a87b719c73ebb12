//! `amqp10 peer` and `amqp10 direct`: what the config file's tables of those names are doing.

use std::io;

use super::api::Route;
use super::context::{Action, Context, Outcome};
use super::table::{Cell, Row, print_fields, print_table, print_title};
use crate::admin::model::{Direct, Health, Move, Peer};

pub(super) const EXAMPLES: &str = "\
Examples:
  amqp10 peer list
  amqp10 peer show hq";

pub(super) const DIRECT_EXAMPLES: &str = "\
Examples:
  amqp10 direct list";

/// In a list. `peer show` has all of an error.
const ERROR_CHARACTERS: usize = 160;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List peers, with their state, lag and last error
    List,
    /// Show a peer, with each of its pushes and pulls
    Show {
        /// Its name, from `peer list`
        name: String,
    },
}

#[derive(clap::Subcommand)]
pub(super) enum DirectCommand {
    /// List direct addresses, with their senders, receivers and counts
    List,
}

impl Action for Command {
    fn run(self, context: &Context) -> Outcome {
        match self {
            Self::List => context.list("peers".into(), None, "peers", row).map(drop),
            Self::Show { name } => context.show(context.api.get(Route::from("peers").join(name))?, print),
        }
    }
}

impl Action for DirectCommand {
    fn run(self, context: &Context) -> Outcome {
        let Self::List = self;
        context.list("direct".into(), None, "direct addresses", direct_row).map(drop)
    }
}

/// What is wrong with it now, if anything. A peer that is down stands for its pushes and pulls.
pub(super) fn trouble(peer: &Peer) -> Option<String> {
    let stopped = |health: &Health| {
        let cause = health.last_error.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        format!("down for {}{cause}", Cell::since(&health.since))
    };
    if !peer.health.is_up() {
        return Some(stopped(&peer.health));
    }
    let worst = peer.moves.iter().find(|it| !it.health.is_up());
    let it = worst.or_else(|| peer.moves.iter().find(|it| it.lagging))?;
    let how = if it.health.is_up() { "lagging".to_owned() } else { stopped(&it.health) };
    Some(format!("the {} from {} to {} is {how}", it.direction, it.from, it.to))
}

pub(super) fn trouble_row(peer: &Peer) -> Row {
    vec![
        ("PEER", peer.name.as_str().into()),
        ("LAG", peer.lag.into()),
        ("OLDEST", peer.oldest_seconds.map(Cell::age).into()),
        ("TROUBLE", trouble(peer).into()),
    ]
}

fn place(peer: &Peer) -> Cell {
    peer.address.clone().or_else(|| (!peer.dials.is_empty()).then(|| peer.dials.join(", "))).into()
}

fn dated_error(health: &Health) -> Option<String> {
    Some(format!("{} ago: {}", Cell::since(health.last_error_at.as_ref()?), health.last_error.as_ref()?))
}

fn row(peer: &Peer) -> Row {
    let running = peer.moves.iter().filter(|it| it.health.is_up()).count();
    let healths = peer.moves.iter().map(|it| &it.health).chain([&peer.health]);
    // While a peer is down, its pushes and pulls say only that.
    let latest = healths.max_by_key(|it| &it.last_error_at).filter(|_| peer.health.is_up());
    let error = dated_error(latest.unwrap_or(&peer.health));
    vec![
        ("NAME", peer.name.as_str().into()),
        ("STATE", peer.health.state.as_str().into()),
        ("FOR", Cell::since(&peer.health.since)),
        ("ADDRESS", place(peer)),
        ("MOVING", (!peer.moves.is_empty()).then(|| format!("{running} of {}", peer.moves.len())).into()),
        ("ROUTED", peer.routed_links.into()),
        ("LAG", peer.lag.into()),
        ("OLDEST", peer.oldest_seconds.map(Cell::age).into()),
        ("LAST ERROR", error.map(|text| Cell::clipped(&text, ERROR_CHARACTERS)).into()),
    ]
}

fn move_row(it: &Move) -> Row {
    vec![
        ("KIND", it.direction.as_str().into()),
        ("FROM", it.from.as_str().into()),
        ("TO", it.to.as_str().into()),
        ("STATE", it.health.state.as_str().into()),
        ("GUARANTEE", it.guarantee.as_deref().into()),
        ("MOVED", it.moved.into()),
        ("REFUSED", it.refused.into()),
        ("LAG", it.lag.into()),
        ("OLDEST", it.oldest_seconds.map(Cell::age).into()),
        ("LAST ERROR", dated_error(&it.health).into()),
    ]
}

fn print(peer: Peer) -> io::Result<()> {
    let fields: Row = vec![
        ("name", peer.name.as_str().into()),
        ("state", peer.health.state.as_str().into()),
        ("since", peer.health.since.as_str().into()),
        ("address", place(&peer)),
        ("connection", peer.connection.map(|id| id.to_string()).into()),
        ("product", peer.product.as_deref().into()),
        ("routes", (!peer.routes.is_empty()).then(|| peer.routes.join(", ")).into()),
        ("routed links", peer.routed_links.into()),
        ("lag", peer.lag.into()),
        ("last error", dated_error(&peer.health).into()),
    ];
    print_fields("", fields)?;
    if !peer.moves.is_empty() {
        print_title("Pushes and pulls")?;
    }
    print_table(peer.moves.iter().map(move_row))
}

fn direct_row(direct: &Direct) -> Row {
    vec![
        ("NAME", direct.name.as_str().into()),
        ("SENDERS", direct.senders.into()),
        ("RECEIVERS", direct.receivers.into()),
        ("CREDIT", direct.credit.into()),
        ("PASSED", direct.passed.into()),
        ("RETURNED", direct.returned.into()),
        ("DROPPED", direct.dropped.into()),
    ]
}
