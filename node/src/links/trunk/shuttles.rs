//! Pushes and pulls: a consumer or a producer like any other, on a link that this node asks for.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use amqp10_codec::{
    AmqpError, Attach, AttachTarget, Role, SenderSettleMode, Source, Target, Value, condition,
};
use amqp10_router::{Address, Destination, EntityKind, Locking, Reading, Refusal};

use super::{Purpose, Trunk};
use crate::dialect::{Client, Dialect};
use crate::links::Links;
use crate::links::consumer::{Consuming, Tenure};
use crate::links::once::{self, Moving};
use crate::links::producer::{Producing, Route};
use crate::links::relay::Aim;
use crate::links::table::{Job, Link};
use crate::peer::{Direction, Phase, Shuttle, local_end};
use crate::protocol::{Ending, LinkId};

/// How soon to look again whether an older connection has let go of a shuttle.
const HANDOVER: Duration = Duration::from_millis(20);
const OUTCOMES: [&str; 4] =
    ["amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list"];

/// A shuttle, on one connection.
pub(super) struct Errand {
    shuttle: Arc<Shuttle>,
    /// When to attach it, unless it has a link.
    pub(super) due: Option<Instant>,
}

impl Errand {
    pub(super) fn new(shuttle: &Arc<Shuttle>, now: Instant) -> Self {
        Self { shuttle: Arc::clone(shuttle), due: Some(now) }
    }

    fn fail(&mut self, cause: &str, now: Instant) {
        self.shuttle.fail(cause);
        self.due = Some(now + self.shuttle.state.lock().health.pause());
    }
}

fn refused(refusal: Refusal) -> AmqpError {
    Dialect::Standard.refusal(refusal)
}

impl Links {
    fn errand(&mut self, at: usize) -> Option<&mut Errand> {
        self.trunk.as_mut()?.errands.get_mut(at)
    }

    pub(super) fn start_shuttles(&mut self, now: Instant) {
        for at in 0..self.trunk.as_ref().map_or(0, |trunk| trunk.errands.len()) {
            let Some(errand) = self.errand(at).filter(|errand| errand.due.is_some_and(|due| due <= now))
            else {
                continue;
            };
            let shuttle = Arc::clone(&errand.shuttle);
            let mut state = shuttle.state.lock();
            // Until then the older link holds messages that should go first.
            errand.due = (state.health.phase != Phase::Down).then(|| now + HANDOVER);
            if errand.due.is_some() {
                continue;
            }
            state.health.enter(Phase::Starting);
            let redirected = state.redirected.take();
            drop(state);
            if let Err(error) =
                self.start_shuttle(at, &shuttle, redirected.as_deref().unwrap_or(shuttle.route.remote()))
            {
                self.errand(at).into_iter().for_each(|errand| errand.fail(&error.to_string(), now));
            }
        }
    }

    fn start_shuttle(&mut self, at: usize, shuttle: &Arc<Shuttle>, remote: &str) -> Result<(), AmqpError> {
        let route = &shuttle.route;
        let local = local_end(route.local(), &self.wire.host, &self.shared.policy).map_err(refused)?;
        let name = format!("{} {} to {}", route.direction.as_str(), route.from, route.to);
        let (from, to) = if route.direction == Direction::Push {
            (route.local(), remote)
        } else {
            (remote, route.local())
        };
        let mut attach = Attach {
            snd_settle_mode: SenderSettleMode::Unsettled,
            source: Some(Source { outcomes: OUTCOMES.map(str::to_owned).into(), ..Source::new(from) }),
            target: Some(AttachTarget::Target(Target::new(to))),
            ..Attach::new(name, 0, Role::Sender)
        };
        match route.direction {
            Direction::Push if matches!(local.kind(), Some(EntityKind::Topic | EntityKind::Stream)) => {
                let why = format!(
                    "'{}' keeps no place for a push: name a subscription or a group of it",
                    local.name()
                );
                return Err(refused(Refusal::NotAllowed(why)));
            }
            Direction::Push if self.neighbour().is_some() => self.offer_once(&mut attach, &local),
            Direction::Push => {}
            Direction::Pull => {
                local.check_publishable().map_err(refused)?;
                (attach.role, attach.max_message_size) =
                    (Role::Receiver, Some(self.shared.policy.max_message_size));
                attach.desired_capabilities.extend(self.neighbour().map(|_| once::CAPABILITY.to_owned()));
            }
        }
        let (id, doorbell) = self.ask(&attach, Purpose::Shuttle(at))?;
        match self.shuttle_job(shuttle, &local, Waker::from(Arc::clone(&doorbell))) {
            Ok(job) => self.table.insert(Link { id, doorbell, name: None, job, timer: None }),
            Err(refusal) => self.wire.connection.detach(id, false, Some(refused(refusal))),
        }
        Ok(())
    }

