//! Who makes a request to the API or for metrics, and in which virtual host.

use std::sync::Arc;

use amqp10_router::{Address, EntityInfo, Host, Refusal};
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::problem::Problem;
use super::{Readiness, login, origin};
use crate::auth::{Guard, Right};
use crate::shared::{DEFAULT_HOST, Shared};
use crate::transport::Peer;

/// Surveys take turns, so that watching the node costs at most one core.
static SURVEYS: Semaphore = Semaphore::const_new(1);

/// A request that has logged in, if the node has users. It may have no rights.
#[derive(Clone)]
pub(super) struct Login {
    pub(super) shared: Arc<Shared>,
    guard: Guard,
}

/// A login in a virtual host that it may use: that of `?vhost=`, or the default.
#[derive(Clone)]
pub(super) struct Caller {
    pub(super) login: Login,
    pub(super) guard: Guard,
    pub(super) host: Host,
    pub(super) host_name: String,
}

impl FromRequestParts<Readiness> for Login {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, readiness: &Readiness) -> Result<Self, Problem> {
        let ready = readiness.get().ok_or_else(|| {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the node is starting or stopping")
        })?;
        let (shared, access) = (Arc::clone(&ready.shared), ready.shared.access());
        origin::check(&request.headers, &access, &ready)
            .map_err(|why| Problem::new(StatusCode::FORBIDDEN, why))?;
        let peer = request
            .extensions
            .get::<Peer>()
            .ok_or_else(|| Problem::bad_request("the request has no peer"))?;
        let attempts = shared.attempts(peer.address.ip());
        let guard =
            login::any_guard(&access, &ready.namespace.host, request, attempts).await.map_err(|refusal| {
                // A browser would put its own dialog over the console, and then log in every site's requests.
                let is_browser = request.headers.contains_key("sec-fetch-mode")
                    || request.headers.contains_key("x-requested-with");
                let challenge =
                    Some(if is_browser { "Bearer" } else { r#"Basic realm="amqp10", charset="UTF-8""# });
                Problem { challenge, ..Problem::new(StatusCode::UNAUTHORIZED, refusal) }
            })?;
        Ok(Self { shared, guard })
    }
}

impl Login {
    pub(super) fn name(&self) -> Option<&str> {
        self.guard.name()
    }

    /// One that has no rights in a virtual host does not learn whether that exists.
    pub(super) fn enter(&self, name: &str) -> Result<Caller, Problem> {
        let mut guard = self.guard.clone();
        guard.enter(name)?;
        let host = self.shared.router.existing_host(name);
        let host = host.ok_or_else(|| Problem::not_found(format!("there is no virtual host {name:?}")))?;
        Ok(Caller { login: self.clone(), guard, host, host_name: name.to_owned() })
    }

    /// The same login in each virtual host that it may use.
    pub(super) fn in_each_host(&self) -> Vec<Caller> {
        self.shared.router.hosts().into_iter().filter_map(|(name, _)| self.enter(&name).ok()).collect()
    }
}

impl FromRequestParts<Readiness> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, readiness: &Readiness) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Place {
            vhost: Option<String>,
        }
        let login = Login::from_request_parts(request, readiness).await?;
        let Query(Place { vhost }) = Query::try_from_uri(&request.uri).map_err(Problem::bad_request)?;
        // A login that is kept out of the default host starts in the first that it may use.
        let first =
            |refusal| login.in_each_host().into_iter().next().filter(|_| vhost.is_none()).ok_or(refusal);
        login.enter(vhost.as_deref().unwrap_or(DEFAULT_HOST)).or_else(first)
    }
}

impl Caller {
    /// Allows what any one of the rights does.
    pub(super) fn check(&self, rights: &[Right], address: Address<'_>) -> Result<(), Refusal> {
        self.guard.check_any(&self.host, rights, address)
    }

    /// Allows a look at an entity's settings and counts.
    pub(super) fn check_sight(&self, address: Address<'_>) -> Result<(), Refusal> {
        // Whoever learns a temporary name may send to it.
        let rights: &[Right] =
            if address.is_temporary() { &[Right::Receive, Right::Manage] } else { &Right::ALL };
        if self.guard.may_monitor() { Ok(()) } else { self.check(rights, address) }
    }

    /// The entities that it may see. Go through them in [`off_thread`].
    pub(super) fn survey(&self) -> impl Iterator<Item = EntityInfo> {
        let sees_all = self.guard.may_monitor();
        self.host.survey().filter(move |entity| sees_all || self.check_sight(entity.address()).is_ok())
    }

    /// Refuses what would take more of a disk that is nearly full.
    pub(super) fn check_disk(&self) -> Result<(), Problem> {
        if self.login.shared.router.disk_is_low() {
            return Err(Problem::new(
                StatusCode::INSUFFICIENT_STORAGE,
                "the disk has less than min_free_disk left",
            ));
        }
        Ok(())
    }

    /// Records who has changed what.
    pub(super) fn log(&self, action: &str, name: &str) {
        tracing::info!(name, vhost = self.host_name, user = self.login.name(), "{action} through the API");
    }

    /// Ends once all that has been done is on disk.
    pub(super) async fn synced(&self) {
        self.host.synced(self.host.flush()).await;
    }
}

/// Runs work that grows with the number of entities away from the threads that move messages.
pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    let turn = SURVEYS.acquire().await;
    let thread = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    thread.await.map_err(Problem::internal)
}
