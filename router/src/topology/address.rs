//! How entities are named.

use std::fmt;

use crate::Refusal;
use crate::routing::is_pattern;

/// Temporary entities are named under this prefix, and nothing else can be.
pub(crate) const TEMPORARY_PREFIX: &str = "$temp/";
const DEAD_LETTERS: &str = "/$DeadLetterQueue";
const SUBSCRIPTIONS: &str = "/Subscriptions/";
pub(crate) const GROUPS: &str = "/groups/";
const NAME_BYTES: usize = 1024;

/// Each kind has names of its own.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum EntityKind {
    /// It keeps each message until one consumer has had it.
    Queue,
    /// It keeps messages by age or size, whoever has read them.
    Stream,
    /// It copies each message to the queues that are bound to it.
    Topic,
}

impl EntityKind {
    /// The order in which a name of no stated kind is looked up.
    pub const ALL: [Self; 3] = [Self::Queue, Self::Stream, Self::Topic];
}

/// Names an entity within a host.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Address<'a> {
    /// What `name` must be. With none it is the queue, stream or topic of that name, in that order.
    pub kind: Option<EntityKind>,
    /// The name of the entity, or of the one at the top of its path.
    pub name: &'a str,
    /// A subscription of that topic.
    pub subscription: Option<&'a str>,
    /// The dead-letter queue of what the rest names.
    pub dead_letters: bool,
    /// Whether a name in another case will do, when there is no exact match.
    pub ignores_case: bool,
    /// Whether a stream or one of its groups will do for a queue.
    pub takes_stream: bool,
}

/// Splits around the first `word`, in any case.
fn split_at_word<'a>(path: &'a str, word: &str) -> Option<(&'a str, &'a str)> {
    let at = path.as_bytes().windows(word.len()).position(|it| it.eq_ignore_ascii_case(word.as_bytes()))?;
    Some((&path[..at], &path[at + word.len()..]))
}

impl<'a> Address<'a> {
    /// Reads a path such as `orders`, `orders/$DeadLetterQueue` or `prices/Subscriptions/audit`. The fixed
    /// words may be in any case.
    pub fn parse(path: &'a str) -> Self {
        let (path, dead_letters) = match split_at_word(path, DEAD_LETTERS) {
            Some((parent, "")) => (parent, true),
            _ => (path, false),
        };
        match split_at_word(path, SUBSCRIPTIONS) {
            Some((name, subscription)) => Self {
                kind: Some(EntityKind::Topic),
                name,
                subscription: Some(subscription),
                dead_letters,
                ..Self::default()
            },
            None => Self { name: path, dead_letters, ..Self::default() },
        }
    }

    /// The entity of exactly this kind and name.
    pub fn of(kind: EntityKind, name: &'a str) -> Self {
        Self { kind: Some(kind), name, ..Self::default() }
    }

    /// The same, matched without regard to case.
    pub fn in_any_case(self) -> Self {
        Self { ignores_case: true, ..self }
    }

    /// Takes `kind` for the entity's, unless the path of a child has settled that.
    pub fn or_kind(self, kind: Option<EntityKind>) -> Self {
        let kind = self.kind.or(kind.filter(|_| !self.dead_letters));
        Self { kind, takes_stream: kind == Some(EntityKind::Queue), ..self }
    }

    pub(crate) fn admits(&self, kind: EntityKind) -> bool {
        self.kind.is_none_or(|it| it == kind) || self.takes_stream && kind == EntityKind::Stream
    }

    /// The names of a stream and of its group, if the name can be read so.
    pub fn group(&self) -> Option<(&'a str, &'a str)> {
        split_at_word(self.name, GROUPS)
            .filter(|_| self.subscription.is_none() && self.admits(EntityKind::Stream))
    }

    /// Whether it stands for all the topics that its name matches, such as `prices.*`.
    pub fn is_wildcard(&self) -> bool {
        self.kind == Some(EntityKind::Topic) && self.subscription.is_none() && is_pattern(self.name)
    }

    /// Whether it names a temporary entity, or a child of one.
    pub fn is_temporary(&self) -> bool {
        self.name.starts_with(TEMPORARY_PREFIX)
    }

    /// For a temporary entity: the [tag](crate::Router::tag) of the router that made it.
    pub fn home(&self) -> Option<u64> {
        u64::from_str_radix(self.name.strip_prefix(TEMPORARY_PREFIX)?.split_once('-')?.0, 16).ok()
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
        } else if split_at_word(&format!("{name}/"), SUBSCRIPTIONS).is_some() {
            "'/Subscriptions' is reserved for the paths of subscriptions"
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
pub(crate) fn shortened(name: &str) -> String {
    let mut start: String = name.chars().take(200).map(|it| if it.is_control() { '?' } else { it }).collect();
    if name.chars().nth(200).is_some() {
        start.push('…');
    }
    start
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)?;
        if let Some(subscription) = self.subscription {
            write!(formatter, "{SUBSCRIPTIONS}{subscription}")?;
        }
        formatter.write_str(if self.dead_letters { DEAD_LETTERS } else { "" })
    }
}
