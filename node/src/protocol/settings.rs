//! The limits that one end of a connection announces and enforces.

use std::time::Duration;

use amqp10_codec::Attach;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// The largest frame that we read or write. The caller has to be able to buffer one.
    pub(crate) max_frame_size: u32,
    pub(crate) channel_max: u16,
    pub(crate) handle_max: u32,
    /// The most links on one connection, over all its sessions.
    pub(crate) max_links: usize,
    /// The transfer frames that each session may have on their way to us, until
    /// [`set_incoming_window`](super::Connection::set_incoming_window) says otherwise.
    pub(crate) incoming_window: u32,
    /// The idle time-out that we announce. The peer is dropped after twice as long a silence (§2.4.5).
    pub(crate) idle_timeout: Option<Duration>,
    /// The time from connecting to the end of SASL, or to `open` where there is no SASL.
    pub(crate) handshake_timeout: Duration,
    /// The time from the end of SASL to the client's `open`. JMS pools keep connections there.
    pub(crate) open_timeout: Duration,
    /// How long we wait for the answer to our `close`.
    pub(crate) close_timeout: Duration,
    /// What we offer when accepting. With none, there is no SASL layer.
    pub(crate) sasl_mechanisms: Vec<&'static str>,
    /// Whether a client may go straight to the AMQP header.
    pub(crate) sasl_optional: bool,
    /// Whether a link takes the place of an older one of its name (§2.6.1).
    pub(crate) steals: fn(&Attach) -> bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_frame_size: 128 * 1024,
            channel_max: 4095,
            handle_max: 4095,
            max_links: 8192,
            incoming_window: 2048,
            // Azure's Python client reads only now and then, and needs at least this.
            idle_timeout: Some(Duration::from_secs(120)),
            handshake_timeout: Duration::from_secs(30),
            open_timeout: Duration::from_secs(30 * 60),
            close_timeout: Duration::from_secs(5),
            sasl_mechanisms: vec!["ANONYMOUS"],
            sasl_optional: false,
            steals: |_| true,
        }
    }
}
