//! Which web pages may connect. A browser lets any site open a WebSocket to any port, and only names the
//! site in `Origin`.

use std::net::IpAddr;

use axum::http::uri::Authority;

#[derive(Clone, Copy)]
pub(crate) struct Origins<'a> {
    /// `allowed_origins`.
    pub(crate) listed: &'a [String],
    /// Whether the node lets anyone in.
    pub(crate) is_open: bool,
}

impl Origins<'_> {
    /// Netty and Python's websocket-client are no browsers, but send the address that they dialled as
    /// their origin. So does a site that has pointed its own name at the node, which is why an open node
    /// believes only an IP address or `localhost`.
    pub(super) fn allow(self, origin: &str, host: &str) -> bool {
        if self.listed.iter().any(|listed| listed == "*" || listed.eq_ignore_ascii_case(origin)) {
            return true;
        }
        let authority = origin.split_once("://").and_then(|(_, rest)| rest.parse::<Authority>().ok());
        let Some(authority) = authority else { return false };
        authority.as_str().eq_ignore_ascii_case(host) && (is_fixed_name(&authority) || !self.is_open)
    }
}

/// A site can point its own name at loopback, so only an IP address or `localhost` is surely the node.
pub(crate) fn is_fixed_name(authority: &Authority) -> bool {
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
}
