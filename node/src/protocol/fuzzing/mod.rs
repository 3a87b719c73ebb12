//! Lets `tests/fuzz` drive a [`Connection`], and panics when that breaks a promise to the layer above.

mod commands;
mod events;

use std::time::{Duration, Instant};

use amqp10_codec::{Frame, Open};

pub use self::commands::Command;
use super::frame_text::{Direction, describe};
use super::{Connection, Credential, DeliveryId, LinkId, Login, SessionId, Settings};

/// How an [`Endpoint`] starts.
#[derive(Clone, Copy)]
pub struct Setup {
    /// It is the client.
    pub dials: bool,
    /// It offers, or logs in with, PLAIN.
    pub has_sasl: bool,
    /// Its limits are low enough for a short input to reach them.
    pub is_tight: bool,
}

/// A connection, and a small application on top of it.
pub struct Endpoint {
    connection: Connection,
    now: Instant,
    unread: Vec<u8>,
    sessions: Vec<SessionId>,
    /// Those that have been reported or asked for, and have not ended.
    links: Vec<KnownLink>,
    deliveries_started: u64,
    is_closed: bool,
}

struct KnownLink {
    id: LinkId,
    /// The delivery that has more frames to come.
    arriving: Option<DeliveryId>,
    received: Vec<DeliveryId>,
    /// Sent unsettled, and with no outcome yet.
    undecided: Vec<(DeliveryId, u64)>,
    /// Sent, and perhaps still waiting for us to settle.
    sent: Vec<DeliveryId>,
    /// The delivery that we have sent only a part of.
    leaving: Option<DeliveryId>,
}

impl KnownLink {
    fn new(id: LinkId) -> Self {
        Self {
            id,
            arriving: None,
            received: Vec::new(),
            undecided: Vec::new(),
            sent: Vec::new(),
            leaving: None,
        }
    }
}

impl Endpoint {
    /// Its clock starts at `now`, and moves only on [`Command::Wait`].
    pub fn new(setup: Setup, now: Instant) -> Self {
        let mut settings = Settings {
            sasl_mechanisms: vec!["PLAIN"],
            sasl_optional: !setup.has_sasl,
            ..Settings::default()
        };
        if setup.is_tight {
            settings = Settings {
                max_frame_size: 512,
                channel_max: 1,
                handle_max: 2,
                max_links: 3,
                incoming_window: 2,
                idle_timeout: Some(Duration::from_secs(1)),
                steals: |attach| attach.handle != 1,
                ..settings
            };
        }
        let connection = if setup.dials {
            let credential = Credential { mechanism: "PLAIN".into(), initial_response: b"\0a\0b".into() };
            let login = Login { open: Open::new("fuzz"), credential: setup.has_sasl.then_some(credential) };
            Connection::dial(settings, login, now)
        } else {
            Connection::accept(settings, now)
        };
        Self {
            connection,
            now,
            unread: Vec::new(),
            sessions: Vec::new(),
            links: Vec::new(),
            deliveries_started: 0,
            is_closed: false,
        }
    }

    /// Takes more of the peer's bytes. `whim` chooses among the answers to each event; 0 is the obliging one.
    pub fn feed(&mut self, bytes: &[u8], whim: u8) {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let mut input = &unread[..];
        while let Some(event) = self.connection.next_event(&mut input, self.now) {
            self.handle(event, whim);
        }
        self.unread = input.to_vec();
    }

    /// What it has written since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(self.connection.output_mut())
    }

    /// The largest frame that it may write now.
    pub fn peer_max_frame_size(&self) -> u32 {
        self.connection.peer_max_frame_size()
    }

    /// Ends the input.
    pub fn hang_up(&mut self) {
        self.connection.handle_eof();
        self.feed(&[], 0);
        assert!(self.is_closed && self.connection.is_finished(), "the connection outlives its transport");
    }

    /// A peer's frame, as the frame trace would log it.
    pub fn describe(frame: &Frame<'_>) -> String {
        describe(Direction::In, frame)
    }
}
