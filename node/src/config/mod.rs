//! The `--config` file. Every key is applied or refused, and a refusal names the file and the line.
//!
//! A kind of entity has a file of its own, which reads its keys from a [`Table`].

mod error;
mod host_port;
mod queue;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod topic;
mod value;

use std::path::Path;

use amqp10_router::Options;
use toml::de::DeTable;

use self::error::{ConfigError, Mistake};
pub(crate) use self::host_port::HostPort;
pub(crate) use self::queue::Queue;
use self::table::Table;
pub(crate) use self::topic::{Subscription, Topic};
use crate::shared::Policy;

/// With less, the process's own code and stacks would not fit beside the caches.
const MIN_MEMORY_LIMIT: u64 = 64 << 20;

#[derive(Default)]
pub(crate) struct Config {
    pub(crate) policy: Policy,
    pub(crate) router: Options,
    pub(crate) listeners: Vec<HostPort>,
    pub(crate) queues: Vec<Queue>,
    pub(crate) topics: Vec<Topic>,
}

impl Config {
    pub(crate) fn load(path: &Path) -> Result<Self, ConfigError> {
        let text = text::read(path)?;
        Self::parse(&text).map_err(|mistake| mistake.locate(path, &text))
    }

    fn parse(text: &str) -> Result<Self, Mistake> {
        let document = DeTable::parse(text).map_err(|error| Mistake::of_syntax(&error, text))?;
        let mut table = Table::top(document.get_ref());
        let Self { mut policy, mut router, .. } = Self::default();
        table.set("auto_create", &mut policy.auto_create, value::switch)?;
        table.set("max_message_size", &mut policy.max_message_size, |it| value::size(it, 1))?;
        table.set("memory_limit", &mut router.memory_limit, |it| value::size(it, MIN_MEMORY_LIMIT))?;
        table.set("min_free_disk", &mut router.min_free_disk, |it| value::size(it, 0))?;
        let (listeners, queues) = (table.tables("listener")?, table.tables("queue")?);
        let topics = table.tables("topic")?;
        table.refuse_other_keys()?;
        Ok(Self {
            policy,
            router,
            listeners: listeners.into_iter().map(read_listener).collect::<Result<_, _>>()?,
            queues: queue::read_all(queues)?,
            topics: topic::read_all(topics)?,
        })
    }
}

fn read_listener(mut table: Table<'_>) -> Result<HostPort, Mistake> {
    let address = table.get("address", |it| value::string(it)?.parse())?;
    table.refuse_other_keys()?;
    address.ok_or_else(|| table.lacks("address"))
}
