//! Keeps web pages out: a browser lets any site send requests to a port on loopback.

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

use crate::transport::is_fixed_name;

/// Whether a browser sent the request for a page that this port did not serve.
pub(super) fn is_foreign(headers: &HeaderMap) -> bool {
    let Some(origin) = headers.get(header::ORIGIN) else { return false };
    let place =
        origin.to_str().ok().and_then(|it| it.strip_prefix("http://").or(it.strip_prefix("https://")));
    !place.is_some_and(|place| headers.get(header::HOST).is_some_and(|host| host == place) && is_own(place))
}

/// A page's reads of its own site carry no `Origin`, so only `Host` shows that the site is another's.
pub(super) fn has_foreign_host(headers: &HeaderMap) -> bool {
    headers.get(header::HOST).is_some_and(|host| !host.to_str().is_ok_and(is_own))
}

fn is_own(place: &str) -> bool {
    place.parse::<Authority>().is_ok_and(|authority| is_fixed_name(&authority))
}
