//! Peers and direct addresses, which belong to the default virtual host. In any other there are none.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use amqp10_router::{Address, EntityInfo, Host, Timestamp};
use axum::Json;
use axum::http::StatusCode;

use super::input::{InPath, InQuery, Nothing, Paging};
use super::listing::page;
use super::model::{Direct, Health, Move, Page, Peer, PeerState};
use super::view::{seconds_since, time};
use crate::admin::caller::Caller;
use crate::admin::problem::Problem;
use crate::auth::Pattern;
use crate::dialect::Dialect;
use crate::peer::{self, Direction, Peers, Phase, Shuttle, Way};
use crate::shared::DEFAULT_HOST;

/// A push is lagging once a message has waited so long.
const LAGGING_SECONDS: f64 = 60.0;

impl Caller {
    fn mesh(&self) -> Option<&Peers> {
        (self.host_name == DEFAULT_HOST).then_some(&self.login.shared.peers)
    }

    /// Those that it may see.
    pub(super) fn configured_peers(&self) -> &[Arc<peer::Peer>] {
        self.mesh().filter(|_| self.guard.may_monitor()).map_or(&[], |mesh| &mesh.configured)
    }

    /// The same, as they are now.
    pub(in crate::admin) fn peers(&self) -> impl Iterator<Item = Peer> {
        self.configured_peers().iter().map(|peer| describe(peer, &self.host))
    }

    /// Those that it may see.
    pub(in crate::admin) fn directs(&self) -> impl Iterator<Item = Direct> {
        let all = self.mesh().into_iter().flat_map(|mesh| &mesh.directs);
        all.filter(|(name, _)| self.check_sight(Address::parse(name)).is_ok()).map(|(name, switch)| {
            let traffic = switch.traffic();
            Direct {
                name: name.clone(),
                senders: traffic.senders,
                receivers: traffic.receivers,
                credit: traffic.credit,
                passed: traffic.passed,
                returned: traffic.returned,
                dropped: traffic.dropped,
            }
        })
    }

    /// Why links to the address reach no entity of this node, if that is so.
    pub(super) fn elsewhere(&self, address: Address<'_>) -> Option<String> {
        let name = address.to_string();
        match self.mesh()?.way(address, &name) {
            Way::Here => None,
            Way::Direct(_) => Some(format!("{name:?} is a direct address, which stores nothing")),
            Way::Far(desk) => Some(format!("{name:?} is routed to {}", desk.title)),
        }
    }

    /// Refuses to store what no link could then reach.
    pub(super) fn check_here(&self, address: Address<'_>, advice: &str) -> Result<(), Problem> {
        let conflict = |why| Err(Problem::new(StatusCode::CONFLICT, format!("{why}: {advice}")));
        self.elsewhere(address).map_or(Ok(()), conflict)
    }

    fn check_monitor(&self) -> Result<(), Problem> {
        let why = r#"only a user with `monitor = true` or `manage = ["*"]` may see peers"#;
        if self.guard.may_monitor() { Ok(()) } else { Err(Problem::new(StatusCode::FORBIDDEN, why)) }
    }
}

fn health(phase: Phase, since: Timestamp, error: Option<(Timestamp, String)>) -> Health {
    let (last_error_at, last_error) = error.map(|(at, cause)| (time(at), cause)).unzip();
    let state = match phase {
        Phase::Up => PeerState::Up,
        Phase::Starting => PeerState::Connecting,
        Phase::Down => PeerState::Down,
    };
    Health { state, since: time(since), last_error, last_error_at }
}

/// Where a push takes its messages from. This is all that is asked of the router, and it creates nothing.
fn source(shuttle: &Shuttle, host: &Host) -> Option<EntityInfo> {
    let from = (shuttle.route.direction == Direction::Push).then_some(shuttle.route.from.as_str())?;
    let named = Dialect::Standard.at(Some(from), &Default::default()).named(from, None).ok()?;
    host.describe(named.address()).ok()
}

