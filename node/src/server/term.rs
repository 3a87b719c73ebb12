//! One router, from its opening to its close. A lone node has one term, and a member one each time it leads.

use std::future::poll_fn;
use std::sync::Arc;

use amqp10_codec::{AmqpError, condition};
use amqp10_router::{Listener, Router, StoreError};
use tokio::task::JoinSet;

use super::{StartError, declare, import, off_the_async_threads};
use crate::admin::Readiness;
use crate::cluster::{LOST, Lease};
use crate::config::{Definitions, Entity};
use crate::peer::keep_dialling;
use crate::shared::{Base, DEFAULT_HOST, Shared};

/// What every term starts from.
pub(super) struct Stage {
    pub(super) base: Arc<Base>,
    pub(super) readiness: Readiness,
    pub(super) entities: Vec<Entity>,
    pub(super) definitions: Definitions,
}

impl Stage {
    /// Declares the config's entities.
    pub(super) async fn prepare(
        &self,
        router: Router,
        lease: Option<Arc<Lease>>,
    ) -> Result<Arc<Shared>, StartError> {
        match self.declare(&router).await {
            Ok(()) => {}
            // To exit would pass the lead on, and every member would fail in turn.
            Err(error @ (StartError::Declare(_) | StartError::Import(_))) if lease.is_some() => {
                tracing::error!("serving without all the entities of the config files: {error}");
            }
            Err(error) => {
                off_the_async_threads(move || drop(router)).await;
                return Err(error);
            }
        }
        // Not earlier, since no signal ends a start. A member exits, so that another takes over.
        if lease.is_none() {
            router.wait_for_room();
        }
        let shared = Shared::new(Arc::clone(&self.base), router, lease);
        shared.peers.provide_ends(&shared.router.host(DEFAULT_HOST), &shared.policy);
        Ok(shared)
    }

    /// From here on clients are served. The peers are dialled until the tasks are dropped.
    pub(super) fn begin(&self, shared: &Arc<Shared>) -> JoinSet<()> {
        self.readiness.set(Arc::clone(shared));
        self.base.set_term(Some(Arc::clone(shared)));
        let mut diallers = JoinSet::new();
        for peer in shared.peers.configured.iter().filter(|peer| !peer.settings.urls.is_empty()) {
            diallers.spawn(keep_dialling(Arc::clone(peer), Arc::clone(shared)));
        }
        diallers
    }

    /// Returns once the entities are on disk.
    async fn declare(&self, router: &Router) -> Result<(), StartError> {
        import::check(router, &self.definitions, &self.entities)?;
        declare::apply(&router.host(DEFAULT_HOST), &self.entities)?;
        import::apply(router, &self.definitions)?;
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

    /// Serves until the router fails or `end` gives a reason for the clients. Then it closes every connection,
    /// and commits what is left.
    pub(super) async fn serve(
        &self,
        shared: Arc<Shared>,
        end: impl Future<Output = &'static str>,
    ) -> Result<(), StoreError> {
        let farewell = tokio::select! {
            biased;
            error = failure(&shared.router) => match error {
                StoreError::Replication(_) => AmqpError::new(condition::CONNECTION_FORCED, LOST),
                // The cause may name files, which are no business of a client's. `close` returns it.
                _ => AmqpError::new(condition::INTERNAL_ERROR, "the node is stopping, because its storage failed"),
            },
            why = end => AmqpError::new(condition::CONNECTION_FORCED, why),
        };
        self.base.set_term(None);
        self.readiness.clear();
        shared.close_connections(farewell).await;
        off_the_async_threads(move || shared.router.close()).await
    }
}

async fn failure(router: &Router) -> StoreError {
    let mut listener = Listener::default();
    poll_fn(|context| router.poll_failure(&mut listener, context.waker())).await
}
