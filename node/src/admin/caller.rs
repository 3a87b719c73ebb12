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
use crate::shared::{Base, DEFAULT_HOST, Shared};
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

/// A login to a node that may have no router, as a follower has none.
pub(super) struct Visitor {
    pub(super) base: Arc<Base>,
    guard: Guard,
    shared: Option<Arc<Shared>>,
}

fn unavailable() -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the node is starting or stopping")
}

impl FromRequestParts<Readiness> for Visitor {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, readiness: &Readiness) -> Result<Self, Problem> {
        let ready = readiness.get();
        let base = readiness.base().filter(|base| ready.is_some() || base.cluster.is_some());
        let base = Arc::clone(base.ok_or_else(unavailable)?);
        let (access, host) = (base.access(), ready.as_ref().map(|ready| &ready.namespace.host));
        origin::check(&request.headers, &access, readiness.allows_anonymous())
            .map_err(|why| Problem::new(StatusCode::FORBIDDEN, why))?;
        let peer = request
            .extensions
            .get::<Peer>()
            .ok_or_else(|| Problem::bad_request("the request has no peer"))?;
        let attempts = base.attempts(peer.address.ip());
        let guard = login::any_guard(&access, host, request, attempts).await.map_err(|refusal| {
            // A browser would put its own dialog over the console, and then log in every site's requests.
            let is_browser = request.headers.contains_key("sec-fetch-mode")
                || request.headers.contains_key("x-requested-with");
            let challenge =
                Some(if is_browser { "Bearer" } else { r#"Basic realm="amqp10", charset="UTF-8""# });
            Problem { challenge, ..Problem::new(StatusCode::UNAUTHORIZED, refusal) }
        })?;
        Ok(Self { base, guard, shared: ready.map(|ready| Arc::clone(&ready.shared)) })
    }
}

impl Visitor {
    /// In the default virtual host, the only one that is known without a router.
    pub(super) fn may_monitor(&self) -> bool {
        self.guard.may_monitor()
    }

    /// `None` if the node has no router.
    pub(super) fn into_login(self) -> Option<Login> {
        Some(Login { shared: self.shared?, guard: self.guard })
    }
}

impl FromRequestParts<Readiness> for Login {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, readiness: &Readiness) -> Result<Self, Problem> {
        Visitor::from_request_parts(request, readiness).await?.into_login().ok_or_else(unavailable)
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

    /// The answer names no virtual host, since the login may have no right to know of it.
    pub(super) fn check_all_rights(&self, deed: &str) -> Result<(), Problem> {
        let has_all = |host: &str| {
            let rights = [Right::Manage, Right::Receive];
            self.enter(host)
                .is_ok_and(|caller| rights.into_iter().all(|it| caller.guard.check_all(it).is_ok()))
        };
        // There always is the default host.
        if self.shared.router.hosts().iter().all(|(name, _)| has_all(name)) {
            return Ok(());
        }
        let rights = "the rights to manage and to receive from every entity, in every virtual host";
        Err(Problem::new(StatusCode::FORBIDDEN, format!("{deed} needs {rights}")))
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
                "the disk has less than min_free_disk left, besides the room to compact",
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
