//! How much of the node its clients may take. The limits on a virtual host are among the router's options.

use std::time::Duration;

use crate::protocol;

/// Each field is the key of that name in `[limits]`.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    /// Those that have logged in. The others count apart, so that they cannot take the place of these.
    pub(crate) connections: usize,
    /// For a user who has no `max_connections`.
    pub(crate) connections_per_user: usize,
    pub(crate) connections_before_login: usize,
    pub(crate) login_timeout: Duration,
    /// On one connection. At least one.
    pub(crate) sessions: u16,
    /// On one connection, over all its sessions.
    pub(crate) links: u32,
    pub(crate) frame_size: u32,
    pub(crate) failed_logins: u32,
    /// Those that have series of their own in one scrape.
    pub(crate) metric_entities: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let protocol = protocol::Settings::default();
        Self {
            connections: 50_000,
            connections_per_user: 20_000,
            connections_before_login: 4096,
            login_timeout: protocol.handshake_timeout,
            sessions: protocol.channel_max + 1,
            links: protocol.max_links as u32,
            frame_size: protocol.max_frame_size,
            failed_logins: 10,
            metric_entities: 1000,
        }
    }
}

impl Limits {
    /// The limits that each connection enforces by itself.
    pub(crate) fn protocol(&self) -> protocol::Settings {
        protocol::Settings {
            max_frame_size: self.frame_size,
            channel_max: self.sessions - 1,
            // A link too many is refused alone, whereas a handle too high ends the connection (§2.7.2).
            handle_max: self.links.max(protocol::Settings::default().handle_max),
            max_links: self.links as usize,
            handshake_timeout: self.login_timeout,
            ..protocol::Settings::default()
        }
    }
}
