//! The OpenAPI document, made of the handlers' annotations and of what all operations have in common.

use axum::Json;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::model::ErrorBody;
use super::{backup, bindings, cluster, connections, entities, listing, messages, overview, peers, sweeps};

#[derive(OpenApi)]
#[openapi(
    info(title = "amqp10", description = "See and repair what an amqp10 node is doing."),
    components(schemas(ErrorBody)),
    paths(
        overview::show,
        backup::download,
        listing::of_any_kind,
        listing::of_one_kind,
        entities::show,
        entities::create,
        entities::change,
        entities::delete,
        bindings::list,
        bindings::create,
        bindings::delete,
        messages::browse,
        messages::show,
        messages::encoded,
        messages::delete,
        messages::publish,
        sweeps::purge,
        sweeps::redrive,
        sweeps::rewind,
        connections::list,
        connections::show,
        connections::links,
        connections::close,
        connections::trace,
        peers::list,
        peers::show,
        peers::list_direct,
        cluster::show,
        cluster::add,
        cluster::remove,
        cluster::step_down,
    )
)]
struct Api;

pub(super) async fn show() -> Json<Value> {
    let mut document = json!(Api::openapi());
    document["security"] = json!([{}, {"password": []}, {"token": []}]);
    document["components"]["securitySchemes"] = json!({
        "password": {"type": "http", "scheme": "basic"},
        "token": {"type": "http", "scheme": "bearer", "description": "A JWT or a SAS token."},
    });
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|path| path.values_mut()) {
        let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
        parameters.push(json!({
            "name": "vhost", "in": "query", "schema": {"type": "string"},
            "description": "The virtual host. With none it is `/`, or else the first that the login may use.",
        }));
        operation["parameters"] = parameters.into();
        operation["responses"]["default"] = json!({
            "description": "400: not valid. 401: log in. 403: no right. 404: no such thing. 409: not in this state.",
            "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}},
        });
        for response in operation["responses"].as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
            if response["description"].as_str().is_none_or(str::is_empty) {
                response["description"] = "Done.".into();
            }
        }
    }
    Json(document)
}
