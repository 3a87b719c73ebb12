//! Passes deliveries from links on some connections to links on others, and credit and outcomes back.
//!
//! Nothing is stored, and no message is parsed. A sender's link has an [`Inlet`], and a receiver's an [`Outlet`].
//!
//! Invariant: each unsettled delivery of an inlet gets one verdict, unless the inlet has gone, or the switch is
//! a route and has ended.

mod inlet;
mod outlet;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use amqp10_codec::{AmqpError, Attach, DeliveryState, Fields};
use amqp10_router::{Budget, Charge};
use parking_lot::Mutex;

pub(crate) use self::inlet::Inlet;
pub(crate) use self::outlet::{NOBODY, Outlet};
use crate::protocol::DeliveryId;

/// What a delivery takes besides its bytes.
const OVERHEAD: usize = 192;
/// A receiver that leaves this many deliveries unsettled gets no more.
const MOST_OUTSTANDING: u32 = 65_536;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Mode {
    /// Any number of senders and receivers come and go.
    Direct,
    /// One of each, and it ends with either. Tags, drains and settlements pass too.
    Route,
    /// From one address of an anonymous relay to a peer. The relay outlives it, so it needs every verdict.
    Detour,
}

/// What the first frame of a delivery says.
pub(crate) struct Head {
    pub(crate) id: DeliveryId,
    pub(crate) tag: Vec<u8>,
    pub(crate) format: u32,
    pub(crate) is_settled: bool,
}

/// A delivery on its way.
pub(crate) struct Passage {
    pub(crate) inlet: u64,
    pub(crate) head: Head,
    pub(crate) bytes: Vec<u8>,
    /// If these are only its first bytes: the key to the rest.
    pub(crate) tail: Option<u64>,
}

/// The next of a large delivery.
pub(crate) enum Part {
    More(Vec<u8>),
    Last(Vec<u8>),
    Aborted,
}

/// A state for a delivery.
pub(crate) struct Verdict {
    pub(crate) id: DeliveryId,
    pub(crate) state: DeliveryState,
    pub(crate) is_settled: bool,
}

/// How one end has left, for the other's `detach`.
#[derive(Clone, Default)]
pub(crate) struct Farewell {
    pub(crate) is_closed: bool,
    pub(crate) error: Option<AmqpError>,
}

/// For those who watch a direct address. The counts are since the node started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub(crate) senders: u64,
    pub(crate) receivers: u64,
    /// What the receivers have left.
    pub(crate) credit: u64,
    pub(crate) passed: u64,
    /// Their senders were told that no receiver had, or kept, them.
    pub(crate) returned: u64,
    /// The same, but pre-settled, so that nobody could be told.
    pub(crate) dropped: u64,
}

pub(crate) struct Switch {
    pub(crate) mode: Mode,
    state: Mutex<State>,
}

struct State {
    last_key: u64,
    inlets: BTreeMap<u64, InletState>,
    /// The one whose turn it is comes first.
    outlets: VecDeque<OutletState>,
    /// No receiver can take these yet.
    waiting: VecDeque<Passage>,
    tails: HashMap<u64, VecDeque<Part>>,
    charge: Charge,
    traffic: Traffic,
    /// A connection has asked the peer for the far link.
    is_asked: bool,
    answer: Option<Box<Attach>>,
    /// The sender has given back credit, since the receiver asked for a drain.
    is_drained: bool,
    ending: Option<Farewell>,
}

struct InletState {
    waker: Waker,
    /// What its link has, if that follows the receivers'.
    credit: Option<u32>,
    /// Of its deliveries that no outlet has taken.
    bytes: usize,
    /// Rises whenever one does.
    progress: u64,
    /// It waits for that.
    awaits_progress: bool,
    verdicts: Vec<Verdict>,
}

struct OutletState {
    key: u64,
    waker: Waker,
    credit: u32,
    drains: bool,
    queue: VecDeque<Passage>,
    /// The inlet of the large delivery that it has yet to take the rest of.
    sending: Option<u64>,
    /// It receives from a direct address and cannot be written to, so it is passed over. Its credit still counts.
    is_blocked: bool,
    /// Sent, and not settled.
    outstanding: u32,
    /// The sender's settlements, by the ids of the inlet.
    confirmations: Vec<Verdict>,
    /// It has held a sender up for too long.
    is_dismissed: bool,
}

impl OutletState {
    fn free(&self) -> u32 {
        let credit = if self.is_dismissed { 0 } else { self.credit };
        credit.min(MOST_OUTSTANDING.saturating_sub(self.outstanding)).saturating_sub(self.queue.len() as u32)
    }
}

/// The receiver may have acted on it.
fn in_doubt() -> DeliveryState {
    DeliveryState::Modified {
        delivery_failed: true,
        undeliverable_here: false,
        message_annotations: Fields::new(),
    }
}

impl Switch {
    pub(crate) fn new(mode: Mode, budget: &Arc<Budget>) -> Arc<Self> {
        let state = State {
            last_key: 0,
            inlets: BTreeMap::new(),
            outlets: VecDeque::new(),
            waiting: VecDeque::new(),
            tails: HashMap::new(),
            charge: budget.charge(0),
            traffic: Traffic::default(),
            is_asked: false,
            answer: None,
            is_drained: false,
            ending: None,
        };
        Arc::new(Self { mode, state: Mutex::new(state) })
    }

    pub(crate) fn traffic(&self) -> Traffic {
        let state = self.state.lock();
        let (senders, receivers) = (state.inlets.len() as u64, state.outlets.len() as u64);
        Traffic { senders, receivers, credit: state.free(), ..state.traffic }
    }

