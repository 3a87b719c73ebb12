//! What the model does by sequence number, outside the line.

use amqp10_router::{Death, DeathReason, Standing, Verb};

use super::Model;

impl Model {
    /// The id and sequence number of each.
    pub(super) fn deferred(&self) -> impl Iterator<Item = (u64, u64)> {
        self.live.iter().filter_map(|(id, it)| Some((*id, it.deferred_as?)))
    }

    pub(super) fn fetch_deferred(&mut self) {
        let mut deferred: Vec<_> = self.deferred().collect();
        self.rng.shuffle(&mut deferred);
        for (id, sequence) in deferred.into_iter().take(20) {
            let locked = self.rig.lock_aside(&self.path, &[sequence], Standing::Deferred).unwrap();
            let (message, expected) = (&locked[0], &self.live[&id]);
            assert_eq!((message.id, message.header.delivery_count), (id, expected.failures));
            assert_eq!(message.annotation("x-edit"), expected.edit.as_deref());
            let rejection = Verb::DeadLetter(Death::new(DeathReason::Rejected, "no"));
            let verb = self.rng.choice([Verb::Complete, Verb::Release, Verb::Fail, rejection]).unwrap();
            self.rig.settle(&self.path, &locked, verb.clone()).unwrap();
            match verb {
                Verb::Complete => {
                    self.live.remove(&id);
                    self.consumed += 1;
                }
                Verb::DeadLetter(_) => self.bury(id, "rejected"),
                _ => self.put_back(id, verb == Verb::Fail, verb == Verb::Fail),
            }
        }
    }

    /// A message on its way to the dead letters may still be shown.
    pub(super) fn peek(&mut self) {
        let mut shown = self.rig.standings(&self.path);
        assert!(shown.is_sorted_by(|one, next| one.0 < next.0));
        shown.retain(|(_, standing)| *standing != Standing::Retrying);
        assert_eq!(shown.len(), self.live.len());
        for ((sequence, standing), expected) in shown.into_iter().zip(self.live.values()) {
            assert_eq!((standing == Standing::Deferred).then_some(sequence), expected.deferred_as);
        }
    }
}
