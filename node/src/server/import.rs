//! Adding RabbitMQ's definitions to what is stored. Nothing changes until all of them are known to fit.

use amqp10_router::{Address, EntityKind, Host, Router};

use crate::config::{ConfigError, Definitions, Entity, VirtualHost};
use crate::dialect::rabbitmq::{is_built_in_exchange, provide_built_in_exchanges, set_policies};
use crate::shared::DEFAULT_HOST;

/// `entities` are about to be declared in the default host, so bindings may name them.
pub(super) fn check(
    router: &Router,
    definitions: &Definitions,
    entities: &[Entity],
) -> Result<(), ConfigError> {
    definitions.hosts.iter().try_for_each(|(name, wanted)| {
        if !wanted.is_declared && router.existing_host(name).is_none() {
            return Err(wanted.origin.refuse("that vhost does not exist, and is not in `vhosts`"));
        }
        check_host(&router.host(name), wanted, if name == DEFAULT_HOST { entities } else { &[] })
    })
}

fn check_host(host: &Host, wanted: &VirtualHost, entities: &[Entity]) -> Result<(), ConfigError> {
    for (exchange, origin) in wanted.exchanges.values() {
        exchange.check(host).map_err(|failure| origin.refuse(failure.reason))?;
    }
    for (queue, origin) in wanted.queues.values() {
        queue.check(host).map_err(|failure| origin.refuse(failure.reason))?;
    }
    let has = |kind, name: &str| {
        entities.iter().map(Entity::address).any(|it| it.kind == Some(kind) && it.name == name)
            || host.describe(Address::of(kind, name)).is_ok()
    };
    let has_exchange = |name: &str| {
        wanted.exchanges.contains_key(name) || is_built_in_exchange(name) || has(EntityKind::Topic, name)
    };
    let has_queue = |name: &str| {
        wanted.queues.contains_key(name) || has(EntityKind::Queue, name) || has(EntityKind::Stream, name)
    };
    for (binding, origin) in &wanted.bindings {
        if binding.is_to_exchange && Address::of(EntityKind::Topic, &binding.destination).is_wildcard() {
            return Err(origin.refuse("a word `*` or `#` makes that name a wildcard"));
        }
        let (source, destination) = (&binding.source, &binding.destination);
        let mut exchanges = [source].into_iter().chain(binding.is_to_exchange.then_some(destination));
        if let Some(name) = exchanges.find(|name| !has_exchange(name)) {
            // RabbitMQ exports the bindings of an internal exchange, but nothing that tells its type.
            return Err(origin.refuse(format_args!(
                "there is no exchange {name:?}, in the files or on the node; RabbitMQ leaves internal \
                 exchanges out of an export, so add any to `exchanges`, with \"internal\": true"
            )));
        }
        if !binding.is_to_exchange && !has_queue(destination) {
            return Err(
                origin.refuse(format_args!("there is no queue {destination:?}, in the files or on the node"))
            );
        }
    }
    Ok(())
}

pub(super) fn apply(router: &Router, definitions: &Definitions) -> Result<(), ConfigError> {
    for (name, wanted) in &definitions.hosts {
        apply_to_host(&router.host(name), wanted)?;
        tracing::info!(
            queues = wanted.queues.len(),
            exchanges = wanted.exchanges.len(),
            bindings = wanted.bindings.len(),
            policies = wanted.policies.len(),
            "imported the vhost {name:?}"
        );
    }
    Ok(())
}

fn apply_to_host(host: &Host, wanted: &VirtualHost) -> Result<(), ConfigError> {
    // They also keep a virtual host that has nothing else.
    provide_built_in_exchanges(host);
    for (exchange, origin) in wanted.exchanges.values() {
        exchange.declare(host).map_err(|failure| origin.refuse(failure.reason))?;
    }
    for (queue, origin) in wanted.queues.values() {
        queue.declare(host).map_err(|failure| origin.refuse(failure.reason))?;
    }
    for (binding, origin) in &wanted.bindings {
        binding.declare(host).map_err(|failure| origin.refuse(failure.reason))?;
    }
    // Policies come last: one may dead-letter a backlog at once, so the routes must be there.
    let policies: Vec<_> = wanted.policies.values().map(|(policy, _)| policy.clone()).collect();
    set_policies(host, &policies).map_err(|failure| wanted.origin.refuse(failure.reason))
}
