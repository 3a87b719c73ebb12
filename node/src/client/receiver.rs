//! Receives messages a little ahead of the caller, and accepts each only when told to.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::time::Instant;

use amqp10_codec::{Attach, DeliveryStateRef, Role, SenderSettleMode, Source, Target, Value};
use amqp10_router::Address;

use super::socket::Socket;
use super::{ClientError, Remote, Start};
use crate::dialect::START_FILTER;
use crate::protocol::{DeliveryId, Event, IncomingTransfer, LinkId, Settings};

/// The most messages that are asked for and not yet accepted.
const PREFETCH: u32 = 256;

/// The session window, in frames. It is withheld while `HELD_BYTES_LIMIT` bytes await acceptance.
const WINDOW: u32 = 256;
const HELD_BYTES_LIMIT: usize = 16 << 20;

const SELECTOR_KEY: &str = "jms-selector";
const SELECTOR_DESCRIPTOR: &str = "apache.org:selector-filter:string";

/// Which of an address's messages are wanted.
pub(crate) struct Selection {
    /// Credit is never granted for more messages than this.
    pub(crate) limit: Option<u64>,
    pub(crate) start: Option<Start>,
    pub(crate) selector: Option<String>,
}

pub(crate) struct Receiver {
    socket: Socket,
    link: LinkId,
    inbox: Inbox,
    /// When a part of a message last arrived, or a message was last accepted.
    last_active: Instant,
}

/// A whole message, still encoded.
pub(crate) struct Received {
    pub(crate) id: DeliveryId,
    pub(crate) message: Vec<u8>,
}

#[derive(Default)]
struct Inbox {
    /// How many more messages may be started.
    wanted: u64,
    arriving: Vec<u8>,
    ready: VecDeque<Received>,
    /// What has arrived whole and is not yet accepted.
    held: HashMap<DeliveryId, Held>,
    held_bytes: usize,
}

struct Held {
    size: usize,
    is_settled: bool,
}

impl Receiver {
    pub(crate) async fn attach(
        remote: &Remote,
        address: &str,
        selection: Selection,
    ) -> Result<Self, ClientError> {
        let Selection { limit, start, selector } = selection;
        let mut source = Source::new(address);
        let mut needed = Vec::new();
        if let Some(start) = start {
            source.filter.insert(START_FILTER, start.into_filter());
            let is_group = Address::parse(address).group().is_some();
            let error = if is_group { ClientError::NotNewGroup } else { ClientError::NotStream };
            needed.push((START_FILTER, error(address.to_owned())));
        }
        if let Some(selector) = selector {
            source
                .filter
                .insert(SELECTOR_KEY, Value::described(Value::symbol(SELECTOR_DESCRIPTOR), selector));
            needed.push((SELECTOR_KEY, ClientError::SelectorIgnored(address.to_owned())));
        }
        let attach = Attach {
            role: Role::Receiver,
            snd_settle_mode: SenderSettleMode::Unsettled,
            source: Some(source),
            target: Some(Target::default().into()),
            ..Attach::default()
        };
        let settings = Settings { incoming_window: WINDOW, ..Settings::default() };
        let (mut socket, link, answer) = Socket::attach(remote, settings, attach).await?;
        // The answer names the filters that are in force (messaging 3.5.3). Without one, the link would
        // consume what it was meant to replay or to leave.
        let in_force = answer.source.map(|source| source.filter).unwrap_or_default();
        if let Some((_, error)) = needed.into_iter().find(|(key, _)| !in_force.contains_key(key)) {
            socket.close().await.ok();
            return Err(error);
        }
        let inbox = Inbox { wanted: limit.unwrap_or(u64::MAX), ..Inbox::default() };
        Ok(Self { socket, link, inbox, last_active: Instant::now() })
    }

    /// Since when nothing has arrived. `None` while a message awaits acceptance, since that may be
    /// what holds up the next.
    pub(crate) fn idle_since(&self) -> Option<Instant> {
        self.inbox.held.is_empty().then_some(self.last_active)
    }

    /// The next message. It keeps the connection going while it waits, and is safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<Received, ClientError> {
        loop {
            // Once the link is gone nothing can be accepted, so nothing more is handed out.
            self.socket.check()?;
            if let Some(received) = self.inbox.ready.pop_front() {
                return Ok(received);
            }
            self.ask_for_more();
            self.socket
                .exchange(|_, event| {
                    if let Event::Transfer(transfer) = event {
                        self.inbox.add(&transfer);
                        self.last_active = Instant::now();
                    }
                })
                .await;
        }
    }

    pub(crate) fn accept(&mut self, id: DeliveryId) {
        let Some(held) = self.inbox.held.remove(&id) else { return };
        self.inbox.held_bytes -= held.size;
        self.last_active = Instant::now();
        if !held.is_settled {
            self.socket.connection.settle_incoming(self.link, id, DeliveryStateRef::Accepted, true);
        }
    }

    /// Releases what was not accepted, and closes the connection. Success means that the peer has
    /// taken note of every acceptance.
    pub(crate) async fn close(mut self) -> Result<(), ClientError> {
        for (&id, _) in self.inbox.held.iter().filter(|(_, held)| !held.is_settled) {
            self.socket.connection.settle_incoming(self.link, id, DeliveryStateRef::Released, true);
        }
        self.socket.close().await
    }

    fn ask_for_more(&mut self) {
        let connection = &mut self.socket.connection;
        connection.set_incoming_window(if self.inbox.held_bytes < HELD_BYTES_LIMIT { WINDOW } else { 0 });
        let room =
            u64::from(PREFETCH).saturating_sub(self.inbox.held.len() as u64).min(self.inbox.wanted) as u32;
        let credit = connection.credit(self.link);
        if room > credit && credit <= room / 2 {
            connection.grant_credit(self.link, room);
        }
    }
}

impl Inbox {
    fn add(&mut self, transfer: &IncomingTransfer<'_>) {
        self.wanted = self.wanted.saturating_sub(transfer.first.into());
        self.arriving.extend_from_slice(transfer.payload);
        if transfer.aborted {
            self.wanted = self.wanted.saturating_add(1);
            self.arriving.clear();
        } else if !transfer.more {
            let message = mem::take(&mut self.arriving);
            self.held_bytes += message.len();
            self.held.insert(transfer.id, Held { size: message.len(), is_settled: transfer.settled });
            self.ready.push_back(Received { id: transfer.id, message });
        }
    }
}
