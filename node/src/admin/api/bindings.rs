//! Listing, making and removing bindings. A subscription's rules are among them.

use amqp10_router::{Address, EntityKind, Filter, FilterSpec, Key, Rule, RuleInfo};
use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;

use super::input::{InQuery, Nothing, json};
use super::listing::page;
use super::model::{Binding, Kind, NewBinding, Page};
use super::place::address_of;
use crate::admin::caller::{Caller, off_thread};
use crate::admin::problem::Problem;
use crate::auth::Right;
use crate::dialect::rabbitmq::ExchangeType;

const MOST_NAME_BYTES: usize = 2048;

impl From<RuleInfo> for Binding {
    fn from(RuleInfo { source, destination, destination_kind, rule, .. }: RuleInfo) -> Self {
        Self {
            source: source.to_string(),
            destination: destination.to_string(),
            destination_kind: destination_kind.map_or(Kind::Subscription, Kind::from),
            name: rule.name,
            key: rule.key.map(|(Key::Exact(key) | Key::Pattern(key))| key),
            filter: rule.filter.map(|filter| match filter.spec() {
                FilterSpec::Selector(text)
                | FilterSpec::AzureSql { text, .. }
                | FilterSpec::RabbitMqSql(text) => text.clone(),
                FilterSpec::Constant(verdict) => verdict.to_string(),
                other => serde_json::to_string(other).unwrap_or_default(),
            }),
        }
    }
}

fn far_end(binding: &RuleInfo) -> Address<'_> {
    let name = &binding.destination;
    binding.destination_kind.map_or_else(|| Address::parse(name), |kind| Address::of(kind, name))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Ends {
    /// Only those from this topic.
    source: Option<String>,
    /// Only those to an entity of this name.
    destination: Option<String>,
    /// The most items: 100 by default, and at most 1000.
    limit: Option<usize>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// List bindings
#[utoipa::path(get, path = "/api/v1/bindings", operation_id = "list_bindings", tag = "bindings", params(Ends), responses((status = 200, body = Page<Binding>)))]
pub(super) async fn list(
    caller: Caller,
    InQuery(ends): InQuery<Ends>,
) -> Result<Json<Page<Binding>>, Problem> {
    off_thread(move || {
        let is_named = |wanted: &Option<String>, name: &str| wanted.as_deref().is_none_or(|it| it == name);
        let topics = caller
            .host
            .survey()
            .filter(|it| it.kind == Some(EntityKind::Topic) && is_named(&ends.source, &it.path));
        let bindings =
            topics.flat_map(|topic| caller.host.bindings(topic.address()).unwrap_or_default()).filter(|it| {
                is_named(&ends.destination, &it.destination)
                    && caller.check_sight(far_end(it)).is_ok()
                    && (it.destination_kind.is_none()
                        || caller.check_sight(Address::of(EntityKind::Topic, &it.source)).is_ok())
            });
        let keyed = bindings.map(|it| {
            let kind = it.destination_kind.map(|kind| kind as u8);
            ((it.source.clone(), it.destination.clone(), kind, it.rule.name.clone()), it)
        });
        page(keyed, ends.limit, ends.after.as_deref()).map(Json)
    })
    .await?
}

/// The two ends, if the caller may join and part them.
fn check_ends<'a>(
    caller: &Caller,
    source: &'a str,
    destination: &'a str,
    kind: Option<Kind>,
) -> Result<[Address<'a>; 2], Problem> {
    let source = Address::of(EntityKind::Topic, source);
    let destination = kind.map_or(Ok(Address::parse(destination)), |kind| address_of(kind, destination))?;
    if destination.subscription.is_none() {
        // As in RabbitMQ: a binding reads from one end and writes to the other.
        caller.check(&[Right::Receive], source)?;
        caller.check(&[Right::Send], destination)?;
    } else if destination.name == source.name {
        caller.check(&[Right::Manage], destination)?;
    } else {
        return Err(Problem::bad_request("a subscription takes only from its own topic"));
    }
    Ok([source, destination])
}

/// Bind a topic to a queue, a stream or another topic, or give a subscription a rule
#[utoipa::path(post, path = "/api/v1/bindings", operation_id = "create_binding", tag = "bindings", request_body = NewBinding, responses((status = 201, body = Binding)))]
pub(super) async fn create(
    caller: Caller,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<(StatusCode, Json<Binding>), Problem> {
    let new: NewBinding = json(body).await?;
    let [source, destination] = check_ends(&caller, &new.source, &new.destination, new.destination_kind)?;
    let routing = ExchangeType::of(&caller.host.resolve(source, None)?.settings());
    let key = new.key.as_deref().map(|key| {
        routing.key(key).ok_or_else(|| {
            Problem::bad_request(format!("a topic with {} routing heeds no key", routing.name()))
        })
    });
    // RabbitMQ's clients know a binding with no arguments by this name.
    let name = new.name.or(new.key.as_ref().map(|key| format!(";{key}"))).unwrap_or_default();
    if name.len() > MOST_NAME_BYTES || name.contains(char::is_control) {
        return Err(Problem::bad_request(format!(
            "a binding's name has up to {MOST_NAME_BYTES} bytes, and no control character"
        )));
    }
    let filter = new.selector.as_deref().map(Filter::selector).transpose().map_err(Problem::bad_request)?;
    let rule = Rule { name: name.clone(), key: key.transpose()?, filter, ..Rule::default() };
    match destination.subscription {
        Some(_) => caller.host.set_rule(destination, rule)?,
        None => caller.host.bind(source, destination, rule)?,
    }
    let made = caller.host.bindings_between(source, destination)?.into_iter().find(|it| it.rule.name == name);
    caller.synced().await;
    caller.log("bound", &new.destination);
    Ok((
        StatusCode::CREATED,
        Json(made.ok_or_else(|| Problem::not_found("the binding has been removed again"))?.into()),
    ))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Named {
    source: String,
    destination: String,
    #[param(inline)]
    destination_kind: Option<Kind>,
    /// It may be left out if there is only one binding between the two.
    name: Option<String>,
}

/// Remove a binding
#[utoipa::path(delete, path = "/api/v1/bindings", operation_id = "delete_binding", tag = "bindings", params(Named), responses((status = 204)))]
pub(super) async fn delete(caller: Caller, InQuery(named): InQuery<Named>) -> Result<StatusCode, Problem> {
    let [source, destination] =
        check_ends(&caller, &named.source, &named.destination, named.destination_kind)?;
    let mut found = caller.host.bindings_between(source, destination)?;
    found.retain(|binding| named.name.as_ref().is_none_or(|name| *name == binding.rule.name));
    match &found[..] {
        [] => return Err(Problem::not_found("there is no such binding")),
        [only] => caller.host.unbind(source, destination, &only.rule.name)?,
        several => {
            return Err(Problem::bad_request(format!(
                "{} bindings join the two: give the `name` of one",
                several.len()
            )));
        }
    }
    caller.synced().await;
    caller.log("unbound", &named.destination);
    Ok(StatusCode::NO_CONTENT)
}
