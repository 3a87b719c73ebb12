//! A node from start to stop: its ports, its router, and the order in which they open and close.

mod certificates;
mod declare;
mod import;
mod member;
mod port;
mod reload;
mod term;

use std::io;
use std::net::SocketAddr;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use amqp10_router::{Options, Refusal, Router, StoreError};
use tokio::task::{JoinSet, spawn_blocking};

use self::certificates::PortCertificates;
use self::member::Member;
use self::port::Port;
pub(crate) use self::reload::{Reloader, Sources};
use self::term::Stage;
use crate::admin::{self, Readiness};
use crate::cluster::Cluster;
use crate::config::{Config, ConfigError, HostPort};
use crate::shared::{Base, Shared};
use crate::traces::{ExportError, Traces};
use crate::transport::{TlsError, accept_connections};

const SHUTTING_DOWN: &str = "the node is shutting down";

pub(crate) struct Settings {
    pub(crate) data_dir: PathBuf,
    pub(crate) http: Option<HostPort>,
    /// Whether addresses beyond loopback may be served with no users, so that anyone can log in.
    pub(crate) allow_anonymous: bool,
    pub(crate) config: Config,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    #[error("cannot find the address of {address}: {cause}")]
    Resolve { address: HostPort, cause: io::Error },
    #[error(
        "{0} is not a loopback address, and the node has no users: add a [[user]] to the --config \
         file, or pass --allow-anonymous to let in anyone who can reach it"
    )]
    Exposed(HostPort),
    #[error("cannot listen for {protocol} on {address}: {cause}")]
    Listen { protocol: &'static str, address: SocketAddr, cause: io::Error },
    #[error("{0} is given twice as a listener, and a port with TLS can have only one")]
    Repeated(SocketAddr),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Traces(#[from] ExportError),
    #[error("cannot declare an entity: {0}")]
    Declare(#[from] Refusal),
    #[error(transparent)]
    Import(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A node that has recovered and takes connections.
pub(crate) struct Node {
    stage: Stage,
    life: Life,
    reloader: Reloader,
    /// Where it takes AMQP, in the order of its listeners.
    pub(crate) urls: Vec<String>,
    pub(crate) http_urls: Vec<String>,
    /// The loops that accept, which end when this is dropped.
    _listeners: JoinSet<()>,
}

enum Life {
    /// Its one term, and the loops that dial its peers.
    Lone(Arc<Shared>, JoinSet<()>),
    Member(Member),
}

impl Node {
    /// Ports are claimed first, so that a mistake in one leaves the data directory untouched. HTTP
    /// answers during recovery; AMQP connections are refused until it is done.
    pub(crate) async fn start(settings: Settings) -> Result<Self, StartError> {
        let Settings { data_dir, http, allow_anonymous, config } = settings;
        let certificates = PortCertificates::load(&config)?;
        let http = http.map(|address| (address, certificates.http.clone()));
        let may_expose = allow_anonymous || !config.access.is_open();
        let amqp_ports = Port::claim_all("AMQP", &certificates.listeners, may_expose).await?;
        let http_ports = Port::claim_all("HTTP", http.as_slice(), may_expose).await?;
        // Members prove a secret, so their port may be anywhere.
        let place = config.cluster.as_ref().map(|it| (it.listen.clone(), certificates.cluster.clone()));
        let cluster_ports = Port::claim_all("cluster", place.as_slice(), true).await?;
        cluster_ports.iter().for_each(Port::warn_if_overheard);
        let ports = || amqp_ports.iter().chain(&http_ports);
        let exposed = ports().find_map(Port::exposed_address).filter(|_| !allow_anonymous);
        if !config.access.is_open() {
            ports().for_each(Port::warn_if_overheard);
        }

        let memory_limit = config.router.memory_limit;
        let traces = config.otlp_endpoint.map(|to| Traces::start(&to, memory_limit)).transpose()?;

        let readiness = Readiness::new(allow_anonymous);
        let mut listeners = JoinSet::new();
        let mut http_urls = Vec::new();
        for port in http_ports {
            let (listener, tls, url) = port.listen()?;
            listeners.spawn(admin::serve(listener, tls, readiness.clone()));
            tracing::info!("listening on {url}");
            http_urls.push(url);
        }

        let cluster = match config.cluster {
            Some(settings) => {
                member::warn_if_weak(&settings);
                let doors = member::doors(&settings, &amqp_ports);
                Some(Cluster::open(settings, data_dir.clone(), config.router.clone(), doors).await?)
            }
            None => None,
        };
        let base =
            Base::new(config.policy, config.access, config.limits, config.mesh, traces, cluster.clone());
        readiness.set_base(&base);
        let stage = Stage {
            base: Arc::clone(&base),
            readiness,
            entities: config.entities,
            definitions: config.rabbitmq,
        };
        let listen = |ports: Vec<Port>| ports.into_iter().map(Port::listen).collect::<Result<Vec<_>, _>>();
        let (life, opened) = match cluster {
            Some(cluster) => {
                let opened = listen(amqp_ports)?;
                (Life::Member(Member::start(cluster, config.router, listen(cluster_ports)?, &stage)), opened)
            }
            None => {
                let router = recover(data_dir, config.router).await?;
                let shared = stage.prepare(router, None).await?;
                let opened = listen(amqp_ports)?;
                (Life::Lone(Arc::clone(&shared), stage.begin(&shared)), opened)
            }
        };
        let urls = opened.iter().map(|(.., url)| url.clone()).collect();
        for (listener, tls, url) in opened {
            listeners.spawn(accept_connections(listener, tls, Arc::clone(&base)));
            tracing::info!("listening on {url}");
        }
        let reloader = Reloader { base, certificates, exposed };
        Ok(Self { stage, life, reloader, urls, http_urls, _listeners: listeners })
    }

    pub(crate) fn reloader(&self) -> Reloader {
        self.reloader.clone()
    }

    /// Serves until `stop` completes or the store fails. Then it closes every connection, commits
    /// what is left, releases the data directory and exports the last spans.
    pub(crate) async fn run_until(self, stop: impl Future<Output = ()>) -> Result<(), StartError> {
        let base = Arc::clone(&self.stage.base);
        let outcome = match self.life {
            Life::Lone(shared, _diallers) => {
                let end = async {
                    stop.await;
                    base.stop();
                    SHUTTING_DOWN
                };
                self.stage.serve(shared, end).await.map_err(Into::into)
            }
            Life::Member(member) => member.run_until(&self.stage, stop).await,
        };
        off_the_async_threads(move || base.traces.iter().for_each(Traces::stop)).await;
        outcome.inspect(|()| tracing::info!("stopped"))
    }
}

/// Finds what would stop a node from starting, short of claiming its ports and opening its data directory.
pub(crate) async fn check(config: &Config, allow_anonymous: bool) -> Result<(), StartError> {
    PortCertificates::load(config)?;
    if config.access.is_open() && !allow_anonymous {
        for place in config.listeners.iter().map(|listener| &listener.address) {
            if !port::resolve(place).await?.iter().all(port::is_loopback) {
                return Err(StartError::Exposed(place.clone()));
            }
        }
    }
    Ok(())
}

async fn recover(data_dir: PathBuf, options: Options) -> Result<Router, StoreError> {
    off_the_async_threads(move || {
        let began = Instant::now();
        let router = Router::open(&data_dir, options)?;
        let data_dir = std::path::absolute(&data_dir).unwrap_or(data_dir);
        tracing::info!("opened {} in {} ms", data_dir.display(), began.elapsed().as_millis());
        Ok(router)
    })
    .await
}

async fn off_the_async_threads<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    spawn_blocking(work).await.unwrap_or_else(|panicked| resume_unwind(panicked.into_panic()))
}
