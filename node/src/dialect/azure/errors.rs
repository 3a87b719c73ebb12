//! The conditions and statuses by which the SDKs choose their exceptions.

use amqp10_codec::{AmqpError, condition};
use amqp10_router::Refusal;

const ARGUMENT_ERROR: &str = "com.microsoft:argument-error";
const MESSAGE_NOT_FOUND: &str = "com.microsoft:message-not-found";
const MESSAGE_LOCK_LOST: &str = "com.microsoft:message-lock-lost";
const SESSION_LOCK_LOST: &str = "com.microsoft:session-lock-lost";
const SESSION_HELD: &str = "com.microsoft:session-cannot-be-locked";
const EXISTS: &str = "com.microsoft:entity-already-exists";
pub(super) const TIMEOUT: &str = "com.microsoft:timeout";

pub(super) fn bad_argument(description: impl Into<String>) -> AmqpError {
    AmqpError::new(ARGUMENT_ERROR, description)
}

/// The error for a refusal, where it differs from the standard's.
pub(in crate::dialect) fn own_error(refusal: &Refusal) -> Option<AmqpError> {
    let condition = match refusal {
        // The JS SDK goes by these very words.
        Refusal::NotFound(name) | Refusal::Deleted(name) => {
            return Some(AmqpError::new(
                condition::NOT_FOUND,
                format!("The messaging entity '{name}' could not be found."),
            ));
        }
        Refusal::Exists(_) => EXISTS,
        Refusal::Disabled(_) => "com.microsoft:entity-disabled",
        Refusal::NoMessage { .. } => MESSAGE_NOT_FOUND,
        Refusal::LockLost => MESSAGE_LOCK_LOST,
        Refusal::GroupHeld(_) => SESSION_HELD,
        Refusal::GroupLost => SESSION_LOCK_LOST,
        Refusal::BadName { .. } | Refusal::Malformed(_) => ARGUMENT_ERROR,
        Refusal::Denied(_)
        | Refusal::NotAllowed(_)
        | Refusal::InUse(_)
        | Refusal::NotEmpty { .. }
        | Refusal::Full { .. }
        | Refusal::OverLimit(_) => {
            return None;
        }
    };
    Some(AmqpError::new(condition, refusal.to_string()))
}

pub(super) fn status(error: &AmqpError) -> i32 {
    match error.condition.as_str() {
        condition::UNAUTHORIZED_ACCESS => 401,
        condition::RESOURCE_LIMIT_EXCEEDED | condition::MESSAGE_SIZE_EXCEEDED => 403,
        condition::NOT_FOUND | MESSAGE_NOT_FOUND => 404,
        TIMEOUT => 408,
        EXISTS => 409,
        MESSAGE_LOCK_LOST | SESSION_LOCK_LOST | SESSION_HELD => 410,
        condition::NOT_IMPLEMENTED => 501,
        _ => 400,
    }
}
