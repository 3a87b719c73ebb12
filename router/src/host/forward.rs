//! Moving messages on: from a queue that forwards them, from a topic that has held them for a time, and
//! from a dead-letter queue.
//!
//! They are locked, routed outside the host's lock, and then stored and removed in one batch.

use std::collections::HashSet;
use std::task::Waker;
use std::time::Duration;

use super::{Destination, Host};
use crate::message::Passing;
use crate::topology::{Definition, EntityId, Role};
use crate::{
    Address, Death, DeathReason, Delivery, Departure, EntityKind, Locking, Publication, Refusal, Republish,
    Timestamp, Verb, Want,
};

/// A message that has been forwarded this often is dead-lettered, which ends a circle.
const MOST_HOPS: u8 = 4;
/// A dead letter has nowhere else to go, so it waits this long for its destination to take it.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const STUCK_WARNING_PERIOD: Duration = Duration::from_secs(60);
const ONE_MOVE: Want = Want { credit: 1024, messages: 1024, bytes: 1 << 20, drain: true };

fn undeliverable(why: &str) -> Verb {
    Verb::DeadLetter(Death::new(DeathReason::Undeliverable, why))
}

/// Locked messages of one queue, on their way to others.
pub(super) struct Move {
    source: Destination,
    publication: Publication,
    /// What becomes of each in its own queue, and its position in the publication.
    verbs: Vec<(Delivery, Verb, Option<usize>)>,
    pushed: usize,
    /// A message that is refused stays where it is, instead of being dead-lettered.
    keeps_refused: bool,
    /// Whether a full queue may drop or dead-letter anything for their sake.
    pub(super) heeds_overflow: bool,
    now: Timestamp,
}

impl Move {
    pub(super) fn new(source: &Destination, keeps_refused: bool) -> Self {
        let publication = Publication::new(&source.host);
        Self {
            source: source.clone(),
            publication,
            verbs: Vec::new(),
            pushed: 0,
            keeps_refused,
            heeds_overflow: true,
            now: Timestamp::now(),
        }
    }

    fn refused(&self, refusal: &Refusal) -> Verb {
        if self.keeps_refused { Verb::Restore } else { undeliverable(&refusal.to_string()) }
    }

    fn settle(&mut self, message: Delivery, verb: Verb) {
        self.verbs.push((message, verb, None));
    }

    /// `unwanted` is what becomes of it if it goes to a topic that has no queue for it.
    pub(super) fn push(
        &mut self,
        message: Delivery,
        to: Result<&Destination, &Refusal>,
        passing: &Passing,
        unwanted: Verb,
    ) {
        match to
            .map_err(Refusal::clone)
            .and_then(|to| self.publication.push_stored(to, &message, passing, self.now))
        {
            Ok(is_wanted) => {
                self.verbs.push((
                    message,
                    if is_wanted { Verb::Complete } else { unwanted },
                    Some(self.pushed),
                ));
                self.pushed += 1;
            }
            Err(refusal) => self.settle(message, self.refused(&refusal)),
        }
    }

    /// Returns how many have moved, and the first refusal of one that has not.
    pub(super) fn finish(mut self) -> (u64, Option<Refusal>) {
        let (mut sealed, _) =
            std::mem::replace(&mut self.publication, Publication::new(&self.source.host)).seal();
        sealed.heeds_overflow = self.heeds_overflow;
        let (host, id) = (self.source.host.clone(), self.source.id());
        host.operate(|state| {
            let Some(entity) = state.entities.get_mut(&id) else { return (0, None) };
            entity.is_forwarding = false;
            let screening = state.screen(&mut sealed, None);
            let mut refusals = screening.refusals();
            if !refusals.is_empty() {
                // A topic's other queues have their copies, as they would after a plain send.
                let records = sealed.targets.iter().flat_map(|(target, _)| target.picks.iter());
                let stored: HashSet<usize> = records.map(|record| sealed.origins[record] as usize).collect();
                for (_, cause) in refusals.extract_if(.., |(position, _)| stored.contains(position)) {
                    tracing::warn!(source = self.source.name(), %cause, "one of a topic's queues missed a message");
                }
            }
            state.store(&sealed, &screening, true);
            let mut moved = 0;
            state.with_queue(id, |queue, effects| {
                for (message, verb, position) in &self.verbs {
                    let refusal = position.and_then(|position| refusals.binary_search_by_key(&position, |it| it.0).ok());
                    let verb = refusal.map_or_else(|| verb.clone(), |at| self.refused(&refusals[at].1));
                    if verb == Verb::Restore {
                        queue.forwarding_pause = Some(effects.now + RETRY_PAUSE);
                    }
                    moved += u64::from(verb == Verb::Complete);
                    queue.settle(&[message.lock()], &verb.into(), effects);
                }
            });
            if let Some(entity) = state.entities.get_mut(&id).filter(|entity| entity.queue.forwarding_pause.is_some())
                && entity.may_warn(STUCK_WARNING_PERIOD, state.effects.now)
            {
                let waiting = entity.queue.counts().messages;
                tracing::warn!(queue = self.source.name(), waiting, "messages cannot move on: their destination is missing or full");
            }
            (moved, refusals.into_iter().next().map(|(_, refusal)| refusal))
        })
    }
}

