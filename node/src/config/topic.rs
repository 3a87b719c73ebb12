//! `[[topic]]`: a topic, and its durable subscriptions.

use std::collections::HashSet;

use amqp10_router::{EntityKind, Filter, QueueSettings, Rule};
use toml::de::DeValue;

use super::queue::{new_entity, new_name, read_sending, read_settings};
use super::value::string;
use super::{Entity, Mistake, Table};

/// Each topic comes before its subscriptions.
pub(super) fn read_all(tables: Vec<Table<'_>>) -> Result<Vec<Entity>, Mistake> {
    let (mut entities, mut names) = (Vec::new(), HashSet::new());
    for mut table in tables {
        let name = table.get("name", |it| new_name("topic", it, &mut names))?;
        let mut settings = QueueSettings::default();
        read_sending(&mut table, &mut settings)?;
        let subscriptions = table.tables("subscription")?;
        let topic = new_entity(&table, EntityKind::Topic, name, settings)?;
        let subscriptions = read_subscriptions(subscriptions, &topic.name)?;
        entities.push(topic);
        entities.extend(subscriptions);
    }
    Ok(entities)
}

fn read_subscriptions(tables: Vec<Table<'_>>, topic: &str) -> Result<Vec<Entity>, Mistake> {
    let mut names = HashSet::new();
    let subscriptions = tables.into_iter().map(|mut table| {
        let name = table.get("name", |it| new_name("subscription", it, &mut names))?;
        let filter = table.get("selector", selector)?;
        let settings = read_settings(&mut table)?;
        let own = new_entity(&table, EntityKind::Topic, name, settings)?;
        let rules = vec![Rule { filter, ..Rule::default() }];
        Ok(Entity { name: topic.to_owned(), subscription: Some(own.name), rules, ..own })
    });
    subscriptions.collect()
}

pub(super) fn selector(value: &DeValue<'_>) -> Result<Filter, String> {
    Filter::selector(string(value)?).map_err(|cause| cause.to_string())
}
