//! Outgoing deliveries: cutting them into frames, draining, and the peer's dispositions.
//!
//! No payload is held here. What the session window does not admit stays with the caller.

use amqp10_codec::{DeliveryState, DeliveryStateRef, Disposition, Role, Transfer};

use super::link::{Direction, OurEnd};
use super::output::Output;
use super::serial::Count;
use super::session::Session;
use super::unsettled::Progress;
use super::{Connection, DeliveryId, Disposed, Event, LinkId, SessionId, Token, Violation};

/// The most that a frame header and a `transfer` take, with a tag of 32 bytes and no state.
const TRANSFER_OVERHEAD: usize = 80;

/// What the first frame of a delivery says.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NewDelivery<'a> {
    /// At most 32 bytes, and unique among the link's unsettled deliveries.
    pub(crate) tag: &'a [u8],
    pub(crate) format: u32,
    pub(crate) settled: bool,
    pub(crate) state: Option<DeliveryStateRef<'a>>,
    pub(crate) token: Token,
}

/// How far a call got with a delivery.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Sent {
    pub(crate) id: DeliveryId,
    /// The payload bytes that this call wrote, counted from the start of its first part.
    pub(crate) taken: usize,
    /// Whether the last frame is written. If not, the link is busy until `continue_delivery`
    /// completes the delivery or `abort_delivery` withdraws it.
    pub(crate) is_complete: bool,
}

#[derive(Default)]
pub(super) struct Sender {
    drain: Drain,
    unfinished: Option<Unfinished>,
}

#[derive(Clone, Copy, Default, Eq, PartialEq)]
enum Drain {
    #[default]
    Off,
    Requested,
    Answered,
}

struct Unfinished {
    id: DeliveryId,
    settled: bool,
    /// §4.4.1: every frame has to name the transaction.
    state: Option<Box<DeliveryState>>,
    is_withdrawn: bool,
}

impl Sender {
    pub(super) fn set_drain(&mut self, drain: bool) {
        self.drain = if drain { Drain::Requested } else { Drain::Off };
    }

    pub(super) fn owes_abort(&self) -> bool {
        self.unfinished.as_ref().is_some_and(|delivery| delivery.is_withdrawn)
    }

    /// The `drain` field of the `flow` that is due now, if one is.
    pub(super) fn take_due_flow(&mut self, credit: u32, is_asked_for: bool) -> Option<bool> {
        // A client that pauses with an echo takes the answer to mean that nothing more will come.
        if self.unfinished.is_some() {
            return None;
        }
        match self.drain {
            // Some clients wait for this flow even when deliveries have used up the credit.
            Drain::Requested if credit == 0 => {
                self.drain = Drain::Answered;
                Some(true)
            }
            // The flow that ends the drain answers an echo too.
            Drain::Requested => None,
            Drain::Off | Drain::Answered => is_asked_for.then_some(self.drain == Drain::Answered),
        }
    }
}

impl Connection {
    /// The transfer frames that the peer admits on the link's session.
    pub(crate) fn window(&self, link: LinkId) -> u32 {
        let session = self.links.get(link).and_then(|link| self.sessions.get(link.session));
        session.map_or(0, |session| session.peer_window)
    }

    /// A payload of this size is sure to fit one frame, if the delivery has no state.
    pub(crate) fn max_payload_per_frame(&self) -> usize {
        self.output.max_transfer_frame_size() - TRANSFER_OVERHEAD
    }

    /// Whether the peer waits for [`finish_drain`](Self::finish_drain). A drain whose credit is
    /// used up by deliveries finishes by itself.
    pub(crate) fn is_draining(&self, link: LinkId) -> bool {
        self.links.get(link).is_some_and(|link| {
            link.is_live()
                && matches!(&link.direction, Direction::Sending(sender) if sender.drain == Drain::Requested)
        })
    }

    /// Says that there is nothing more to send: uses up the credit, and tells the peer (§2.6.7).
    /// Does nothing unless the link is draining.
    pub(crate) fn finish_drain(&mut self, id: LinkId) {
        if self.is_draining(id)
            && let Some(link) = self.links.get_mut(id)
        {
            link.delivery_count.advance(link.credit);
            link.credit = 0;
            self.send_owed_flow(id);
        }
    }