impl Definition {
    pub(crate) fn forwards(&self) -> bool {
        self.settings.forward_to.is_some() || self.role == Role::Topic || self.republishes().is_some()
    }

    fn republishes(&self) -> Option<&Republish> {
        self.settings
            .republish_dead_letters
            .as_ref()
            .filter(|_| matches!(self.role, Role::DeadLetters { .. }))
    }
}

impl Host {
    pub(crate) fn forward(&self, id: EntityId) {
        let mut taken = Vec::new();
        let Some(source) = self.operate(|state| {
            state.with_queue(id, |queue, effects| {
                let mover = queue.join(Waker::noop().clone(), Locking::Moving, 0);
                queue.take(mover, &mut { ONE_MOVE }, None, &mut taken, effects);
                queue.leave(mover, Departure::Keep, effects);
            })?;
            state.entities.contains_key(&id).then(|| self.destination(state, id))
        }) else {
            return;
        };
        let definition = source.identity.definition();
        let is_first_hand = !matches!(definition.role, Role::Topic | Role::DeadLetters { .. });
        let target = definition
            .settings
            .forward_to
            .as_deref()
            .map(|name| self.forwarding_target(Address::parse(name).in_any_case()));
        let mut moving = Move::new(&source, !is_first_hand);
        for message in taken {
            let hops = message.record().hops;
            match (definition.republishes(), &target) {
                _ if definition.role == Role::Topic => {
                    moving.push(
                        message,
                        Ok(&source),
                        &Passing { is_known: true, ..Passing::default() },
                        Verb::Complete,
                    );
                }
                _ if hops == u8::MAX => moving.settle(message, Verb::Defer),
                _ if hops >= MOST_HOPS && is_first_hand => {
                    let death =
                        Death::new(DeathReason::HopLimit, &format!("it was forwarded {MOST_HOPS} times"));
                    moving.settle(message, Verb::DeadLetter(death));
                }
                (Some(republish), _) => self.republish(message, republish, &mut moving),
                (None, Some(target)) => {
                    moving.push(message, target.as_ref(), &Passing::default(), Verb::Complete)
                }
                (None, None) => moving.settle(message, Verb::Restore),
            }
        }
        moving.finish();
    }

    /// A dead letter waits for a topic that is missing. One that no queue wants is dropped, and counted.
    fn republish(&self, message: Delivery, republish: &Republish, moving: &mut Move) {
        let next = republish.prepare(&message, moving.now);
        let (unwanted, is_direct) = (undeliverable("no queue wants it"), republish.topic.is_empty());
        let address = match is_direct {
            true => Address::parse(&next.key).or_kind(Some(EntityKind::Queue)),
            false => Address::of(EntityKind::Topic, &republish.topic),
        };
        let target = self.forwarding_target(address);
        if is_direct && (target.is_err() || next.avoided.contains(&next.key)) {
            return moving.settle(message, unwanted);
        }
        moving.push(
            message,
            target.as_ref(),
            &Passing {
                edits: next.edits,
                avoided: next.avoided,
                is_known: false,
                restarts_hops: next.is_rejected,
            },
            unwanted,
        );
    }

    fn forwarding_target(&self, address: Address) -> Result<Destination, Refusal> {
        let target = self.resolve(address, None)?;
        target.check_reachable().map(|()| target)
    }
}
