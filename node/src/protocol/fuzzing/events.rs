//! Checks each event against those before it, and answers it.

use amqp10_codec::{AmqpError, Attach, DeliveryStateRef, Open, SaslCode};

use super::{Endpoint, KnownLink};
use crate::protocol::{Disposed, Event, IncomingTransfer, LinkId};

const CREDIT: u32 = 3;

/// It is too long for the smallest frame.
pub(super) fn long_error() -> AmqpError {
    AmqpError::new("amqp:internal-error", "é".repeat(300))
}

impl Endpoint {
    pub(super) fn handle(&mut self, event: Event<'_>, whim: u8) {
        assert!(!self.is_closed, "{event:?} follows Closed");
        match event {
            Event::SaslInit(_) | Event::SaslResponse(_) => match whim % 4 {
                1 => self.connection.sasl_challenge(b"more".into()),
                2 => self.connection.sasl_outcome(SaslCode::Auth, None, self.now),
                _ => self.connection.sasl_outcome(SaslCode::Ok, None, self.now),
            },
            Event::Open(_) if whim % 4 == 1 => self.connection.close(Some(long_error())),
            Event::Open(_) => self.connection.open(Open::new("fuzz")),
            Event::Attach { link, attach } => self.answer_attach(link, *attach, whim),
            Event::Attached { link, .. } => {
                self.link(link);
                self.connection.grant_credit(link, CREDIT);
            }
            Event::Flow { link } => {
                self.link(link);
                if whim % 2 == 1 {
                    self.connection.finish_drain(link);
                }
            }
            Event::Transfer(transfer) => self.receive(&transfer, whim),
            Event::Disposition { state, settled } => self.note_outcomes(state, settled, whim),
            Event::LinkEnded { link, .. } => {
                self.check_undecided(link);
                if whim % 2 == 1 {
                    self.settle_received(link, DeliveryStateRef::Released, true);
                    self.connection.detach(link, true, Some(long_error()));
                }
                self.links.retain(|known| known.id != link);
            }
            Event::Closed { how } => {
                assert!(self.links.is_empty(), "a link had no LinkEnded before: {how}");
                self.is_closed = true;
            }
            Event::WindowOpened
            | Event::Discarded { .. }
            | Event::Confirmed { .. }
            | Event::SessionEnded { .. } => {}
        }
    }

    pub(super) fn link(&mut self, id: LinkId) -> &mut KnownLink {
        self.links.iter_mut().find(|link| link.id == id).expect("an event is for a link that has not ended")
    }

    fn answer_attach(&mut self, link: LinkId, attach: Attach, whim: u8) {
        assert!(self.links.iter().all(|known| known.id != link), "{link:?} is attached twice");
        self.links.push(KnownLink::new(link));
        self.sessions.extend(self.connection.session_of(link).filter(|it| !self.sessions.contains(it)));
        match whim % 4 {
            1 => self.connection.refuse_link(link, long_error()),
            2 => {} // A command may answer later.
            _ => {
                self.connection.accept_link(link, attach);
                self.connection.grant_credit(link, CREDIT);
            }
        }
    }

    fn receive(&mut self, transfer: &IncomingTransfer<'_>, whim: u8) {
        let link = self.link(transfer.link);
        assert_eq!(link.arriving, (!transfer.first).then_some(transfer.id), "{transfer:?}");
        assert!(!transfer.aborted || (!transfer.more && transfer.payload.is_empty()), "{transfer:?}");
        link.arriving = transfer.more.then_some(transfer.id);
        if !(transfer.more || transfer.aborted || transfer.settled) {
            link.received.push(transfer.id);
        }
        if whim.is_multiple_of(2) {
            self.settle_received(transfer.link, DeliveryStateRef::Accepted, true);
        }
    }

    pub(super) fn settle_received(&mut self, link: LinkId, state: DeliveryStateRef<'_>, settled: bool) {
        for id in std::mem::take(&mut self.link(link).received) {
            self.connection.settle_incoming(link, id, state, settled);
        }
    }

    fn note_outcomes(&mut self, state: Option<DeliveryStateRef<'_>>, settled: bool, whim: u8) {
        let is_final = settled || !matches!(state, Some(DeliveryStateRef::Transactional { .. }));
        while let Some(Disposed { link, id, token }) = self.connection.next_disposed() {
            let undecided = &mut self.link(link).undecided;
            let at = undecided.iter().position(|it| *it == (id, token.0));
            let at = at.expect("an outcome is for a delivery that was sent, and has had none");
            if is_final {
                undecided.remove(at);
                if whim.is_multiple_of(2) {
                    self.connection.settle_outgoing(link, id, DeliveryStateRef::Accepted);
                }
            }
        }
    }

    /// The layer above requeues these, so one that is missing would be a lost message.
    fn check_undecided(&mut self, link: LinkId) {
        let reported: Vec<_> = self.connection.undecided(link).iter().map(|token| token.0).collect();
        let expected: Vec<_> = self.link(link).undecided.iter().map(|(_, token)| *token).collect();
        assert_eq!(reported, expected, "the deliveries that have no outcome");
    }
}
