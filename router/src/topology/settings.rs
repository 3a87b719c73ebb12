//! What a user can set on a queue.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::store::chunk::Record;
use crate::time::earliest;
use crate::{DeathReason, Timestamp};

/// The priority of a message that states none (messaging 3.2.1).
const DEFAULT_PRIORITY: u8 = 4;

/// What happens to a queue that is at a length limit.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Overflow {
    /// New messages are refused.
    #[default]
    Reject,
    /// The oldest messages make room.
    DropOldest,
}

/// The settings of a queue. They are stored with it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct QueueSettings {
    /// A message is dead-lettered when this many deliveries have failed.
    pub max_deliveries: Option<u32>,
    /// The most messages that may wait; those that consumers hold do not count.
    pub max_length: Option<u64>,
    /// The most bytes that may wait.
    pub max_bytes: Option<u64>,
    /// What happens at those limits.
    pub overflow: Overflow,
    /// No message lives longer than this.
    pub ttl: Option<Duration>,
    /// A higher priority counts as this one. It is fixed when the queue is created.
    pub max_priority: u8,
    /// Whether rejected and over-delivered messages are kept as dead letters.
    pub dead_letter: bool,
    /// Whether expired messages are, too.
    pub dead_letter_expired: bool,
    /// Whether messages that a length limit drops are, too.
    pub dead_letter_dropped: bool,
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self {
            max_deliveries: Some(10),
            max_length: None,
            max_bytes: None,
            overflow: Overflow::Reject,
            ttl: None,
            max_priority: 9,
            dead_letter: true,
            dead_letter_expired: false,
            dead_letter_dropped: false,
        }
    }
}

impl QueueSettings {
    /// A dead-letter queue keeps what it gets, in the order in which it got it.
    pub(crate) fn for_dead_letters() -> Self {
        Self { max_deliveries: None, max_priority: 0, dead_letter: false, ..Self::default() }
    }

    pub(crate) fn lane(&self, priority: u8) -> u8 {
        priority.min(self.max_priority)
    }

    /// The lane that is read straight from the log, with no index.
    pub(crate) fn plain_lane(&self) -> u8 {
        self.lane(DEFAULT_PRIORITY)
    }

    pub(crate) fn expiry(&self, record: &Record) -> Option<Timestamp> {
        earliest(record.expires, self.ttl.map(|ttl| record.enqueued + ttl))
    }

    pub(crate) fn keeps_dead_letter(&self, reason: DeathReason) -> bool {
        match reason {
            DeathReason::Rejected | DeathReason::DeliveryLimit => self.dead_letter,
            DeathReason::Expired => self.dead_letter_expired,
            DeathReason::LengthLimit => self.dead_letter_dropped,
        }
    }

    pub(crate) fn has_length_limit(&self) -> bool {
        self.max_length.or(self.max_bytes).is_some()
    }

    /// Names the limit that a queue of this size is over, if there is one.
    pub(crate) fn limit_passed(&self, length: u64, bytes: u64) -> Option<String> {
        let passed = |name: &str, limit: Option<u64>, size: u64| {
            limit.filter(|limit| size > *limit).map(|limit| format!("{name} is {limit}"))
        };
        passed("max_length", self.max_length, length).or_else(|| passed("max_bytes", self.max_bytes, bytes))
    }
}
