//! Keeps web pages out: a browser lets any site send requests to a port on loopback.

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};

use crate::auth::Access;
use crate::transport::is_fixed_name;

/// Refuses what a browser sent for a page that this port did not serve.
pub(super) fn check(
    headers: &HeaderMap,
    access: &Access,
    allows_anonymous: bool,
) -> Result<(), &'static str> {
    let host = headers.get(header::HOST);
    if headers.get(header::ORIGIN).is_some_and(|origin| !is_at(origin, host)) {
        return Err("requests from the web pages of another origin are refused");
    }
    // A site can point its own name at this machine. Only the lack of a login makes that worth its while.
    let may_be_rebound = access.is_open() && !host.is_none_or(is_own);
    if may_be_rebound && !allows_anonymous {
        return Err(
            "a node with no users answers only to localhost or an IP address: add a user, or pass --allow-anonymous",
        );
    }
    if may_be_rebound && headers.contains_key(header::ORIGIN) {
        return Err("a node with no users takes changes from a browser only at localhost or an IP address");
    }
    Ok(())
}

fn is_at(origin: &HeaderValue, host: Option<&HeaderValue>) -> bool {
    let place =
        origin.to_str().ok().and_then(|it| it.strip_prefix("http://").or(it.strip_prefix("https://")));
    place.is_some_and(|place| host.is_some_and(|host| host == place))
}

fn is_own(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| is_fixed_name(&authority))
}
