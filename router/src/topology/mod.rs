//! Entities: their names, their settings and how long they live.

mod settings;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::settings::{Overflow, QueueSettings};
use crate::Refusal;

/// Temporary entities are named under this prefix, and nothing else can be.
pub(crate) const TEMPORARY_PREFIX: &str = "$temp/";
const DEAD_LETTER_SUFFIX: &str = "/$DeadLetterQueue";
const NAME_BYTES: usize = 1024;

/// Never reused, in any host.
pub(crate) type EntityId = u64;

/// An entity that belongs to another.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Child {
    /// The queue that keeps its parent's dead letters.
    DeadLetters,
}

/// Names an entity within a host.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Address<'a> {
    /// The entity's name, or its parent's.
    pub name: &'a str,
    /// Which child of it is meant, if any.
    pub child: Option<Child>,
}

impl<'a> Address<'a> {
    /// Reads a path such as `orders` or `orders/$DeadLetterQueue`. The fixed words may be in any case.
    pub fn parse(path: &'a str) -> Self {
        let split = path.len().checked_sub(DEAD_LETTER_SUFFIX.len()).and_then(|at| path.split_at_checked(at));
        match split {
            Some((name, suffix)) if suffix.eq_ignore_ascii_case(DEAD_LETTER_SUFFIX) => {
                Self { name, child: Some(Child::DeadLetters) }
            }
            _ => Self { name: path, child: None },
        }
    }

    /// Whether a user may give an entity this name.
    pub fn check_name(name: &str) -> Result<(), Refusal> {
        let why = if name.is_empty() {
            "it is empty"
        } else if name.len() > NAME_BYTES {
            "it is longer than 1024 bytes"
        } else if name.chars().any(char::is_control) {
            "it holds a control character"
        } else if name.split('/').any(|part| part.starts_with('$')) {
            "a '$' at the start, or after a '/', is reserved for the node"
        } else {
            return Ok(());
        };
        Err(Refusal::BadName { name: shortened(name), why })
    }

    pub(crate) fn not_found(&self) -> Refusal {
        Refusal::NotFound(shortened(&self.to_string()))
    }
}

/// A peer's text, made safe to repeat in an error or a log.
fn shortened(name: &str) -> String {
    let mut start: String = name.chars().take(200).map(|it| if it.is_control() { '?' } else { it }).collect();
    if name.chars().nth(200).is_some() {
        start.push('…');
    }
    start
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.child.is_some() { DEAD_LETTER_SUFFIX } else { "" };
        write!(formatter, "{}{suffix}", self.name)
    }
}

/// When an entity is deleted without anyone asking. A restart ends all but `Durable` (messaging 3.5.10).
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lifetime {
    /// Never.
    #[default]
    Durable,
    /// With the link that created it.
    Creator,
    /// With its last link.
    Links,
    /// Once its creator has gone and it is empty.
    Messages,
    /// Once it has no links and is empty.
    LinksAndMessages,
}

/// What is stored of an entity, apart from its messages.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Definition {
    pub(crate) host: String,
    /// For a child, its whole path.
    pub(crate) name: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<EntityId>,
    #[serde(default)]
    pub(crate) lifetime: Lifetime,
    pub(crate) settings: Arc<QueueSettings>,
}
