//! A request's path, query and body. What does not parse is a [`Problem`] like any other.

use axum::body::Body;
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::Uri;
use axum::http::request::Parts;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::admin::problem::Problem;

/// For a body that is not a message.
const MOST_BODY_BYTES: usize = 256 * 1024;
/// So much of a body that is too large is read and dropped. A client that is still writing cannot hear why.
const MOST_DISCARDED_BYTES: usize = 128 << 20;
const USUAL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

pub(super) struct InPath<T>(pub(super) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for InPath<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(request, state).await;
        path.map(|Path(value)| Self(value)).map_err(|cause| Problem::not_found(cause.body_text()))
    }
}

/// `T` must refuse unknown fields: a mistyped `state` would otherwise have another message deleted.
pub(super) struct InQuery<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for InQuery<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = request.uri.query().unwrap_or_default().split('&');
        let own: Vec<_> = pairs.filter(|pair| !pair.starts_with("vhost=")).collect();
        let uri = Uri::try_from(format!("/?{}", own.join("&"))).map_err(Problem::bad_request)?;
        let query = axum::extract::Query::try_from_uri(&uri);
        query.map(|query| Self(query.0)).map_err(|cause| Problem::bad_request(cause.body_text()))
    }
}

/// A query with nothing but the virtual host. What narrows a purge must not be passed over there.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The most items: 100 by default, and at most 1000.
    pub(super) limit: Option<usize>,
    /// The `next` of the page before.
    pub(super) after: Option<String>,
}

pub(super) fn page_size(limit: Option<usize>) -> Result<usize, Problem> {
    let limit = Some(limit.unwrap_or(USUAL_PAGE)).filter(|limit| (1..=LARGEST_PAGE).contains(limit));
    limit.ok_or_else(|| Problem::bad_request(format!("`limit` must be from 1 to {LARGEST_PAGE}")))
}

pub(super) fn bad_cursor() -> Problem {
    Problem::bad_request("`after` must be the `next` of a page of the same list")
}

/// For a list whose cursor is a number.
pub(super) fn position(after: Option<&str>) -> Result<u64, Problem> {
    after.map_or(Ok(0), |text| text.parse().map_err(|_| bad_cursor()))
}

/// An empty body counts as `{}`. The content type does not matter, since origins are checked.
pub(super) async fn json<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    json_within(body, MOST_BODY_BYTES).await
}

pub(super) async fn json_within<T: DeserializeOwned>(mut body: Body, most: usize) -> Result<T, Problem> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await.filter(|_| length <= most + MOST_DISCARDED_BYTES) {
        let part = frame
            .map_err(|_| Problem::bad_request("the body is incomplete"))?
            .into_data()
            .unwrap_or_default();
        length += part.len();
        bytes.extend_from_slice(if length <= most { &part } else { &[] });
    }
    if length > most {
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body has more than {most} bytes"),
        ));
    }
    let text = if bytes.trim_ascii().is_empty() { b"{}" } else { bytes.trim_ascii() };
    if !text.starts_with(b"{") {
        return Err(Problem::bad_request("the body must be a JSON object"));
    }
    serde_json::from_slice(text)
        .map_err(|cause| Problem::bad_request(format!("the body is not valid: {:.500}", cause.to_string())))
}