    /// Whether the link that wanted a peer has gone, and left nothing to pass on.
    pub(crate) fn is_abandoned(&self) -> bool {
        let state = self.state.lock();
        state.ending.is_some()
            && (state.waiting.is_empty() || !state.is_asked && state.charge.budget().is_spent())
    }

    pub(crate) fn is_asked(&self) -> bool {
        self.state.lock().is_asked
    }

    pub(crate) fn note_asked(&self) {
        self.state.lock().is_asked = true;
    }

    /// Hands the peer's `attach` to the link that waits for it.
    pub(crate) fn answer(&self, attach: Box<Attach>) {
        let mut state = self.state.lock();
        state.answer = Some(attach);
        state.wake_all();
    }

    pub(crate) fn take_answer(&self) -> Option<Box<Attach>> {
        self.state.lock().answer.take()
    }

    pub(crate) fn ending(&self) -> Option<Farewell> {
        self.state.lock().ending.clone()
    }

    /// Ends a route or detour that has no far link. What waits is refused with `state`.
    pub(crate) fn fail(&self, error: AmqpError, verdict: &DeliveryState) {
        let mut state = self.state.lock();
        state.end(Farewell { is_closed: true, error: Some(error) });
        state.return_waiting(verdict, |_| true);
    }
}

impl State {
    fn new_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }

    fn wake_all(&self) {
        self.inlets.values().for_each(|inlet| inlet.waker.wake_by_ref());
        self.outlets.iter().for_each(|outlet| outlet.waker.wake_by_ref());
    }

    fn end(&mut self, farewell: Farewell) {
        self.ending.get_or_insert(farewell);
        self.wake_all();
    }

    fn outlet(&mut self, key: u64) -> Option<&mut OutletState> {
        self.outlets.iter_mut().find(|outlet| outlet.key == key)
    }

    /// The receivers' credit that no delivery has taken.
    fn free(&self) -> u64 {
        let credit: u64 = self.outlets.iter().map(|outlet| u64::from(outlet.free())).sum();
        credit.saturating_sub(self.waiting.len() as u64)
    }

    /// Has deliveries that an outlet will not send go first.
    fn requeue(&mut self, queue: VecDeque<Passage>) {
        queue.into_iter().rev().for_each(|passage| self.waiting.push_front(passage));
    }

    fn hold(&mut self, inlet: u64, bytes: usize) {
        self.charge.set(self.charge.bytes() + bytes + OVERHEAD);
        self.inlets.entry(inlet).and_modify(|inlet| inlet.bytes += bytes + OVERHEAD);
    }

    fn let_go(&mut self, inlet: u64, bytes: usize) {
        self.charge.set(self.charge.bytes() - bytes - OVERHEAD);
        if let Some(inlet) = self.inlets.get_mut(&inlet) {
            (inlet.bytes, inlet.progress) = (inlet.bytes - bytes - OVERHEAD, inlet.progress + 1);
            if std::mem::take(&mut inlet.awaits_progress) {
                inlet.waker.wake_by_ref();
            }
        }
    }

    fn drop_tail(&mut self, inlet: u64, tail: Option<u64>) {
        for part in tail.and_then(|key| self.tails.remove(&key)).into_iter().flatten() {
            self.let_go(inlet, part.len());
        }
    }

    fn tell(&mut self, inlet: u64, verdict: Verdict) {
        if let Some(inlet) = self.inlets.get_mut(&inlet) {
            inlet.verdicts.push(verdict);
            inlet.waker.wake_by_ref();
        }
    }

    /// Gives up on a delivery that no receiver has seen.
    fn turn_back(&mut self, passage: Passage, state: &DeliveryState) {
        self.let_go(passage.inlet, passage.bytes.len());
        self.drop_tail(passage.inlet, passage.tail);
        if passage.head.is_settled {
            self.traffic.dropped += 1;
        } else {
            self.traffic.returned += 1;
            self.tell(passage.inlet, Verdict { id: passage.head.id, state: state.clone(), is_settled: true });
        }
    }

    fn return_waiting(&mut self, state: &DeliveryState, is_meant: impl Fn(&Passage) -> bool) {
        for passage in std::mem::take(&mut self.waiting) {
            if is_meant(&passage) { self.turn_back(passage, state) } else { self.waiting.push_back(passage) }
        }
    }

    /// Gives each waiting delivery to the receiver with credit that has the least in hand.
    fn dispatch(&mut self) {
        while !self.waiting.is_empty() {
            let able =
                self.outlets.iter().enumerate().filter(|(_, outlet)| !outlet.is_blocked && outlet.free() > 0);
            let best = able.min_by_key(|(_, outlet)| outlet.outstanding as usize + outlet.queue.len());
            let Some(mut outlet) = best.map(|(at, _)| at).and_then(|at| self.outlets.remove(at)) else {
                return;
            };
            outlet.queue.extend(self.waiting.pop_front());
            outlet.waker.wake_by_ref();
            self.outlets.push_back(outlet);
        }
    }

    /// Each sender's part of the free credit. Parts overlap, or an idle sender could keep it from a busy one.
    fn share(&self) -> (u64, u64) {
        let free = self.free();
        (free.div_ceil(self.inlets.len().max(1) as u64), free)
    }

    /// Wakes the senders that should have more credit, or less.
    fn review_credit(&self) {
        let (share, free) = self.share();
        for inlet in self.inlets.values() {
            if inlet.credit.map(u64::from).is_some_and(|credit| credit < share || credit > free) {
                inlet.waker.wake_by_ref();
            }
        }
    }
}

impl Part {
    fn len(&self) -> usize {
        match self {
            Self::More(bytes) | Self::Last(bytes) => bytes.len(),
            Self::Aborted => 0,
        }
    }
}
