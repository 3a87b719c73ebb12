//! A filter's verdicts on the next messages of a queue, which it reaches outside the host's lock.

use crate::Delivery;

/// It covers part of one chunk at a time.
#[derive(Debug, Default)]
pub(crate) struct Sieve {
    /// By rising sequence number.
    verdicts: Vec<(u64, bool)>,
    /// What a take has left to be judged.
    pub(super) unjudged: Vec<Delivery>,
}

impl Sieve {
    pub(super) fn verdict(&self, sequence: u64) -> Option<bool> {
        let at = self.verdicts.binary_search_by_key(&sequence, |(judged, _)| *judged).ok()?;
        Some(self.verdicts[at].1)
    }

    /// A message that comes back may have been edited, so a verdict lasts only until it is taken.
    pub(super) fn forget_until(&mut self, sequence: u64) {
        self.verdicts.drain(..self.verdicts.partition_point(|(judged, _)| *judged < sequence));
    }

    /// Replaces the verdicts, for as long as `judge` gives any.
    pub(crate) fn judge(&mut self, mut judge: impl FnMut(usize, &Delivery) -> Option<bool>) {
        if !self.unjudged.is_empty() {
            let messages = std::mem::take(&mut self.unjudged).into_iter().enumerate();
            self.verdicts =
                messages.map_while(|(at, it)| Some((it.lock().sequence, judge(at, &it)?))).collect();
        }
    }
}
