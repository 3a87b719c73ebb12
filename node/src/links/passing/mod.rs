//! Links whose messages pass through a switch, to a direct address's receivers or to a peer.

mod detours;
mod receiving;
mod routing;
mod sending;

use std::time::{Duration, Instant};

use amqp10_codec::{AmqpError, DeliveryState};
use amqp10_router::{Address, EntityKind, Host, Refusal};
use fe2o3_amqp_types::definitions::LinkError::DetachForced;

pub(super) use self::detours::Detours;
pub(super) use self::receiving::Entering;
pub(super) use self::routing::Proxied;
pub(super) use self::sending::Leaving;
use super::Links;
use super::table::Job;
use crate::auth::{Guard, Right};
use crate::peer::{Farewell, Mode, Switch};
use crate::protocol::{Ending, LinkId, error};

/// How long a link waits for a peer to be connected, and a delivery for anything to move.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a link on a switch is, whichever way its messages go.
pub(super) struct Pass {
    /// The address that a client asked for. A link that this node asked for has none.
    pub(super) path: Option<String>,
    /// What to call the peer whose answer our `attach` waits for.
    awaited: Option<String>,
}

impl Pass {
    pub(super) fn asked() -> Self {
        Self { path: None, awaited: None }
    }

    pub(super) fn check(&self, guard: &Guard, host: &Host, right: Right) -> Result<(), Refusal> {
        let Some(address) = self.path.as_deref().map(Address::parse) else { return Ok(()) };
        guard.check(host, right, address)?;
        // Only the peer knows whether it is a topic, whose name would then be a pattern for others.
        let as_topic = Address { kind: Some(EntityKind::Topic), ..address };
        if right == Right::Receive && as_topic.is_wildcard() {
            guard.check(host, right, as_topic)
        } else {
            Ok(())
        }
    }
}

/// The links that cannot go on at once.
#[derive(Default)]
pub(super) struct Passing {
    /// They have sent more than their receivers have taken, so the connection is not read.
    full: Vec<LinkId>,
    /// They wait for room in the output, or for a session window.
    blocked: Vec<LinkId>,
    /// They have news to look at. Each is here at most once for each event.
    called: Vec<LinkId>,
}

impl Passing {
    pub(super) fn call(&mut self, link: LinkId) {
        if self.called.last() != Some(&link) {
            self.called.push(link);
        }
    }
}

fn note(list: &mut Vec<LinkId>, link: LinkId) {
    if !list.contains(&link) {
        list.push(link);
    }
}

impl Farewell {
    /// What the other end of a route is told. With no `peer`, it is the client's link that has ended.
    pub(super) fn of(how: &Ending, peer: Option<&str>) -> Self {
        let far_side = peer.unwrap_or("the client");
        match how {
            Ending::PeerDetached { closed, error } => {
                Self { is_closed: *closed, error: error.as_deref().cloned() }
            }
            _ if how.is_clean_departure() && peer.is_none() => Self::default(),
            _ => Self {
                is_closed: false,
                error: Some(error(DetachForced, format!("the link to {far_side} has ended: {how}"))),
            },
        }
    }
}

impl Links {
    pub(super) fn has_passing_work(&self) -> bool {
        let can_go_on = |link: &LinkId| self.wire.connection.window(*link) > 0;
        !self.passing.called.is_empty() || self.wire.room() > 0 && self.passing.blocked.iter().any(can_go_on)
    }

    pub(super) fn serve_passing(&mut self, now: Instant) {
        if !self.has_passing_work() {
            return;
        }
        // Those that have waited go first.
        for link in std::mem::take(&mut self.passing.blocked)
            .into_iter()
            .chain(std::mem::take(&mut self.passing.called))
        {
            if self.poll_answer(link) {
                match self.table.get(link).map(|link| &link.job) {
                    Some(Job::Entering(_)) => self.serve_entering(link, now),
                    Some(Job::Leaving(_)) => self.serve_leaving(link, now),
                    Some(Job::Producing(_)) => self.serve_detours(link, now),
                    Some(Job::Consuming(_) | Job::Claiming(_) | Job::Answering(_)) | None => {}
                }
            }
        }
    }