    /// Starts a delivery whose payload begins with `parts`, and ends with them if `is_end`. It
    /// writes as many frames as the session window admits.
    ///
    /// `None`, with nothing written, if the link has no credit or no window, or is busy.
    pub(crate) fn start_delivery(
        &mut self,
        link_id: LinkId,
        delivery: &NewDelivery<'_>,
        parts: &[&[u8]],
        is_end: bool,
    ) -> Option<Sent> {
        let link = self.links.get_mut(link_id).filter(|link| link.is_live() && link.credit > 0)?;
        let session = self.sessions.get_mut(link.session).filter(|session| session.peer_window > 0)?;
        let Direction::Sending(sender @ Sender { unfinished: None, .. }) = &mut link.direction else {
            return None;
        };

        let NewDelivery { tag, format, settled, state, token } = *delivery;
        let id = if settled { session.unsettled.skip() } else { session.unsettled.push(link_id, token) };
        link.credit -= 1;
        link.delivery_count.advance(1);
        let transfer = Transfer {
            delivery_id: Some(id.0),
            delivery_tag: Some(tag),
            message_format: Some(format),
            ..continuation(link.handle, settled, state)
        };
        let (taken, is_complete) = session.write_frames(&mut self.output, transfer, parts, is_end);
        if !is_complete {
            sender.unfinished = Some(Unfinished {
                id,
                settled,
                state: state.map(|state| Box::new(state.to_owned())),
                is_withdrawn: false,
            });
        } else if link.credit == 0 {
            self.send_owed_flow(link_id);
        }
        Some(Sent { id, taken, is_complete })
    }

    /// Goes on with the link's unfinished delivery. `parts` start at the first byte not yet taken.
    ///
    /// `None` if there is no such delivery, as when the link has ended.
    pub(crate) fn continue_delivery(
        &mut self,
        link_id: LinkId,
        parts: &[&[u8]],
        is_end: bool,
    ) -> Option<Sent> {
        let link = self.links.get_mut(link_id).filter(|link| link.is_live())?;
        let session = self.sessions.get_mut(link.session)?;
        let Direction::Sending(sender) = &mut link.direction else { return None };
        let delivery = sender.unfinished.as_ref().filter(|delivery| !delivery.is_withdrawn)?;

        let id = delivery.id;
        if !is_end && parts.iter().all(|part| part.is_empty()) {
            return Some(Sent { id, taken: 0, is_complete: false });
        }
        let transfer =
            continuation(link.handle, delivery.settled, delivery.state.as_deref().map(DeliveryState::as_ref));
        let (taken, is_complete) = session.write_frames(&mut self.output, transfer, parts, is_end);
        if is_complete {
            sender.unfinished = None;
            self.send_owed_flow(link_id);
        }
        Some(Sent { id, taken, is_complete })
    }

    /// Withdraws the link's unfinished delivery, which also settles it. If the window is closed, the
    /// frame that says so goes out when it opens, and `credit` is zero until then.
    pub(crate) fn abort_delivery(&mut self, link_id: LinkId) {
        if let Some(link) = self.links.get_mut(link_id).filter(|link| link.is_live())
            && let Some(session) = self.sessions.get_mut(link.session)
            && let Direction::Sending(Sender { unfinished: Some(delivery), .. }) = &mut link.direction
            && !delivery.is_withdrawn
        {
            delivery.is_withdrawn = true;
            session.unsettled.settle(link_id, delivery.id);
            session.aborts_owed.push(link_id);
            let session_id = link.session;
            self.send_owed_aborts(session_id);
        }
    }

