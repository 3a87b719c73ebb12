//! Connections and their links. A user who may not monitor sees only their own.

use amqp10_codec::{AmqpError, condition};
use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;

use super::input::{InPath, InQuery, Nothing, Paging, json, page_size, position};
use super::listing::page;
use super::model::{Connection, Link, LinkRole, Page, Trace};
use super::place::Place;
use super::view::{seconds_since, time};
use crate::admin::caller::Caller;
use crate::admin::problem::Problem;
use crate::auth::Right;
use crate::links::{Detail, LinkStatus, Purpose, Status};

/// How many connections are woken at once to find an entity's links.
const ASKED_AT_ONCE: usize = 256;

fn link(status: &Status, link: LinkStatus) -> Link {
    Link {
        connection: status.id,
        peer: status.peer.to_string(),
        container: format!("{:.256}", status.container),
        user: status.user.clone(),
        name: link.name,
        role: match link.purpose {
            Purpose::Producing => LinkRole::Producer,
            Purpose::Consuming => LinkRole::Consumer,
            Purpose::Browsing => LinkRole::Browser,
            Purpose::Control => LinkRole::Control,
        },
        address: link.address,
        credit: link.credit,
        held: link.holding.count.into(),
        held_sequences: link.holding.sequences,
        stalled_seconds: link.holding.stalled_since.map(seconds_since),
    }
}

impl From<Status> for Connection {
    fn from(status: Status) -> Self {
        Self {
            id: status.id,
            peer: status.peer.to_string(),
            container: format!("{:.256}", status.container),
            product: status.product.map(String::from),
            user: status.user,
            virtual_host: status.host,
            encrypted: status.is_encrypted,
            connected_at: time(status.since),
            traced: status.is_traced,
            producers: status.producers,
            consumers: status.consumers,
            held: status.held,
            stalled_seconds: status.stalled_since.map(seconds_since),
            links: None,
        }
    }
}

impl Caller {
    fn owns(&self, connection: &Status) -> bool {
        connection.user.is_some()
            && connection.user.as_deref() == self.guard.user().map(|user| user.name.as_str())
    }

    fn sees(&self, connection: &Status) -> bool {
        connection.host == self.host_name && (self.guard.may_monitor() || self.owns(connection))
    }

    async fn connection(&self, id: u64, detail: Detail) -> Result<Status, Problem> {
        let found = self.login.shared.registry.inquire(id, 1, detail).await.0.pop();
        let found = found.filter(|status| status.id == id && self.sees(status));
        found.ok_or_else(|| Problem::not_found(format!("there is no connection {id}")))
    }
}

/// List connections
#[utoipa::path(get, path = "/api/v1/connections", operation_id = "list_connections", tag = "connections", params(Paging), responses((status = 200, body = Page<Connection>)))]
pub(super) async fn list(
    caller: Caller,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<Connection>>, Problem> {
    let (limit, mut next, mut items) =
        (page_size(paging.limit)?, Some(position(paging.after.as_deref())?), Vec::new());
    while let Some(from) = next.filter(|_| items.len() < limit) {
        let statuses;
        (statuses, next) =
            caller.login.shared.registry.inquire(from, limit - items.len(), Detail::None).await;
        items.extend(statuses.into_iter().filter(|status| caller.sees(status)).map(Connection::from));
    }
    Ok(Json(Page { items, next: next.map(|id| id.to_string()) }))
}

/// Show a connection, with its links
#[utoipa::path(get, path = "/api/v1/connections/{id}", operation_id = "show_connection", tag = "connections", params(("id" = u64, Path)), responses((status = 200, body = Connection)))]
pub(super) async fn show(
    caller: Caller,
    InPath(id): InPath<u64>,
    _: InQuery<Nothing>,
) -> Result<Json<Connection>, Problem> {
    let mut status = caller.connection(id, Detail::All).await?;
    let links = std::mem::take(&mut status.links).into_iter().map(|it| link(&status, it)).collect();
    Ok(Json(Connection { links: Some(links), ..status.into() }))
}

/// List an entity's consumers, browsers and producers
///
/// Those that have been stalled the longest come first.
#[utoipa::path(get, path = "/api/v1/{collection}/{name}/links", operation_id = "list_links", tag = "connections", params(Place, Paging), responses((status = 200, body = Page<Link>)))]
pub(super) async fn links(
    caller: Caller,
    InPath(place): InPath<Place>,
    InQuery(paging): InQuery<Paging>,
) -> Result<Json<Page<Link>>, Problem> {
    let address = place.address()?;
    caller.check_sight(address)?;
    place.describe(&caller)?;
    let sees_all = caller.guard.may_monitor() || caller.check(&[Right::Manage], address).is_ok();
    let (serial, mut next, mut found) = (caller.host.resolve(address, None)?.serial(), Some(0), Vec::new());
    while let Some(from) = next {
        let statuses;
        (statuses, next) =
            caller.login.shared.registry.inquire(from, ASKED_AT_ONCE, Detail::At(serial)).await;
        for mut status in statuses.into_iter().filter(|status| sees_all || caller.owns(status)) {
            for (index, it) in std::mem::take(&mut status.links).into_iter().enumerate() {
                let since = it.holding.stalled_since.map_or(u64::MAX, |time| time.0);
                found.push(((since, it.purpose == Purpose::Producing, status.id, index), link(&status, it)));
            }
        }
    }
    page(found.into_iter(), paging.limit, paging.after.as_deref()).map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Closing {
    /// The client is told this.
    reason: Option<String>,
}

/// Close a connection
///
/// The messages that it holds go back to their queues.
#[utoipa::path(delete, path = "/api/v1/connections/{id}", operation_id = "close_connection", tag = "connections", params(("id" = u64, Path), Closing), responses((status = 204)))]
pub(super) async fn close(
    caller: Caller,
    InPath(id): InPath<u64>,
    InQuery(Closing { reason }): InQuery<Closing>,
) -> Result<StatusCode, Problem> {
    if !caller.owns(&caller.connection(id, Detail::None).await?) {
        caller.guard.check_all(Right::Manage)?;
    }
    let reason = reason.map(|reason| format!(": {reason:.200}")).unwrap_or_default();
    let error = AmqpError::new(
        condition::CONNECTION_FORCED,
        format!("an administrator closed the connection{reason}"),
    );
    caller.login.shared.registry.close(id, error);
    caller.log("closed a connection", &id.to_string());
    // Letters are read in order, so its links have ended once this one is.
    let _ = caller.connection(id, Detail::None).await;
    Ok(StatusCode::NO_CONTENT)
}

/// Have a connection's frames logged, or no longer
#[utoipa::path(put, path = "/api/v1/connections/{id}/trace", operation_id = "trace_connection", tag = "connections", params(("id" = u64, Path)), request_body = Trace, responses((status = 204)))]
pub(super) async fn trace(
    caller: Caller,
    InPath(id): InPath<u64>,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<StatusCode, Problem> {
    caller.guard.check_all(Right::Manage)?;
    let Trace { enabled } = json(body).await?;
    caller.connection(id, Detail::None).await?;
    caller.login.shared.registry.trace(id, enabled);
    // Letters are read in order, so the trace has changed once this one is.
    caller.connection(id, Detail::None).await.map(|_| StatusCode::NO_CONTENT)
}
