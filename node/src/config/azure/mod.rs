//! The `--azure-config` file: the `Config.json` of Microsoft's Service Bus emulator.

mod properties;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use amqp10_router::{Address, EntityKind};

use super::Mistake;
use super::entity::{Entity, Offsets, subject};
use super::json::{Document, Object, text};

pub(super) fn read(document: &Document<'_>) -> Result<Vec<Entity>, Mistake> {
    let mut top = document.top()?;
    let mut config = top.object("UserConfig")?;
    top.warn_of_other_keys();
    let namespaces = config.objects("Namespaces")?;
    config.ignore("Logging");
    config.warn_of_other_keys();
    let [mut namespace] = <[Object; 1]>::try_from(namespaces).map_err(|found| {
        config.mistake("Namespaces", &format!("expected one, under `UserConfig`, found {}", found.len()))
    })?;
    namespace.ignore("Name");
    let (queues, topics) = (namespace.objects("Queues")?, namespace.objects("Topics")?);
    namespace.warn_of_other_keys();

    // The SDKs name a queue and a topic alike, so the two cannot share a name.
    let (mut entities, mut names) = (Vec::new(), Names::default());
    for mut queue in queues {
        entities.push(read_entity(&mut queue, EntityKind::Queue, None, &mut names)?);
        queue.warn_of_other_keys();
    }
    for mut object in topics {
        let topic = read_entity(&mut object, EntityKind::Topic, None, &mut names)?;
        let subscriptions = read_subscriptions(object.objects("Subscriptions")?, &topic.name)?;
        object.warn_of_other_keys();
        entities.push(topic);
        entities.extend(subscriptions);
    }
    Ok(entities)
}

fn read_subscriptions(objects: Vec<Object<'_>>, topic: &str) -> Result<Vec<Entity>, Mistake> {
    let mut names = Names::default();
    let subscriptions = objects.into_iter().map(|mut object| {
        let subscription = read_entity(&mut object, EntityKind::Topic, Some(topic), &mut names)?;
        let rules = rule::read_all(&mut object)?;
        object.warn_of_other_keys();
        Ok(Entity { rules, ..subscription })
    });
    subscriptions.collect()
}

fn read_entity(
    object: &mut Object<'_>,
    kind: EntityKind,
    topic: Option<&str>,
    names: &mut Names,
) -> Result<Entity, Mistake> {
    let own_name = names.read(object, |name| Address::check_name(name).map_err(|it| it.to_string()))?;
    let (name, subscription) = topic.map_or((own_name, None), |topic| (topic, Some(own_name)));
    object.subject = subject(kind, name, subscription);
    let mut properties = object.object("Properties")?;
    let settings = match (kind, subscription) {
        (_, Some(_)) => properties::of_subscription(&mut properties)?,
        (EntityKind::Queue | EntityKind::Stream, None) => properties::of_queue(&mut properties)?,
        (EntityKind::Topic, None) => properties::of_topic(&mut properties)?,
    };
    properties.warn_of_other_keys();
    let offsets = Offsets {
        name: object.offset_of("Name"),
        forward_to: properties.offset_of("ForwardTo"),
        forward_dead_letters_to: properties.offset_of("ForwardDeadLetteredMessagesTo"),
    };
    let (name, subscription) = (name.to_owned(), subscription.map(str::to_owned));
    Ok(Entity {
        kind,
        name,
        subscription,
        ignores_case: true,
        settings,
        rules: Vec::new(),
        feeds: Vec::new(),
        offsets,
    })
}

/// The names that are taken among siblings, whatever their case.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn read<'a>(
        &mut self,
        object: &mut Object<'a>,
        check: impl FnOnce(&str) -> Result<(), String>,
    ) -> Result<&'a str, Mistake> {
        let name = object.get("Name", |value| {
            let name = text(value)?.trim();
            check(name)?;
            let is_new = self.0.insert(name.to_lowercase());
            if is_new { Ok(name) } else { Err(format!("{name:?} is declared twice")) }
        })?;
        name.ok_or_else(|| object.lacks("Name"))
    }
}