    /// Settles a delivery that we sent unsettled, as a receiver in mode `second` waits for us to.
    /// Consecutive deliveries with an equal state share one frame. Does nothing if it is settled
    /// already, or once our `detach` or `end` is written.
    pub(crate) fn settle_outgoing<'s>(
        &mut self,
        link_id: LinkId,
        id: DeliveryId,
        state: impl Into<DeliveryStateRef<'s>>,
    ) {
        if let Some(link) = self.links.get(link_id).filter(|link| link.ours == OurEnd::Attached)
            && let Some(session) = self.sessions.get_mut(link.session)
            && session.unsettled.settle(link_id, id)
        {
            self.output.dispose(session.channel, Role::Sender, id, state.into(), true);
        }
    }

    /// Keeps nothing more of a delivery that we sent unsettled, and does not tell the peer.
    pub(crate) fn forget_outgoing(&mut self, link: LinkId, id: DeliveryId) {
        if let Some(session) = self.links.get(link).and_then(|link| self.sessions.get_mut(link.session)) {
            session.unsettled.settle(link, id);
        }
    }

    /// Allows one delivery beyond the peer's grant, for a peer that is known to expect it.
    pub(crate) fn assume_credit(&mut self, link: LinkId) {
        self.links.get_mut(link).into_iter().for_each(|link| link.credit = link.credit.max(1));
    }

    /// Whether neither end has settled a delivery that we sent.
    pub(crate) fn is_unsettled(&self, link: LinkId, id: DeliveryId) -> bool {
        let session = self.links.get(link).and_then(|link| self.sessions.get(link.session));
        session.is_some_and(|session| session.unsettled.find(link, id).is_some())
    }

    /// The tokens of a link's deliveries that have had no outcome. They last until its `LinkEnded` is handled.
    pub(crate) fn undecided(&self, link: LinkId) -> Vec<Token> {
        let session = self.links.get(link).and_then(|link| self.sessions.get(link.session));
        session.map(|session| session.unsettled.undecided(link).collect()).unwrap_or_default()
    }

    /// The next delivery that the last `Disposition` event applies to, oldest first. Those not
    /// taken before the next call of `next_event` are forgotten.
    pub(crate) fn next_disposed(&mut self) -> Option<Disposed> {
        self.disposed.pop_front()
    }

    pub(super) fn send_owed_aborts(&mut self, session_id: SessionId) {
        while let Some(session) = self.sessions.get_mut(session_id).filter(|session| session.peer_window > 0)
            && let Some(link_id) = session.aborts_owed.pop()
        {
            if let Some(link) = self.links.get_mut(link_id).filter(|link| link.is_live())
                && let Direction::Sending(sender) = &mut link.direction
            {
                sender.unfinished = None;
                let transfer = Transfer { aborted: true, ..continuation(link.handle, true, None) };
                session.write_frames(&mut self.output, transfer, &[], true);
                self.send_owed_flow(link_id);
            }
        }
    }

    pub(super) fn handle_disposition<'a>(
        &mut self,
        session: SessionId,
        disposition: Disposition<'a>,
    ) -> Result<Option<Event<'a>>, Violation> {
        let (first, last) =
            (DeliveryId(disposition.first), DeliveryId(disposition.last.unwrap_or(disposition.first)));
        // A sender's disposition is about deliveries that we received, and we keep nothing of those.
        if disposition.role == Role::Sender {
            let state = disposition.state;
            return Ok(disposition.settled.then_some(Event::Confirmed { session, first, last, state }));
        }
        let Some(session) = self.sessions.get_mut(session) else { return Ok(None) };
        // Read forwards, a reversed range would cover every delivery but those that it names.
        if Count(last.0).lead_over(Count(first.0)).is_none() {
            return Err(Violation::BackwardRange { first, last });
        }
        let state = disposition.state.filter(|state| !matches!(state, DeliveryStateRef::Received { .. }));
        let settled = disposition.settled;
        let progress = match &state {
            _ if settled => Progress::Settled,
            None => return Ok(None),
            Some(DeliveryStateRef::Transactional { .. }) => Progress::AwaitingOutcome,
            Some(_) => Progress::Decided,
        };
        session.unsettled.advance(first, last, progress, |disposed| self.disposed.push_back(disposed));
        Ok((!self.disposed.is_empty()).then_some(Event::Disposition { state, settled }))
    }
}

/// The `transfer` of a frame after the first. It leaves out the delivery id, since Azure's Python
/// client takes any frame that has one for the first.
fn continuation(handle: u32, settled: bool, state: Option<DeliveryStateRef<'_>>) -> Transfer<'_> {
    Transfer { handle, settled: Some(settled), state, ..Transfer::default() }
}

impl Session {
    /// Returns the bytes taken from `parts`, and whether the delivery's last frame was written.
    fn write_frames(
        &mut self,
        output: &mut Output,
        mut transfer: Transfer<'_>,
        parts: &[&[u8]],
        is_end: bool,
    ) -> (usize, bool) {
        let total: usize = parts.iter().map(|part| part.len()).sum();
        let mut taken = 0;
        while self.peer_window > 0 {
            transfer.more = !is_end;
            taken += output.transfer(self.channel, &mut transfer, parts, taken..total);
            self.peer_window -= 1;
            self.next_outgoing_id.advance(1);
            if taken == total {
                return (taken, is_end);
            }
            (transfer.delivery_id, transfer.delivery_tag, transfer.message_format) = (None, None, None);
        }
        (taken, false)
    }
}
