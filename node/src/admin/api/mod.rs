//! The HTTP API under `/api/v1`. Each file has the operations on one kind of thing.

mod backup;
mod bindings;
mod cluster;
mod connections;
mod document;
mod entities;
mod input;
mod listing;
mod messages;
pub(crate) mod model;
mod overview;
mod peers;
mod place;
mod sweeps;
mod view;

use axum::Router;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{any, get, post, put};

pub(super) use self::view::kind_of;
use super::Readiness;
use super::problem::Problem;

pub(super) fn routes() -> Router<Readiness> {
    let entity = get(entities::show).put(entities::create).patch(entities::change).delete(entities::delete);
    let api = Router::new()
        .route("/overview", get(overview::show))
        .route("/openapi.json", get(document::show))
        .route("/backup", get(backup::download))
        .route("/bindings", get(bindings::list).post(bindings::create).delete(bindings::delete))
        .route("/cluster", get(cluster::show))
        .route("/cluster/members/{name}", put(cluster::add).delete(cluster::remove))
        .route("/cluster/step-down", post(cluster::step_down))
        .route("/connections", get(connections::list))
        .route("/connections/{id}", get(connections::show).delete(connections::close))
        .route("/connections/{id}/trace", put(connections::trace))
        .route("/peers", get(peers::list))
        .route("/peers/{name}", get(peers::show))
        .route("/direct", get(peers::list_direct))
        .route("/entities", get(listing::of_any_kind))
        .route("/{collection}", get(listing::of_one_kind))
        .route("/{collection}/{name}", entity)
        .route("/{collection}/{name}/links", get(connections::links))
        .route("/{collection}/{name}/messages", get(messages::browse).post(messages::publish))
        .route("/{collection}/{name}/messages/{sequence}", get(messages::show).delete(messages::delete))
        .route("/{collection}/{name}/messages/{sequence}/encoded", get(messages::encoded))
        .route("/{collection}/{name}/purge", post(sweeps::purge))
        .route("/{collection}/{name}/redrive", post(sweeps::redrive))
        .route("/{collection}/{name}/rewind", post(sweeps::rewind))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route);
    Router::new()
        .nest("/api/v1", api)
        .route("/api/v1/", any(no_route))
        .route("/openapi.json", get(document::show))
        .layer(map_response(keep_private))
}

async fn no_route(uri: Uri) -> Problem {
    let path = uri.path();
    Problem::not_found(format!(
        "the API has no route {path:.200}: see /openapi.json, and write a '/' in a name as %2F"
    ))
}

async fn wrong_method(method: Method) -> Problem {
    Problem::new(
        StatusCode::METHOD_NOT_ALLOWED,
        format!("this route does not take {method}: see /openapi.json"),
    )
}

/// No cache keeps a message, and no browser runs one.
async fn keep_private(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
