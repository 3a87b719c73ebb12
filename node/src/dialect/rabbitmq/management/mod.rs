//! `/management`, where clients declare and delete queues, exchanges and bindings.

mod request;
mod rights;

use amqp10_codec::{Array, Body, ElementType, Message, Value};
use amqp10_router::{Delivery, Destination, EntityInfo, Host, Lifetime, Refusal, Selection, Standing};

use self::request::{Operation, location};
use super::address::queue_name;
use super::topology::{
    QUEUE_TYPE, QueueType, Route, check_owner, declared_arguments, delete_exchange, find_queue, quoted,
    string_map,
};
use super::{Failure, NODE_NAME};
use crate::dialect::service::Reply;
use crate::dialect::{Context, Replying};

const NO_CONTENT: Progress = Progress::Done(204, Value::Null);

/// How far an operation gets without waiting for the disk.
enum Progress {
    /// With this status and body.
    Done(u16, Value),
    /// The messages that the queue had before this sequence number have yet to be removed.
    Purging(Destination, u64),
}

pub(in crate::dialect) fn manage(request: Message, mut context: Context<'_>) -> Replying {
    let Message { properties, body, .. } = request;
    let body = match body {
        Body::Value(value) => value,
        Body::Data(sections) => Value::Binary(sections.concat()),
        Body::Sequence(sections) => Value::List(sections.concat()),
        Body::Empty => Value::Null,
    };
    let [method, target] = [properties.subject, properties.to].map(Option::unwrap_or_default);
    let progress = Operation::parse(&method, &target, &body).and_then(|it| perform(it, &mut context));
    context.owned.retain(|queue| !queue.destination().is_deleted());
    let (ticket, id) = (context.host.flush(), properties.message_id);
    Box::pin(async move {
        let answer = match progress {
            Ok(Progress::Done(status, body)) => Ok((status, body)),
            Ok(Progress::Purging(queue, until)) => purge(queue, until).await,
            Err(failure) => Err(failure),
        };
        let (status, body) = answer.unwrap_or_else(|failure| (failure.status, failure.reason.into()));
        let mut message = Message::from(Body::Value(body));
        message.properties.correlation_id = id;
        message.properties.subject = Some(status.to_string());
        message.application_properties.insert("http:response", "1.1");
        Reply { message, ticket, enlistment: None }
    })
}

fn perform(operation: Operation, context: &mut Context<'_>) -> Result<Progress, Failure> {
    let (host, connection) = (context.host, Some(context.publisher.connection));
    rights::check(&operation, context.guard, host)?;
    let check_access = |name: &str| describe(host, name).map_or(Ok(()), |it| check_owner(&it, connection));
    match operation {
        Operation::DeclareQueue { queue, is_exclusive } => {
            let is_new = queue.declare_for(host, connection, is_exclusive.then_some(context.owned))?;
            let info = queue_info(host, &describe(host, &queue.name)?);
            Ok(Progress::Done(if is_new { 201 } else { 200 }, info))
        }
        Operation::GetQueue(name) => {
            find_queue(&name, |address| host.touch(address));
            Ok(Progress::Done(200, queue_info(host, &describe(host, &name)?)))
        }
        Operation::DeleteQueue(name) => {
            check_access(&name)?;
            let count = match find_queue(&name, |address| host.remove(address)) {
                Err(Refusal::NotFound(_)) => 0,
                removed => removed?.counts.ready(),
            };
            Ok(Progress::Done(200, message_count(count)))
        }
        Operation::PurgeQueue(name) => {
            check_owner(&describe(host, &name)?, connection)?;
            let queue = find_queue(&name, |address| host.resolve(address, None))?;
            let until = queue.next_sequence();
            Ok(Progress::Purging(queue, until))
        }
        Operation::DeclareExchange(exchange) => exchange.declare(host).map(|()| NO_CONTENT),
        Operation::DeleteExchange(name) => delete_exchange(host, &name).map(|()| NO_CONTENT),
        Operation::Bind(binding) => {
            if !binding.is_to_exchange {
                check_access(&binding.destination)?;
            }
            binding.declare(host).map(|()| NO_CONTENT)
        }
        Operation::ListBindings(route) => Ok(Progress::Done(200, list_bindings(host, &route))),
        Operation::Unbind { route, digest } => {
            if !route.is_to_exchange {
                check_access(&route.destination)?;
            }
            route.unbind(host, &digest).map(|()| NO_CONTENT)
        }
        Operation::RefreshToken(token) => {
            let (token, now) = (String::from_utf8_lossy(&token), amqp10_router::Timestamp::now());
            context.attempts.try_token(|| context.guard.refresh_login(&token, now))?;
            Ok(NO_CONTENT)
        }
    }
}

/// It starts only when the replies before it have gone, so it has to spare what was sent in the meantime.
async fn purge(queue: Destination, until: u64) -> Result<(u16, Value), Failure> {
    let is_meant = |message: &Delivery| matches!(message.standing(), Standing::Active | Standing::Retrying);
    Ok((200, message_count(queue.purge(Selection { until, ..Selection::of(is_meant) }).await.result()?)))
}

fn describe(host: &Host, name: &str) -> Result<EntityInfo, Failure> {
    find_queue(name, |address| host.describe(address)).map_err(|_| {
        Failure::not_found(format!("no queue {} in vhost {}", quoted(name), quoted(&host.name())))
    })
}

fn message_count(count: u64) -> Value {
    string_map([("message_count", Value::Ulong(count))])
}

/// The Go and .NET clients cast each value to exactly this type.
fn queue_info(host: &Host, queue: &EntityInfo) -> Value {
    let kind = QueueType::of(queue).name();
    // Never empty: Go decodes an empty map as another type, and its client's cast then panics.
    let mut arguments = declared_arguments(&queue.settings).unwrap_or_default();
    arguments.insert(QUEUE_TYPE, kind);
    string_map([
        ("name", queue_name(&queue.path).into_owned().into()),
        ("vhost", host.name().into()),
        ("type", kind.into()),
        ("durable", (queue.lifetime == Lifetime::Durable).into()),
        ("auto_delete", queue.settings.auto_delete.into()),
        ("exclusive", (queue.lifetime == Lifetime::Creator).into()),
        ("arguments", string_map(arguments)),
        ("leader", NODE_NAME.into()),
        ("replicas", Array::new(ElementType::String, vec![NODE_NAME.into()]).into()),
        ("message_count", Value::Ulong(queue.counts.ready())),
        ("consumer_count", Value::Uint(queue.consumers.try_into().unwrap_or(u32::MAX))),
    ])
}

fn list_bindings(host: &Host, route: &Route) -> Value {
    let end = if route.is_to_exchange { "destination_exchange" } else { "destination_queue" };
    let bindings = route.bindings(host).into_iter().map(|(digest, arguments)| {
        string_map([
            ("source", route.source.as_str().into()),
            (end, route.destination.as_str().into()),
            ("binding_key", route.key.as_str().into()),
            ("arguments", string_map(arguments)),
            ("location", location(route, &digest).into()),
        ])
    });
    Value::List(bindings.collect())
}
