//! `[[queue]]`: a queue's name and settings.

use std::collections::HashSet;

use amqp10_router::{Address, Overflow, QueueSettings};
use toml::de::DeValue;

use super::value::{choice, duration, limit, number, size, string, switch};
use super::{Mistake, Table};

const OVERFLOWS: [(&str, Overflow); 2] =
    [("reject", Overflow::Reject), ("drop-oldest", Overflow::DropOldest)];

#[derive(Debug, PartialEq)]
pub(crate) struct Queue {
    pub(crate) name: String,
    pub(crate) settings: QueueSettings,
}

pub(super) fn read_all(tables: Vec<Table<'_>>) -> Result<Vec<Queue>, Mistake> {
    let mut names = HashSet::new();
    let queues = tables.into_iter().map(|mut table| {
        let name = table.get("name", |it| new_name("queue", it, &mut names))?;
        let settings = read_settings(&mut table)?;
        table.refuse_other_keys()?;
        Ok(Queue { name: name.ok_or_else(|| table.lacks("name"))?.to_owned(), settings })
    });
    queues.collect()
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
    table.set("max_deliveries", &mut queue.max_deliveries, |it| limit(it, |it| number(it, 1..=u32::MAX)))?;
    table.set("max_length", &mut queue.max_length, |it| limit(it, |it| number(it, 1..=u64::MAX)))?;
    table.set("max_bytes", &mut queue.max_bytes, |it| limit(it, |it| size(it, 1)))?;
    table.set("overflow", &mut queue.overflow, |it| choice(it, &OVERFLOWS))?;
    table.set("ttl", &mut queue.ttl, |it| limit(it, duration))?;
    table.set("max_priority", &mut queue.max_priority, |it| number(it, 0..=u8::MAX))?;
    table.set("dead_letter", &mut queue.dead_letter, switch)?;
    table.set("dead_letter_expired", &mut queue.dead_letter_expired, switch)?;
    table.set("dead_letter_dropped", &mut queue.dead_letter_dropped, switch)?;
    Ok(queue)
}
