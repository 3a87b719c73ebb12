//! The node at a glance.

use axum::Json;

use super::input::{InQuery, Nothing};
use super::model::{Depth, Kind, Overview, Totals};
use super::view::kind_of;
use crate::admin::caller::{Caller, off_thread};
use crate::admin::problem::Problem;
use crate::admin::process;

/// The node, and the sums over a virtual host
#[utoipa::path(get, path = "/api/v1/overview", operation_id = "overview", tag = "node", responses((status = 200, body = Overview)))]
pub(super) async fn show(caller: Caller, _: InQuery<Nothing>) -> Result<Json<Overview>, Problem> {
    off_thread(move || {
        let shared = &caller.login.shared;
        let mut overview = Overview {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime_seconds: shared.started.elapsed().as_secs(),
            user: caller.login.name().map(str::to_owned),
            virtual_hosts: caller.login.in_each_host().into_iter().map(|it| it.host_name).collect(),
            connections: shared.registry.len() as u64,
            memory_bytes: process::resident_bytes(),
            memory_limit_bytes: shared.router.options().memory_limit as u64,
            disk_free_bytes: shared.router.free_disk(),
            disk_is_low: shared.router.disk_is_low(),
            queues: 0,
            topics: 0,
            streams: 0,
            subscriptions: 0,
            groups: 0,
            consumers: 0,
            peers: caller.configured_peers().len() as u64,
            in_cluster: shared.cluster.is_some(),
            depth: Depth::default(),
            totals: Totals::default(),
        };
        for entity in caller.survey() {
            let kind = kind_of(&entity);
            *match kind {
                Kind::Queue => &mut overview.queues,
                Kind::Topic => &mut overview.topics,
                Kind::Stream => &mut overview.streams,
                Kind::Subscription => &mut overview.subscriptions,
                Kind::Group => &mut overview.groups,
            } += 1;
            overview.consumers += entity.consumers as u64;
            // What a stream retains waits for nobody.
            if kind != Kind::Stream {
                overview.depth.add(&entity);
                overview.totals.add(&entity);
            }
        }
        Json(overview)
    })
    .await
}
