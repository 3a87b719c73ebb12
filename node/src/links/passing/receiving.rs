//! Links whose transfers go into a switch.

use std::time::Instant;

use amqp10_codec::{AmqpError, DeliveryState, DeliveryStateRef, MessageView};
use amqp10_router::{Charge, Refusal};
use fe2o3_amqp_types::definitions::AmqpError::{DecodeError, NotImplemented, ResourceLimitExceeded};

use super::{Pass, is_route, note};
use crate::dialect::azure::{BATCH_FORMAT, batch_members};
use crate::links::Links;
use crate::links::intake::Arrival;
use crate::links::table::Job;
use crate::links::transactions::TransactionId;
use crate::peer::{Head, Inlet, Part, Verdict};
use crate::protocol::{DeliveryId, IncomingTransfer, LinkId, SessionId, error};

/// A delivery is gathered up to this size before it goes on, so that a slow sender holds up no receiver.
const GATHERED_BYTES: usize = 256 << 10;

pub(in crate::links) struct Entering {
    pub(in crate::links) pass: Pass,
    pub(in crate::links) inlet: Inlet,
    arriving: Arriving,
    /// The receiver has given these an outcome, and waits for the sender to settle. Its outlet bounds them.
    decided: Vec<DeliveryId>,
}

/// The delivery that has more frames to come.
#[derive(Default)]
enum Arriving {
    #[default]
    None,
    Gathering(Head, Vec<u8>, Charge),
    Streaming,
    Refused(AmqpError),
}

impl Entering {
    pub(in crate::links) fn new(pass: Pass, inlet: Inlet) -> Self {
        Self { pass, inlet, arriving: Arriving::None, decided: Vec::new() }
    }
}

pub(super) fn not_in_transaction() -> AmqpError {
    error(
        NotImplemented,
        "a transaction cannot hold a message of a direct address, or of one that a peer serves",
    )
}

impl Links {
    fn entering(&mut self, link: LinkId) -> Option<&mut Entering> {
        match &mut self.table.get(link)?.job {
            Job::Entering(entering) => Some(entering),
            _ => None,
        }
    }

    pub(in crate::links) fn pass_transfer(&mut self, transfer: &IncomingTransfer<'_>) {
        let (link, transit) = (transfer.link, std::sync::Arc::clone(&self.shared.peers.transit));
        let Some(entering) = self.entering(link) else { return };
        let transaction = transfer.state.and_then(TransactionId::of);
        if transfer.first {
            entering.inlet.count_arrival();
            let tag = if is_route(&entering.inlet.switch) { transfer.tag.into() } else { Vec::new() };
            let head = Head { id: transfer.id, tag, format: transfer.format, is_settled: false };
            entering.arriving = Arriving::Gathering(head, Vec::new(), transit.charge(0));
        }
        let next = match std::mem::take(&mut entering.arriving) {
            Arriving::Streaming => {
                entering.inlet.push_part(match transfer.payload.to_vec() {
                    _ if transfer.aborted => Part::Aborted,
                    bytes if transfer.more => Part::More(bytes),
                    bytes => Part::Last(bytes),
                });
                Arriving::Streaming
            }
            _ if transfer.aborted => Arriving::None,
            Arriving::Gathering(..) if transaction.is_some() => Arriving::Refused(not_in_transaction()),
            Arriving::Gathering(head, mut bytes, mut charge) => {
                bytes.extend_from_slice(transfer.payload);
                if !transfer.more || bytes.len() >= GATHERED_BYTES {
                    self.pass_on(link, Head { is_settled: transfer.settled, ..head }, bytes, transfer.more)
                } else if transit.used() > 4 * transit.limit() {
                    Arriving::Refused(error(ResourceLimitExceeded, "too much is passing through the node"))
                } else {
                    charge.set(bytes.len());
                    Arriving::Gathering(head, bytes, charge)
                }
            }
            other @ (Arriving::None | Arriving::Refused(_)) => other,
        };
        self.passing.call(link);
        let Some(entering) = self.entering(link) else { return };
        let is_full = entering.inlet.is_full();
        match next {
            next if transfer.more => entering.arriving = next,
            Arriving::Refused(error) => {
                let (id, is_settled, dialect) = (transfer.id, transfer.settled, self.dialect);
                self.refuse(Arrival { link, id, is_settled, dialect, transaction }, error);
            }
            Arriving::None | Arriving::Gathering(..) | Arriving::Streaming => {}
        }
        if is_full {
            note(&mut self.passing.full, link);
        }
    }

