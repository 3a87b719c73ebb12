//! How Azure Service Bus spells what the router offers.

mod address;
mod arguments;
pub(crate) mod atom;
mod duration;
mod errors;
mod link;
mod management;
mod outcome;
mod rules;
mod stamp;
mod tokens;

use amqp10_router::QueueSettings;

pub(crate) use self::address::path;
pub(super) use self::address::{final_destination, find_entity, parent_of_failed_transfers, service};
pub(crate) use self::duration::{format_duration, parse_duration};
pub(super) use self::errors::own_error;
pub(crate) use self::link::{
    BATCH_FORMAT, SESSION_GRACE, SessionRequest, UNCOUNTED_REPLY_CREDIT, batch_members, link_properties,
};
pub(super) use self::management::manage;
pub(super) use self::outcome::lock_lost;
pub(super) use self::stamp::Origin;
pub(super) use self::tokens::answer_token;

/// Those of an entity that is made through this dialect. It delivers in the order of its numbers.
pub(crate) fn default_settings() -> QueueSettings {
    QueueSettings { max_priority: 0, ..QueueSettings::default() }
}

pub(super) const SCHEDULED_TIME: &str = "x-opt-scheduled-enqueue-time";

/// What Service Bus calls the rule that a subscription starts with. It is stored with the empty name.
const DEFAULT_RULE: &str = "$Default";

/// The router's name for the rule that a client calls `name`.
pub(crate) fn stored_rule_name(name: &str) -> &str {
    if name.eq_ignore_ascii_case(DEFAULT_RULE) { "" } else { name }
}

/// A client's name for the rule that the router calls `name`.
pub(crate) fn shown_rule_name(name: &str) -> &str {
    if name.is_empty() { DEFAULT_RULE } else { name }
}
