//! The router's refusals as AMQP errors.

use amqp10_codec::AmqpError;
use amqp10_router::Refusal;
use fe2o3_amqp_types::definitions::AmqpError as Condition;

use crate::protocol::error;

pub(crate) fn refusal(refusal: Refusal) -> AmqpError {
    let condition = match &refusal {
        Refusal::NotFound(_) => Condition::NotFound,
        Refusal::Deleted(_) => Condition::ResourceDeleted,
        Refusal::BadName { .. } => Condition::InvalidField,
        Refusal::NotAllowed(_) => Condition::NotAllowed,
        Refusal::InUse(_) => Condition::ResourceLocked,
        Refusal::Full { .. } | Refusal::OverLimit(_) => Condition::ResourceLimitExceeded,
        Refusal::Malformed(_) => Condition::DecodeError,
    };
    error(condition, refusal.to_string())
}