    /// Whether a sender on this connection is too far ahead of its receivers. It is woken when that changes.
    pub(super) fn is_choked(&mut self) -> bool {
        self.passing.full.retain(|link| match self.table.get(*link).map(|link| &link.job) {
            Some(Job::Entering(entering)) => entering.inlet.is_full(),
            Some(Job::Producing(producing)) => producing.detours().is_some_and(Detours::is_full),
            _ => false,
        });
        !self.passing.full.is_empty()
    }

    fn pass_of(&mut self, link: LinkId) -> Option<(&mut Pass, &Switch)> {
        match &mut self.table.get(link)?.job {
            Job::Entering(entering) => Some((&mut entering.pass, &entering.inlet.switch)),
            Job::Leaving(leaving) => Some((&mut leaving.pass, &leaving.outlet.switch)),
            Job::Producing(_) | Job::Consuming(_) | Job::Claiming(_) | Job::Answering(_) => None,
        }
    }

    /// Answers a routed link as the peer has. Returns false while it has to wait.
    fn poll_answer(&mut self, link: LinkId) -> bool {
        let Some((pass, switch)) = self.pass_of(link).filter(|(pass, _)| pass.awaited.is_some()) else {
            return true;
        };
        let (answer, ending) = (switch.take_answer(), switch.ending());
        pass.awaited.take_if(|_| answer.is_some());
        match (answer, ending) {
            (Some(answer), _) => {
                let answer = self.fit_answer(*answer);
                if let Some(Job::Leaving(leaving)) = self.table.get(link).map(|link| &mut link.job)
                    && let Some(outcome) = answer.source.as_ref().and_then(|it| it.default_outcome.as_ref())
                {
                    leaving.default_outcome = DeliveryState::clone(outcome);
                }
                self.wire.connection.accept_link(link, answer);
                self.table.set_timer(link, None);
                return true;
            }
            (None, Some(Farewell { error, .. })) => self.wire.connection.detach(link, true, error),
            (None, None) => {}
        }
        false
    }

    /// Starts a link's timer, unless it runs.
    pub(super) fn watch(&mut self, link: LinkId, now: Instant) {
        if self.table.get(link).is_some_and(|link| link.timer.is_none()) {
            self.table.set_timer(link, Some(now + PATIENCE));
        }
    }

    pub(super) fn handle_passing_timer(&mut self, link: LinkId) {
        self.table.set_timer(link, None);
        if let Some((Pass { awaited: Some(peer), .. }, switch)) = self.pass_of(link) {
            // Once it has been asked, a peer may take its time, as it does for a session that is in use.
            if !switch.is_asked() {
                let error = unreachable(peer);
                self.wire.connection.refuse_link(link, error);
            }
            return;
        }
        match self.table.get(link).map(|link| &mut link.job) {
            Some(Job::Entering(entering)) => entering.inlet.end_stall(),
            Some(Job::Producing(producing)) => {
                producing.detours_mut().into_iter().for_each(Detours::end_stalls)
            }
            Some(Job::Leaving(leaving)) => {
                if let Some(farewell) = leaving.end_stall(link, &mut self.wire) {
                    self.wire.connection.detach(link, farewell.is_closed, farewell.error);
                }
            }
            Some(Job::Consuming(_) | Job::Claiming(_) | Job::Answering(_)) | None => {}
        }
        self.passing.call(link);
    }
}

fn unreachable(peer: &str) -> AmqpError {
    error(
        DetachForced,
        format!("this address is served by {peer}, which has not been connected for {PATIENCE:?}"),
    )
}

fn is_route(switch: &Switch) -> bool {
    switch.mode == Mode::Route
}
