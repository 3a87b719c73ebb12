//! Work on many messages at once: purge, redrive and rewind.

use std::time::{Duration, Instant};

use amqp10_router::{Delivery, Selection, Start, Timestamp};
use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use chrono::DateTime;
use serde_json::Value;

use super::input::{InPath, InQuery, Nothing, json};
use super::messages::picker;
use super::model::{Entity, Kind, Rewind, State, Sweep, Swept};
use super::place::Place;
use crate::admin::caller::Caller;
use crate::admin::problem::Problem;
use crate::auth::Right;

/// Well within the time that a connection may be silent.
const LONGEST_SWEEP: Duration = Duration::from_secs(30);

fn selection(sweep: Sweep) -> Result<Selection<impl Fn(&Delivery) -> bool>, Problem> {
    let Sweep { state, selector, mut sequences, limit, seconds, resume } = sweep;
    if selector.as_deref().is_some_and(|text| text.trim().is_empty()) {
        return Err(Problem::bad_request("`selector` is blank: to mean every message, leave it out"));
    }
    if state == Some(State::Locked) {
        return Err(Problem::bad_request(
            "a message that a consumer holds stays: close the consumer's connection first",
        ));
    }
    let time = seconds
        .map_or(Ok(LONGEST_SWEEP), Duration::try_from_secs_f64)
        .ok()
        .filter(|time| *time <= LONGEST_SWEEP);
    let time = time.ok_or_else(|| {
        Problem::bad_request(format!("`seconds` must be from 0 to {}", LONGEST_SWEEP.as_secs()))
    })?;
    let read =
        |text: &str| text.split_once('-').and_then(|(from, until)| from.parse().ok().zip(until.parse().ok()));
    let span = resume.as_deref().map_or(Some((0, u64::MAX)), read);
    let (mut from, mut until) =
        span.ok_or_else(|| Problem::bad_request("`resume` must come from an earlier answer"))?;
    if let Some(numbers) = &mut sequences {
        numbers.sort_unstable();
        from = from.max(numbers.first().copied().unwrap_or(0));
        until = until.min(numbers.last().map_or(0, |last| last.saturating_add(1)));
    }
    let picks = picker(state, selector.as_deref())?;
    let is_meant = move |message: &Delivery| {
        sequences.as_ref().is_none_or(|it| it.binary_search(&message.lock().sequence).is_ok())
            && picks(message)
    };
    Ok(Selection {
        from,
        until,
        most: limit.unwrap_or(u64::MAX),
        deadline: Some(Instant::now() + time),
        is_meant,
    })
}

