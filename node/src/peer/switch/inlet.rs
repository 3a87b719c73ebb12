//! A sender's end of a switch.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use amqp10_codec::DeliveryState;

use super::{Farewell, Head, InletState, Mode, OVERHEAD, Part, Passage, Switch, Verdict};

/// A sender gets credit for about this many bytes, by the size of its recent messages.
const WINDOW_BYTES: usize = 2 << 20;
/// With this much waiting, its connection is not read.
const MOST_BYTES: usize = 2 * WINDOW_BYTES;
const MOST_CREDIT: usize = 4096;
const FIRST_GUESS_AT_SIZE: usize = 4096;

/// Dropping it aborts its unfinished delivery, and ends a route or detour.
pub(crate) struct Inlet {
    pub(crate) switch: Arc<Switch>,
    key: u64,
    /// The delivery that has more to come.
    tail: Option<u64>,
    usual_size: usize,
    is_draining: bool,
    /// Its progress, when it was last asked whether it had stalled.
    last_progress: u64,
    pub(crate) farewell: Farewell,
}

impl Inlet {
    /// Unless it `follows_credit`, its link has credit of its own, and deliveries wait for the receivers'.
    pub(crate) fn new(switch: &Arc<Switch>, waker: Waker, follows_credit: bool) -> Self {
        let mut state = switch.state.lock();
        let (key, credit) = (state.new_key(), follows_credit.then_some(0));
        let inlet =
            InletState { waker, credit, bytes: 0, progress: 0, awaits_progress: false, verdicts: Vec::new() };
        state.inlets.insert(key, inlet);
        Self {
            switch: Arc::clone(switch),
            key,
            tail: None,
            usual_size: FIRST_GUESS_AT_SIZE,
            is_draining: false,
            last_progress: 0,
            farewell: Farewell::default(),
        }
    }

    /// A delivery has begun to arrive, and has used one credit.
    pub(crate) fn count_arrival(&self) {
        let mut state = self.switch.state.lock();
        state
            .inlets
            .entry(self.key)
            .and_modify(|it| it.credit = it.credit.map(|credit| credit.saturating_sub(1)));
    }

    /// Passes a delivery on, or with `has_more` its first bytes.
    pub(crate) fn push(&mut self, head: Head, bytes: Vec<u8>, has_more: bool) {
        let mut state = self.switch.state.lock();
        self.usual_size = (self.usual_size * 7 + if has_more { WINDOW_BYTES } else { bytes.len() }) / 8;
        self.tail = has_more.then(|| state.new_key());
        state.tails.extend(self.tail.map(|key| (key, VecDeque::new())));
        state.hold(self.key, bytes.len());
        let passage = Passage { inlet: self.key, head, bytes, tail: self.tail };
        match self.switch.mode {
            Mode::Direct if state.outlets.is_empty() => state.turn_back(passage, &DeliveryState::Released),
            Mode::Detour if state.ending.is_some() => state.turn_back(passage, &DeliveryState::Released),
            Mode::Direct | Mode::Detour | Mode::Route => state.waiting.push_back(passage),
        }
        state.dispatch();
    }

    /// Passes on more of the last delivery, unless that has been given up on.
    pub(crate) fn push_part(&mut self, part: Part) {
        let Some(key) = self.tail else { return };
        self.tail.take_if(|_| !matches!(part, Part::More(_)));
        let (mut state, length) = (self.switch.state.lock(), part.len());
        let Some(tail) = state.tails.get_mut(&key) else { return };
        tail.push_back(part);
        state.hold(self.key, length);
        state.outlets.iter().for_each(|outlet| outlet.waker.wake_by_ref());
    }

    /// The verdicts that have come for its deliveries.
    pub(crate) fn take_verdicts(&self) -> Vec<Verdict> {
        let mut state = self.switch.state.lock();
        state.inlets.get_mut(&self.key).map(|inlet| std::mem::take(&mut inlet.verdicts)).unwrap_or_default()
    }

