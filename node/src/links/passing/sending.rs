//! Links whose deliveries come out of a switch.

use std::collections::HashMap;
use std::time::Instant;

use amqp10_codec::{DeliveryState, DeliveryStateRef, SenderSettleMode};
use fe2o3_amqp_types::definitions::AmqpError::ResourceLimitExceeded;

use super::receiving::{AGREED, not_in_transaction};
use super::{PATIENCE, Pass, is_route, note};
use crate::links::Links;
use crate::links::table::Job;
use crate::links::wire::Wire;
use crate::peer::{Farewell, Mode, NOBODY, Outlet, Part, Passage, Verdict};
use crate::protocol::{DeliveryId, Disposed, LinkId, NewDelivery, Token, error};

pub(in crate::links) struct Leaving {
    pub(in crate::links) pass: Pass,
    pub(in crate::links) outlet: Outlet,
    settle_mode: SenderSettleMode,
    /// What a settlement with no outcome means.
    pub(super) default_outcome: DeliveryState,
    unfinished: Option<Unfinished>,
    /// The deliveries that wait for the sender to settle, by its ids: ours, and the receiver's outcome.
    decided: HashMap<DeliveryId, (DeliveryId, DeliveryState)>,
    /// Deliveries begun, and parts of large ones taken. It makes the tags.
    progress: u64,
    /// The same, when the timer last rang.
    last_progress: u64,
}

/// A delivery whose last frame has not been written.
struct Unfinished {
    token: Token,
    is_settled: bool,
    /// The receiver has not waited for the end to give its outcome.
    is_decided: bool,
    bytes: Vec<u8>,
    offset: usize,
    is_last: bool,
}

/// Why a turn ended.
enum Wait {
    Output,
    /// For more of a large delivery.
    Sender,
    Switch,
}

fn sender_of(Token(inlet, id): Token) -> (u64, DeliveryId) {
    (inlet, DeliveryId::from_number(id as u32))
}

impl Leaving {
    pub(in crate::links) fn new(pass: Pass, outlet: Outlet, settle_mode: SenderSettleMode) -> Self {
        Self {
            pass,
            outlet,
            settle_mode,
            default_outcome: DeliveryState::Released,
            unfinished: None,
            decided: HashMap::new(),
            progress: 0,
            last_progress: 0,
        }
    }

    fn send(&mut self, link: LinkId, wire: &mut Wire) -> Wait {
        loop {
            let can_write = wire.room() > 0 && wire.connection.window(link) > 0;
            self.outlet.set_blocked(!can_write);
            if !can_write {
                return Wait::Output;
            }
            let Some(unfinished) = &mut self.unfinished else {
                if wire.connection.credit(link) > 0 && self.start(link, wire) {
                    continue;
                }
                return Wait::Switch;
            };
            if unfinished.offset == unfinished.bytes.len() && !unfinished.is_last {
                (unfinished.bytes, unfinished.is_last) = match self.outlet.take_part() {
                    None => return Wait::Sender,
                    Some(Part::More(bytes)) => (bytes, false),
                    Some(Part::Last(bytes)) => (bytes, true),
                    Some(Part::Aborted) => {
                        self.abort(link, wire, false);
                        continue;
                    }
                };
                (unfinished.offset, self.progress) = (0, self.progress + 1);
            }
            let rest = &unfinished.bytes[unfinished.offset..];
            let Some(sent) = wire.connection.continue_delivery(link, &[rest], unfinished.is_last) else {
                return Wait::Switch;
            };
            unfinished.offset += sent.taken;
            self.finish_if(sent.is_complete);
        }
    }

    /// Returns whether there was a delivery to start.
    fn start(&mut self, link: LinkId, wire: &mut Wire) -> bool {
        let (is_route, mode) = (is_route(&self.outlet.switch), self.settle_mode);
        let is_settled = |passage: &Passage| match mode {
            SenderSettleMode::Settled if !is_route => true,
            SenderSettleMode::Unsettled if !is_route => false,
            _ => passage.head.is_settled,
        };
        let Some(passage) = self.outlet.take(is_settled) else { return false };
        self.progress += 1;
        let (settled, own_tag) = (is_settled(&passage), u128::from(self.progress).to_be_bytes());
        let Passage { inlet, head, bytes, tail } = passage;
        let token = Token(if head.is_settled { NOBODY } else { inlet }, head.id.number().into());
        let tag = if (1..=32).contains(&head.tag.len()) { &head.tag[..] } else { &own_tag };
        let new = NewDelivery { tag, format: head.format, settled, state: None, token };
        wire.reserve();
        let sent = wire.connection.start_delivery(link, &new, &[&bytes], tail.is_none());
        let offset = sent.map_or(0, |sent| sent.taken);
        self.unfinished = Some(Unfinished {
            token,
            is_settled: settled,
            is_decided: false,
            bytes,
            offset,
            is_last: tail.is_none(),
        });
        self.finish_if(sent.is_some_and(|sent| sent.is_complete));
        true
    }

