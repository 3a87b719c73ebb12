//! Lists of entities, in pages that a change between two requests does not shift.

use std::collections::BTreeMap;
use std::sync::Arc;

use amqp10_router::EntityInfo;
use axum::Json;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::input::{InPath, InQuery, bad_cursor, page_size};
use super::model::{Collection, Entity, Kind, Page};
use super::view::kind_of;
use crate::admin::caller::{Caller, off_thread};
use crate::admin::problem::Problem;

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Sort {
    #[default]
    Name,
    Messages,
    Oldest,
    Dead,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    /// Only those of this kind.
    #[param(inline)]
    kind: Option<Kind>,
    /// Only those with this in their name, in any case.
    search: Option<String>,
    /// Only the subscriptions of this topic, or the groups of this stream.
    parent: Option<String>,
    /// By name, or with the most messages, the oldest message or the most dead letters first.
    #[param(inline)]
    sort: Option<Sort>,
    /// The most items: 100 by default, and at most 1000.
    limit: Option<usize>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// The first `limit` items whose keys come after the cursor. It holds no more than that at any time.
pub(super) fn page<K: DeserializeOwned + Ord + Serialize, T, U: From<T>>(
    items: impl Iterator<Item = (K, T)>,
    limit: Option<usize>,
    after: Option<&str>,
) -> Result<Page<U>, Problem> {
    let read = |text| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok();
    let (limit, after) =
        (page_size(limit)?, after.map(|text| read(text).ok_or_else(bad_cursor)).transpose()?);
    let (mut first, mut has_more) = (BTreeMap::<K, T>::new(), false);
    for (key, item) in items.filter(|(key, _)| after.as_ref().is_none_or(|after: &K| key > after)) {
        has_more |= first.len() == limit;
        if first.len() < limit || first.last_key_value().is_some_and(|(last, _)| key < *last) {
            first.insert(key, item);
        }
        if first.len() > limit {
            first.pop_last();
        }
    }
    let last = first.last_key_value().filter(|_| has_more).and_then(|(key, _)| serde_json::to_vec(key).ok());
    Ok(Page {
        next: last.map(|key| BASE64_URL_SAFE_NO_PAD.encode(key)),
        items: first.into_values().map(U::from).collect(),
    })
}

impl Sort {
    fn key(self, entity: &EntityInfo) -> (u64, Arc<str>, u8) {
        let rank = match self {
            Self::Name => 0,
            Self::Messages => u64::MAX - entity.lag.unwrap_or(entity.counts.messages),
            Self::Oldest => entity.oldest.map_or(u64::MAX, |time| time.0),
            Self::Dead => u64::MAX - entity.dead_letters,
        };
        (rank, Arc::clone(&entity.path), kind_of(entity) as u8)
    }
}

/// List entities of every kind
#[utoipa::path(get, path = "/api/v1/entities", operation_id = "list_entities", tag = "entities", params(Listing), responses((status = 200, body = Page<Entity>)))]
pub(super) async fn of_any_kind(
    caller: Caller,
    InQuery(listing): InQuery<Listing>,
) -> Result<Json<Page<Entity>>, Problem> {
    let Listing { kind, search, parent, sort, limit, after } = listing;
    let search = search.map(|text| text.to_lowercase());
    let is_meant = move |entity: &EntityInfo| {
        kind.is_none_or(|kind| kind == kind_of(entity))
            && parent
                .as_deref()
                .is_none_or(|name| entity.parent.as_ref().is_some_and(|(_, it)| **it == *name))
            && search.as_deref().is_none_or(|text| entity.path.to_lowercase().contains(text))
    };
    off_thread(move || {
        let keyed =
            caller.survey().filter(is_meant).map(|entity| (sort.unwrap_or_default().key(&entity), entity));
        page(keyed, limit, after.as_deref()).map(Json)
    })
    .await?
}

/// List entities of one kind
#[utoipa::path(get, path = "/api/v1/{collection}", operation_id = "list_collection", tag = "entities", params(("collection" = inline(Collection), Path), Listing), responses((status = 200, body = Page<Entity>)))]
pub(super) async fn of_one_kind(
    caller: Caller,
    InPath(collection): InPath<Collection>,
    InQuery(listing): InQuery<Listing>,
) -> Result<Json<Page<Entity>>, Problem> {
    of_any_kind(caller, InQuery(Listing { kind: Some(collection.kind()), ..listing })).await
}
