//! The `--rabbitmq-definitions` files: what RabbitMQ exports, of a cluster or of one virtual host.
//!
//! Whatever the files alone can show to be wrong is found here, before the data directory is opened.

mod arguments;
mod entries;
mod reader;
mod skipped;
#[cfg(test)]
mod tests;
mod users;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use amqp10_router::EntityKind;

pub(super) use self::reader::read;
use self::users::Users;
use super::user::Drafts;
use super::{ConfigError, Entity};
use crate::dialect::rabbitmq::{BindingSpec, ExchangeSpec, Policy, QueueSpec};
use crate::shared::DEFAULT_HOST;

/// What all the files add up to.
#[derive(Default)]
pub(crate) struct Definitions {
    pub(crate) hosts: BTreeMap<String, VirtualHost>,
    users: Users,
}

pub(crate) struct VirtualHost {
    /// The first entry that names it.
    pub(crate) origin: Origin,
    /// Whether a file declares it, and does not just put something in it.
    pub(crate) is_declared: bool,
    pub(crate) default_queue_type: Option<String>,
    pub(crate) policies: ByName<Policy>,
    pub(crate) exchanges: ByName<ExchangeSpec>,
    pub(crate) queues: ByName<QueueSpec>,
    pub(crate) bindings: Vec<(BindingSpec, Origin)>,
}

pub(crate) type ByName<T> = BTreeMap<String, (T, Origin)>;

/// An entry of a file, for complaints that come after the text is gone.
#[derive(Clone)]
pub(crate) struct Origin {
    path: Arc<Path>,
    line: usize,
    /// Such as `queue "orders" in vhost "/"`.
    subject: String,
}

impl Origin {
    pub(crate) fn refuse(&self, cause: impl Display) -> ConfigError {
        let complaint = format!("{}: {cause}", self.subject);
        ConfigError::Invalid { path: self.path.to_path_buf(), line: self.line, complaint }
    }

    fn warn(&self, warning: impl Display) {
        tracing::warn!("{}", self.refuse(warning));
    }
}

impl Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.path.display(), self.line)
    }
}

impl Definitions {
    fn host(&mut self, name: &str, origin: &Origin) -> &mut VirtualHost {
        self.hosts.entry(name.to_owned()).or_insert_with(|| VirtualHost {
            origin: origin.clone(),
            is_declared: name == DEFAULT_HOST,
            default_queue_type: None,
            policies: ByName::new(),
            exchanges: ByName::new(),
            queues: ByName::new(),
            bindings: Vec::new(),
        })
    }

    pub(super) fn move_users_to(&mut self, drafts: &mut Drafts) -> Result<(), ConfigError> {
        std::mem::take(&mut self.users).add_to(drafts)
    }

    /// The other files would put their own settings back at each start.
    pub(super) fn check_distinct(&self, others: &[Entity]) -> Result<(), ConfigError> {
        let Some(host) = self.hosts.get(DEFAULT_HOST) else { return Ok(()) };
        let twice = others.iter().find_map(|other| match other.kind {
            EntityKind::Topic => host.exchanges.get(&other.name).map(|(_, origin)| origin),
            EntityKind::Queue | EntityKind::Stream => host.queues.get(&other.name).map(|(_, origin)| origin),
        });
        twice.map_or(Ok(()), |origin| Err(origin.refuse("--config or --azure-config declares it too")))
    }
}

/// An entry may come again, as in two exports of one cluster, if it says the same.
fn add<T: PartialEq>(all: &mut ByName<T>, name: &str, spec: T, origin: Origin) -> Result<(), String> {
    match all.entry(name.to_owned()) {
        Entry::Vacant(place) => drop(place.insert((spec, origin))),
        Entry::Occupied(first) if first.get().0 == spec => {}
        Entry::Occupied(first) => return Err(format!("it is declared differently at {}", first.get().1)),
    }
    Ok(())
}