    /// The credit and drain flag that its link should have, if they are not what it has.
    pub(crate) fn review_credit(&mut self, current: u32, is_arriving: bool) -> Option<(u32, bool)> {
        let state = &mut *self.switch.state.lock();
        let ((share, free), is_scarce) = (state.share(), state.charge.budget().is_spent());
        let drains = self.switch.mode == Mode::Route && state.outlets.iter().any(|outlet| outlet.drains);
        let (inlet, is_mid_drain) = (state.inlets.get_mut(&self.key)?, self.is_draining && drains);
        if inlet.credit? > current && is_mid_drain {
            state.is_drained = true;
            state.outlets.iter().for_each(|outlet| outlet.waker.wake_by_ref());
        }
        let room = if is_scarce { 0 } else { WINDOW_BYTES.saturating_sub(inlet.bytes) };
        let most =
            (room / (self.usual_size + OVERHEAD)).clamp(usize::from(inlet.bytes == 0), MOST_CREDIT) as u64;
        inlet.awaits_progress |= most < share;
        // A delivery that is still being gathered has a claim on the receivers' credit.
        let [share, free] = [share, free].map(|credit| credit.saturating_sub(is_arriving.into()));
        // A second grant would get a second answer, which could be taken for that of the next drain.
        let wanted = if is_mid_drain && current > 0 { 0 } else { share.min(most) };
        let credit = if state.is_drained { 0 } else { wanted.max(current.into()).min(free) as u32 };
        inlet.credit = Some(credit);
        let has_turned = std::mem::replace(&mut self.is_draining, drains) != drains;
        if free == 0 {
            state.review_credit();
        }
        (credit != current || has_turned && credit > 0).then_some((credit, drains))
    }

    /// Tells the receiver of a route that the sender has settled.
    pub(crate) fn confirm(&self, verdict: Verdict) {
        if let Some(outlet) = self.switch.state.lock().outlets.front_mut() {
            outlet.confirmations.push(verdict);
            outlet.waker.wake_by_ref();
        }
    }

    /// Whether it should be sent no more for now. If so, it is woken when some has gone.
    pub(crate) fn is_full(&self) -> bool {
        let mut state = self.switch.state.lock();
        let most = if state.charge.budget().is_overdrawn() { 0 } else { MOST_BYTES };
        let inlet = state.inlets.get_mut(&self.key).filter(|inlet| inlet.bytes > most);
        inlet.map(|inlet| inlet.awaits_progress = true).is_some()
    }

    /// Whether some of its deliveries have yet to reach a receiver's link.
    pub(crate) fn has_backlog(&self) -> bool {
        self.switch.state.lock().inlets.get(&self.key).is_some_and(|inlet| inlet.bytes > 0)
    }

    /// If nothing has moved since the last call: releases what waits for a receiver and, if the sender is still
    /// held up, dismisses the receivers that have the rest.
    pub(crate) fn end_stall(&mut self) {
        let is_full = self.is_full();
        let mut state = self.switch.state.lock();
        let Some(progress) = state.inlets.get(&self.key).map(|inlet| inlet.progress) else { return };
        if std::mem::replace(&mut self.last_progress, progress) != progress {
            return;
        }
        // Within a route, a release would put later messages ahead of these.
        if self.switch.mode != Mode::Route {
            state.return_waiting(&DeliveryState::Released, |it| {
                it.inlet == self.key && (is_full || !it.head.is_settled)
            });
        }
        state.review_credit();
        drop(state);
        let is_still_full = self.is_full();
        let mut state = self.switch.state.lock();
        let has_no_credit =
            state.inlets.get(&self.key).is_some_and(|it| it.credit == Some(0) && it.bytes > 0);
        let is_starved = has_no_credit && state.free() > 0;
        for outlet in &mut state.outlets {
            let is_to_blame = match self.switch.mode {
                Mode::Direct => {
                    (is_still_full || is_starved) && outlet.is_blocked && outlet.sending == Some(self.key)
                }
                Mode::Route | Mode::Detour => is_still_full,
            };
            if is_to_blame {
                outlet.is_dismissed = true;
                outlet.waker.wake_by_ref();
            }
        }
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.push_part(Part::Aborted);
        let mut state = self.switch.state.lock();
        // Its sender has no outcome for an unsettled one, so it knows to send that again.
        let keeps_settled = !state.charge.budget().is_spent();
        state.return_waiting(&DeliveryState::Released, |it| {
            it.inlet == self.key && !(it.head.is_settled && keeps_settled)
        });
        state.inlets.remove(&self.key);
        match self.switch.mode {
            Mode::Direct => state.review_credit(),
            Mode::Route | Mode::Detour => state.end(std::mem::take(&mut self.farewell)),
        }
    }
}
