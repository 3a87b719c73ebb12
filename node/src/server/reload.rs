//! Taking new users, permissions, keys and certificates from the files: all of them, or none.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use super::{PortCertificates, off_the_async_threads};
use crate::config::{Config, ConfigError, Files};
use crate::shared::Base;
use crate::transport::{Prepared, TlsError};

/// The files that a node was started with.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) toml: Option<PathBuf>,
    pub(crate) azure: Option<PathBuf>,
    pub(crate) rabbitmq: Vec<PathBuf>,
}

impl Sources {
    pub(crate) fn load(&self) -> Result<Config, ConfigError> {
        Config::load(Files {
            toml: self.toml.as_deref(),
            azure: self.azure.as_deref(),
            rabbitmq: &self.rabbitmq,
        })
    }
}

#[derive(Debug, thiserror::Error)]
enum ReloadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("the files have no users and no [oauth], which would let in anyone who can reach {0}")]
    Exposed(SocketAddr),
}

#[derive(Clone)]
pub(crate) struct Reloader {
    pub(super) base: Arc<Base>,
    pub(super) certificates: PortCertificates,
    /// An address beyond loopback, where the operator has not agreed to let everyone in.
    pub(super) exposed: Option<SocketAddr>,
}

impl Reloader {
    /// The outcome goes to the log.
    pub(crate) async fn reload(&self, sources: &Sources) {
        let (reloader, sources) = (self.clone(), sources.clone());
        match off_the_async_threads(move || reloader.apply(&sources)).await {
            Ok(()) => tracing::info!(
                "reloaded users, permissions, OAuth keys and certificates; ports, limits, entities and all \
                 other settings change only at a restart"
            ),
            Err(cause) => tracing::error!("cannot reload, so the old settings stay in force: {cause}"),
        }
    }

    fn apply(&self, sources: &Sources) -> Result<(), ReloadError> {
        let config = sources.load()?;
        if let Some(address) = self.exposed.filter(|_| config.access.is_open()) {
            return Err(ReloadError::Exposed(address));
        }
        let prepared = self.certificates.prepare(&config)?;

        let of_cluster = config.cluster.iter().flat_map(|it| &it.tls);
        let named =
            config.listeners.iter().flat_map(|it| &it.tls).chain(&config.http_tls).chain(of_cluster).count();
        let PortCertificates { listeners, http, cluster } = &self.certificates;
        let in_use = listeners.iter().flat_map(|it| &it.1).chain(http).chain(cluster).count();
        if prepared.len() < named.max(in_use) {
            tracing::warn!(
                "a port that has gained or lost `tls`, or has moved, stays as it is until a restart"
            );
        }
        if config.access.is_open() && !self.base.access().is_open() {
            tracing::warn!("the node has no users any more, so anyone who can reach it may do anything");
        }
        prepared.into_iter().for_each(Prepared::install);
        self.base.set_access(config.access);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error;
    use std::fs;

    use super::*;

    #[test]
    fn exposed_node_is_not_left_open() -> Result<(), Box<dyn Error>> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("amqp10.toml");
        let sources = Sources { toml: Some(file.clone()), azure: None, rabbitmq: Vec::new() };
        fs::write(&file, "[[user]]\nname = 'ann'")?;
        let config = sources.load()?;
        let certificates = PortCertificates::load(&config)?;
        let base = Base::new(config.policy, config.access, config.limits, config.mesh, None, None);
        let mut reloader = Reloader { base, certificates, exposed: Some("0.0.0.0:5672".parse()?) };

        fs::write(&file, "")?;
        assert!(matches!(reloader.apply(&sources), Err(ReloadError::Exposed(_))));
        assert!(reloader.base.access().users.contains_key("ann"));

        reloader.exposed = None;
        reloader.apply(&sources)?;
        assert!(reloader.base.access().is_open());
        Ok(())
    }
}
