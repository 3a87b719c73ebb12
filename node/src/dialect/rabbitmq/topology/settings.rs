//! The router's settings for a queue with some arguments.

use std::time::Duration;

use amqp10_codec::{Fields, Value};
use amqp10_router::{IdleLimit, Overflow, QueueSettings, Republish, RetryDelay};

use super::arguments::in_force;
use super::{ARGUMENTS, QueueType, stored};
use crate::dialect::filters::parse_age;
use crate::dialect::rabbitmq::default_settings;

/// A time to live of 0 means "only if a consumer is waiting", but none sees a message before it is synced.
const TTL_FOR_ZERO: Duration = Duration::from_millis(100);
const QUORUM_DELIVERY_LIMIT: i64 = 20;
const QUORUM_MAX_PRIORITY: u8 = 31;

/// Both the arguments and the policy's definition have been validated.
pub(super) fn queue_settings(kind: QueueType, declared: &Fields, policy: &Fields) -> QueueSettings {
    let arguments = in_force(kind, declared, policy);
    let number = |name| arguments.get(name).and_then(Value::as_u64);
    let millis = |name| number(name).map(Duration::from_millis);
    let text = |name| arguments.get(name).and_then(Value::as_str);
    let is_quorum = kind == QueueType::Quorum;
    let republish = text("x-dead-letter-exchange").map(|topic| Republish {
        topic: topic.to_owned(),
        key: text("x-dead-letter-routing-key").map(str::to_owned),
    });
    let delivery_limit = arguments.get("x-delivery-limit").and_then(Value::as_i64);
    QueueSettings {
        ttl: millis("x-message-ttl")
            .map(|ttl| if ttl.is_zero() { TTL_FOR_ZERO } else { ttl })
            .or(text("x-max-age").and_then(parse_age)),
        idle_limit: millis("x-expires").map(|after| IdleLimit { after, counts_sends: false }),
        max_length: number("x-max-length"),
        max_bytes: number("x-max-length-bytes"),
        overflow: match text("x-overflow") {
            Some("reject-publish") => Overflow::Reject,
            Some("reject-publish-dlx") if !is_quorum => Overflow::RejectAndDeadLetter,
            _ => Overflow::DropOldest,
        },
        dead_letter: republish.is_some(),
        dead_letter_expired: republish.is_some(),
        dead_letter_dropped: republish.is_some(),
        republish_dead_letters: republish,
        max_deliveries: delivery_limit
            .or(is_quorum.then_some(QUORUM_DELIVERY_LIMIT))
            .and_then(|limit| u32::try_from(limit).ok()?.checked_add(1)),
        counts_releases: is_quorum,
        max_priority: number("x-max-priority")
            .and_then(|most| u8::try_from(most).ok())
            .unwrap_or(if is_quorum { QUORUM_MAX_PRIORITY } else { 0 }),
        has_single_consumer: arguments.get("x-single-active-consumer") == Some(&Value::Bool(true)),
        lock_timeout: millis("x-consumer-timeout"),
        retry_delay: text("x-delayed-retry-type")
            .filter(|when| *when != "disabled")
            .zip(millis("x-delayed-retry-min"))
            .map(|(when, first)| RetryDelay {
                first,
                max: millis("x-delayed-retry-max").unwrap_or(first),
                is_linear: true,
                after_failure: when != "returned",
                after_release: when != "failed",
            }),
        labels: [(ARGUMENTS.to_owned(), stored(declared))].into(),
        ..default_settings()
    }
}
