//! Browsing, fetching, deleting and publishing single messages.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use amqp10_router::{
    Assembly, BodyReader, Delivery, Destination, Envelope, Filter, Host, Listener, Peek, Piece, Pressure,
    Publication, Publisher, Selection, Standing, Timestamp, dead_letter,
};
use axum::Json;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::Channel;
use serde::Deserialize;
use tokio::sync::Semaphore;
use utoipa::IntoParams;

use super::input::{InPath, InQuery, Nothing, json_within, page_size, position};
use super::model::{Collection, Death, Kind, Page, Published, State, StoredMessage};
use super::place::Place;
use super::view::time;
use crate::admin::caller::Caller;
use crate::admin::problem::Problem;
use crate::auth::Right;
use crate::dialect::Dialect;
use crate::json::Message;

/// A search that has not filled its page by then answers with what it has.
const SEARCH_TIME: Duration = Duration::from_secs(2);
/// A page ends once its messages add up to this.
const PAGE_BYTES: usize = 4 << 20;
const USUAL_BODY_BYTES: usize = 4096;
const MOST_BODY_BYTES: usize = 256 << 10;
/// Room for the start of a body's section.
const SECTION_HEAD: usize = 32;

/// Each request that holds messages may take some MiB, so only a few run at once.
static HOLDERS: Semaphore = Semaphore::const_new(2);

/// A message to publish is in memory several times over. Those with more bytes than this take turns.
const SMALL_UPLOAD: u64 = 64 << 10;
static UPLOADS: Semaphore = Semaphore::const_new(1);

pub(super) fn state_of(message: &Delivery) -> State {
    match message.standing() {
        _ if message.is_held() => State::Locked,
        Standing::Active => State::Ready,
        Standing::Scheduled | Standing::Retrying => State::Scheduled,
        Standing::Deferred => State::Deferred,
    }
}

/// Picks messages of the queue that [`Place::open`] gives for the same state.
pub(super) fn picker(
    state: Option<State>,
    selector: Option<&str>,
) -> Result<impl Fn(&Delivery) -> bool + use<>, Problem> {
    let filter = selector
        .map(Filter::selector)
        .transpose()
        .map_err(|cause| Problem::bad_request(format!("`selector`: {cause}")))?;
    Ok(move |message: &Delivery| {
        state.is_none_or(|state| state == State::Dead || state == state_of(message))
            && filter.as_ref().is_none_or(|filter| message.matches(filter))
    })
}

/// The next piece of a large body, and whether it is the last. `None` if the message has gone.
async fn next_piece(body: &mut BodyReader) -> Option<(Vec<u8>, bool)> {
    let piece = poll_fn(|context| match body.poll(context.waker()) {
        Piece::Ready(bytes, is_last) => Poll::Ready(Some((bytes.to_vec(), is_last))),
        Piece::Loading => Poll::Pending,
        Piece::Gone => Poll::Ready(None),
    });
    piece.await.inspect(|_| body.advance())
}

/// The message as it would go out, but for a large body.
fn encode(message: &Delivery) -> Vec<u8> {
    let mut bytes = Vec::new();
    let rest = message.encode(Timestamp::now(), &mut bytes);
    bytes.extend_from_slice(rest);
    bytes
}

