//! What the application does of its own accord.

use std::time::Duration;

use amqp10_codec::{Attach, DeliveryState, DeliveryStateRef, Role, Source, Target};

use super::events::long_error;
use super::{Endpoint, KnownLink};
use crate::protocol::{LinkId, NewDelivery, Token};

/// Each goes with the number of a link or session, and an amount whose low bits choose among variants.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each is named for the method of the connection that it calls")]
pub enum Command {
    Begin,
    Attach,
    Accept,
    Credit,
    Send,
    Abort,
    FinishDrain,
    SettleIncoming,
    SettleOutgoing,
    Window,
    Detach,
    Close,
    Wait,
}

impl Command {
    /// In the order of their numbers.
    pub const ALL: [Self; 13] = [
        Self::Begin,
        Self::Attach,
        Self::Accept,
        Self::Credit,
        Self::Send,
        Self::Abort,
        Self::FinishDrain,
        Self::SettleIncoming,
        Self::SettleOutgoing,
        Self::Window,
        Self::Detach,
        Self::Close,
        Self::Wait,
    ];
}

fn pick<T>(items: &[T], number: u8) -> Option<&T> {
    items.get(usize::from(number) % items.len().max(1))
}

impl Endpoint {
    /// Gives a command, and handles the events that follow.
    pub fn command(&mut self, command: Command, number: u8, amount: u8, whim: u8) {
        let is_odd = amount % 2 == 1;
        match (command, pick(&self.links, number).map(|link| link.id)) {
            (Command::Begin, _) => self.sessions.extend(self.connection.begin()),
            (Command::Attach, _) => self.attach(number, amount),
            (Command::Window, _) => self.connection.set_incoming_window(amount.into()),
            (Command::Close, _) => self.connection.close(is_odd.then(long_error)),
            (Command::Wait, _) => {
                self.now += Duration::from_secs(amount.into());
                self.connection.handle_deadline(self.now);
            }
            (_, None) => {}
            (Command::Accept, Some(link)) => {
                let answer = Attach { max_message_size: Some(amount.into()), ..Attach::default() };
                self.connection.accept_link(link, answer);
            }
            (Command::Credit, Some(link)) => self.connection.set_credit(link, (amount / 2).into(), is_odd),
            (Command::Send, Some(link)) => self.send(link, amount),
            (Command::Abort, Some(link)) => {
                self.connection.abort_delivery(link);
                let known = self.link(link);
                let aborted = known.leaving.take();
                known.undecided.retain(|(id, _)| Some(*id) != aborted);
            }
            (Command::FinishDrain, Some(link)) => self.connection.finish_drain(link),
            (Command::SettleIncoming, Some(link)) => {
                self.settle_received(
                    link,
                    DeliveryState::Rejected { error: Some(long_error()) }.as_ref(),
                    is_odd,
                );
            }
            (Command::SettleOutgoing, Some(link)) => {
                let known = self.link(link);
                if let Some(&id) = pick(&known.sent, amount) {
                    known.undecided.retain(|(other, _)| *other != id);
                    self.connection.settle_outgoing(link, id, DeliveryStateRef::Released);
                }
            }
            (Command::Detach, Some(link)) => {
                self.connection.detach(link, is_odd, (amount > 1).then(long_error))
            }
        }
        self.feed(&[], whim);
    }

    fn attach(&mut self, session: u8, amount: u8) {
        let Some(&session) = pick(&self.sessions, session) else { return };
        let role = if amount % 2 == 1 { Role::Receiver } else { Role::Sender };
        let attach = Attach {
            source: Some(Source::new("q")),
            target: Some(Target::new("q").into()),
            ..Attach::new("n".repeat(usize::from(amount / 2)), 0, role)
        };
        self.links.extend(self.connection.attach(session, attach).map(KnownLink::new));
    }

    /// Goes on with the link's unfinished delivery, or starts one.
    fn send(&mut self, link: LinkId, amount: u8) {
        let (settled, is_end) = (amount & 1 != 0, amount & 2 == 0);
        let part = &[0; 1024][..usize::from(amount / 4) * 16];
        if let Some(sent) = self.connection.continue_delivery(link, &[part, part], is_end) {
            self.link(link).leaving = (!sent.is_complete).then_some(sent.id);
            return;
        }
        let token = self.deliveries_started;
        let tag = &token.to_be_bytes();
        let delivery = NewDelivery { tag, settled, token: Token(token, 0), ..NewDelivery::default() };
        let Some(sent) = self.connection.start_delivery(link, &delivery, &[part, part], is_end) else {
            return;
        };
        assert_eq!(sent.is_complete, is_end && sent.taken == 2 * part.len());
        self.deliveries_started += 1;
        let known = self.link(link);
        known.leaving = (!sent.is_complete).then_some(sent.id);
        if !settled {
            known.undecided.push((sent.id, token));
            known.sent.push(sent.id);
        }
    }
}
