//! An entity's `$management` node.

mod messages;
mod sessions;

use std::future::ready;
use std::pin::Pin;

use amqp10_codec::{AmqpError, Array, Body, ElementType, Message, Value, condition};
use amqp10_router::{Destination, Refusal, Ticket};

use super::arguments::Arguments;
use super::errors::{bad_argument, status};
use super::{Origin, find_entity, parent_of_failed_transfers, rules};
use crate::auth::Right;
use crate::dialect::service::{Enlistment, Reply};
use crate::dialect::{Context, Dialect, Replying};

/// An operation's success.
#[derive(Default)]
pub(super) struct Answer {
    body: Value,
    /// There was nothing to list.
    is_empty: bool,
    ticket: Ticket,
    enlistment: Option<Enlistment>,
}

type Answering = Pin<Box<dyn Future<Output = Result<Answer, AmqpError>> + Send>>;

impl Answer {
    pub(super) fn of<const N: usize>(entries: [(&str, Value); N]) -> Self {
        Self { body: map(entries), ..Self::default() }
    }

    pub(super) fn after(self, ticket: Ticket) -> Self {
        Self { ticket, ..self }
    }

    fn empty() -> Self {
        Self { is_empty: true, ..Self::default() }
    }
}

pub(super) fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

fn array(element_type: ElementType, items: impl IntoIterator<Item = Value>) -> Value {
    Value::Array(
        Array::new(element_type, items.into_iter().collect()).expect("each caller gives items of its type"),
    )
}

pub(super) fn refused(refusal: Refusal) -> AmqpError {
    Dialect::Azure.refusal(refusal)
}

/// One request to one entity.
struct Call<'a, 'c> {
    entity: Destination,
    origin: Origin,
    arguments: Arguments<'a>,
    /// The link on whose behalf it is made.
    link_name: Option<&'a str>,
    context: Context<'c>,
}

pub(in crate::dialect) fn manage(path: &str, request: Message, context: Context<'_>) -> Replying {
    let answering = start(path, &request, context).unwrap_or_else(|error| Box::pin(ready(Err(error))));
    let correlation_id = request.properties.message_id;
    Box::pin(async move {
        let (answer, error) =
            answering.await.map_or_else(|error| (Answer::default(), Some(error)), |it| (it, None));
        let mut message = Message::from(Body::Value(answer.body));
        message.properties.correlation_id = correlation_id;
        let (code, description) = match &error {
            Some(error) => (status(error), error.description.as_deref().unwrap_or_default()),
            None if answer.is_empty => (204, "No Content"),
            None => (200, "OK"),
        };
        let properties = &mut message.application_properties;
        properties.insert("statusCode", Value::Int(code));
        properties.insert("statusDescription", description);
        properties.extend(error.as_ref().map(|error| ("errorCondition", Value::symbol(&error.condition))));
        Reply { message, ticket: answer.ticket, enlistment: answer.enlistment }
    })
}

fn start(path: &str, request: &Message, context: Context<'_>) -> Result<Answering, AmqpError> {
    let operation = request.application_properties.get("operation").and_then(Value::as_str);
    let operation = operation.ok_or_else(|| bad_argument("the request has no 'operation' property"))?;
    let arguments = Arguments(if let Body::Value(body) = &request.body { body } else { &Value::Null });
    let rights: &[Right] = match operation.strip_prefix("com.microsoft:").unwrap_or_default() {
        "schedule-message" | "cancel-scheduled-message" => &[Right::Send],
        "add-rule" | "remove-rule" => &[Right::Manage],
        "enumerate-rules" => &[Right::Receive, Right::Manage],
        _ => &[Right::Receive],
    };
    let (entity, host) =
        (find_entity(path, rights, context.guard, context.host, context.policy)?, context.host);
    let link_name = request.application_properties.get("associated-link-name").and_then(Value::as_str);
    let call = Call { origin: Origin::of(&entity), entity, arguments, link_name, context };
    let answer = match operation.strip_prefix("com.microsoft:").unwrap_or_default() {
        _ if parent_of_failed_transfers(path).is_some() => Answer::empty(),
        "peek-message" => return call.peek(),
        "receive-by-sequence-number" => return call.receive_deferred(),
        "cancel-scheduled-message" => return call.cancel_scheduled(),
        "batch-delete-messages" => return call.delete_batch(),
        "get-session-state" => return call.session_state(),
        "get-message-sessions" => return call.list_sessions(),
        "renew-lock" => call.renew_locks()?,
        "update-disposition" => call.settle()?,
        "schedule-message" => call.schedule()?,
        "renew-session-lock" => call.renew_session()?,
        "set-session-state" => call.set_session_state()?,
        "add-rule" => rules::add(host, &call.entity, arguments)?,
        "remove-rule" => rules::remove(host, &call.entity, arguments)?,
        // Its reply may be far larger than the request, so it is not built until it can be sent.
        "enumerate-rules" => {
            let page = map([
                ("skip", Value::from(arguments.count("skip")?.map(|it| it as u64))),
                ("top", Value::from(arguments.count("top")?.map(|it| it as u64))),
            ]);
            let host = host.clone();
            let entity = call.entity;
            return Ok(Box::pin(async move { rules::enumerate(&host, &entity, Arguments(&page)) }));
        }
        _ => {
            let operation: String = operation.chars().take(100).collect();
            return Err(AmqpError::new(
                condition::NOT_IMPLEMENTED,
                format!("the operation '{operation}' is not known"),
            ));
        }
    };
    Ok(Box::pin(ready(Ok(answer))))
}
