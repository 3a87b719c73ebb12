//! What the API takes and gives. The commands read the same types, and the OpenAPI document is made of them.
//!
//! Times are RFC 3339, in UTC.

mod cluster;
mod peers;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub(crate) use self::cluster::{ClusterStatus, Handover, Member, NewMember, Role, StepDown};
pub(crate) use self::peers::{Direct, Health, Move, Peer, PeerState};
use crate::json::Message;

/// The body of every response with a status of 400 or more.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct ErrorBody {
    /// The cause, for a person.
    pub(crate) error: String,
}

/// Part of a list.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    /// Pass it as `after` for the next page. The list ends only when it is null: a page may be short, or empty.
    pub(crate) next: Option<String>,
}

/// The node, and the sums over what the caller may see of one virtual host.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Overview {
    pub(crate) version: String,
    pub(crate) uptime_seconds: u64,
    /// Who the caller is. A node with no users has none.
    pub(crate) user: Option<String>,
    /// Those that the caller may use.
    pub(crate) virtual_hosts: Vec<String>,
    /// On the whole node.
    pub(crate) connections: u64,
    /// The process's resident memory, where the system tells it.
    pub(crate) memory_bytes: Option<u64>,
    pub(crate) memory_limit_bytes: u64,
    pub(crate) disk_free_bytes: Option<u64>,
    /// Producers get no credit, because the disk is nearly full.
    pub(crate) disk_is_low: bool,
    pub(crate) queues: u64,
    pub(crate) topics: u64,
    pub(crate) streams: u64,
    pub(crate) subscriptions: u64,
    pub(crate) groups: u64,
    pub(crate) consumers: u64,
    /// Those that the caller may see.
    #[serde(default)]
    pub(crate) peers: u64,
    /// If so, this overview is the leader's, and `/cluster` has the members.
    #[serde(default)]
    pub(crate) in_cluster: bool,
    /// Of all but streams.
    pub(crate) depth: Depth,
    /// The same. They fall when an entity is deleted.
    pub(crate) totals: Totals,
}

/// The kinds of entity, as they are spelled in a path.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Collection {
    Queues,
    Topics,
    Streams,
    Subscriptions,
    Groups,
}

/// What an entity is.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Queue,
    Topic,
    Stream,
    Subscription,
    /// A consumer group of a stream.
    Group,
}

impl Collection {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Queues => Kind::Queue,
            Self::Topics => Kind::Topic,
            Self::Streams => Kind::Stream,
            Self::Subscriptions => Kind::Subscription,
            Self::Groups => Kind::Group,
        }
    }
}

impl Kind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Topic => "topic",
            Self::Stream => "stream",
            Self::Subscription => "subscription",
            Self::Group => "group",
        }
    }
}

/// A queue, topic, stream, subscription or consumer group.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Entity {
    pub(crate) kind: Kind,
    /// Its address, such as `orders`, `prices/Subscriptions/audit` or `clicks/groups/billing`.
    pub(crate) name: String,
    /// The topic of a subscription, or the stream of a group.
    pub(crate) parent: Option<String>,
    /// False if it goes with a link, or at a restart.
    pub(crate) durable: bool,
    /// By the keys of the config file.
    #[schema(value_type = Object)]
    pub(crate) settings: Map<String, Value>,
    pub(crate) depth: Depth,
    pub(crate) totals: Totals,
    pub(crate) consumers: u64,
    /// Its subscriptions, or its groups.
    pub(crate) children: u64,
    /// How long ago its first ready or locked message came.
    pub(crate) oldest_seconds: Option<f64>,
    /// For a group: the messages that it has yet to settle.
    pub(crate) lag: Option<u64>,
    /// For a stream: the offset of its oldest message.
    pub(crate) first_offset: Option<u64>,
    /// For a stream: the offset that its next message gets.
    pub(crate) next_offset: Option<u64>,
    pub(crate) created_at: String,
}

/// The messages that an entity has now.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
pub(crate) struct Depth {
    /// The sum of the next four.
    pub(crate) messages: u64,
    pub(crate) ready: u64,
    /// Held by consumers.
    pub(crate) locked: u64,
    /// Waiting for their time, or for a retry.
    pub(crate) scheduled: u64,
    pub(crate) deferred: u64,
    /// The size of `messages`.
    pub(crate) bytes: u64,
    /// In its dead-letter queue.
    pub(crate) dead: u64,
}

/// Counts since an entity was created. `published` equals `depth.messages` plus the next seven.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
pub(crate) struct Totals {
    pub(crate) published: u64,
    pub(crate) consumed: u64,
    pub(crate) dead_lettered: u64,
    pub(crate) expired: u64,
    /// By a length limit.
    pub(crate) dropped: u64,
    /// Rejected, where no dead letters are kept.
    pub(crate) discarded: u64,
    pub(crate) purged: u64,
    pub(crate) compacted: u64,
    pub(crate) redelivered: u64,
    /// For a topic, since the node started: the messages that some queue wanted.
    pub(crate) routed: u64,
    /// And those that none did.
    pub(crate) unroutable: u64,
    /// Since the node started: the messages that were not stored, because their ids had been seen.
    pub(crate) duplicates: u64,
}

