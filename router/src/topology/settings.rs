//! What a user can set on a queue.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::store::chunk::Record;
use crate::time::earliest;
use crate::{DeathReason, Timestamp};

/// The priority of a message that states none (messaging 3.2.1).
const DEFAULT_PRIORITY: u8 = 4;

/// How long a lock lasts for a consumer that renews its locks, unless the queue says.
const DEFAULT_LEASE: Duration = Duration::from_secs(60);

/// How long a message that has come back waits before it is delivered again.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct RetryDelay {
    /// The first time.
    pub first: Duration,
    /// It grows no further than this.
    pub max: Duration,
    /// It grows by `first` each time, instead of doubling.
    pub is_linear: bool,
    /// Whether it follows a failed delivery.
    pub after_failure: bool,
    /// Whether it follows a consumer's release.
    pub after_release: bool,
}

impl RetryDelay {
    /// One that follows failures, and doubles with each.
    pub fn doubling(first: Duration, max: Duration) -> Self {
        Self { first, max, is_linear: false, after_failure: true, after_release: false }
    }

    pub(crate) fn after(&self, failures: u32) -> Duration {
        let factor =
            if self.is_linear { failures.max(1) } else { 2u32.saturating_pow(failures.saturating_sub(1)) };
        self.first.saturating_mul(factor).min(self.max)
    }
}

/// How dead letters are published again, with a history of their deaths.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Republish {
    /// With the empty name, the routing key names a queue.
    pub topic: String,
    /// With none, a message keeps its routing keys.
    pub key: Option<String>,
}

/// When an entity that nobody uses is deleted.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct IdleLimit {
    /// After this long with no consumer. A restart begins the count again.
    pub after: Duration,
    /// Whether a message sent to it begins the count again too.
    pub counts_sends: bool,
}

/// The two kinds of queue that make up a stream. Neither heeds a message's own priority, expiry or delay.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Log {
    /// The stream itself. `ttl`, `max_bytes` and `max_length` are its retention.
    Stream,
    /// One of its consumer groups.
    Group,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What happens to a queue that is at a length limit.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Overflow {
    /// New messages are refused.
    #[default]
    Reject,
    /// New messages are refused, and are dead-lettered too.
    RejectAndDeadLetter,
    /// The oldest messages make room.
    DropOldest,
}

/// The settings of an entity. They are stored with it. A topic heeds those that concern sending.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct QueueSettings {
    /// A message is dead-lettered when this many deliveries have failed.
    pub max_deliveries: Option<u32>,
    /// The most messages that may wait; those that consumers hold, or have asked for, do not count.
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
    /// Whether a subscription's copy is, too, when a rule fails on it.
    pub dead_letter_rule_errors: bool,
    /// A delivery that is not settled within this time has failed.
    #[serde(skip_serializing_if = "is_default")]
    pub lock_timeout: Option<Duration>,
    /// The same, only for consumers that renew their locks.
    #[serde(skip_serializing_if = "is_default")]
    pub lock_duration: Option<Duration>,
    /// How long a message waits after a failed delivery.
    #[serde(skip_serializing_if = "is_default")]
    pub retry_delay: Option<RetryDelay>,
    /// A message whose id was seen within this time is accepted, and not stored.
    #[serde(skip_serializing_if = "is_default")]
    pub dedupe_window: Option<Duration>,
    /// Every message must be in a group, and a consumer can claim one. It is fixed at creation.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_group: bool,
    /// The queue or topic that all its messages move on to.
    #[serde(skip_serializing_if = "is_default")]
    pub forward_to: Option<String>,
    /// The one that its dead letters move on to.
    #[serde(skip_serializing_if = "is_default")]
    pub forward_dead_letters_to: Option<String>,
    /// It is deleted when it has not been used for a time.
    #[serde(skip_serializing_if = "is_default")]
    pub idle_limit: Option<IdleLimit>,
    /// It takes no messages.
    #[serde(skip_serializing_if = "is_default")]
    pub is_send_disabled: bool,
    /// It takes no new consumers.
    #[serde(skip_serializing_if = "is_default")]
    pub is_receive_disabled: bool,
    /// A stream keeps only the newest message of each group. One with no body goes too, after this time.
    #[serde(skip_serializing_if = "is_default")]
    pub compaction: Option<Duration>,
    /// The router sets it.
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<Log>,
    /// Where its dead letters are published again.
    #[serde(skip_serializing_if = "is_default")]
    pub republish_dead_letters: Option<Republish>,
    /// A consumer's release counts towards `max_deliveries` too.
    #[serde(skip_serializing_if = "is_default")]
    pub counts_releases: bool,
    /// One consumer gets every message, until it leaves or one of a higher rank comes.
    #[serde(skip_serializing_if = "is_default")]
    pub has_single_consumer: bool,
    /// A queue goes with its last consumer, and a topic with the last binding from it.
    #[serde(skip_serializing_if = "is_default")]
    pub auto_delete: bool,
    /// Only the connection with this number may consume from it.
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<u64>,
    /// The topic that gets what none of this topic's bindings lets through.
    #[serde(skip_serializing_if = "is_default")]
    pub alternate: Option<String>,
    /// Only other entities may send to it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_internal: bool,
    /// What a dialect was told about it, and has only to repeat.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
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
            dead_letter_rule_errors: true,
            lock_timeout: None,
            lock_duration: None,
            retry_delay: None,
            dedupe_window: None,
            requires_group: false,
            forward_to: None,
            forward_dead_letters_to: None,
            idle_limit: None,
            is_send_disabled: false,
            is_receive_disabled: false,
            compaction: None,
            log: None,
            republish_dead_letters: None,
            counts_releases: false,
            has_single_consumer: false,
            auto_delete: false,
            owner: None,
            alternate: None,
            is_internal: false,
            labels: BTreeMap::new(),
        }
    }
}

