//! The certificates of all of a node's ports.

use crate::config::{Config, HostPort, TlsFiles};
use crate::transport::{Certificates, Prepared, TlsError};

#[derive(Clone)]
pub(crate) struct PortCertificates {
    /// One for each listener, in the order of the configuration.
    pub(super) listeners: Vec<(HostPort, Option<Certificates>)>,
    pub(super) http: Option<Certificates>,
    pub(super) cluster: Option<Certificates>,
}

impl PortCertificates {
    /// Reads and checks every file that `config` names for TLS.
    pub(crate) fn load(config: &Config) -> Result<Self, TlsError> {
        let load = |files: &Option<TlsFiles>| files.as_ref().map(Certificates::load).transpose();
        let listeners = config.listeners.iter().map(|it| Ok((it.address.clone(), load(&it.tls)?)));
        let cluster = config.cluster.as_ref().map_or(Ok(None), |it| load(&it.tls))?;
        Ok(Self { listeners: listeners.collect::<Result<_, _>>()?, http: load(&config.http_tls)?, cluster })
    }

    /// Reads what a new `config` names for the ports that have TLS now, and changes nothing.
    pub(crate) fn prepare(&self, config: &Config) -> Result<Vec<Prepared>, TlsError> {
        let mut named: Vec<_> =
            config.listeners.iter().filter_map(|it| Some((&it.address, it.tls.as_ref()?))).collect();
        let listeners = self.listeners.iter().filter_map(|(address, certificates)| {
            let certificates = certificates.as_ref()?;
            // Several listeners may ask for port 0, and pair up in order.
            let index = named.iter().position(|(other, _)| *other == address)?;
            Some((certificates, named.remove(index).1))
        });
        let http = self.http.as_ref().zip(config.http_tls.as_ref());
        let cluster = self.cluster.as_ref().zip(config.cluster.as_ref().and_then(|it| it.tls.as_ref()));
        listeners
            .chain(http)
            .chain(cluster)
            .map(|(certificates, files)| certificates.prepare(files))
            .collect()
    }
}
