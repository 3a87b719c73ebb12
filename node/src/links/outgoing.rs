//! Writing one delivery, over as many turns as the session window, the socket and the disk need.

use std::task::Waker;

use amqp10_router::{BodyReader, Delivery, Lock, Piece, Publisher, Timestamp};

use super::wire::Wire;
use crate::dialect::Terms;
use crate::protocol::{LinkId, NewDelivery, Token};

/// A delivery may overrun the output's room by this much, so that few are cut in two.
const SLACK: usize = 64 * 1024;

pub(super) fn lock_of(Token(sequence, serial): Token) -> Lock {
    Lock { sequence, serial: serial as u32 }
}

/// How far writing got.
pub(super) enum Progress {
    Done,
    /// The rest has to wait for the session window or the socket.
    Blocked,
    /// The link's waker is woken when there is more.
    Loading,
    /// The message was deleted under it, and the delivery is aborted.
    Aborted,
}

/// A delivery whose first frame has been written, and whose last has not.
pub(super) struct Unfinished {
    pub(super) delivery: Delivery,
    /// The time at which it was first encoded. Its header must come out the same each time.
    encoded_at: Timestamp,
    /// Bytes written of the message, and then of the body's current piece.
    offset: usize,
    is_in_body: bool,
    body: Option<BodyReader>,
}

pub(super) enum Start {
    Done,
    Begun(Box<Unfinished>),
    /// The link cannot start a delivery now.
    Blocked,
    /// It is over the link's max-message-size.
    TooLarge,
}

/// What is the same for the deliveries of one turn.
pub(super) struct Sending<'a> {
    pub(super) link: LinkId,
    /// Whose link it is.
    pub(super) client: &'a Publisher,
    pub(super) terms: Terms,
    pub(super) max_message_size: u64,
    /// Nothing is kept of a delivery, although it is sent unsettled.
    pub(super) forgets: bool,
    pub(super) now: Timestamp,
    pub(super) head: &'a mut Vec<u8>,
}

impl Sending<'_> {
    /// A `mark` takes the place of the usual tag.
    pub(super) fn start(&mut self, delivery: &Delivery, mark: Option<&[u8]>, wire: &mut Wire) -> Start {
        self.head.clear();
        let rest = self.terms.encode(delivery, self.now, self.head);
        let (inline, external) = (self.head.len() + rest.len(), delivery.external_size());
        let size = inline as u64 + external.unwrap_or(0);
        if size > self.max_message_size {
            return Start::TooLarge;
        }
        let Lock { sequence, serial } = delivery.lock();
        let tag = self.terms.tag(delivery.lock());
        let token = Token(sequence, serial.into());
        let new = NewDelivery {
            tag: mark.unwrap_or(&tag),
            settled: self.terms.is_presettled,
            token,
            ..NewDelivery::default()
        };

        let length = if inline <= SLACK { inline } else { inline.min(wire.room() + SLACK) };
        let parts = window(self.head, rest, 0, length);
        let sent =
            wire.connection.start_delivery(self.link, &new, &parts, length == inline && external.is_none());
        sent.filter(|_| self.forgets)
            .into_iter()
            .for_each(|sent| wire.connection.forget_outgoing(self.link, sent.id));
        match sent {
            None => Start::Blocked,
            Some(sent) if sent.is_complete => Start::Done,
            Some(sent) => Start::Begun(Box::new(Unfinished {
                delivery: delivery.clone(),
                encoded_at: self.now,
                offset: sent.taken,
                is_in_body: false,
                body: wire.host.read_body(delivery),
            })),
        }
    }

    pub(super) fn resume(&mut self, unfinished: &mut Unfinished, wire: &mut Wire, waker: &Waker) -> Progress {
        let Unfinished { delivery, encoded_at, offset, is_in_body, body } = unfinished;
        loop {
            if wire.room() == 0 || wire.connection.window(self.link) == 0 {
                body.iter_mut().for_each(BodyReader::pause);
                return Progress::Blocked;
            }
            self.head.clear();
            let (bytes, is_last) = match body.as_mut() {
                Some(body) if *is_in_body => match body.poll(waker) {
                    Piece::Ready(piece, is_last) => (piece, is_last),
                    Piece::Loading => return Progress::Loading,
                    Piece::Gone => {
                        wire.connection.abort_delivery(self.link);
                        return Progress::Aborted;
                    }
                },
                body => (self.terms.encode(delivery, *encoded_at, self.head), body.is_none()),
            };
            let left = self.head.len() + bytes.len() - *offset;
            let length = left.min(wire.room() + SLACK);
            let parts = window(self.head, bytes, *offset, length);
            match wire.connection.continue_delivery(self.link, &parts, is_last && length == left) {
                None => return Progress::Blocked,
                Some(sent) if sent.is_complete => return Progress::Done,
                Some(sent) if sent.taken < left || is_last => *offset += sent.taken,
                Some(_) => {
                    body.iter_mut().filter(|_| *is_in_body).for_each(BodyReader::advance);
                    (*offset, *is_in_body) = (0, true);
                }
            }
        }
    }
}

/// `length` bytes from `offset` of `head` followed by `rest`.
fn window<'a>(head: &'a [u8], rest: &'a [u8], offset: usize, length: usize) -> [&'a [u8]; 2] {
    let (split, end) = (head.len(), offset + length);
    [&head[offset.min(split)..end.min(split)], &rest[offset.max(split) - split..end.max(split) - split]]
}
