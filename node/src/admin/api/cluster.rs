//! The cluster. Each member tells its own view of it, and changes reach the leader like any other request.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;

use super::input::{self, InPath, InQuery, Nothing};
use super::model::{ClusterStatus, Handover, Member, NewMember, Role, StepDown};
use crate::admin::caller::{Login, Visitor};
use crate::admin::problem::Problem;
use crate::cluster::{self, Cluster, MemberStatus, Refused, Status};
use crate::config::HostPort;
use crate::shared::Base;

impl From<Refused> for Problem {
    fn from(refused: Refused) -> Self {
        let status = match refused {
            Refused::Invalid(_) => StatusCode::BAD_REQUEST,
            Refused::NoMember(_) => StatusCode::NOT_FOUND,
            Refused::Conflict(_) => StatusCode::CONFLICT,
            Refused::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, refused)
    }
}

impl From<Status> for ClusterStatus {
    fn from(Status { name, cluster, term, leader, members }: Status) -> Self {
        let furthest = members.iter().filter_map(|member| member.applied).max().unwrap_or(0);
        let members = members.into_iter().map(|member| describe(member, furthest)).collect();
        Self { name, cluster: cluster.map(|id| format!("{id:016x}")), term, leader, members }
    }
}

fn describe(member: MemberStatus, furthest: u64) -> Member {
    let MemberStatus { name, address, role, is_reachable, error, applied, log_bytes, version } = member;
    let role = match role {
        cluster::Role::Leader => Role::Leader,
        cluster::Role::Follower => Role::Follower,
        cluster::Role::Joining => Role::Joining,
        cluster::Role::Leaving => Role::Leaving,
    };
    // One that has told its version and applied nothing has it all to come.
    let behind = version.is_some().then(|| furthest - applied.unwrap_or(0));
    Member { name, address, role, reachable: is_reachable, error, applied, behind, log_bytes, version }
}

fn cluster_of(base: &Base) -> Result<&Cluster, Problem> {
    let why = "this node is not in a cluster: its config has no [cluster] section";
    base.cluster.as_deref().ok_or_else(|| Problem::not_found(why))
}

/// A new member gets a copy of every message, so a change needs what a backup does.
fn cluster_to_change(login: &Login) -> Result<&Cluster, Problem> {
    login.check_all_rights("a change to the cluster")?;
    cluster_of(&login.shared)
}

/// Show the cluster
///
/// The member that is asked answers, even if it has no leader. It needs `monitor` in the virtual host `/`.
#[utoipa::path(get, path = "/api/v1/cluster", operation_id = "show_cluster", tag = "cluster", responses((status = 200, body = ClusterStatus)))]
pub(super) async fn show(visitor: Visitor, _: InQuery<Nothing>) -> Result<Json<ClusterStatus>, Problem> {
    let cluster = cluster_of(&visitor.base)?;
    if !visitor.may_monitor() {
        let why = r#"only a user with `monitor = true` or `manage = ["*"]` in the virtual host "/" may see the cluster"#;
        return Err(Problem::new(StatusCode::FORBIDDEN, why));
    }
    Ok(Json(cluster.status().into()))
}

/// Add a member, or change its address
///
/// It must be running, with no data of its own. Its role is `joining` until it has caught up.
#[utoipa::path(put, path = "/api/v1/cluster/members/{name}", operation_id = "add_member", tag = "cluster", params(("name" = String, Path)), request_body = NewMember, responses((status = 204)))]
pub(super) async fn add(
    login: Login,
    InPath(name): InPath<String>,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<StatusCode, Problem> {
    let cluster = cluster_to_change(&login)?;
    let NewMember { address } = input::json(body).await?;
    let place: HostPort = address.parse().map_err(|cause| Problem::bad_request(format!("{cause:.500}")))?;
    cluster.add(&name, &place).await?;
    tracing::info!(name, address, user = login.name(), "added a member through the API");
    Ok(StatusCode::NO_CONTENT)
}

/// Remove a member
///
/// Its role is `leaving` until it has lost its vote. A leader hands over first.
#[utoipa::path(delete, path = "/api/v1/cluster/members/{name}", operation_id = "remove_member", tag = "cluster", params(("name" = String, Path)), responses((status = 204)))]
pub(super) async fn remove(
    login: Login,
    InPath(name): InPath<String>,
    _: InQuery<Nothing>,
) -> Result<StatusCode, Problem> {
    cluster_to_change(&login)?.remove(&name).await?;
    tracing::info!(name, user = login.name(), "removed a member through the API");
    Ok(StatusCode::NO_CONTENT)
}

/// Have the leader hand over
///
/// The answer comes before the handover, which ends every AMQP connection.
#[utoipa::path(post, path = "/api/v1/cluster/step-down", operation_id = "step_down", tag = "cluster", request_body = StepDown, responses((status = 202, body = Handover)))]
pub(super) async fn step_down(
    login: Login,
    _: InQuery<Nothing>,
    body: Body,
) -> Result<(StatusCode, Json<Handover>), Problem> {
    let cluster = cluster_to_change(&login)?;
    let StepDown { to } = input::json(body).await?;
    let from = cluster.status().name;
    // The term ends with this, and so would a request that went on to wait for anything.
    let to = cluster.step_down(to.as_deref())?;
    tracing::info!(to, user = login.name(), "stepped down through the API");
    Ok((StatusCode::ACCEPTED, Json(Handover { from, to })))
}
