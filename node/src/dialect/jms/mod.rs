//! How JMS spells what the router offers. Any client may use these spellings.

mod subscription;

use std::time::Duration;

use amqp10_codec::{AmqpError, MapRef, MessageView, Value};
use amqp10_router::{EntityKind, Refusal, Timestamp};
use fe2o3_amqp_types::definitions::AmqpError::InvalidField;

pub(crate) use self::subscription::{claim, durable_name, stored_source};
use super::millis;
use crate::protocol::error;

/// One live connection for a container id, which is what makes client ids unique.
pub(super) const SOLE_CONNECTION: &str = "sole-connection-for-container";
pub(super) const CAPABILITIES: [&str; 3] = [SOLE_CONNECTION, "DELAYED_DELIVERY", "SHARED-SUBS"];

/// In the order of their numbers in `x-opt-jms-dest`.
const DESTINATION_TYPES: [&str; 4] = ["queue", "topic", "temporary-queue", "temporary-topic"];

/// What a client says that an address is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct DestinationType {
    pub(super) kind: EntityKind,
    pub(super) is_temporary: bool,
}

impl DestinationType {
    fn numbered(number: usize) -> Option<Self> {
        let kind = if number.is_multiple_of(2) { EntityKind::Queue } else { EntityKind::Topic };
        (number < DESTINATION_TYPES.len()).then_some(Self { kind, is_temporary: number >= 2 })
    }

    pub(super) fn of_terminus(capabilities: &[String]) -> Option<Self> {
        DESTINATION_TYPES
            .iter()
            .rposition(|name| capabilities.iter().any(|it| it == name))
            .and_then(Self::numbered)
    }

    pub(crate) fn capability(self) -> &'static str {
        DESTINATION_TYPES[usize::from(self.kind == EntityKind::Topic) + 2 * usize::from(self.is_temporary)]
    }

    /// That of the message's `to`.
    pub(crate) fn of_message(message: &MessageView<'_>) -> Option<Self> {
        Self::numbered(message.message_annotations()?.get("x-opt-jms-dest")?.as_u64()?.try_into().ok()?)
    }
}

/// When a message may first be delivered, if it says.
pub(super) fn delivery_time(annotations: MapRef<'_>, now: Timestamp) -> Result<Option<Timestamp>, Refusal> {
    match millis(annotations, "x-opt-delivery-time")? {
        None => {
            Ok(millis(annotations, "x-opt-delivery-delay")?.map(|delay| now + Duration::from_millis(delay.0)))
        }
        time => Ok(time),
    }
}

/// The error that becomes an `InvalidClientIDException`.
pub(crate) fn container_in_use() -> AmqpError {
    let mut refusal = error(InvalidField, "another connection has this client id (container-id)");
    refusal.info.insert("invalid-field", Value::symbol("container-id"));
    refusal
}
