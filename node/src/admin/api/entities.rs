//! Creating, showing, changing and deleting one entity.

use std::task::Waker;

use amqp10_router::{Address, Filter, QueueSettings, Refusal, Rule, Start};
use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::IntoParams;

use super::input::{InPath, InQuery, Nothing, json};
use super::model::{Entity, Kind};
use super::place::Place;
use super::sweeps::start_at;
use crate::admin::caller::Caller;
use crate::admin::problem::Problem;
use crate::auth::Right;
use crate::config::settings;
use crate::dialect::rabbitmq::ExchangeType;

type Settings = Map<String, Value>;

/// Show an entity
#[utoipa::path(get, path = "/api/v1/{collection}/{name}", operation_id = "show_entity", tag = "entities", params(Place), responses((status = 200, body = Entity)))]
pub(super) async fn show(
    caller: Caller,
    InPath(place): InPath<Place>,
    _: InQuery<Nothing>,
) -> Result<Json<Entity>, Problem> {
    caller.check_sight(place.address()?)?;
    Ok(Json(place.describe(&caller)?.into()))
}

/// Create an entity
///
/// The body has its settings, by the keys of the config file. A subscription also takes `selector`, and a topic
/// `routing`: topic, direct, fanout or headers. A group takes only `start`, with the values of a rewind.
#[utoipa::path(put, path = "/api/v1/{collection}/{name}", operation_id = "create_entity", tag = "entities", params(Place), request_body = Object, responses((status = 201, body = Entity)))]
pub(super) async fn create(
    caller: Caller,
    InPath(place): InPath<Place>,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<(StatusCode, Json<Entity>), Problem> {
    let address = place.address()?;
    caller.check(&[Right::Manage], address)?;
    caller.check_here(address, "no link would reach an entity of that name on this node")?;
    let mut given: Settings = json(body).await?;
    let created = match place.kind() {
        Kind::Group => create_group(&caller, &place, given),
        kind => {
            let mut text_of = |key, owner| take_text(&mut given, key, kind == owner);
            let (selector, routing) =
                (text_of("selector", Kind::Subscription)?, text_of("routing", Kind::Topic)?);
            let filter =
                selector.as_deref().map(Filter::selector).transpose().map_err(Problem::bad_request)?;
            let base = routing.as_deref().map(routing_of).transpose()?.map(ExchangeType::settings);
            if kind == Kind::Stream && address.group().is_some() && caller.host.describe(address).is_ok() {
                return Err(Refusal::Exists(place.name.clone()).into());
            }
            let settings = settled(&caller, &place, &base.unwrap_or_default(), &given)?;
            caller
                .host
                .create(address, settings, vec![Rule { filter, ..Rule::default() }])
                .map(drop)
                .map_err(Problem::from)
        }
    };
    // A 409 waits too: it may tell of another request's change, which a crash could still undo.
    caller.synced().await;
    created?;
    caller.log("created", &place.name);
    Ok((StatusCode::CREATED, Json(place.describe(&caller)?.into())))
}

fn take_text(given: &mut Settings, key: &str, is_known: bool) -> Result<Option<String>, Problem> {
    match is_known.then(|| given.remove(key)).flatten() {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => Err(Problem::bad_request(format!("`{key}`: expected a string"))),
    }
}

fn routing_of(name: &str) -> Result<ExchangeType, Problem> {
    ExchangeType::named(name)
        .ok_or_else(|| Problem::bad_request("`routing`: expected topic, direct, fanout or headers"))
}

fn create_group(caller: &Caller, place: &Place, mut given: Settings) -> Result<(), Problem> {
    let start = given.remove("start").map_or(Ok(Start::First), |to| start_at(&to))?;
    if !given.is_empty() {
        return Err(Problem::bad_request("a group takes only `start`: it has its stream's settings"));
    }
    let joined = caller.host.join_group(place.address()?, start, Waker::noop());
    let joined = joined
        .ok_or_else(|| Problem::not_found(format!("the stream of {:?} does not exist", place.name)))??;
    joined.pending().map(drop).ok_or_else(|| Refusal::Exists(place.name.clone()).into())
}

/// The new settings, if they are valid and allowed.
fn settled(
    caller: &Caller,
    place: &Place,
    old: &QueueSettings,
    given: &Settings,
) -> Result<QueueSettings, Problem> {
    let address = place.address()?;
    let kind = address.kind.filter(|_| address.subscription.is_none());
    let new = settings::apply(kind, old, given).map_err(Problem::bad_request)?;
    for (before, target) in
        [(&old.forward_to, &new.forward_to), (&old.forward_dead_letters_to, &new.forward_dead_letters_to)]
    {
        let Some(target) = target.as_deref().filter(|_| before != target) else { continue };
        // Forwarding reads one entity and sends to another, on the caller's behalf.
        caller.check(&[Right::Receive], address)?;
        caller.check(&[Right::Send], Address::parse(target))?;
        if place.kind() == Kind::Queue && new.forward_to.as_ref() == Some(&place.name) {
            return Err(Problem::bad_request("a queue cannot forward to itself"));
        }
        let found = caller.host.resolve(Address::parse(target), None).and_then(|it| it.check_publishable());
        found.map_err(|refusal| Problem::bad_request(format!("cannot forward: {refusal}")))?;
    }
    Ok(new)
}

/// Change an entity's settings
///
/// Only the keys in the body change, and null gives one its default. An entity that the config file declares gets
/// the file's settings again at the next start.
#[utoipa::path(patch, path = "/api/v1/{collection}/{name}", operation_id = "change_entity", tag = "entities", params(Place), request_body = Object, responses((status = 200, body = Entity)))]
pub(super) async fn change(
    caller: Caller,
    InPath(place): InPath<Place>,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<Json<Entity>, Problem> {
    caller.check(&[Right::Manage], place.address()?)?;
    let mut given: Settings = json(body).await?;
    let old = place.describe(&caller)?.settings;
    if place.kind() == Kind::Group {
        return Err(Problem::bad_request("a consumer group has its stream's settings"));
    } else if place.kind() == Kind::Subscription && given.contains_key("selector") {
        return Err(Problem::bad_request("a subscription's selector is changed through its binding"));
    }
    let routing = take_text(&mut given, "routing", place.kind() == Kind::Topic)?;
    let routing = routing.as_deref().map(routing_of).transpose()?;
    let new = settled(&caller, &place, &old, &given)?;
    for (key, differs) in [
        ("routing", routing.is_some_and(|routing| routing != ExchangeType::of(&old))),
        ("max_priority", new.max_priority != old.max_priority),
        ("requires_group", new.requires_group != old.requires_group),
    ] {
        if differs {
            return Err(Problem::new(
                StatusCode::CONFLICT,
                format!("`{key}` is fixed when an entity is created"),
            ));
        }
    }
    let changed = caller.host.update(place.address()?, new)?;
    caller.synced().await;
    caller.log("changed", &place.name);
    Ok(Json(changed.into()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Deletion {
    /// Refuse if it or any of its children has a message or a dead letter.
    if_empty: Option<bool>,
}

/// Delete an entity
///
/// Its messages, dead letters, children and bindings go with it, and its links end. The answer is what it was.
#[utoipa::path(delete, path = "/api/v1/{collection}/{name}", operation_id = "delete_entity", tag = "entities", params(Place, Deletion), responses((status = 200, body = Entity)))]
pub(super) async fn delete(
    caller: Caller,
    InPath(place): InPath<Place>,
    InQuery(Deletion { if_empty }): InQuery<Deletion>,
) -> Result<Json<Entity>, Problem> {
    let address = place.address()?;
    caller.check(&[Right::Manage], address)?;
    place.describe(&caller)?;
    let last = if if_empty == Some(true) {
        caller.host.remove_if_empty(address)
    } else {
        caller.host.remove(address)
    }?;
    caller.synced().await;
    caller.log("deleted", &place.name);
    Ok(Json(last.into()))
}
