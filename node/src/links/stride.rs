//! Tells a producer that waits for its outcomes from one that sends at its own pace.
//!
//! Behind a steady sender the journal syncs without a pause, for a message or two at a time. A disk or a virtual
//! machine that is metered then stalls, and each stall shows as a surge of unanswered messages. The surge also shows
//! how far the producer can run ahead, so well below it, the producer is taken not to be waiting.

use std::time::Duration;

use amqp10_router::{Ticket, Timestamp};

/// Fewer unanswered messages than this are no surge.
const SURGE: u32 = 16;
/// A producer is patient with under this part of its last surge unanswered.
const PATIENT_PART: u32 = 3;
const SURGE_MEMORY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Stride<T = Ticket> {
    /// How many of its messages are in each of the last two batches. Any earlier batch is synced.
    batches: [(T, u32); 2],
    surge: u32,
    surge_at: Timestamp,
}

impl<T: Copy + Ord> Stride<T> {
    /// Whether `count` more messages can wait a moment for their commit.
    pub(super) fn is_patient(&mut self, count: u32, now: Timestamp, is_synced: impl Fn(T) -> bool) -> bool {
        let earlier: u32 = self.batches.iter().filter(|it| !is_synced(it.0)).map(|it| it.1).sum();
        let unanswered = earlier.saturating_add(count);
        if now.since(self.surge_at) > SURGE_MEMORY {
            self.surge = 0;
        }
        if unanswered >= SURGE.max(self.surge / 2) {
            (self.surge, self.surge_at) = (self.surge.max(unanswered), now);
        }
        earlier > 0 && unanswered < self.surge / PATIENT_PART
    }

    pub(super) fn note(&mut self, count: u32, ticket: T) {
        let [_, last] = self.batches;
        if last.0 == ticket {
            self.batches[1].1 = last.1.saturating_add(count);
        } else if last.0 < ticket {
            self.batches = [last, (ticket, count)];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends each of `runs` into batch `open` at time `now`, when all earlier batches are synced.
    fn send(stride: &mut Stride<u64>, open: u64, now: u64, runs: &[u32]) -> Vec<bool> {
        let send_run = |count: &u32| {
            let is_patient = stride.is_patient(*count, Timestamp(now), |ticket| ticket < open);
            stride.note(*count, open);
            is_patient
        };
        runs.iter().map(send_run).collect()
    }

    #[test]
    fn only_a_sender_well_below_a_recent_surge_is_patient() {
        let stride = &mut Stride::default();
        assert_eq!(send(stride, 1, 0, &[1, 1, 1]), [false; 3], "no surge yet");
        assert_eq!(send(stride, 2, 1, &[1, 59]), [false; 2], "the surge itself");
        assert_eq!(send(stride, 3, 2, &[1, 1, 17, 1]), [false, true, true, false], "up to a third of it");
        assert_eq!(send(stride, 4, 2002, &[1, 1]), [false; 2], "it is forgotten");
    }

    #[test]
    fn a_sender_that_waits_for_each_outcome_never_is() {
        let stride = &mut Stride::default();
        send(stride, 1, 0, &[1000]);
        assert!((2..100).all(|batch| send(stride, batch, 1, &[1]) == [false]));
    }
}