async fn describe(
    host: &Host,
    delivery: &Delivery,
    is_dead: bool,
    body_bytes: usize,
) -> Result<StoredMessage, Problem> {
    let mut bytes = encode(delivery);
    let (enough, mut body) = (bytes.len() + body_bytes + SECTION_HEAD, host.read_body(delivery));
    while let Some(reader) = body.as_mut().filter(|_| bytes.len() < enough) {
        let (piece, is_last) = next_piece(reader).await.unwrap_or((Vec::new(), true));
        bytes.extend(piece);
        body.take_if(|_| is_last);
    }
    // A body is not checked before it is stored, and one that is malformed must not hide its neighbours.
    let (message, truncated) = Message::preview(&bytes, body_bytes).unwrap_or((Message::default(), true));
    let edited = delivery.message();
    let cause = |name| edited.added_annotation(name).and_then(|value| value.as_str()).map(str::to_owned);
    Ok(StoredMessage {
        sequence: delivery.lock().sequence,
        offset: delivery.offset(),
        state: if is_dead { State::Dead } else { state_of(delivery) },
        enqueued_at: time(delivery.enqueued()),
        expires_at: delivery.expires().map(time),
        locked_until: delivery.locked_until().filter(|_| delivery.is_held()).map(time),
        size: delivery.size().into(),
        failures: delivery.failures(),
        death: cause(dead_letter::REASON).map(|reason| Death {
            reason,
            description: cause(dead_letter::DESCRIPTION).unwrap_or_default(),
            source: cause(dead_letter::SOURCE).unwrap_or_default(),
        }),
        truncated,
        message,
    })
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Browsing {
    /// Only those in this state. With none, all but the dead.
    #[param(inline)]
    state: Option<State>,
    /// Only those that this JMS selector matches.
    selector: Option<String>,
    /// How much of each body to give: 4096 bytes by default, and at most 262144.
    body_bytes: Option<usize>,
    /// The most items: 100 by default, and at most 1000.
    limit: Option<usize>,
    /// The `next` of the page before, or any sequence number: the page has only higher ones.
    after: Option<String>,
}

/// Browse messages
///
/// It locks and changes nothing. A search through a long queue answers every 2 seconds, perhaps with no items.
#[utoipa::path(get, path = "/api/v1/{collection}/{name}/messages", operation_id = "browse_messages", tag = "messages", params(Place, Browsing), responses((status = 200, body = Page<StoredMessage>)))]
pub(super) async fn browse(
    caller: Caller,
    InPath(place): InPath<Place>,
    InQuery(Browsing { state, selector, body_bytes, limit, after }): InQuery<Browsing>,
) -> Result<Json<Page<StoredMessage>>, Problem> {
    let queue = place.open(&caller, &[Right::Receive], state)?;
    let (is_meant, from) =
        (picker(state, selector.as_deref())?, position(after.as_deref())?.saturating_add(1));
    let body_bytes = Some(body_bytes.unwrap_or(USUAL_BODY_BYTES)).filter(|bytes| *bytes <= MOST_BODY_BYTES);
    let body_bytes = body_bytes
        .ok_or_else(|| Problem::bad_request(format!("`body_bytes` may be at most {MOST_BODY_BYTES}")))?;
    // The few that are locked or set aside are often at the front of a long queue, which then need not be read.
    let (counts, limit) = (place.describe(&caller)?.counts, page_size(limit)?);
    let in_all = match state {
        Some(State::Locked) => counts.locked,
        Some(State::Scheduled) => counts.delayed,
        Some(State::Deferred) => counts.deferred,
        Some(State::Ready | State::Dead) | None => u64::MAX,
    };
    let _turn = HOLDERS.acquire().await;
    let peek = Peek { from, messages: in_all.min(limit as u64) as usize, bytes: PAGE_BYTES, group: None };
    let found = queue.search(peek, is_meant, Some(Instant::now() + SEARCH_TIME)).await?;
    let next = found.next.filter(|_| (found.messages.len() as u64) < in_all);
    let mut items = Vec::new();
    for message in found.messages {
        items.push(describe(&caller.host, &message, state == Some(State::Dead), body_bytes).await?);
    }
    Ok(Json(Page { items, next: next.map(|sequence| (sequence - 1).to_string()) }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Numbered {
    #[param(inline)]
    collection: Collection,
    /// The entity's whole address, with `%2F` for each `/`.
    name: String,
    sequence: u64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Sought {
    /// The state that it must be in. A dead letter is found only with `dead`.
    #[param(inline)]
    state: Option<State>,
}

async fn find(
    caller: &Caller,
    rights: &[Right],
    at: Numbered,
    state: Option<State>,
) -> Result<(Destination, Delivery), Problem> {
    let Numbered { collection, name, sequence } = at;
    let queue = Place { collection, name }.open(caller, rights, state)?;
    let peek = Peek { from: sequence, messages: 1, bytes: usize::MAX, group: None };
    let (is_meant, mut found) = (picker(state, None)?, queue.search(peek, |_| true, None).await?.messages);
    let message = found.pop().filter(|message| message.lock().sequence == sequence && is_meant(message));
    let missing =
        || Problem::not_found(format!("{:?} has no such message with the number {sequence}", queue.name()));
    Ok((queue.clone(), message.ok_or_else(missing)?))
}

/// Fetch one message
///
/// Its body is given up to a thirty-second of `memory_limit`.
#[utoipa::path(get, path = "/api/v1/{collection}/{name}/messages/{sequence}", operation_id = "show_message", tag = "messages", params(Numbered, Sought), responses((status = 200, body = StoredMessage)))]
pub(super) async fn show(
    caller: Caller,
    InPath(at): InPath<Numbered>,
    InQuery(Sought { state }): InQuery<Sought>,
) -> Result<Json<StoredMessage>, Problem> {
    let _turn = HOLDERS.acquire().await;
    let (_, message) = find(&caller, &[Right::Receive], at, state).await?;
    let most = caller.login.shared.whole_message_size() as usize;
    describe(&caller.host, &message, state == Some(State::Dead), most).await.map(Json)
}

/// Fetch one message in AMQP's encoding, whatever its size
#[utoipa::path(get, path = "/api/v1/{collection}/{name}/messages/{sequence}/encoded", operation_id = "download_message", tag = "messages", params(Numbered, Sought), responses((status = 200, content_type = "application/octet-stream")))]
pub(super) async fn encoded(
    caller: Caller,
    InPath(at): InPath<Numbered>,
    InQuery(Sought { state }): InQuery<Sought>,
) -> Result<Response, Problem> {
    let (_, message) = find(&caller, &[Right::Receive], at, state).await?;
    let (start, mut rest) = (encode(&message), caller.host.read_body(&message));
    let length = start.len() as u64 + message.external_size().unwrap_or(0);
    let (mut sender, body) = Channel::<Bytes>::new(1);
    // If the message goes meanwhile, the response ends short of its length.
    tokio::spawn(async move {
        sender.send_data(start.into()).await.ok()?;
        while let Some(reader) = &mut rest {
            let (piece, is_last) = next_piece(reader).await?;
            sender.send_data(piece.into()).await.ok()?;
            rest.take_if(|_| is_last);
        }
        Some(())
    });
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, length.to_string()),
    ];
    Ok((headers, Body::new(body)).into_response())
}

/// Delete one message
///
/// One that a consumer holds is refused. It counts as purged.
#[utoipa::path(delete, path = "/api/v1/{collection}/{name}/messages/{sequence}", operation_id = "delete_message", tag = "messages", params(Numbered, Sought), responses((status = 204)))]
pub(super) async fn delete(
    caller: Caller,
    InPath(at): InPath<Numbered>,
    InQuery(Sought { state }): InQuery<Sought>,
) -> Result<StatusCode, Problem> {
    let (queue, message) = find(&caller, &[Right::Manage, Right::Receive], at, state).await?;
    let from = message.lock().sequence;
    if queue.purge(Selection { from, until: from + 1, ..Selection::of(|_| true) }).await.result()? == 0 {
        let why = "a consumer holds the message: close its connection, or wait until it lets go";
        return Err(Problem::new(StatusCode::CONFLICT, why));
    }
    caller.log(&format!("deleted message {from}"), queue.name());
    Ok(StatusCode::NO_CONTENT)
}

/// Publish a message
///
/// The answer comes once it is on disk. A topic routes it by its `subject`.
#[utoipa::path(post, path = "/api/v1/{collection}/{name}/messages", operation_id = "publish_message", tag = "messages", params(Place), request_body = Message, responses((status = 200, body = Published)))]
pub(super) async fn publish(
    caller: Caller,
    InPath(place): InPath<Place>,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<Json<Published>, Problem> {
    caller.check(&[Right::Send], place.address()?)?;
    caller.check_here(place.address()?, "send to it over AMQP, as `amqp10 send` does")?;
    let (to, host, shared) = (place.open(&caller, &[Right::Send], None)?, &caller.host, &caller.login.shared);
    to.check_publishable()?;
    let most = shared.whole_message_size() as usize;
    let is_small = body.size_hint().upper().is_some_and(|bytes| bytes <= SMALL_UPLOAD);
    let _turn = if is_small { None } else { Some(UPLOADS.acquire().await) };
    // Room for base64, and for the rest of the object.
    let bytes =
        json_within::<Message>(body, most / 3 * 4 + 4096).await?.encode().map_err(Problem::bad_request)?;
    if bytes.len() > most {
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("over HTTP a message may have {most} bytes"),
        ));
    }
    caller.check_disk()?;
    let mut listener = Listener::default();
    poll_fn(|context| match host.poll_pressure(&mut listener, context.waker()) {
        Pressure::None => Poll::Ready(()),
        Pressure::High | Pressure::Severe => Poll::Pending,
    })
    .await;
    let (mut publication, publisher) = (Publication::new(host), Publisher::default());
    let is_routed = Assembly::with_message(host, &bytes, |message| {
        caller.guard.check_sender(message.view())?;
        let envelope = Dialect::Standard
            .address_envelope(Envelope::new(&publisher, Timestamp::now()), message.view())?;
        publication.push(&to, message, &envelope)
    })??;
    let receipt = host.publish(publication);
    host.synced(receipt.ticket).await;
    match receipt.refused.into_iter().next() {
        Some((_, refusal)) => Err(refusal.into()),
        None => Ok(Json(Published { routed: is_routed || place.kind() != Kind::Topic })),
    }
}
