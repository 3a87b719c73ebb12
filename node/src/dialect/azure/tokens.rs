//! `$cbs`, where the SDKs put their tokens.

use amqp10_codec::{Body, Message, Value};
use amqp10_router::Ticket;

use crate::dialect::service::Reply;

/// With no users configured, every token is good.
pub(in crate::dialect) fn answer_token(request: &Message) -> Reply {
    let (status, description) = match request.application_properties.get("operation").and_then(Value::as_str)
    {
        Some("put-token") => (202, "Accepted"),
        _ => (501, "the only operation of $cbs is put-token"),
    };
    let mut message = Message::from(Body::Value(Value::Null));
    message.properties.correlation_id.clone_from(&request.properties.message_id);
    message.application_properties.insert("status-code", Value::Int(status));
    message.application_properties.insert("status-description", description);
    Reply { message, ticket: Ticket::default(), enlistment: None }
}
