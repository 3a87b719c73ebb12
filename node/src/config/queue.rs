//! `[[queue]]`: a queue's name and settings.

use std::collections::HashSet;

use amqp10_router::{Address, EntityKind, IdleLimit, Overflow, QueueSettings, RetryDelay};
use toml::de::DeValue;

use super::entity::Offsets;
use super::value::{choice, duration, limit, number, size, string, switch};
use super::{Entity, Mistake, Table};

const OVERFLOWS: [(&str, Overflow); 2] =
    [("reject", Overflow::Reject), ("drop-oldest", Overflow::DropOldest)];

pub(super) fn read_all(tables: Vec<Table<'_>>) -> Result<Vec<Entity>, Mistake> {
    let mut names = HashSet::new();
    let queues = tables.into_iter().map(|mut table| {
        let name = table.get("name", |it| new_name("queue", it, &mut names))?;
        let settings = read_settings(&mut table)?;
        new_entity(&table, EntityKind::Queue, name, settings)
    });
    queues.collect()
}

/// Call it after reading every key of the table.
pub(super) fn new_entity(
    table: &Table<'_>,
    kind: EntityKind,
    name: Option<&str>,
    settings: QueueSettings,
) -> Result<Entity, Mistake> {
    table.refuse_other_keys()?;
    let name = name.ok_or_else(|| table.lacks("name"))?.to_owned();
    let offsets = Offsets {
        name: table.offset_of("name"),
        forward_to: table.offset_of("forward_to"),
        forward_dead_letters_to: table.offset_of("forward_dead_letters_to"),
    };
    Ok(Entity {
        kind,
        name,
        subscription: None,
        ignores_case: false,
        settings,
        rules: Vec::new(),
        feeds: Vec::new(),
        offsets,
    })
}

pub(super) fn new_name<'a>(
    kind: &str,
    value: &'a DeValue<'a>,
    taken: &mut HashSet<&'a str>,
) -> Result<&'a str, String> {
    let name = string(value)?;
    Address::check_name(name).map_err(|refusal| refusal.to_string())?;
    if taken.insert(name) { Ok(name) } else { Err(format!("the {kind} {name:?} is declared twice")) }
}

pub(super) fn read_settings(table: &mut Table<'_>) -> Result<QueueSettings, Mistake> {
    let mut queue = QueueSettings::default();
    read_failures(table, &mut queue)?;
    read_length(table, &mut queue)?;
    table.set("overflow", &mut queue.overflow, |it| choice(it, &OVERFLOWS))?;
    read_sending(table, &mut queue)?;
    table.set("max_priority", &mut queue.max_priority, |it| number(it, 0..=u8::MAX))?;
    table.set("dead_letter_expired", &mut queue.dead_letter_expired, switch)?;
    table.set("dead_letter_dropped", &mut queue.dead_letter_dropped, switch)?;
    queue.lock_duration = table.get("lock_duration", duration)?;
    table.set("requires_group", &mut queue.requires_group, switch)?;
    queue.forward_to = table.get("forward_to", string)?.map(str::to_owned);
    queue.idle_limit =
        table.get("delete_when_idle", duration)?.map(|after| IdleLimit { after, counts_sends: true });
    Ok(queue)
}

/// The limits that a stream has too.
pub(super) fn read_length(table: &mut Table<'_>, queue: &mut QueueSettings) -> Result<(), Mistake> {
    table.set("max_length", &mut queue.max_length, |it| limit(it, |it| number(it, 1..=u64::MAX)))?;
    table.set("max_bytes", &mut queue.max_bytes, |it| limit(it, |it| size(it, 1)))
}

/// What becomes of a failed delivery, in a queue or in a stream's groups.
pub(super) fn read_failures(table: &mut Table<'_>, queue: &mut QueueSettings) -> Result<(), Mistake> {
    table.set("max_deliveries", &mut queue.max_deliveries, |it| limit(it, |it| number(it, 1..=u32::MAX)))?;
    queue.retry_delay = table.get("retry_delay", retry_delay)?;
    table.set("lock_timeout", &mut queue.lock_timeout, |it| limit(it, duration))?;
    table.set("dead_letter", &mut queue.dead_letter, switch)?;
    queue.forward_dead_letters_to = table.get("forward_dead_letters_to", string)?.map(str::to_owned);
    Ok(())
}

/// The settings that a topic has too.
pub(super) fn read_sending(table: &mut Table<'_>, settings: &mut QueueSettings) -> Result<(), Mistake> {
    table.set("ttl", &mut settings.ttl, |it| limit(it, duration))?;
    settings.dedupe_window = table.get("dedupe_window", duration)?;
    Ok(())
}

/// One duration is a delay that does not grow.
fn retry_delay(value: &DeValue<'_>) -> Result<RetryDelay, String> {
    let Some(table) = value.as_table() else {
        return duration(value).map(|first| RetryDelay::doubling(first, first));
    };
    let (Some(first), Some(max), 2) = (table.get("first"), table.get("max"), table.len()) else {
        return Err(r#"expected the keys `first` and `max`, as in { first = "1s", max = "5m" }"#.to_owned());
    };
    let (first, max) = (duration(first.get_ref())?, duration(max.get_ref())?);
    if first <= max {
        Ok(RetryDelay::doubling(first, max))
    } else {
        Err("`first` is longer than `max`".to_owned())
    }
}
