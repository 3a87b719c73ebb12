//! Moving messages on: from a queue that forwards them, and from a topic that has held them for a time.
//!
//! They are locked, routed outside the host's lock, and then stored and removed in one batch.

use std::task::Waker;
use std::time::Duration;

use super::{Destination, Host};
use crate::topology::{EntityId, Role};
use crate::{
    Address, Death, DeathReason, Delivery, Departure, Locking, Publication, Refusal, Timestamp, Verb, Want,
};

/// A message that has been forwarded this often is dead-lettered, which ends a circle.
const MOST_HOPS: u8 = 4;
/// A dead letter has nowhere else to go, so it waits this long for its destination to take it.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const ONE_MOVE: Want = Want { credit: 1024, messages: 1024, bytes: 1 << 20, drain: true };

impl Host {
    pub(crate) fn forward(&self, id: EntityId) {
        let mut taken = Vec::new();
        let Some(source) = self.operate(|state| {
            state.with_queue(id, |queue, effects| {
                let mover = queue.join(Waker::noop().clone(), Locking::Moving);
                queue.take(mover, &mut { ONE_MOVE }, None, &mut taken, effects);
                queue.leave(mover, Departure::Keep, effects);
            })?;
            state.entities.contains_key(&id).then(|| self.destination(state, id))
        }) else {
            return;
        };
        let definition = source.identity.definition();
        let (is_topic, is_dead) =
            (definition.role == Role::Topic, matches!(definition.role, Role::DeadLetters { .. }));
        let target = match &definition.settings.forward_to {
            _ if is_topic => Some(Ok(source.clone())),
            name => name.as_deref().map(|name| self.forwarding_target(name)),
        };
        let failure = |refusal: &Refusal| match is_dead || is_topic {
            true => Verb::Restore,
            false => Verb::DeadLetter(Death::new(DeathReason::Undeliverable, &refusal.to_string())),
        };

        let (mut publication, now) = (Publication::new(self), Timestamp::now());
        let mut push = |message: &Delivery| match &target {
            None => Verb::Restore,
            Some(_) if message.record().hops == u8::MAX => Verb::Defer,
            Some(_) if message.record().hops >= MOST_HOPS && !is_dead && !is_topic => Verb::DeadLetter(
                Death::new(DeathReason::HopLimit, &format!("it was forwarded {MOST_HOPS} times")),
            ),
            Some(Ok(target)) => publication
                .push_stored(target, message, is_topic, now)
                .map_or_else(|it| failure(&it), |_| Verb::Complete),
            Some(Err(refusal)) => failure(refusal),
        };
        let mut verbs: Vec<Verb> = taken.iter().map(&mut push).collect();
        let pushed: Vec<usize> = (0..verbs.len()).filter(|at| verbs[*at] == Verb::Complete).collect();
        let (mut sealed, _) = publication.seal();
        self.operate(|state| {
            let Some(entity) = state.entities.get_mut(&id) else { return };
            entity.is_forwarding = false;
            let screening = state.screen(&mut sealed);
            // A topic's other subscriptions have their copies, as they would after a plain send.
            for (position, refusal) in screening.refusals() {
                if is_topic || is_dead && sealed.targets.len() > 1 {
                    tracing::warn!(source = source.name(), cause = %refusal, "a subscription missed a message");
                } else {
                    verbs[pushed[position]] = failure(&refusal);
                }
            }
            state.store(&sealed, &screening, true);
            state.with_queue(id, |queue, effects| {
                for (message, verb) in taken.iter().zip(verbs) {
                    if verb == Verb::Restore {
                        queue.forwarding_pause = Some(effects.now + RETRY_PAUSE);
                    }
                    queue.settle(&[message.lock()], &verb.into(), effects);
                }
            });
        });
    }

    fn forwarding_target(&self, name: &str) -> Result<Destination, Refusal> {
        let target = self.resolve(Address::parse(name).in_any_case(), None)?;
        target.check_publishable().map(|()| target)
    }
}