/// What leads from a topic to another entity. A subscription's rules are bindings too.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Binding {
    /// The topic.
    pub(crate) source: String,
    pub(crate) destination: String,
    pub(crate) destination_kind: Kind,
    /// Tells it from others between the same two.
    pub(crate) name: String,
    /// The routing key or pattern that it asks for.
    pub(crate) key: Option<String>,
    /// Its selector or other filter, as text.
    pub(crate) filter: Option<String>,
}

/// A binding to make. It takes the place of one between the same two that has the same name.
#[derive(Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewBinding {
    pub(crate) source: String,
    pub(crate) destination: String,
    /// With none, it is the queue, stream or topic of that name, in that order, or the subscription.
    pub(crate) destination_kind: Option<Kind>,
    /// With none, it is made of the key.
    pub(crate) name: Option<String>,
    /// With none, every routing key passes.
    pub(crate) key: Option<String>,
    /// A JMS selector.
    pub(crate) selector: Option<String>,
}

/// Where a message stands.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Ready,
    Locked,
    /// It waits for its time, or for a retry.
    Scheduled,
    Deferred,
    /// It is in the dead-letter queue, which numbers its messages for itself.
    Dead,
}

/// A message in an entity.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct StoredMessage {
    /// Its number in the entity, or in the dead-letter queue if it is dead.
    pub(crate) sequence: u64,
    /// Its place in its stream.
    pub(crate) offset: Option<u64>,
    pub(crate) state: State,
    pub(crate) enqueued_at: String,
    pub(crate) expires_at: Option<String>,
    pub(crate) locked_until: Option<String>,
    /// In bytes, as it was sent.
    pub(crate) size: u64,
    /// How many deliveries have failed.
    pub(crate) failures: u32,
    /// Why it was dead-lettered.
    pub(crate) death: Option<Death>,
    /// Only the start of its body is given.
    pub(crate) truncated: bool,
    pub(crate) message: Message,
}

/// Why a message was dead-lettered.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Death {
    pub(crate) reason: String,
    pub(crate) description: String,
    /// The queue or subscription where it died.
    pub(crate) source: String,
}

/// What became of a published message. It is on disk.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Published {
    /// False if a topic had no queue for it.
    pub(crate) routed: bool,
}

/// The messages to purge or redrive. With nothing set, it is all that no consumer holds.
#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Sweep {
    /// Only those in this state. A purge leaves dead letters unless it is `dead`.
    pub(crate) state: Option<State>,
    /// Only those that this JMS selector matches.
    pub(crate) selector: Option<String>,
    /// Only those with these numbers.
    pub(crate) sequences: Option<Vec<u64>>,
    /// At most this many.
    pub(crate) limit: Option<u64>,
    /// The answer comes after about this long, even if there is more to do: 30 at most, and by default.
    pub(crate) seconds: Option<f64>,
    /// From the answer before, to go on where that stopped.
    pub(crate) resume: Option<String>,
}

/// What a purge or redrive has done. It is on disk.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Swept {
    pub(crate) count: u64,
    /// If its time ran out: repeat the request with this. Messages that came after the first request stay.
    pub(crate) resume: Option<String>,
}

/// Where to move a consumer group.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rewind {
    /// `first`, `last`, `next`, an offset, a time, or an age such as `2h`.
    #[schema(value_type = String)]
    pub(crate) to: Value,
}

/// An AMQP connection.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Connection {
    pub(crate) id: u64,
    /// The client's address and port.
    pub(crate) peer: String,
    pub(crate) container: String,
    /// The client library, as it names itself.
    pub(crate) product: Option<String>,
    pub(crate) user: Option<String>,
    pub(crate) virtual_host: String,
    pub(crate) encrypted: bool,
    pub(crate) connected_at: String,
    /// Its frames are being logged.
    pub(crate) traced: bool,
    pub(crate) producers: u64,
    pub(crate) consumers: u64,
    /// The messages that its consumers hold.
    pub(crate) held: u64,
    /// The longest of its links'.
    pub(crate) stalled_seconds: Option<f64>,
    /// Only where one connection is asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) links: Option<Vec<Link>>,
}

/// What a client does on a link.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LinkRole {
    Producer,
    Consumer,
    /// It reads and takes nothing: a queue's browser, or a stream's reader.
    Browser,
    /// It carries requests to the node, replies or transactions.
    Control,
}

/// A link of a connection.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
pub(crate) struct Link {
    pub(crate) connection: u64,
    /// Its connection's.
    pub(crate) peer: String,
    pub(crate) container: String,
    pub(crate) user: Option<String>,
    pub(crate) name: String,
    pub(crate) role: LinkRole,
    /// The entity. A producer that addresses each message has none.
    pub(crate) address: Option<String>,
    pub(crate) credit: u32,
    /// How many messages it has taken, and not settled.
    pub(crate) held: u64,
    /// The numbers of the oldest 20 of them.
    pub(crate) held_sequences: Vec<u64>,
    /// How long it has held messages and settled none.
    pub(crate) stalled_seconds: Option<f64>,
}

/// Switches the frame trace of a connection.
#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Trace {
    pub(crate) enabled: bool,
}
