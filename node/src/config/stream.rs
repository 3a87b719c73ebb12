//! `[[stream]]`: a stream's retention, how its groups retry, and the topics that feed it.

use std::collections::HashSet;
use std::time::Duration;

use amqp10_router::{EntityKind, QueueSettings, Rule};

use super::entity::Feed;
use super::queue::{new_entity, new_name, read_failures, read_length};
use super::topic::selector;
use super::value::{duration, limit, switch};
use super::{Entity, Mistake, Table};

const DEFAULT_COMPACT_GRACE: Duration = Duration::from_secs(24 * 3600);

pub(super) fn read_all(tables: Vec<Table<'_>>) -> Result<Vec<Entity>, Mistake> {
    let mut names = HashSet::new();
    let streams = tables.into_iter().map(|mut table| {
        let name = table.get("name", |it| new_name("stream", it, &mut names))?;
        let settings = read_settings(&mut table)?;
        let feeds = table.tables("from")?;
        let stream = new_entity(&table, EntityKind::Stream, name, settings)?;
        Ok(Entity { feeds: read_feeds(feeds)?, ..stream })
    });
    streams.collect()
}

pub(super) fn read_settings(table: &mut Table<'_>) -> Result<QueueSettings, Mistake> {
    let mut stream = QueueSettings::default();
    table.set("max_age", &mut stream.ttl, |it| limit(it, duration))?;
    read_length(table, &mut stream)?;
    let compacts = table.get("compact", switch)?;
    let grace = table.get("compact_grace", |it| match compacts {
        Some(_) => duration(it),
        None => Err("it has no effect without `compact = true`".to_owned()),
    })?;
    stream.compaction = (compacts == Some(true)).then(|| grace.unwrap_or(DEFAULT_COMPACT_GRACE));
    stream.dedupe_window = table.get("dedupe_window", duration)?;
    read_failures(table, &mut stream)?;
    Ok(stream)
}

fn read_feeds(tables: Vec<Table<'_>>) -> Result<Vec<Feed>, Mistake> {
    let mut topics = HashSet::new();
    let feeds = tables.into_iter().map(|mut table| {
        let topic = table.get("topic", |it| new_name("topic", it, &mut topics))?;
        let rule = Rule { filter: table.get("selector", selector)?, ..Rule::default() };
        table.refuse_other_keys()?;
        let topic = topic.ok_or_else(|| table.lacks("topic"))?.to_owned();
        Ok(Feed { topic, rule, offset: table.offset_of("topic") })
    });
    feeds.collect()
}
