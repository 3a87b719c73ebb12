//! The config files. Every key is applied, refused or named in a warning, with its file and line.
//!
//! In the `--config` file, a kind of entity has a module of its own, which reads its keys from a [`Table`].

mod azure;
mod cluster;
mod entity;
mod error;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod host_port;
mod json;
mod limits;
mod listener;
mod oauth;
mod peer;
mod queue;
mod rabbitmq;
mod secret;
pub(crate) mod settings;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod tls;
mod topic;
mod traces;
mod user;
mod value;

use std::path::{Path, PathBuf};

use amqp10_router::Options;
use toml::de::DeTable;

pub(crate) use self::entity::Entity;
pub(crate) use self::error::ConfigError;
use self::error::Mistake;
pub(crate) use self::host_port::HostPort;
pub(crate) use self::listener::Listener;
pub(crate) use self::rabbitmq::{Definitions, VirtualHost};
use self::table::Table;
pub(crate) use self::tls::TlsFiles;
use crate::auth::Access;
use crate::limits::Limits;
use crate::peer::Mesh;
use crate::shared::Policy;
use crate::traces::Endpoint;

/// With less, the process's own code and stacks would not fit beside the caches.
const MIN_MEMORY_LIMIT: u64 = 64 << 20;

#[derive(Default)]
pub(crate) struct Config {
    pub(crate) policy: Policy,
    pub(crate) limits: Limits,
    pub(crate) router: Options,
    pub(crate) access: Access,
    pub(crate) listeners: Vec<Listener>,
    pub(crate) http_tls: Option<TlsFiles>,
    pub(crate) otlp_endpoint: Option<Endpoint>,
    /// Each topic comes before its subscriptions.
    pub(crate) entities: Vec<Entity>,
    pub(crate) rabbitmq: Definitions,
    pub(crate) mesh: Mesh,
    pub(crate) cluster: Option<crate::cluster::Settings>,
}

/// The files that configure a node.
#[derive(Clone, Copy, Default)]
pub(crate) struct Files<'a> {
    pub(crate) toml: Option<&'a Path>,
    pub(crate) azure: Option<&'a Path>,
    pub(crate) rabbitmq: &'a [PathBuf],
}

impl Config {
    pub(crate) fn load(files: Files<'_>) -> Result<Self, ConfigError> {
        Self::combine(files.toml.map(Source::read).transpose()?, files)
    }

    /// Reads TOML that is in no file. The paths in it are relative to the working directory.
    pub(crate) fn from_text(text: &str) -> Result<Self, ConfigError> {
        Self::combine(Some(Source { path: Path::new("<config>"), text: text.to_owned() }), Files::default())
    }

    /// Adds the JSON files to the TOML.
    fn combine(toml: Option<Source<'_>>, files: Files<'_>) -> Result<Self, ConfigError> {
        let (mut config, mut users) = match &toml {
            Some(toml) => toml.locate(Self::parse(&toml.text, toml.path.parent().unwrap_or(toml.path)))?,
            None => Default::default(),
        };
        let mut imported = Vec::new();
        if let Some(azure) = files.azure.map(Source::read).transpose()? {
            imported = azure.read_json(azure::read)?;
            azure.locate(entity::check_distinct(&imported, &config.entities))?;
            azure.locate(entity::check_forwards(&imported, &config.entities))?;
            config.policy.auto_create = false;
        }
        if let Some(toml) = toml {
            toml.locate(entity::check_forwards(&config.entities, &imported))?;
            toml.locate(entity::check_feeds(&config.entities, &imported))?;
        }
        config.entities.append(&mut imported);
        for path in files.rabbitmq {
            let file = Source::read(path)?;
            file.read_json(|document| rabbitmq::read(document, path, &file.text, &mut config.rabbitmq))?;
        }
        config.rabbitmq.check_distinct(&config.entities)?;
        config.rabbitmq.move_users_to(&mut users)?;
        config.access.users = user::finish(users);
        Ok(config)
    }

    /// The paths in it are relative to `folder`.
    fn parse(text: &str, folder: &Path) -> Result<(Self, user::Drafts), Mistake> {
        let document = DeTable::parse(text).map_err(|error| {
            Mistake::of_syntax("TOML", error.message(), error.span().unwrap_or_default().start, text)
        })?;
        let mut table = Table::top(document.get_ref());
        let Self { mut policy, mut router, .. } = Self::default();
        table.set("auto_create", &mut policy.auto_create, value::switch)?;
        table.set("allowed_origins", &mut policy.allowed_origins, listener::origins)?;
        table.set("max_message_size", &mut policy.max_message_size, |it| value::size(it, 1))?;
        table.set("memory_limit", &mut router.memory_limit, |it| value::size(it, MIN_MEMORY_LIMIT))?;
        table.set("min_free_disk", &mut router.min_free_disk, |it| value::size(it, 0))?;
        let name = table.get("name", |it| user::name(value::string(it)?))?;
        let limits = limits::read(table.table("limits")?, &mut router)?;
        let (listeners, queues) = (table.tables("listener")?, table.tables("queue")?);
        let (topics, streams) = (table.tables("topic")?, table.tables("stream")?);
        let (users, oauth) = (table.tables("user")?, table.table("oauth")?);
        let (http, traces) = (table.table("http")?, table.table("traces")?);
        let peers = [table.tables("peer")?, table.tables("direct")?];
        let cluster = table.table("cluster")?;
        table.refuse_other_keys()?;
        let oauth = oauth.map(|table| oauth::read(table, folder)).transpose()?;
        let mut config = Self {
            policy,
            access: Access { oauth, ..Access::default() },
            router,
            limits,
            listeners: listeners
                .into_iter()
                .map(|it| listener::read(it, folder))
                .collect::<Result<_, _>>()?,
            http_tls: listener::read_http(http, folder)?,
            otlp_endpoint: traces.map(traces::read).transpose()?,
            entities: [queue::read_all(queues)?, topic::read_all(topics)?, stream::read_all(streams)?]
                .into_iter()
                .flatten()
                .collect(),
            rabbitmq: Definitions::default(),
            mesh: Mesh::default(),
            cluster: cluster.map(|table| cluster::read(table, folder)).transpose()?,
        };
        config.mesh = peer::read(name, peers, &config.entities, folder)?;
        Ok((config, user::read_all(users, folder)?))
    }
}

/// A file and its text.
struct Source<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> Source<'a> {
    fn read(path: &'a Path) -> Result<Self, ConfigError> {
        Ok(Self { path, text: text::read(path)? })
    }

    fn locate<T>(&self, result: Result<T, Mistake>) -> Result<T, ConfigError> {
        result.map_err(|mistake| mistake.locate(self.path, &self.text))
    }

    /// Warnings are logged even if `read` fails, since a mistyped key may be why it did.
    fn read_json<T>(
        &self,
        read: impl FnOnce(&json::Document<'_>) -> Result<T, Mistake>,
    ) -> Result<T, ConfigError> {
        let document = self.locate(json::Document::parse(&self.text))?;
        let result = read(&document);
        for warning in document.into_warnings() {
            tracing::warn!("{}", warning.locate(self.path, &self.text));
        }
        self.locate(result)
    }
}
