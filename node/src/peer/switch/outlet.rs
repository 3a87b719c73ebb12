//! A receiver's end of a switch.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use amqp10_codec::DeliveryState;

use super::{Farewell, MOST_OUTSTANDING, Mode, OutletState, Part, Passage, State, Switch, Verdict, in_doubt};
use crate::protocol::DeliveryId;

/// In place of an inlet, for a delivery whose sender awaits no outcome.
pub(crate) const NOBODY: u64 = 0;

/// Dropping it gives its queue to other receivers or back to the senders, and ends a route or detour.
pub(crate) struct Outlet {
    pub(crate) switch: Arc<Switch>,
    key: u64,
    /// The inlet and the tail of the large delivery that it is sending.
    tail: Option<(u64, u64)>,
    is_blocked: bool,
    pub(crate) farewell: Farewell,
    /// What becomes of deliveries that no receiver is left for.
    pub(crate) refusal: DeliveryState,
}

/// What is left to know once an outlet has nothing to send.
pub(crate) struct Lull {
    /// Nothing that the receiver's credit could bring is on its way.
    pub(crate) is_drained: bool,
    /// The sender has gone, and whether it left something that waits for credit.
    pub(crate) ending: Option<(Farewell, bool)>,
}

impl Outlet {
    pub(crate) fn new(switch: &Arc<Switch>, waker: Waker) -> Self {
        let mut state = switch.state.lock();
        let key = state.new_key();
        state.outlets.push_back(OutletState {
            key,
            waker,
            credit: 0,
            drains: false,
            queue: VecDeque::new(),
            sending: None,
            is_blocked: false,
            outstanding: 0,
            confirmations: Vec::new(),
            is_dismissed: false,
        });
        let (farewell, refusal) = (Farewell::default(), DeliveryState::Released);
        Self { switch: Arc::clone(switch), key, tail: None, is_blocked: false, farewell, refusal }
    }

    /// Tells the senders what its link has now.
    pub(crate) fn set_credit(&self, credit: u32, drains: bool) {
        let state = &mut *self.switch.state.lock();
        let Some(outlet) = state.outlet(self.key).filter(|it| (it.credit, it.drains) != (credit, drains))
        else {
            return;
        };
        let has_turned = std::mem::replace(&mut outlet.drains, drains) != drains;
        outlet.credit = credit;
        let excess = outlet.queue.split_off(outlet.queue.len().min(credit as usize));
        state.requeue(excess);
        state.is_drained &= drains;
        state.dispatch();
        if has_turned && self.switch.mode == Mode::Route { state.wake_all() } else { state.review_credit() }
    }

    /// While its link cannot be written to, a direct address's deliveries are left for other receivers.
    pub(crate) fn set_blocked(&mut self, is_blocked: bool) {
        if self.switch.mode != Mode::Direct
            || std::mem::replace(&mut self.is_blocked, is_blocked) == is_blocked
        {
            return;
        }
        let mut state = self.switch.state.lock();
        let Some(outlet) = state.outlet(self.key) else { return };
        outlet.is_blocked = is_blocked;
        let queue = std::mem::take(&mut outlet.queue);
        state.requeue(queue);
        state.dispatch();
    }

    /// The next delivery, which its link must be able to start. Unless it is `settled`, it awaits [`Self::decide`].
    pub(crate) fn take(&mut self, is_settled: impl Fn(&Passage) -> bool) -> Option<Passage> {
        let mut state = self.switch.state.lock();
        let outlet = state.outlet(self.key)?;
        let passage = outlet.queue.pop_front()?;
        outlet.sending = passage.tail.map(|_| passage.inlet);
        outlet.credit = outlet.credit.saturating_sub(1);
        outlet.outstanding += u32::from(!is_settled(&passage));
        state.traffic.passed += 1;
        state.let_go(passage.inlet, passage.bytes.len());
        self.tail = passage.tail.map(|tail| (passage.inlet, tail));
        Some(passage)
    }

    /// More of the last delivery. With none, it is woken when there is.
    pub(crate) fn take_part(&mut self) -> Option<Part> {
        let ((inlet, key), mut state) = (self.tail?, self.switch.state.lock());
        let part = state.tails.get_mut(&key)?.pop_front()?;
        state.let_go(inlet, part.len());
        if !matches!(part, Part::More(_)) {
            drop(state);
            self.abandon();
        }
        Some(part)
    }

    /// Takes no more of the last delivery.
    pub(crate) fn abandon(&mut self) {
        if let Some((inlet, key)) = self.tail.take() {
            let mut state = self.switch.state.lock();
            state.drop_tail(inlet, Some(key));
            state.outlet(self.key).into_iter().for_each(|outlet| outlet.sending = None);
        }
    }

    /// Tells a sender what became of a delivery. One that the receiver got unsettled is `outstanding`.
    pub(crate) fn decide(&self, inlet: u64, verdict: Verdict, was_outstanding: bool) {
        let mut state = self.switch.state.lock();
        if was_outstanding && verdict.is_settled {
            state.count_settled(self.key, 1);
        }
        state.tell(inlet, verdict);
    }

    /// Says of a delivery that the receiver may or may not have acted on it.
    pub(crate) fn lose(&self, inlet: u64, id: DeliveryId) {
        let mut state = self.switch.state.lock();
        if inlet == NOBODY {
            state.traffic.dropped += 1;
        } else {
            state.traffic.returned += 1;
            state.tell(inlet, Verdict { id, state: in_doubt(), is_settled: true });
        }
    }

    /// The sender's settlements of deliveries that the receiver has decided, by the sender's ids.
    pub(crate) fn take_confirmations(&self) -> Vec<Verdict> {
        let mut state = self.switch.state.lock();
        let Some(outlet) = state.outlet(self.key) else { return Vec::new() };
        let confirmations = std::mem::take(&mut outlet.confirmations);
        if !confirmations.is_empty() {
            state.count_settled(self.key, confirmations.len() as u32);
        }
        confirmations
    }

    pub(crate) fn is_dismissed(&self) -> bool {
        self.switch.state.lock().outlet(self.key).is_some_and(|outlet| outlet.is_dismissed)
    }

    /// `None` while it has something to send.
    pub(crate) fn lull(&self) -> Option<Lull> {
        let mut state = self.switch.state.lock();
        let is_owed_more = self.is_blocked && !state.waiting.is_empty();
        state.outlet(self.key).filter(|outlet| outlet.queue.is_empty() && !is_owed_more)?;
        Some(Lull {
            is_drained: self.switch.mode != Mode::Route || state.is_drained,
            ending: state.ending.clone().map(|farewell| (farewell, !state.waiting.is_empty())),
        })
    }
}

impl State {
    fn count_settled(&mut self, key: u64, count: u32) {
        let Some(outlet) = self.outlet(key) else { return };
        let was_limited = outlet.outstanding.saturating_add(outlet.credit) > MOST_OUTSTANDING;
        outlet.outstanding = outlet.outstanding.saturating_sub(count);
        if was_limited {
            self.dispatch();
            self.review_credit();
        }
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.abandon();
        let mut state = self.switch.state.lock();
        let at = state.outlets.iter().position(|outlet| outlet.key == self.key);
        let queue = at.and_then(|at| state.outlets.remove(at)).map(|outlet| outlet.queue).unwrap_or_default();
        state.requeue(queue);
        if self.switch.mode != Mode::Direct {
            state.end(std::mem::take(&mut self.farewell));
        }
        if state.outlets.is_empty() {
            state.return_waiting(&self.refusal, |_| true);
        }
        state.dispatch();
        state.review_credit();
    }
}