/// The work has a task of its own, so that a client that hangs up does not leave it unlogged.
async fn finish(
    caller: Caller,
    (verb, name): (&'static str, String),
    work: impl Future<Output = amqp10_router::Swept> + Send + 'static,
) -> Result<Json<Swept>, Problem> {
    let task = tokio::spawn(async move {
        let swept = work.await;
        caller.log(&format!("{verb} {} messages", swept.count), &name);
        swept
    });
    let amqp10_router::Swept { count, rest, refusal } = task.await.map_err(Problem::internal)?;
    match refusal.map(Problem::from) {
        Some(problem) if count > 0 => {
            Err(Problem { cause: format!("stopped with {count} done: {}", problem.cause), ..problem })
        }
        Some(problem) => Err(problem),
        None => Ok(Json(Swept { count, resume: rest.map(|rest| format!("{}-{}", rest.start, rest.end)) })),
    }
}

/// Remove messages unread
///
/// Traffic goes on meanwhile. Messages that consumers hold stay, as do those that come later.
#[utoipa::path(post, path = "/api/v1/{collection}/{name}/purge", tag = "messages", params(Place), request_body = Sweep, responses((status = 200, body = Swept)))]
pub(super) async fn purge(
    caller: Caller,
    InPath(place): InPath<Place>,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<Json<Swept>, Problem> {
    let sweep: Sweep = json(body).await?;
    let queue = place.open(&caller, &[Right::Manage, Right::Receive], sweep.state)?;
    if place.kind() == Kind::Group && sweep.state != Some(State::Dead) {
        return Err(Problem::bad_request(
            "a group's messages are its stream's: rewind it to `next` to skip them",
        ));
    }
    if sweep.selector.is_some() {
        // The count would tell what the messages hold.
        place.open(&caller, &[Right::Receive], sweep.state)?;
    }
    let (selection, name) = (selection(sweep)?, queue.name().to_owned());
    finish(caller, ("purged", name), async move { queue.purge(selection).await }).await
}

/// Send dead letters back to where they died
///
/// Each joins the tail of that one queue, subscription or group, with no failures counted. It stops if that is full.
#[utoipa::path(post, path = "/api/v1/{collection}/{name}/redrive", tag = "messages", params(Place), request_body = Sweep, responses((status = 200, body = Swept)))]
pub(super) async fn redrive(
    caller: Caller,
    InPath(place): InPath<Place>,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<Json<Swept>, Problem> {
    caller.check(&[Right::Manage], place.address()?)?;
    let sweep: Sweep = json(body).await?;
    if sweep.state.is_some_and(|state| state != State::Dead) {
        return Err(Problem::bad_request("only dead letters are redriven"));
    }
    let rights = if sweep.selector.is_some() { Right::Receive } else { Right::Manage };
    let (dead_letters, selection) = (place.open(&caller, &[rights], Some(State::Dead))?, selection(sweep)?);
    let settings = dead_letters.settings();
    let onward =
        settings.forward_to.as_ref().or(settings.republish_dead_letters.as_ref().map(|it| &it.topic));
    if let Some(target) = onward.filter(|_| place.describe(&caller).is_ok_and(|it| it.dead_letters == 0)) {
        let why = format!(
            "its dead letters move on to {target:?}, and are ordinary messages there: receive them, and send them again"
        );
        return Err(Problem::new(StatusCode::CONFLICT, why));
    }
    caller.check_disk()?;
    finish(caller, ("redrove", place.name), async move { dead_letters.redrive(selection).await }).await
}

pub(super) fn start_at(place: &Value) -> Result<Start, Problem> {
    let by_time = |text: &str| {
        let age = crate::duration::parse(text).filter(|_| !text.contains('M'));
        let ago = |age: Duration| {
            Timestamp(Timestamp::now().0.saturating_sub(age.as_millis().try_into().unwrap_or(u64::MAX)))
        };
        let time =
            DateTime::parse_from_rfc3339(text).ok().map(|time| Timestamp::from_amqp(time.timestamp_millis()));
        time.or(age.map(ago)).map(Start::Time)
    };
    let start = match place.as_str() {
        Some("first") => Some(Start::First),
        Some("last") => Some(Start::Last),
        Some("next") => Some(Start::Next),
        Some(text) => text.parse().ok().map(Start::Offset).or_else(|| by_time(text)),
        None => place.as_u64().map(Start::Offset),
    };
    start.ok_or_else(|| {
        Problem::bad_request("a place in a stream is first, last, next, an offset, a time such as 2026-01-31T08:00:00Z, or an age such as 2h")
    })
}

/// Move a consumer group, back or forward
///
/// Its members stay, and keep what they hold.
#[utoipa::path(post, path = "/api/v1/groups/{name}/rewind", tag = "messages", params(("name" = String, Path, description = "The group's address, with `%2F` for each `/`.")), request_body = Rewind, responses((status = 200, body = Entity)))]
pub(super) async fn rewind(
    caller: Caller,
    InPath(place): InPath<Place>,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<Json<Entity>, Problem> {
    place.open(&caller, &[Right::Manage], None)?;
    if place.kind() != Kind::Group {
        return Err(Problem::bad_request("only a stream's consumer group can be rewound"));
    }
    let Rewind { to } = json(body).await?;
    caller.host.synced(caller.host.rewind(place.address()?, start_at(&to)?)?).await;
    caller.log(&format!("rewound to {to}"), &place.name);
    Ok(Json(place.describe(&caller)?.into()))
}
