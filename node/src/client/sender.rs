//! Sends messages without waiting for each outcome, and fails unless every one is accepted.

use std::time::Duration;

use amqp10_codec::{Attach, DeliveryStateRef, Role, SenderSettleMode, Source, Target};
use tokio::time::timeout;

use super::socket::Socket;
use super::{ClientError, Remote};
use crate::protocol::{Connection, Event, LinkId, NewDelivery, Settings, Token};

/// Output beyond this is written before more is added.
const OUTPUT_LIMIT: usize = 128 * 1024;

/// A wait for credit that lasts this long is explained.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Sender {
    socket: Socket,
    link: LinkId,
    max_message_size: Option<u64>,
    /// How much of an unfinished message has been queued.
    queued_bytes: Option<usize>,
    tally: Tally,
    has_complained: bool,
}

#[derive(Default)]
struct Tally {
    sent: u64,
    answered: u64,
    accepted: u64,
    /// The first message that was not accepted, and what it was instead.
    refusal: Option<(u64, String)>,
}

impl Sender {
    pub(crate) async fn attach(remote: &Remote, address: &str) -> Result<Self, ClientError> {
        let outcomes =
            ["accepted", "rejected", "released", "modified"].map(|kind| format!("amqp:{kind}:list"));
        let attach = Attach {
            role: Role::Sender,
            snd_settle_mode: SenderSettleMode::Unsettled,
            source: Some(Source { outcomes: outcomes.into(), ..Source::default() }),
            target: Some(Target::new(address).into()),
            ..Attach::default()
        };
        let (socket, link, answer) = Socket::attach(remote, Settings::default(), attach).await?;
        let max_message_size = answer.max_message_size.filter(|&max| max != 0);
        Ok(Self {
            socket,
            link,
            max_message_size,
            queued_bytes: None,
            tally: Tally::default(),
            has_complained: false,
        })
    }

    /// The peer's limit on an encoded message, if it named one.
    pub(crate) fn max_message_size(&self) -> Option<u64> {
        self.max_message_size
    }

    /// How many messages have been accepted so far.
    pub(crate) fn accepted(&self) -> u64 {
        self.tally.accepted
    }

    /// Queues an encoded message or the next part of one, once there is credit and room for it. A message
    /// whose last part never comes is not stored.
    pub(crate) async fn send(&mut self, mut part: &[u8], is_last: bool) -> Result<(), ClientError> {
        let number = self.tally.sent + 1;
        let size = self.queued_bytes.unwrap_or(0) + part.len();
        if let Some(max) = self.max_message_size.filter(|&max| size as u64 > max) {
            return Err(ClientError::TooLarge { number, size, max });
        }
        let delivery =
            NewDelivery { tag: &number.to_be_bytes(), token: Token(number, 0), ..NewDelivery::default() };
        loop {
            self.check()?;
            let connection = &mut self.socket.connection;
            if connection.output_backlog() < OUTPUT_LIMIT {
                let piece = &part[..part.len().min(connection.max_payload_per_frame())];
                let is_end = is_last && piece.len() == part.len();
                let sent = match self.queued_bytes {
                    None => connection.start_delivery(self.link, &delivery, &[piece], is_end),
                    Some(_) => connection.continue_delivery(self.link, &[piece], is_end),
                };
                if let Some(sent) = sent {
                    if sent.is_complete {
                        (self.tally.sent, self.queued_bytes) = (number, None);
                        return Ok(());
                    }
                    *self.queued_bytes.get_or_insert(0) += sent.taken;
                    part = &part[sent.taken..];
                    if part.is_empty() && !is_last {
                        return Ok(());
                    }
                }
            }
            if timeout(PATIENCE, self.exchange()).await.is_err()
                && self.socket.connection.credit(self.link) == 0
                && !std::mem::replace(&mut self.has_complained, true)
            {
                eprintln!("waiting for credit; the node may be short of disk space");
            }
        }
    }

    /// Keeps the connection going while there is nothing to send. It returns only on a failure, and
    /// is safe to cancel.
    pub(crate) async fn idle(&mut self) -> ClientError {
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            self.exchange().await;
        }
    }

    /// Waits for the outcome of everything sent, and closes the connection.
    pub(crate) async fn finish(&mut self) -> Result<(), ClientError> {
        while self.tally.answered < self.tally.sent && self.socket.check().is_ok() {
            self.exchange().await;
        }
        let result = if self.tally.accepted == self.tally.sent { Ok(()) } else { self.check() };
        // The outcomes are the result, whatever becomes of the connection after them.
        self.socket.close().await.ok();
        result
    }

    fn check(&self) -> Result<(), ClientError> {
        match self.tally.refusal.clone() {
            Some((number, outcome)) => Err(ClientError::NotAccepted { number, outcome }),
            None => self.socket.check(),
        }
    }

    async fn exchange(&mut self) {
        self.socket.exchange(|connection, event| self.tally.count(connection, event)).await;
    }
}

impl Tally {
    fn count(&mut self, connection: &mut Connection, event: Event<'_>) {
        let Event::Disposition { state, settled } = event else { return };
        while let Some(disposed) = connection.next_disposed() {
            self.answered += 1;
            if state == Some(DeliveryStateRef::Accepted) {
                self.accepted += 1;
            } else {
                self.refusal.get_or_insert_with(|| (disposed.token.0, describe(state)));
            }
            if let Some(state) = state.filter(|_| !settled) {
                connection.settle_outgoing(disposed.link, disposed.id, state);
            }
        }
    }
}

fn describe(state: Option<DeliveryStateRef<'_>>) -> String {
    match state {
        Some(DeliveryStateRef::Rejected { error: Some(error) }) => format!("rejected: {}", error.to_owned()),
        Some(DeliveryStateRef::Rejected { error: None }) => "rejected".to_owned(),
        Some(DeliveryStateRef::Released | DeliveryStateRef::Modified { .. }) => {
            "handed back unstored".to_owned()
        }
        Some(other) => format!("answered with {other:?}"),
        None => "settled without an outcome".to_owned(),
    }
}
