//! `$cbs`, where the SDKs put their tokens.

use amqp10_codec::{Body, Message, Value};
use amqp10_router::{Ticket, Timestamp};

use crate::dialect::service::{Context, Reply};

pub(in crate::dialect) fn answer_token(request: &Message, context: Context<'_>) -> Reply {
    let text = if let Body::Value(body) = &request.body { body.as_str() } else { None };
    let put = || context.guard.put_token(text.unwrap_or_default(), Timestamp::now());
    let (status, description) = match request.application_properties.get("operation").and_then(Value::as_str)
    {
        Some("put-token") => match context.attempts.try_token(put) {
            Ok(()) => (202, "Accepted".to_owned()),
            Err(refusal) => (401, refusal.to_string()),
        },
        _ => (501, "the only operation of $cbs is put-token".to_owned()),
    };
    let mut message = Message::from(Body::Value(Value::Null));
    message.properties.correlation_id.clone_from(&request.properties.message_id);
    message.application_properties.insert("status-code", Value::Int(status));
    message.application_properties.insert("status-description", description);
    Reply { message, ticket: Ticket::default(), enlistment: None }
}
