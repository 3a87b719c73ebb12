//! A filter's verdicts on the next messages of a queue, which it reaches outside the host's lock.

use std::sync::Arc;

use super::note::Note;
use crate::Delivery;

/// It covers part of one chunk at a time.
#[derive(Debug, Default)]
pub(crate) struct Sieve {
    /// By rising sequence number.
    verdicts: Vec<Judged>,
    /// What a take has left to be judged.
    pub(super) unjudged: Vec<Delivery>,
}

/// A verdict, and what was judged of the parts that another consumer can change.
#[derive(Debug)]
struct Judged {
    sequence: u64,
    failures: u32,
    edits: Option<Arc<[u8]>>,
    matches: bool,
}

impl Sieve {
    /// There is none for a message that has changed since it was judged.
    pub(super) fn verdict(&self, sequence: u64, note: Option<&Note>) -> Option<bool> {
        let judged = &self.verdicts[self.verdicts.binary_search_by_key(&sequence, |it| it.sequence).ok()?];
        let now = note.map_or((0, &None), |note| (note.failures, &note.edits));
        (now == (judged.failures, &judged.edits)).then_some(judged.matches)
    }

    pub(super) fn forget_until(&mut self, sequence: u64) {
        self.verdicts.drain(..self.verdicts.partition_point(|it| it.sequence < sequence));
    }

    /// Replaces the verdicts, for as long as `judge` gives any.
    pub(crate) fn judge(&mut self, mut judge: impl FnMut(usize, &Delivery) -> Option<bool>) {
        if !self.unjudged.is_empty() {
            let messages = std::mem::take(&mut self.unjudged).into_iter().enumerate();
            let judged = |(at, message): (usize, Delivery)| {
                let matches = judge(at, &message)?;
                let Delivery { lock, failures, edits, .. } = message;
                Some(Judged { sequence: lock.sequence, failures, edits, matches })
            };
            self.verdicts = messages.map_while(judged).collect();
        }
    }
}