    fn shuttle_job(&self, shuttle: &Arc<Shuttle>, local: &Destination, waker: Waker) -> Result<Job, Refusal> {
        let address =
            local.kind().map_or_else(|| Address::parse(local.name()), |kind| Address::of(kind, local.name()));
        let attachment = self.wire.host.attach(address, None, &waker)?;
        if shuttle.route.direction == Direction::Pull {
            let mut producing =
                Producing::new(Route::Fixed(Aim::new(local.clone(), None), attachment), Dialect::Standard);
            producing.shuttle = Some(Arc::clone(shuttle));
            return Ok(Job::Producing(producing));
        }
        let consumer =
            attachment.consume(Reading { locking: Locking::Moving, ..Reading::default() }, waker.clone())?;
        let terms =
            Client::default().agree_terms(Dialect::Standard, &mut Source::default(), &consumer, false);
        let mut consuming = Consuming::new(consumer, terms, Tenure::Visitor, None);
        consuming.moving = Some(Box::new(Moving::new(Some(Arc::clone(shuttle)), waker)));
        Ok(Job::Consuming(consuming))
    }

    pub(super) fn handle_shuttle_attached(&mut self, link: LinkId, at: usize, answer: &Attach) {
        let is_exactly_once = match self.table.get(link).map(|link| &mut link.job) {
            Some(Job::Consuming(consuming)) => {
                consuming.limit_size(answer.max_message_size);
                let is_agreed = answer.offered_capabilities.iter().any(|it| it == once::CAPABILITY);
                consuming.terms.states_durability = !is_agreed;
                consuming.moving.iter_mut().for_each(|moving| moving.is_marking = is_agreed);
                is_agreed
            }
            Some(Job::Producing(producing)) => {
                producing.note_credit(link, &self.wire, &mut self.thirsty);
                match producing.receive_once(answer, self.guard.name()) {
                    Ok(is_agreed) => is_agreed,
                    Err(refusal) => return self.end_link(link, refused(refusal)),
                }
            }
            _ => return,
        };
        if let Some(errand) = self.errand(at) {
            let mut state = errand.shuttle.state.lock();
            state.health.enter(Phase::Up);
            state.is_exactly_once = is_exactly_once;
        }
    }

    /// The link's consumer must have left by now, since another connection may start the shuttle at once.
    pub(super) fn handle_shuttle_end(&mut self, at: usize, how: &Ending, now: Instant) {
        let Some(Trunk { errands, dialled, peer, .. }) = self.trunk.as_deref_mut() else { return };
        let Some(errand) = errands.get_mut(at) else { return };
        if !self.wire.connection.is_open() {
            return errand.shuttle.state.lock().health.enter(Phase::Down);
        }
        errand.fail(&how.to_string(), now);
        let Ending::PeerDetached { error: Some(error), .. } = how else { return };
        if error.condition != condition::LINK_REDIRECT {
            return;
        }
        errand.shuttle.state.lock().redirected =
            error.info.get("address").and_then(Value::as_str).map(str::to_owned);
        // A peer has one connection, so all its links follow one that is sent to another host.
        let elsewhere = dialled
            .as_ref()
            .and_then(|(url, _)| url.redirected(|key| error.info.get(key)).filter(|it| it != url));
        if let Some((peer, url)) = peer.as_ref().zip(elsewhere) {
            peer.state.lock().redirect = Some(url);
            self.give_up("a link was redirected to another host");
        }
    }
}
