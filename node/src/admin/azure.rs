//! Carries Azure's admin requests to their dialect. An entity may have any path, so they are told from
//! the port's other requests by their `api-version`.

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{Readiness, login, origin};
use crate::dialect::azure::atom::{self, Failure, Reply};
use crate::transport::Peer;

/// Room for a rule with the longest filter and action.
const MAX_BODY_BYTES: usize = 256 * 1024;
/// A host name and a port. Each entry of a feed repeats it.
const MAX_AUTHORITY_BYTES: usize = 260;

pub(super) fn is_for_azure(request: &Request) -> bool {
    atom::parameter(request.uri().query().unwrap_or_default(), "api-version").is_some()
}

pub(super) async fn intercept(State(readiness): State<Readiness>, request: Request, next: Next) -> Response {
    if !is_for_azure(&request) {
        return next.run(request).await;
    }
    let Reply { status, content_type, body } = answer(&readiness, request).await.unwrap_or_else(Reply::from);
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, challenge, [(header::CONTENT_TYPE, content_type)], body).into_response()
}

async fn answer(readiness: &Readiness, request: Request) -> Result<Reply, Failure> {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| {
        Failure::new(413, format!("the body is incomplete, or has more than {MAX_BODY_BYTES} bytes"))
    })?;
    let ready = readiness.get().ok_or_else(|| Failure::new(503, "the node is starting or stopping"))?;
    let (access, namespace) = (ready.shared.access(), &ready.namespace);
    origin::check(&head.headers, &access, readiness.allows_anonymous())
        .map_err(|why| Failure::new(403, why))?;
    let peer = head.extensions.get::<Peer>().ok_or_else(|| Failure::new(500, "the request has no peer"))?;
    let attempts = ready.shared.attempts(peer.address.ip());
    let guard = login::guard(&access, Some(&namespace.host), &head, attempts)?;
    let forward_guard = attempts.try_token(|| login::forward_guard(&access, &head))?;
    let authority = head.headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let reply = namespace.answer(&atom::Request {
        method: head.method.as_str(),
        scheme: if peer.is_encrypted { "https" } else { "http" },
        authority: authority.filter(|it| it.len() <= MAX_AUTHORITY_BYTES).unwrap_or("localhost"),
        path: head.uri.path(),
        query: head.uri.query().unwrap_or_default(),
        is_update: head.headers.contains_key(header::IF_MATCH),
        body: &body,
        guard: &guard,
        forward_guard: &forward_guard,
    });
    // A read or a 409 waits too: it may tell of another request's change, which a crash could still undo.
    namespace.host.synced(namespace.host.flush()).await;
    reply
}
