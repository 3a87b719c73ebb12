//! Keeps web pages out: a browser lets any site send requests to a port on loopback.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

/// Whether a browser sent the request for a page that this port did not serve. A site can point its own
/// name at loopback, so only an IP address or `localhost` proves that the page is the node's.
pub(super) fn is_foreign(headers: &HeaderMap) -> bool {
    let Some(origin) = headers.get(header::ORIGIN) else { return false };
    let authority = origin.to_str().ok().and_then(|it| it.split_once("://")?.1.parse::<Authority>().ok());
    !authority.is_some_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        headers.get(header::HOST).is_some_and(|host| host == authority.as_str())
            && (name == "localhost" || name.parse::<IpAddr>().is_ok())
    })
}
