//! A node in a cluster: it runs a router whenever it leads, and none otherwise.

use std::pin::{Pin, pin};
use std::sync::Arc;

use amqp10_router::{Options, Router, StoreError};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::term::Stage;
use super::{SHUTTING_DOWN, StartError, off_the_async_threads};
use crate::admin;
use crate::cluster::{Carried, Cluster, Door, LOST, Lease, Settings};
use crate::transport::{self, Certificates};

/// With fewer, the secret could be guessed from one overheard handshake.
const LEAST_SECRET_BYTES: usize = 16;

pub(super) struct Member {
    cluster: Arc<Cluster>,
    options: Options,
    /// They end when this is dropped, or with the reason why the member cannot go on.
    tasks: JoinSet<StoreError>,
}

/// Where clients reach this member: its ports, under its name in the cluster if they take any address.
pub(super) fn doors(settings: &Settings, ports: &[super::Port]) -> Vec<Door> {
    if !settings.advertise.is_empty() {
        return settings.advertise.clone();
    }
    let own_host = settings.members.get(&settings.name).map_or("localhost", |address| address.host());
    ports.iter().map(|port| port.door(own_host)).collect()
}

pub(super) fn warn_if_weak(settings: &Settings) {
    if settings.secret.expose().len() < LEAST_SECRET_BYTES {
        tracing::warn!(
            "cluster.secret is short enough to be guessed: give it {LEAST_SECRET_BYTES} random characters or more"
        );
    }
}

impl Member {
    pub(super) fn start(
        cluster: Arc<Cluster>,
        options: Options,
        ports: Vec<(TcpListener, Option<Certificates>, String)>,
        stage: &Stage,
    ) -> Self {
        let mut tasks = JoinSet::new();
        for (listener, tls, url) in ports {
            let (base, answer) = (Arc::clone(&stage.base), admin::carried(&stage.readiness));
            let listening = Arc::clone(&cluster).listen(listener, tls, move |carried| match carried {
                Carried::Amqp(socket, peer) => transport::take_carried(socket, peer, &base),
                Carried::Http(socket, peer) => answer(socket, peer),
            });
            tasks.spawn(async {
                listening.await;
                StoreError::Stopping
            });
            tracing::info!("other members connect at {url}");
        }
        tasks.spawn(Arc::clone(&cluster).duties());
        Self { cluster, options, tasks }
    }

    /// Takes each term that it is given, until `stop` completes or the member fails.
    pub(super) async fn run_until(
        self,
        stage: &Stage,
        stop: impl Future<Output = ()>,
    ) -> Result<(), StartError> {
        let Self { cluster, options, mut tasks } = self;
        let (mut outcome, mut failure) = (Ok(()), None);
        {
            let mut end = pin!(async {
                tokio::select! {
                    () = stop => {}
                    Some(ended) = tasks.join_next() => failure = Some(ended.unwrap_or(StoreError::Stopping)),
                }
                stage.base.stop();
            });
            while outcome.is_ok() && !stage.base.is_stopping() {
                tokio::select! {
                    () = &mut end => {}
                    lease = cluster.lead() => outcome = lead(&cluster, &lease, &options, stage, end.as_mut()).await,
                }
            }
        }
        stage.base.stop();
        cluster.hand_over().await;
        tasks.shutdown().await;
        let closed = cluster.close().await;
        failure.map_or(outcome, |failure| Err(failure.into())).and(closed.map_err(Into::into))
    }
}

/// One term. Losing the lead is no error.
async fn lead(
    cluster: &Arc<Cluster>,
    lease: &Arc<Lease>,
    options: &Options,
    stage: &Stage,
    end: Pin<&mut impl Future<Output = ()>>,
) -> Result<(), StartError> {
    cluster.forget_resignation();
    let (replica, journal, options) = (cluster.replica.clone(), cluster.journal(lease), options.clone());
    let mut resigns = false;
    let served = async {
        let router = off_the_async_threads(move || Router::replicated(&replica, journal, options)).await?;
        let shared = stage.prepare(router, Some(Arc::clone(lease))).await?;
        let _diallers = stage.begin(&shared);
        tracing::info!("leading the cluster, in term {}", lease.term);
        let reason = async {
            tokio::select! {
                biased;
                () = lease.ended() => {
                    shared.router.abandon(LOST);
                    LOST
                }
                () = end => SHUTTING_DOWN,
                () = cluster.resignation() => {
                    resigns = true;
                    "the cluster's leader is stepping down"
                }
            }
        };
        let served = stage.serve(Arc::clone(&shared), reason).await;
        // A connection that is still there must not wait for what will never be stored.
        shared.router.abandon(LOST);
        Ok(served?)
    }
    .await;
    lease.end();
    if resigns {
        cluster.hand_over().await;
    }
    match served {
        Err(StartError::Store(StoreError::Replication(why))) => {
            tracing::warn!("{why}: its connections are closed");
            Ok(())
        }
        other => other,
    }
}
