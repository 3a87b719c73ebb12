//! An entity's `Properties`. The defaults are the emulator's, except that messages live for ever.

use std::time::Duration;

use amqp10_router::QueueSettings;

use crate::config::Mistake;
use crate::config::json::{Object, Value, expected, positive_number, switch, text};
use crate::dialect::azure::{default_settings, parse_duration, path};

const MAX_DELIVERY_COUNT: u32 = 3;
const DUPLICATE_WINDOW: Duration = Duration::from_secs(20);

pub(super) fn of_queue(properties: &mut Object<'_>) -> Result<QueueSettings, Mistake> {
    Ok(QueueSettings { dedupe_window: dedupe_window(properties)?, ..for_receiving(properties)? })
}

pub(super) fn of_topic(properties: &mut Object<'_>) -> Result<QueueSettings, Mistake> {
    Ok(QueueSettings {
        ttl: ttl(properties)?,
        dedupe_window: dedupe_window(properties)?,
        ..default_settings()
    })
}

pub(super) fn of_subscription(properties: &mut Object<'_>) -> Result<QueueSettings, Mistake> {
    let keeps_rule_errors = properties.get("DeadLetteringOnFilterEvaluationExceptions", switch)?;
    Ok(QueueSettings {
        dead_letter_rule_errors: keeps_rule_errors.unwrap_or(true),
        ..for_receiving(properties)?
    })
}

fn for_receiving(properties: &mut Object<'_>) -> Result<QueueSettings, Mistake> {
    Ok(QueueSettings {
        lock_duration: properties.get("LockDuration", limited_duration)?,
        max_deliveries: properties.get("MaxDeliveryCount", positive_number)?.or(Some(MAX_DELIVERY_COUNT)),
        requires_group: properties.get("RequiresSession", switch)?.unwrap_or(false),
        ttl: ttl(properties)?,
        dead_letter_expired: properties.get("DeadLetteringOnMessageExpiration", switch)?.unwrap_or(false),
        forward_to: properties.get("ForwardTo", target)?,
        forward_dead_letters_to: properties.get("ForwardDeadLetteredMessagesTo", target)?,
        ..default_settings()
    })
}

fn ttl(properties: &mut Object<'_>) -> Result<Option<Duration>, Mistake> {
    properties.get("DefaultMessageTimeToLive", duration).map(Option::flatten)
}

fn dedupe_window(properties: &mut Object<'_>) -> Result<Option<Duration>, Mistake> {
    let is_on = properties.get("RequiresDuplicateDetection", switch)?.unwrap_or(false);
    let window = properties.get("DuplicateDetectionHistoryTimeWindow", limited_duration)?;
    Ok(is_on.then(|| window.unwrap_or(DUPLICATE_WINDOW)))
}

/// A name, or the URL that Azure shows in its place.
fn target(value: &Value<'_>) -> Result<String, String> {
    Ok(path(text(value)?.trim()).into_owned())
}

fn duration(value: &Value<'_>) -> Result<Option<Duration>, String> {
    match parse_duration(text(value)?)? {
        Some(duration) if duration < Duration::from_millis(1) => {
            Err(expected("at least a millisecond", value))
        }
        duration => Ok(duration),
    }
}

fn limited_duration(value: &Value<'_>) -> Result<Duration, String> {
    duration(value)?.ok_or_else(|| expected("a shorter duration", value))
}
