//! The router's refusals as AMQP errors.

use amqp10_codec::{AmqpError, Value};
use amqp10_router::Refusal;
use fe2o3_amqp_types::definitions::AmqpError as Condition;

use super::{Dialect, azure};
use crate::protocol::error;

impl Dialect {
    pub(crate) fn refusal(self, refusal: Refusal) -> AmqpError {
        if let Some(error) = (self == Self::Azure).then(|| azure::own_error(&refusal)).flatten() {
            return error;
        }
        let condition = match &refusal {
            Refusal::NotFound(_) | Refusal::NoMessage { .. } => Condition::NotFound,
            Refusal::Deleted(_) => Condition::ResourceDeleted,
            Refusal::Denied(_) => Condition::UnauthorizedAccess,
            Refusal::BadName { .. } => Condition::InvalidField,
            Refusal::NotAllowed(_) | Refusal::Disabled(_) => Condition::NotAllowed,
            Refusal::InUse(_) | Refusal::GroupHeld(_) => Condition::ResourceLocked,
            Refusal::Exists(_) | Refusal::NotEmpty { .. } | Refusal::LockLost | Refusal::GroupLost => {
                Condition::PreconditionFailed
            }
            Refusal::Full { .. } | Refusal::OverLimit(_) => Condition::ResourceLimitExceeded,
            Refusal::Malformed(_) => Condition::DecodeError,
        };
        let mut error = error(condition, refusal.to_string());
        if let (Self::RabbitMq, Refusal::Full { queue, .. }) = (self, refusal) {
            error.info.extend([("queue", Value::from(queue)), ("reason", Value::symbol("maxlen"))]);
        }
        error
    }
}
