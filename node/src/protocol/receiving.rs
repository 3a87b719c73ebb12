//! Incoming deliveries: credit, transfer frames and our dispositions.
//!
//! Frames are handed up one by one and never reassembled. Nothing is remembered about a delivery
//! after its last frame.

use amqp10_codec::{DeliveryStateRef, Role, Transfer};

use super::link::{Direction, Link, OurEnd};
use super::session::SessionLife;
use super::{Connection, DeliveryId, Event, IncomingTransfer, LinkId, SessionId, Violation};

#[derive(Default)]
pub(super) struct Receiver {
    /// The deliveries that we still admit. After a grant is lowered this stays above the link's
    /// credit, since the peer may have spent the old grant already.
    admitted: u32,
    max_message_size: Option<u64>,
    arriving: Option<Arriving>,
    /// The sender is to give back the credit that it cannot use now.
    pub(super) drains: bool,
}

#[derive(Clone, Copy)]
struct Arriving {
    id: DeliveryId,
    format: u32,
    settled: bool,
    size: u64,
}

impl Receiver {
    pub(super) fn limit_message_size(&mut self, max: Option<u64>) {
        self.max_message_size = max.filter(|&max| max != 0);
    }

    pub(super) fn give_back(&mut self, credit: u32) {
        self.admitted = self.admitted.saturating_sub(credit);
    }
}

impl Connection {
    /// Sets a receiving link's credit. It is a level, not an increment. On a link that is not yet
    /// attached at both ends, the `flow` goes out once it is.
    pub(crate) fn grant_credit(&mut self, id: LinkId, credit: u32) {
        self.set_credit(id, credit, false);
    }

    /// The same. With `drain`, the sender gives back what it cannot use now, which shows as a `Flow`.
    pub(crate) fn set_credit(&mut self, id: LinkId, credit: u32, drain: bool) {
        let Some(link) = self.links.get_mut(id) else { return };
        let Direction::Receiving(receiver) = &mut link.direction else { return };
        receiver.drains = drain;
        receiver.admitted = receiver.admitted.max(credit);
        link.credit = credit;
        link.owes_flow = true;
        self.send_owed_flow(id);
    }

    /// Tells the peer the state of a delivery that it sent unsettled. Consecutive deliveries with
    /// an equal state share one frame. Does nothing once our `detach` or `end` is written.
    pub(crate) fn settle_incoming<'s>(
        &mut self,
        link: LinkId,
        id: DeliveryId,
        state: impl Into<DeliveryStateRef<'s>>,
        settled: bool,
    ) {
        if let Some(link) = self.links.get(link).filter(|link| link.ours == OurEnd::Attached)
            && let Some(session) = self.sessions.get(link.session)
        {
            self.output.dispose(session.channel, Role::Receiver, id, state.into(), settled);
        }
    }

    pub(super) fn handle_transfer<'a>(
        &mut self,
        session: SessionId,
        transfer: Transfer<'a>,
        payload: &'a [u8],
    ) -> Result<Option<Event<'a>>, Violation> {
        let Some(session) = self.sessions.get_mut(session) else { return Ok(None) };
        debug_assert_eq!(session.life, SessionLife::Live);
        session.count_incoming_frame(&mut self.output, self.window_size)?;
        let id = session.link_at(transfer.handle)?;
        let discarded = match transfer.state {
            Some(DeliveryStateRef::Transactional { txn_id, .. }) => Some(txn_id),
            _ => None,
        };
        let discarded = || Ok(discarded.map(|txn_id| Event::Discarded { txn_id }));
        let Some(link) = self.links.get_mut(id).filter(|link| link.ending.is_none()) else {
            return discarded();
        };
        match link.receive(id, transfer, payload) {
            Ok(transfer) => Ok(Some(Event::Transfer(transfer))),
            Err(violation) => {
                self.fail_link(id, violation);
                discarded()
            }
        }
    }
}

impl Link {
    fn receive<'a>(
        &mut self,
        link: LinkId,
        transfer: Transfer<'a>,
        payload: &'a [u8],
    ) -> Result<IncomingTransfer<'a>, Violation> {
        let handle = transfer.handle;
        let Direction::Receiving(receiver) = &mut self.direction else {
            return Err(Violation::TransferFromReceiver { handle });
        };
        let first = receiver.arriving.is_none();
        let mut delivery = match (receiver.arriving, transfer.delivery_id.map(DeliveryId)) {
            (Some(arriving), Some(found)) if found != arriving.id => {
                return Err(Violation::OverlappingDeliveries { unfinished: arriving.id, found });
            }
            (Some(arriving), _) => arriving,
            (None, None) => return Err(Violation::MissingDeliveryId { handle }),
            (None, Some(id)) => {
                if receiver.admitted == 0 || self.ours != OurEnd::Attached {
                    return Err(Violation::NoCredit { id });
                }
                receiver.admitted -= 1;
                self.credit = self.credit.saturating_sub(1);
                self.delivery_count.advance(1);
                Arriving { id, format: transfer.message_format.unwrap_or(0), settled: false, size: 0 }
            }
        };
        // §2.7.5: `aborted` outranks `more`, and voids the frame's payload.
        let (more, payload) = if transfer.aborted { (false, &[][..]) } else { (transfer.more, payload) };
        delivery.settled |= transfer.settled == Some(true);
        delivery.size = delivery.size.saturating_add(payload.len() as u64);
        if let Some(max) = receiver.max_message_size.filter(|&max| delivery.size > max) {
            let unsettled = (!delivery.settled).then_some(delivery.id);
            return Err(Violation::MessageTooLarge { size: delivery.size, max, unsettled });
        }
        receiver.arriving = more.then_some(delivery);
        Ok(IncomingTransfer {
            link,
            id: delivery.id,
            tag: transfer.delivery_tag.unwrap_or_default(),
            format: delivery.format,
            settled: delivery.settled,
            state: transfer.state,
            first,
            more,
            aborted: transfer.aborted,
            payload,
        })
    }
}