    /// A receiver that asked for settled deliveries accepts each by taking it.
    fn finish_if(&mut self, is_complete: bool) {
        if let Some(Unfinished { token, is_settled: true, .. }) = self.unfinished.take_if(|_| is_complete) {
            let (inlet, id) = sender_of(token);
            self.outlet.decide(
                inlet,
                Verdict { id, state: DeliveryState::Accepted, is_settled: true },
                false,
            );
        }
    }

    fn abort(&mut self, link: LinkId, wire: &mut Wire, tells_sender: bool) {
        let Some(unfinished) = self.unfinished.take() else { return };
        wire.connection.abort_delivery(link);
        self.outlet.abandon();
        if unfinished.is_decided {
            return;
        }
        let (inlet, id) = sender_of(unfinished.token);
        let verdict = Verdict { id, state: DeliveryState::Released, is_settled: true };
        self.outlet.decide(if tells_sender { inlet } else { NOBODY }, verdict, !unfinished.is_settled);
    }

    /// If nothing has moved since the last call: gives up on a slow sender, or says how to end the link.
    pub(super) fn end_stall(&mut self, link: LinkId, wire: &mut Wire) -> Option<Farewell> {
        if std::mem::replace(&mut self.last_progress, self.progress) != self.progress {
            return None;
        }
        let awaits_sender =
            self.unfinished.as_ref().is_some_and(|it| it.offset == it.bytes.len() && !it.is_last);
        if awaits_sender && self.outlet.switch.mode == Mode::Direct {
            self.abort(link, wire, true);
        }
        self.outlet.switch.ending()
    }

    /// Its link has ended.
    pub(in crate::links) fn leave(mut self, link: LinkId, wire: &Wire, farewell: Farewell, is_refused: bool) {
        if !is_route(&self.outlet.switch) {
            let cut_off = self.unfinished.take().filter(|it| it.is_settled).map(|it| it.token);
            for (inlet, id) in wire.connection.undecided(link).into_iter().chain(cut_off).map(sender_of) {
                self.outlet.lose(inlet, id);
            }
        }
        if is_refused {
            self.outlet.refusal = DeliveryState::Rejected { error: farewell.error.clone() };
        }
        self.outlet.farewell = farewell;
    }
}

impl Links {
    pub(super) fn serve_leaving(&mut self, link: LinkId, now: Instant) {
        let Some(Job::Leaving(leaving)) = self.table.get(link).map(|link| &mut link.job) else { return };
        let wire = &mut self.wire;
        for Verdict { id, state, .. } in leaving.outlet.take_confirmations() {
            if let Some((id, outcome)) = leaving.decided.remove(&id) {
                wire.connection.settle_outgoing(link, id, if state == AGREED { &outcome } else { &state });
            }
        }
        if leaving.outlet.is_dismissed() {
            let why = format!(
                "the receiver has held its sender up for {PATIENCE:?}, by taking nothing that it had asked for"
            );
            return wire.connection.detach(link, false, Some(error(ResourceLimitExceeded, why)));
        }
        leaving.outlet.set_credit(wire.connection.credit(link), wire.connection.is_draining(link));
        let wait = leaving.send(link, wire);
        let lull = leaving.outlet.lull().filter(|_| leaving.unfinished.is_none());
        if lull.as_ref().is_some_and(|lull| lull.is_drained) {
            wire.connection.finish_drain(link);
        }
        leaving.outlet.set_credit(wire.connection.credit(link), wire.connection.is_draining(link));
        let has_ended = leaving.outlet.switch.ending().is_some();
        match (lull.and_then(|lull| lull.ending), wait) {
            (Some((farewell, false)), _) => {
                return wire.connection.detach(link, farewell.is_closed, farewell.error);
            }
            (_, Wait::Output) => note(&mut self.passing.blocked, link),
            (_, Wait::Sender) => self.watch(link, now),
            (_, Wait::Switch) => {}
        }
        if has_ended {
            self.watch(link, now);
        }
    }

    /// Passes a receiver's outcome to the sender. Returns false if the link is not on a switch.
    pub(in crate::links) fn pass_outcome(
        &mut self,
        disposed: Disposed,
        state: Option<DeliveryStateRef<'_>>,
        settled: bool,
    ) -> bool {
        let Disposed { link, id: ours, token } = disposed;
        let Some(Job::Leaving(leaving)) = self.table.get(link).map(|link| &mut link.job) else {
            return false;
        };
        if matches!(state, Some(DeliveryStateRef::Transactional { .. })) {
            state
                .and_then(crate::links::TransactionId::of)
                .map(|id| self.transactions.doom(id, "a link on a switch was used in it"));
            self.end_link(link, not_in_transaction());
            return true;
        }
        let (inlet, id) = sender_of(token);
        let state = state.map_or_else(|| leaving.default_outcome.clone(), DeliveryStateRef::to_owned);
        leaving.unfinished.iter_mut().for_each(|it| it.is_decided |= it.token == token);
        let is_settled = settled || !is_route(&leaving.outlet.switch);
        if !is_settled {
            leaving.decided.insert(id, (ours, state.clone()));
        } else if !settled {
            self.wire.connection.settle_outgoing(link, ours, &state);
        }
        leaving.outlet.decide(inlet, Verdict { id, state, is_settled }, true);
        true
    }
}
