//! What joins a topic to a queue, a stream or another topic.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::EntityId;
use crate::{Action, Filter, Timestamp};

/// Never reused. Later bindings have higher ids.
pub(crate) type BindingId = u64;

/// Who sent a message.
#[derive(Clone, Debug, Default)]
pub struct Publisher {
    /// The node's number for the connection.
    pub connection: u64,
    /// The container id that the connection gave.
    pub container: Arc<str>,
}

/// Some publishers.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sender {
    /// One connection. Its number means nothing after a restart.
    Connection(u64),
    /// Every connection with this container id.
    Container(Arc<str>),
}

impl Sender {
    pub(crate) fn is(&self, publisher: &Publisher) -> bool {
        match self {
            Self::Connection(connection) => *connection == publisher.connection,
            Self::Container(container) => *container == publisher.container,
        }
    }
}

/// The routing keys that a binding lets through.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Key {
    /// This one.
    Exact(String),
    /// Dotted words, of which `*` stands for one and `#` for any number.
    Pattern(String),
}

/// Which of a topic's messages a binding lets through. The default lets all through.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Rule {
    /// Tells it from the subscription's other rules, without regard to case. It may be empty.
    pub name: String,
    /// Only those with such a routing key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Key>,
    /// What a dialect was told about it, and has only to repeat.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    /// Only those that it matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<Filter>,
    /// None of theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_from: Option<Sender>,
    /// Each message that it lets through gets a copy of its own, with these changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
}

impl Rule {
    /// How many rules a subscription may have.
    pub const MOST_PER_SUBSCRIPTION: usize = 2000;
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Binding {
    pub(crate) host: String,
    pub(crate) source: EntityId,
    pub(crate) destination: EntityId,
    pub(crate) rule: Rule,
    pub(crate) created: Timestamp,
}
