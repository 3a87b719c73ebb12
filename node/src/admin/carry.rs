//! On a follower, takes a request to the leader. The probes, the metrics, the console's files and the
//! cluster's status are each member's own.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use super::problem::Problem;
use super::{Readiness, azure};
use crate::cluster::{LEADER_PATIENCE, Passage};
use crate::transport::Peer;

pub(super) const NO_LEADER: &str = "this member can reach no leader: it is cut off from a majority of its cluster, or an election is under way";
const LEADER_GONE: &str = "the cluster's leader has gone, and the request may or may not have taken effect";

/// Marks a request that a follower has brought. It is never taken further.
#[derive(Clone)]
pub(super) struct Brought;

fn is_own(request: &Request) -> bool {
    let path = request.uri().path();
    let is_status = path == "/api/v1/cluster" && request.method() == Method::GET;
    !azure::is_for_azure(request) && (is_status || !path.starts_with("/api/"))
}

pub(super) async fn intercept(State(readiness): State<Readiness>, request: Request, next: Next) -> Response {
    let Some(base) = readiness.base() else { return next.run(request).await };
    let (Some(cluster), Some(client)) = (&base.cluster, request.extensions().get::<Peer>().cloned()) else {
        return next.run(request).await;
    };
    if is_own(&request) {
        return next.run(request).await;
    }
    let may_carry = request.extensions().get::<Brought>().is_none();
    let place = timeout(LEADER_PATIENCE, async {
        tokio::select! {
            biased;
            shared = base.next_term() => Ok(shared),
            passage = cluster.http_passage(&client), if may_carry => Err(passage),
        }
    });
    let response = match place.await {
        Ok(Ok(shared)) => tokio::select! {
            biased;
            response = next.run(request) => Ok(response),
            () = shared.lease_ended() => Err(LEADER_GONE),
        },
        Ok(Err(passage)) => carry(passage, request).await.ok_or(LEADER_GONE),
        Err(_) => Err(NO_LEADER),
    };
    response.unwrap_or_else(|why| Problem::new(StatusCode::SERVICE_UNAVAILABLE, why).into_response())
}

async fn carry(Passage { socket, leader }: Passage, request: Request) -> Option<Response> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await.ok()?;
    // It ends with the response's body, or when that is dropped.
    tokio::spawn(async {
        tokio::select! {
            _ = connection => {}
            () = leader.gone() => {}
        }
    });
    Some(sender.send_request(request).await.ok()?.map(Body::new))
}
