//! What a file declares, in whichever format, and the checks that need every file to have been read.

use std::collections::HashSet;

use amqp10_router::{Address, EntityKind, QueueSettings, Rule};

use super::Mistake;

/// A queue, a stream, a topic or a subscription.
#[derive(Debug)]
pub(crate) struct Entity {
    pub(super) kind: EntityKind,
    pub(super) name: String,
    pub(super) subscription: Option<String>,
    /// Whether it is the same entity as one whose name differs only in case.
    pub(super) ignores_case: bool,
    pub(crate) settings: QueueSettings,
    /// With none, a new subscription takes every message, and an old one keeps its rules.
    pub(crate) rules: Vec<Rule>,
    pub(crate) feeds: Vec<Feed>,
    pub(super) offsets: Offsets,
}

/// A topic whose messages a stream takes.
#[derive(Debug)]
pub(crate) struct Feed {
    pub(super) topic: String,
    pub(crate) rule: Rule,
    /// Where the topic's name is in the file.
    pub(super) offset: usize,
}

impl Feed {
    pub(crate) fn topic(&self) -> Address<'_> {
        Address::of(EntityKind::Topic, &self.topic)
    }
}

/// Where an entity's name, and the names that it refers to, are in its file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offsets {
    pub(super) name: usize,
    pub(super) forward_to: usize,
    pub(super) forward_dead_letters_to: usize,
}

impl Entity {
    pub(crate) fn address(&self) -> Address<'_> {
        Address {
            subscription: self.subscription.as_deref(),
            ignores_case: self.ignores_case,
            ..Address::of(self.kind, &self.name)
        }
    }

    fn identity(&self) -> (EntityKind, String) {
        (self.kind, self.address().to_string().to_lowercase())
    }

    fn mistake(&self, offset: usize, complaint: &str) -> Mistake {
        let subject = subject(self.kind, &self.name, self.subscription.as_deref());
        Mistake { offset, complaint: format!("{subject}: {complaint}") }
    }
}

/// How a complaint names an entity.
pub(super) fn subject(kind: EntityKind, name: &str, subscription: Option<&str>) -> String {
    match (kind, subscription) {
        (_, Some(subscription)) => format!("subscription {subscription:?} of topic {name:?}"),
        (EntityKind::Queue, None) => format!("queue {name:?}"),
        (EntityKind::Stream, None) => format!("stream {name:?}"),
        (EntityKind::Topic, None) => format!("topic {name:?}"),
    }
}

/// Refuses one that is among `others`, in any case: the two would overwrite each other's settings.
pub(super) fn check_distinct(entities: &[Entity], others: &[Entity]) -> Result<(), Mistake> {
    let taken: HashSet<_> = others.iter().map(Entity::identity).collect();
    match entities.iter().find(|entity| taken.contains(&entity.identity())) {
        Some(entity) => Err(entity.mistake(entity.offsets.name, "it is declared in the --config file too")),
        None => Ok(()),
    }
}

/// Refuses a feed from a topic that is no wildcard, and is in neither `entities` nor `others`.
pub(super) fn check_feeds(entities: &[Entity], others: &[Entity]) -> Result<(), Mistake> {
    let topics = entities.iter().chain(others).filter(|it| it.kind == EntityKind::Topic);
    let topics: HashSet<_> = topics.map(|it| &it.name).collect();
    for entity in entities {
        let is_unknown = |feed: &&Feed| !topics.contains(&feed.topic) && !feed.topic().is_wildcard();
        if let Some(Feed { topic, offset, .. }) = entity.feeds.iter().find(is_unknown) {
            let complaint = format!("it takes from {topic:?}, which is not a declared topic or a wildcard");
            return Err(entity.mistake(*offset, &complaint));
        }
    }
    Ok(())
}

/// Refuses a forward that leads to none of `entities` and `others`.
pub(super) fn check_forwards(entities: &[Entity], others: &[Entity]) -> Result<(), Mistake> {
    let names: HashSet<_> = entities.iter().chain(others).map(|it| it.name.to_lowercase()).collect();
    for entity @ Entity { settings, offsets, .. } in entities {
        for (target, offset) in [
            (&settings.forward_to, offsets.forward_to),
            (&settings.forward_dead_letters_to, offsets.forward_dead_letters_to),
        ] {
            if let Some(target) = target.as_ref().filter(|it| !names.contains(&it.to_lowercase())) {
                let complaint =
                    format!("it forwards to {target:?}, which is not a declared queue, stream or topic");
                return Err(entity.mistake(offset, &complaint));
            }
        }
        let is_own = |name: &String| {
            *name == entity.name || entity.ignores_case && name.eq_ignore_ascii_case(&entity.name)
        };
        if entity.kind == EntityKind::Queue && settings.forward_to.as_ref().is_some_and(is_own) {
            return Err(entity.mistake(offsets.forward_to, "it forwards to itself"));
        }
    }
    Ok(())
}
