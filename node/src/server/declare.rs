//! Bringing a host's entities into line with the config files. Nothing is deleted.

use amqp10_router::{EntityKind, Host, QueueSettings, Refusal, Rule};

use crate::config::Entity;

pub(super) fn apply(host: &Host, entities: &[Entity]) -> Result<(), Refusal> {
    for entity in entities {
        let rules = if entity.rules.is_empty() { vec![Rule::default()] } else { entity.rules.clone() };
        match host.create(entity.address(), entity.settings.clone(), rules) {
            Err(Refusal::Exists(_)) => set_rules(host, entity)?,
            created => drop(created?),
        }
    }
    entities.iter().try_for_each(|entity| bind_feeds(host, entity))?;
    // Settings change last: a backlog starts to move the moment that its queue is told to forward, so
    // the target and its rules must be there.
    entities.iter().try_for_each(|entity| host.update(entity.address(), entity.settings.clone()).map(drop))
}

fn bind_feeds(host: &Host, stream: &Entity) -> Result<(), Refusal> {
    for feed in &stream.feeds {
        let topic = feed.topic();
        if topic.is_wildcard() {
            host.resolve(topic, Some(&QueueSettings::default()))?;
        }
        host.bind(topic, stream.address(), feed.rule.clone())?;
    }
    for kept in
        host.bindings(stream.address())?.iter().filter(|_| stream.address().kind == Some(EntityKind::Stream))
    {
        if !stream.feeds.iter().any(|feed| feed.topic().name == &*kept.source) {
            tracing::warn!(
                "{} is also fed by the topic {:?}, which is not in its `from`",
                stream.address(),
                kept.source
            );
        }
    }
    Ok(())
}

fn set_rules(host: &Host, entity: &Entity) -> Result<(), Refusal> {
    if entity.rules.is_empty() {
        return Ok(());
    }
    let address = entity.address();
    entity.rules.iter().try_for_each(|rule| host.set_rule(address, rule.clone()))?;
    for kept in host.rules(address)? {
        let name = &kept.rule.name;
        if !entity.rules.iter().any(|rule| rule.name.eq_ignore_ascii_case(name)) {
            let name = if name.is_empty() { "$Default" } else { name };
            tracing::warn!(
                "{address} also has the rule {name:?}, which is not in the file and still applies"
            );
        }
    }
    Ok(())
}