impl QueueSettings {
    /// A dead-letter queue keeps what it gets, in the order in which it got it.
    pub(crate) fn for_dead_letters(&self) -> Self {
        Self {
            max_deliveries: None,
            max_priority: 0,
            dead_letter: false,
            lock_timeout: self.lock_timeout,
            lock_duration: self.lock_duration,
            forward_to: self.forward_dead_letters_to.clone(),
            republish_dead_letters: self.republish_dead_letters.clone(),
            ..Self::default()
        }
    }

    /// A stream's groups take from it how they retry and dead-letter.
    pub(crate) fn for_group(&self) -> Self {
        Self {
            max_deliveries: self.max_deliveries,
            dead_letter: self.dead_letter,
            lock_timeout: self.lock_timeout,
            lock_duration: self.lock_duration,
            retry_delay: self.retry_delay,
            forward_dead_letters_to: self.forward_dead_letters_to.clone(),
            ..Self::default()
        }
    }

    /// How long a lock lasts for a consumer that renews its locks.
    pub fn lease(&self) -> Duration {
        self.lock_duration.or(self.lock_timeout).unwrap_or(DEFAULT_LEASE)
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
            .filter(|_| !record.is_scheduled && self.log.is_none())
    }

    pub(crate) fn keeps_dead_letter(&self, reason: DeathReason) -> bool {
        match reason {
            DeathReason::Rejected | DeathReason::DeliveryLimit => self.dead_letter,
            DeathReason::HopLimit | DeathReason::Undeliverable | DeathReason::NoGroup => self.dead_letter,
            DeathReason::FilterError | DeathReason::ActionError => self.dead_letter_rule_errors,
            DeathReason::Expired => self.dead_letter_expired,
            DeathReason::LengthLimit => self.dead_letter_dropped,
        }
    }

    pub(crate) fn has_length_limit(&self) -> bool {
        self.max_length.or(self.max_bytes).is_some()
    }

    pub(crate) fn is_over_limit(&self, length: u64, bytes: u64) -> bool {
        self.max_length.is_some_and(|limit| length > limit)
            || self.max_bytes.is_some_and(|limit| bytes > limit)
    }

    /// Names the limit that a queue of this size is over, if there is one.
    pub(crate) fn limit_passed(&self, length: u64, bytes: u64) -> Option<String> {
        let passed = |name: &str, limit: Option<u64>, size: u64| {
            limit.filter(|limit| size > *limit).map(|limit| format!("{name} is {limit}"))
        };
        passed("max_length", self.max_length, length).or_else(|| passed("max_bytes", self.max_bytes, bytes))
    }
}
