//! A node from start to stop: its ports, its router, and the order in which they open and close.

mod certificates;
mod declare;
mod import;
mod port;
mod reload;

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use amqp10_codec::{AmqpError, condition};
use amqp10_router::{Listener, Options, Refusal, Router, StoreError};
use tokio::task::{JoinSet, spawn_blocking};

use self::certificates::PortCertificates;
use self::port::Port;
pub(crate) use self::reload::{Reloader, Sources};
use crate::admin::{self, Readiness};
use crate::config::{Config, ConfigError, Definitions, Entity, HostPort};
use crate::peer::keep_dialling;
use crate::shared::{DEFAULT_HOST, Shared};
use crate::traces::{ExportError, Traces};
use crate::transport::{TlsError, accept_connections};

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
    shared: Arc<Shared>,
    readiness: Readiness,
    reloader: Reloader,
    /// Where it takes AMQP, in the order of its listeners.
    pub(crate) urls: Vec<String>,
    pub(crate) http_urls: Vec<String>,
    /// The loops that accept and dial, which end when this is dropped.
    _listeners: JoinSet<()>,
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
        let ports = || amqp_ports.iter().chain(&http_ports);
        let exposed = ports().find_map(Port::exposed_address).filter(|_| !allow_anonymous);
        if !config.access.is_open() {
            ports().for_each(Port::warn_if_overheard);
        }

        let memory_limit = config.router.memory_limit;
        let traces = config.otlp_endpoint.map(|to| Traces::start(&to, memory_limit)).transpose()?;

        let readiness = Readiness::default();
        let mut listeners = JoinSet::new();
        let mut http_urls = Vec::new();
        for port in http_ports {
            let (listener, tls, url) = port.listen()?;
            listeners.spawn(admin::serve(listener, tls, readiness.clone()));
            tracing::info!("listening on {url}");
            http_urls.push(url);
        }

        let router = recover(data_dir, config.router).await?;
        declare(&router, &config.entities, &config.rabbitmq).await?;
        let shared = Shared::new(router, config.policy, config.access, config.limits, &config.mesh, traces);
        shared.peers.provide_ends(&shared.router.host(DEFAULT_HOST), &shared.policy);

        let opened = amqp_ports.into_iter().map(Port::listen).collect::<Result<Vec<_>, _>>()?;
        let urls = opened.iter().map(|(.., url)| url.clone()).collect();
        readiness.set(Arc::clone(&shared), allow_anonymous);
        for (listener, tls, url) in opened {
            listeners.spawn(accept_connections(listener, tls, Arc::clone(&shared)));
            tracing::info!("listening on {url}");
        }
        for peer in shared.peers.configured.iter().filter(|peer| !peer.settings.urls.is_empty()) {
            listeners.spawn(keep_dialling(Arc::clone(peer), Arc::clone(&shared)));
        }
        let reloader = Reloader { shared: Arc::clone(&shared), certificates, exposed };
        Ok(Self { shared, readiness, reloader, urls, http_urls, _listeners: listeners })
    }

    pub(crate) fn reloader(&self) -> Reloader {
        self.reloader.clone()
    }

    /// Serves until `stop` completes or the store fails. Then it closes every connection, commits
    /// what is left, releases the data directory and exports the last spans.
    pub(crate) async fn run_until(self, stop: impl Future<Output = ()>) -> Result<(), StoreError> {
        let farewell = tokio::select! {
            biased;
            // The cause may name files, which are no business of a client's. `close` returns it.
            _ = failure(&self.shared.router) => {
                AmqpError::new(condition::INTERNAL_ERROR, "the node is stopping, because its storage failed")
            }
            () = stop => AmqpError::new(condition::CONNECTION_FORCED, "the node is shutting down"),
        };
        self.readiness.clear();
        self.shared.close_connections(farewell).await;
        let shared = self.shared;
        off_the_async_threads(move || {
            let closed = shared.router.close();
            shared.traces.iter().for_each(Traces::stop);
            closed
        })
        .await?;
        tracing::info!("stopped");
        Ok(())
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

/// Returns once the entities are on disk.
async fn declare(router: &Router, entities: &[Entity], definitions: &Definitions) -> Result<(), StartError> {
    import::check(router, definitions, entities)?;
    declare::apply(&router.host(DEFAULT_HOST), entities)?;
    import::apply(router, definitions)?;
    let synced = async {
        for (_, host) in router.hosts() {
            host.synced(host.flush()).await;
        }
    };
    tokio::select! {
        () = synced => Ok(()),
        error = failure(router) => Err(error.into()),
    }
}

async fn failure(router: &Router) -> StoreError {
    let mut listener = Listener::default();
    poll_fn(|context| router.poll_failure(&mut listener, context.waker())).await
}

async fn off_the_async_threads<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    spawn_blocking(work).await.unwrap_or_else(|panicked| resume_unwind(panicked.into_panic()))
}