    fn pass_on(&mut self, link: LinkId, head: Head, bytes: Vec<u8>, has_more: bool) -> Arriving {
        let is_a_clients = self.entering(link).is_some_and(|entering| entering.pass.path.is_some());
        let is_checked = is_a_clients && !self.guard.may_impersonate();
        if is_checked && let Err(error) = self.check_senders(&bytes, head.format, has_more) {
            return Arriving::Refused(error);
        }
        if self.neighbour().is_some()
            && let Ok(message) = MessageView::parse_head(&bytes)
        {
            self.learn_way_back(&message);
        }
        let Some(entering) = self.entering(link) else { return Arriving::None };
        entering.inlet.push(head, bytes, has_more);
        Arriving::Streaming
    }

    /// The `user-id` is all that is read of a message, and only where that has to be true.
    fn check_senders(&self, bytes: &[u8], format: u32, has_more: bool) -> Result<(), AmqpError> {
        let malformed = |cause: amqp10_codec::DecodeError| error(DecodeError, cause.to_string());
        let check = |bytes, has_more| {
            let message = if has_more { MessageView::parse_head(bytes) } else { MessageView::parse(bytes) };
            self.guard
                .check_sender(&message.map_err(malformed)?)
                .map_err(|it: Refusal| self.dialect.refusal(it))
        };
        match format {
            0 => check(bytes, has_more),
            BATCH_FORMAT if !has_more => batch_members(&MessageView::parse(bytes).map_err(malformed)?)
                .try_for_each(|member| check(member?, false)),
            _ => Err(error(
                NotImplemented,
                format!("only a batch of under {GATHERED_BYTES} bytes, or a plain message, can pass"),
            )),
        }
    }

    pub(super) fn serve_entering(&mut self, link: LinkId, now: Instant) {
        let Some(Job::Entering(entering)) = self.table.get(link).map(|link| &mut link.job) else { return };
        let connection = &mut self.wire.connection;
        // Read first: every verdict that came before the end is then passed on.
        let ending = entering.inlet.switch.ending();
        for Verdict { id, state, is_settled } in entering.inlet.take_verdicts() {
            connection.settle_incoming(link, id, &state, is_settled);
            entering.decided.extend((!is_settled).then_some(id));
        }
        if let Some(farewell) = ending {
            return connection.detach(link, farewell.is_closed, farewell.error);
        }
        let is_arriving = matches!(entering.arriving, Arriving::Gathering(..));
        if let Some((credit, drain)) = entering.inlet.review_credit(connection.credit(link), is_arriving) {
            connection.set_credit(link, credit, drain);
        }
        if entering.inlet.has_backlog() {
            self.watch(link, now);
        }
    }

    /// The sender of a route has settled, as a receiver in mode `second` waits for it to.
    pub(in crate::links) fn handle_confirmed(
        &mut self,
        session: SessionId,
        (first, last): (DeliveryId, DeliveryId),
        state: Option<DeliveryStateRef<'_>>,
    ) {
        for link in self.table.iter_mut() {
            let Job::Entering(entering) = &mut link.job else { continue };
            if entering.decided.is_empty() || self.wire.connection.session_of(link.id) != Some(session) {
                continue;
            }
            // With no state of its own, the sender agrees with the receiver's, which the outlet has kept.
            let state = state.map_or(AGREED, DeliveryStateRef::to_owned);
            for id in entering.decided.extract_if(.., |id| id.is_within(first, last)) {
                entering.inlet.confirm(Verdict { id, state: state.clone(), is_settled: true });
            }
        }
    }
}

/// It is no outcome, so no sender settles with it.
pub(super) const AGREED: DeliveryState = DeliveryState::Received { section_number: 0, section_offset: 0 };
