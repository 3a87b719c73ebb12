//! `amqp10 status`: the node at a glance, and what most needs attention.

use std::cmp::Reverse;
use std::io;
use std::time::Duration;

use serde::Serialize;

use super::api::Failure;
use super::context::{self, Answer, Context, Outcome};
use super::output::{counted, print_json};
use super::table::{Cell, Row, print_fields, print_table, print_title};
use super::{cluster, connection, entity, links, peer};
use crate::admin::model::{ClusterStatus, Connection, Entity, Kind, Link, Overview, Peer};

const EXAMPLES: &str = "\
Examples:
  amqp10 status
  amqp10 status --top 20 --stalled 1m
  amqp10 status --json | jq .overview.depth.dead";

/// Show the node at a glance: its oldest and deepest queues, dead letters, stalled consumers, and peers and members in trouble
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// How many to show of the oldest, of the deepest, of those with dead letters and of the stalled
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=1000))]
    top: u16,
    /// A consumer counts as stalled once it has held messages and settled none for this long
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = crate::client::parse_duration)]
    stalled: Duration,
    #[command(flatten)]
    context: context::Args,
}

#[derive(Serialize)]
struct Status {
    overview: Answer<Overview>,
    /// The longest wait first.
    entities: Vec<Answer<Entity>>,
    /// The longest stalled first.
    stalled: Vec<Link>,
    /// Those in trouble, the greatest lag first.
    peers: Vec<Answer<Peer>>,
    /// If the node is in one, and the user may see it.
    cluster: Option<Answer<ClusterStatus>>,
}

type Measure = fn(&Entity) -> f64;

/// The API's orders, and what each goes by.
const ORDERS: [(&str, Measure); 3] = [
    ("dead", |entity| entity.depth.dead as f64),
    ("messages", |entity| entity.lag.unwrap_or(entity.depth.messages) as f64),
    ("oldest", |entity| entity.oldest_seconds.unwrap_or(0.0)),
];

pub(super) fn run(Args { top, stalled, context }: Args) -> Outcome {
    context.run(|context| {
        let overview: Answer<Overview> = context.api.get("overview")?;
        let entities = worst_entities(context, &overview.value, top.into())?;
        let stalled = stalled_links(context, stalled, top.into())?;
        let peers = troubled_peers(context, &overview.value)?;
        let cluster = visible_cluster(context, &overview.value)?;
        let status = Status { overview, entities, stalled, peers, cluster };
        Ok(if context.json { print_json(&status) } else { print(&status) }?)
    })
}

/// A stream is left out, since it is meant to keep old messages. Its groups tell of any trouble.
fn worst_entities(context: &Context, node: &Overview, top: usize) -> Result<Vec<Answer<Entity>>, Failure> {
    let kinds =
        [(Kind::Queue, node.queues), (Kind::Subscription, node.subscriptions), (Kind::Group, node.groups)];
    let mut worst = Vec::<Answer<Entity>>::new();
    for (order, measure) in ORDERS {
        let descending = |one: &Answer<Entity>, other: &Answer<Entity>| {
            measure(&other.value).total_cmp(&measure(&one.value))
        };
        let mut found = Vec::<Answer<Entity>>::new();
        for (kind, _) in kinds.into_iter().filter(|&(_, count)| count > 0) {
            found.extend(context.collect(entity::collection(kind).with("sort", order), Some(top as u64))?);
        }
        found.sort_by(descending);
        for entity in found.into_iter().take(top).filter(|entity| measure(&entity.value) > 0.0) {
            // Ages can be compared only if they were read at the same time.
            worst.retain(|it| (it.value.kind, &it.value.name) != (entity.value.kind, &entity.value.name));
            worst.push(entity);
        }
        worst.sort_by(descending);
    }
    Ok(worst)
}