fn describe_move(shuttle: &Shuttle, source: Option<&EntityInfo>) -> Move {
    let state = shuttle.state.lock().clone();
    let (moved, refused) = (shuttle.moved.load(Relaxed), shuttle.refused.load(Relaxed));
    let has_run = state.health.phase == Phase::Up || moved > 0 || refused > 0;
    let guarantee =
        if state.is_exactly_once { Some("exactly-once") } else { has_run.then_some("at-least-once") };
    let oldest_seconds = source.and_then(|it| it.oldest).map(seconds_since);
    Move {
        direction: shuttle.route.direction.as_str().to_owned(),
        from: shuttle.route.from.clone(),
        to: shuttle.route.to.clone(),
        health: health(state.health.phase, state.health.since, state.health.last_error),
        guarantee: guarantee.map(str::to_owned),
        moved,
        refused,
        lag: source.map(|it| it.lag.unwrap_or(it.counts.messages)),
        oldest_seconds,
        lagging: oldest_seconds.is_some_and(|seconds| seconds >= LAGGING_SECONDS),
    }
}

fn describe(peer: &peer::Peer, host: &Host) -> Peer {
    // Two spellings of an address may name one source, whose messages wait only once.
    let (mut moves, mut lags) = (Vec::new(), BTreeMap::new());
    for shuttle in &peer.shuttles {
        let source = source(shuttle, host);
        let it = describe_move(shuttle, source.as_ref());
        lags.extend(source.map(|entity| entity.path).zip(it.lag));
        moves.push(it);
    }
    let state = peer.state.lock().clone();
    let (connection, address) = state.connection.unzip();
    let text = |pattern: &Pattern| match pattern {
        Pattern::Glob(text) => Some(text.clone()),
        // Only RabbitMQ's permissions have these.
        Pattern::Regex(_) => None,
    };
    Peer {
        name: peer.settings.name.clone(),
        health: health(state.health.phase, state.health.since, state.health.last_error),
        // A URL shows as its host and port, with no login or path.
        dials: peer.settings.urls.iter().map(ToString::to_string).collect(),
        address,
        connection,
        product: state.product.map(String::from),
        connects: state.connections,
        routes: peer.settings.route.iter().filter_map(text).collect(),
        routed_links: state.routed_links,
        lag: lags.values().sum(),
        oldest_seconds: moves.iter().filter_map(|it| it.oldest_seconds).reduce(f64::max),
        moves,
    }
}

/// List peers, with their pushes and pulls
#[utoipa::path(get, path = "/api/v1/peers", operation_id = "list_peers", tag = "peers", params(Paging), responses((status = 200, body = Page<Peer>)))]
pub(super) async fn list(
    caller: Caller,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<Peer>>, Problem> {
    caller.check_monitor()?;
    page(caller.peers().map(|it| (it.name.clone(), it)), paging.limit, paging.after.as_deref()).map(Json)
}

/// Show a peer
#[utoipa::path(get, path = "/api/v1/peers/{name}", operation_id = "show_peer", tag = "peers", params(("name" = String, Path)), responses((status = 200, body = Peer)))]
pub(super) async fn show(
    caller: Caller,
    InPath(name): InPath<String>,
    _: InQuery<Nothing>,
) -> Result<Json<Peer>, Problem> {
    caller.check_monitor()?;
    let found = caller.configured_peers().iter().find(|peer| peer.settings.name == name);
    let found = found.ok_or_else(|| Problem::not_found(format!("there is no peer {name:?}")))?;
    Ok(Json(describe(found, &caller.host)))
}

/// List direct addresses
#[utoipa::path(get, path = "/api/v1/direct", operation_id = "list_direct", tag = "peers", params(Paging), responses((status = 200, body = Page<Direct>)))]
pub(super) async fn list_direct(
    caller: Caller,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<Direct>>, Problem> {
    page(caller.directs().map(|it| (it.name.clone(), it)), paging.limit, paging.after.as_deref()).map(Json)
}
