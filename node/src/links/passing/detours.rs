//! The messages of an anonymous relay whose addresses are direct, or a peer's.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use amqp10_codec::{AmqpError, Attach, AttachTarget, DeliveryState, Role, Target};
use amqp10_router::Assembled;
use fe2o3_amqp_types::definitions::AmqpError::{NotImplemented, ResourceLimitExceeded};

use super::receiving::not_in_transaction;
use super::{note, unreachable};
use crate::auth::Right;
use crate::dialect::jms::DestinationType;
use crate::links::Links;
use crate::links::intake::Arrival;
use crate::links::table::{Job, Link};
use crate::peer::{Head, Inlet, Mode, Switch, Verdict, Way};
use crate::protocol::{LinkId, error};

/// One more takes the place of the one that has been idle the longest.
const USUAL_DETOURS: usize = 32;
/// If none is idle, there may be this many.
const MOST_DETOURS: usize = 1024;

struct Detour {
    address: String,
    inlet: Inlet,
    /// Its deliveries that have had no verdict.
    undecided: usize,
    is_allowed: bool,
    /// What to call its peer. The timer has rung once if it is `is_late`.
    peer: Option<String>,
    is_late: bool,
}

/// The last to be used comes last.
#[derive(Default)]
pub(in crate::links) struct Detours(Vec<Detour>);

impl Detours {
    pub(in crate::links) fn check_afresh(&mut self) {
        self.0.iter_mut().for_each(|detour| detour.is_allowed = false);
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.iter().any(|detour| detour.inlet.is_full())
    }

    pub(super) fn end_stalls(&mut self) {
        for detour in &mut self.0 {
            match detour.peer.as_deref().filter(|_| !detour.inlet.switch.is_asked()) {
                Some(peer) if detour.is_late => {
                    detour.inlet.switch.fail(unreachable(peer), &DeliveryState::Released)
                }
                Some(_) => detour.is_late = true,
                None => detour.inlet.end_stall(),
            }
        }
    }

    fn make_room(&mut self) -> Result<(), AmqpError> {
        let idle = self.0.iter().position(|detour| detour.undecided == 0 && !detour.inlet.has_backlog());
        match idle {
            Some(at) if self.0.len() >= USUAL_DETOURS => drop(self.0.remove(at)),
            None if self.0.len() >= MOST_DETOURS => {
                return Err(error(
                    ResourceLimitExceeded,
                    format!("a link may have messages on their way to {MOST_DETOURS} addresses"),
                ));
            }
            Some(_) | None => {}
        }
        Ok(())
    }
}

impl Links {
    fn detours(&mut self, link: LinkId) -> Option<&mut Detours> {
        self.table.producing(link)?.detours_mut()
    }

    /// Passes a relay's message on, unless its address is this node's own. Returns whether it has.
    pub(in crate::links) fn divert(
        &mut self,
        message: &Assembled<'_>,
        to: &str,
        format: u32,
        arrival: Arrival,
    ) -> Result<bool, AmqpError> {
        let (link, stated) = (arrival.link, DestinationType::of_message(message.view()));
        let dialect = arrival.dialect.at(Some(to), &self.client);
        let Some(Detours(known)) = self.detours(link) else { return Ok(false) };
        let at = known.iter().rposition(|it| it.address == to && it.inlet.switch.ending().is_none());
        let is_allowed = at.is_some_and(|at| known[at].is_allowed);
        let Ok(named) = dialect.named(to, stated) else { return Ok(false) };
        let way = if at.is_none() { self.way(named.address(), to) } else { Way::Here };
        if at.is_none() && matches!(way, Way::Here) {
            return Ok(false);
        }
        if !is_allowed {
            self.guard
                .check(&self.wire.host, Right::Send, named.address())
                .map_err(|it| dialect.refusal(it))?;
        }
        self.guard.check_sender(message.view()).map_err(|it| dialect.refusal(it))?;
        let bytes = message.whole().filter(|_| format == 0).ok_or_else(|| {
            error(NotImplemented, "a batch or a large message to a direct address, or to a peer's, needs a link with that address")
        })?;
        if arrival.transaction.is_some() {
            return Err(not_in_transaction());
        }
        let known = match at {
            Some(at) => self.detours(link).map(|detours| detours.0.remove(at)),
            None => {
                self.detours(link).map_or(Ok(()), Detours::make_room)?;
                self.open_detour(link, to, stated, way)
            }
        };
        let Some((mut detour, detours)) = known.zip(self.detours(link)) else { return Ok(false) };
        let head = Head { id: arrival.id, tag: Vec::new(), format, is_settled: arrival.is_settled };
        detour.inlet.push(head, bytes.into(), false);
        (detour.undecided, detour.is_allowed) = (detour.undecided + usize::from(!arrival.is_settled), true);
        let is_full = detour.inlet.is_full();
        detours.0.push(detour);
        if is_full {
            note(&mut self.passing.full, link);
        }
        self.passing.call(link);
        Ok(true)
    }

    fn open_detour(
        &mut self,
        link: LinkId,
        to: &str,
        stated: Option<DestinationType>,
        way: Way,
    ) -> Option<Detour> {
        let waker = Waker::from(Arc::clone(&self.table.get(link)?.doorbell));
        let (inlet, peer) = match way {
            Way::Here => return None,
            Way::Direct(switch) => (Inlet::new(&switch, waker, false), None),
            Way::Far(desk) => {
                let switch = Switch::new(Mode::Detour, &self.shared.peers.transit);
                let inlet = Inlet::new(&switch, waker, false);
                let capabilities = stated.map(|it| it.capability().to_owned()).into_iter().collect();
                let target = Some(AttachTarget::Target(Target { capabilities, ..Target::new(to) }));
                self.ask_peer(&desk, Attach { target, ..Attach::new("", 0, Role::Sender) }, switch);
                (inlet, Some(desk.title.clone()))
            }
        };
        Some(Detour { address: to.to_owned(), inlet, undecided: 0, is_allowed: true, peer, is_late: false })
    }

    pub(super) fn serve_detours(&mut self, link: LinkId, now: Instant) {
        let Some(Link { job: Job::Producing(producing), .. }) = self.table.get(link) else { return };
        let Some(Detours(detours)) = producing.detours_mut() else { return };
        detours.retain_mut(|detour| {
            let has_ended = detour.inlet.switch.ending().is_some();
            for Verdict { id, state, .. } in detour.inlet.take_verdicts() {
                self.wire.connection.settle_incoming(link, id, &state, true);
                detour.undecided = detour.undecided.saturating_sub(1);
            }
            !has_ended
        });
        if detours.iter().any(|detour| detour.inlet.has_backlog()) {
            self.watch(link, now);
        }
    }
}