fn stalled_links(context: &Context, least: Duration, top: usize) -> Result<Vec<Link>, Failure> {
    fn keep_longest<T>(items: &mut Vec<T>, least: Duration, top: usize, stall: fn(&T) -> Option<f64>) {
        items.retain(|item| stall(item).is_some_and(|seconds| seconds >= least.as_secs_f64()));
        items.sort_by(|one, other| stall(other).unwrap_or(0.0).total_cmp(&stall(one).unwrap_or(0.0)));
        items.truncate(top);
    }
    let mut connections: Vec<Connection> = context.collect("connections".into(), None)?;
    keep_longest(&mut connections, least, top, |connection| connection.stalled_seconds);
    let mut links = Vec::new();
    for Connection { id, .. } in connections {
        match context.api.get::<Connection>(connection::route(id)) {
            Err(failure) if failure.is_not_found() => {}
            connection => links.extend(connection?.links.unwrap_or_default()),
        }
    }
    keep_longest(&mut links, least, top, |link| link.stalled_seconds);
    Ok(links)
}

fn troubled_peers(context: &Context, node: &Overview) -> Result<Vec<Answer<Peer>>, Failure> {
    let mut peers: Vec<Answer<Peer>> =
        if node.peers > 0 { context.collect("peers".into(), None)? } else { Vec::new() };
    peers.retain(|it| peer::trouble(&it.value).is_some());
    peers.sort_by_key(|it| Reverse(it.value.lag));
    Ok(peers)
}

fn visible_cluster(context: &Context, node: &Overview) -> Result<Option<Answer<ClusterStatus>>, Failure> {
    match node.in_cluster.then(|| context.api.get("cluster")) {
        Some(Err(failure)) if failure.is_forbidden() => Ok(None),
        answer => answer.transpose(),
    }
}

fn print(Status { overview, entities, stalled, peers, cluster }: &Status) -> io::Result<()> {
    print_fields("", summary(&overview.value))?;
    cluster.iter().try_for_each(|it| cluster::print_trouble(&it.value))?;
    if overview.value.peers > 0 {
        print_title(if peers.is_empty() { "No peer is in trouble" } else { "Peers in trouble" })?;
        print_table(peers.iter().map(|it| peer::trouble_row(&it.value)))?;
    }
    print_title(if entities.is_empty() {
        "No message is waiting"
    } else {
        "Oldest, deepest and with dead letters"
    })?;
    print_table(entities.iter().map(|Answer { value: entity, .. }| {
        [vec![("KIND", entity.kind.as_str().into())], entity::backlog_row(entity)].concat()
    }))?;
    print_title(match (stalled.is_empty(), &overview.value.user) {
        (true, None) => "No consumer is stalled",
        (true, Some(_)) => "No consumer that this user may see is stalled",
        (false, _) => "Stalled consumers",
    })?;
    print_table(stalled.iter().map(|link| {
        let mut row = [vec![("ADDRESS", link.address.as_deref().into())], links::with_client(link)].concat();
        row.retain(|(heading, _)| !matches!(*heading, "ROLE" | "CREDIT"));
        row
    }))
}

fn summary(node: &Overview) -> Row {
    let depth = &node.depth;
    let entities = [
        (node.queues, Kind::Queue),
        (node.topics, Kind::Topic),
        (node.subscriptions, Kind::Subscription),
        (node.streams, Kind::Stream),
        (node.groups, Kind::Group),
    ];
    let messages = format!(
        "{} ready, {} locked, {} scheduled, {} deferred, {} dead",
        depth.ready, depth.locked, depth.scheduled, depth.deferred, depth.dead
    );
    let memory = |bytes| format!("{} of {}", Cell::size(bytes), Cell::size(node.memory_limit_bytes));
    let warning = if node.disk_is_low { ": TOO LITTLE, so producers get no credit" } else { "" };
    vec![
        ("node", format!("amqp10 {}, up {}", node.version, Cell::age(node.uptime_seconds as f64)).into()),
        ("user", node.user.as_deref().into()),
        ("virtual hosts", (node.virtual_hosts.len() > 1).then(|| node.virtual_hosts.join(", ")).into()),
        ("memory", node.memory_bytes.map(memory).into()),
        ("disk", node.disk_free_bytes.map(|bytes| format!("{} free{warning}", Cell::size(bytes))).into()),
        (
            "clients",
            format!("{}, {}", counted(node.connections, "connection"), counted(node.consumers, "consumer"))
                .into(),
        ),
        ("entities", entities.map(|(count, kind)| counted(count, kind.as_str())).join(", ").into()),
        ("messages", messages.into()),
    ]
}
