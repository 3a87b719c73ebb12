//! Entities: their names, their settings, how long they live and how they are bound.

mod address;
mod binding;
mod names;
mod settings;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::address::{Address, EntityKind};
pub(crate) use self::address::{GROUPS, TEMPORARY_PREFIX, shortened};
pub(crate) use self::binding::{Binding, BindingId};
pub use self::binding::{Key, Publisher, Rule, Sender};
pub(crate) use self::names::Names;
pub use self::settings::{IdleLimit, Log, Overflow, QueueSettings, Republish, RetryDelay};
use crate::Timestamp;

/// Never reused, in any host.
pub(crate) type EntityId = u64;

/// When an entity is deleted without anyone asking. A restart ends all but `Durable` (messaging 3.5.10).
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lifetime {
    /// Never.
    #[default]
    Durable,
    /// At a restart, and not before.
    Restart,
    /// With the link that created it.
    Creator,
    /// With its last link.
    Links,
    /// Once its creator has gone and it is empty.
    Messages,
    /// Once it has no links and is empty.
    LinksAndMessages,
}

/// What an entity is, and whose it is.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    Queue,
    Stream,
    Topic,
    /// A queue that is fed from its parent, a stream.
    Group {
        parent: EntityId,
        name: Arc<str>,
    },
    /// The queue that keeps its parent's dead letters.
    DeadLetters {
        parent: EntityId,
    },
    /// A queue that belongs to a topic.
    Subscription {
        parent: EntityId,
        name: Arc<str>,
        /// Set if a consumer made it. Its name is then unique in the host, not just in the topic.
        claim: Option<Sharing>,
    },
}

/// How many consumers a subscription that a consumer made may have at once.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sharing {
    /// One.
    Exclusive,
    /// Any number.
    Shared,
}

impl Role {
    /// The settings, with those that the role decides.
    pub(crate) fn fit(&self, settings: QueueSettings) -> QueueSettings {
        match self {
            Self::Stream | Self::Group { .. } => {
                let log = Some(if *self == Self::Stream { Log::Stream } else { Log::Group });
                QueueSettings {
                    log,
                    max_priority: 0,
                    requires_group: false,
                    overflow: Overflow::DropOldest,
                    forward_to: None,
                    ..settings
                }
            }
            _ if settings.requires_group => QueueSettings { log: None, max_priority: 0, ..settings },
            _ => QueueSettings { log: None, ..settings },
        }
    }

    /// The kind that it is named under, unless it is a child.
    pub(crate) fn kind(&self) -> Option<EntityKind> {
        match self {
            Self::Queue => Some(EntityKind::Queue),
            Self::Stream => Some(EntityKind::Stream),
            Self::Topic => Some(EntityKind::Topic),
            Self::DeadLetters { .. } | Self::Group { .. } | Self::Subscription { .. } => None,
        }
    }
}

impl From<EntityKind> for Role {
    fn from(kind: EntityKind) -> Self {
        match kind {
            EntityKind::Queue => Self::Queue,
            EntityKind::Stream => Self::Stream,
            EntityKind::Topic => Self::Topic,
        }
    }
}

/// What is stored of an entity, apart from its messages.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Definition {
    pub(crate) host: String,
    /// For a child, its whole path.
    pub(crate) name: Arc<str>,
    pub(crate) role: Role,
    #[serde(default)]
    pub(crate) lifetime: Lifetime,
    pub(crate) settings: Arc<QueueSettings>,
    pub(crate) created: Timestamp,
    pub(crate) updated: Timestamp,
    /// When the two generations of its remembered message ids began, the newer first.
    pub(crate) id_generations: [Timestamp; 2],
}
