//! The messages of one read, gathered into one publication for each destination.

use amqp10_codec::{DeliveryState, Role};
use amqp10_router::{Assembled, Destination, Publication, Timestamp};

use super::Links;
use crate::dialect;
use crate::protocol::{DeliveryId, LinkId};

/// A delivery that has come in whole.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) link: LinkId,
    pub(super) id: DeliveryId,
    pub(super) is_settled: bool,
}

struct Run {
    destination: Destination,
    publication: Publication,
    arrivals: Vec<Arrival>,
}

#[derive(Default)]
pub(super) struct Intake(Vec<Run>);

impl Intake {
    /// With this many runs it is flushed, which bounds the search for one.
    pub(super) const MOST_RUNS: usize = 32;

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn add(&mut self, to: &Destination, message: Assembled<'_>, arrival: Arrival, now: Timestamp) {
        let at = self.0.iter().rposition(|run| run.destination == *to).unwrap_or_else(|| {
            self.0.push(Run { destination: to.clone(), publication: to.publication(), arrivals: Vec::new() });
            self.0.len() - 1
        });
        self.0[at].publication.push(message, !arrival.is_settled, now);
        self.0[at].arrivals.push(arrival);
    }
}

impl Links {
    pub(super) fn flush_intake(&mut self) -> bool {
        let runs = std::mem::take(&mut self.intake.0);
        let is_any = !runs.is_empty();
        let mut refusals = Vec::new();
        for Run { destination, publication, arrivals } in runs {
            let receipt = destination.publish(publication);
            let mut refused = receipt.refused.iter().peekable();
            for (index, arrival) in arrivals.into_iter().enumerate() {
                if let Some((_, refusal)) = refused.next_if(|(at, _)| *at == index) {
                    refusals.push((arrival, dialect::refusal(refusal)));
                } else if !arrival.is_settled {
                    let delivery = (arrival.link, Role::Receiver, arrival.id);
                    self.answers.push(&mut self.wire, receipt.ticket, delivery, &DeliveryState::Accepted);
                }
            }
        }
        // Last, since one may end a link that is still owed answers.
        refusals.into_iter().for_each(|(arrival, error)| self.refuse(arrival, error));
        is_any
    }
}
