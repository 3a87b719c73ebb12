//! A node from start to stop: its ports, its router, and the order in which they open and close.

mod certificates;
mod declare;
mod import;
mod port;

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

pub(crate) use self::certificates::PortCertificates;
use self::port::Port;
use crate::admin::{self, Readiness};
use crate::config::{Config, ConfigError, Definitions, Entity, HostPort};
use crate::shared::{DEFAULT_HOST, Shared};
use crate::transport::{TlsError, accept_connections};

pub(crate) struct Settings {
    pub(crate) data_dir: PathBuf,
    pub(crate) http: Option<HostPort>,
    /// Whether addresses beyond loopback may be served, although anyone can log in.
    pub(crate) allow_anonymous: bool,
    pub(crate) config: Config,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    #[error("cannot find the address of {address}: {cause}")]
    Resolve { address: HostPort, cause: io::Error },
    #[error(
        "{0} is not a loopback address, and the node checks no passwords: use 127.0.0.1, or pass \
         --allow-anonymous to let in anyone who can reach it"
    )]
    Exposed(HostPort),
    #[error("cannot listen for {protocol} on {address}: {cause}")]
    Listen { protocol: &'static str, address: SocketAddr, cause: io::Error },
    #[error("{0} is given twice as a listener, and a port with TLS can have only one")]
    Repeated(SocketAddr),
    #[error(transparent)]
    Tls(#[from] TlsError),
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
    certificates: PortCertificates,
    /// The accept loops, which end when this is dropped.
    _listeners: JoinSet<()>,
}

impl Node {
    /// Ports are claimed first, so that a mistake in one leaves the data directory untouched. HTTP
    /// answers during recovery; AMQP connections are refused until it is done.
    pub(crate) async fn start(settings: Settings) -> Result<Self, StartError> {
        let Settings { data_dir, http, allow_anonymous, config } = settings;
        let certificates = PortCertificates::load(&config)?;
        let http = http.map(|address| (address, certificates.http.clone()));
        let amqp_ports = Port::claim_all("AMQP", &certificates.listeners, allow_anonymous).await?;
        let http_ports = Port::claim_all("HTTP", http.as_slice(), allow_anonymous).await?;

        let readiness = Readiness::default();
        let mut listeners = JoinSet::new();
        for port in http_ports {
            let (listener, tls, url) = port.listen()?;
            listeners.spawn(admin::serve(listener, tls, readiness.clone()));
            tracing::info!("listening on {url}");
        }

        let router = recover(data_dir, config.router).await?;
        declare(&router, &config.entities, &config.rabbitmq).await?;
        let shared = Shared::new(router, config.policy, config.access, config.limits);

        let opened = amqp_ports.into_iter().map(Port::listen).collect::<Result<Vec<_>, _>>()?;
        readiness.set(Some(shared.router.host(DEFAULT_HOST)));
        for (listener, tls, url) in opened {
            listeners.spawn(accept_connections(listener, tls, Arc::clone(&shared)));
            tracing::info!("listening on {url}");
        }
        Ok(Self { shared, readiness, certificates, _listeners: listeners })
    }

    /// Serves until `stop` completes or the store fails. Then it closes every connection, commits
    /// what is left and releases the data directory.
    pub(crate) async fn run_until(self, stop: impl Future<Output = ()>) -> Result<(), StoreError> {
        let farewell = tokio::select! {
            biased;
            // The cause may name files, which are no business of a client's. `close` returns it.
            _ = failure(&self.shared.router) => {
                AmqpError::new(condition::INTERNAL_ERROR, "the node is stopping, because its storage failed")
            }
            () = stop => AmqpError::new(condition::CONNECTION_FORCED, "the node is shutting down"),
        };
        self.readiness.set(None);
        self.shared.close_connections(farewell).await;
        let shared = self.shared;
        off_the_async_threads(move || shared.router.close()).await?;
        tracing::info!("stopped");
        Ok(())
    }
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
