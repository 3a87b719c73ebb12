//! Looking at a queue's waiting messages, in the order in which they would be delivered.

use super::segment::State;
use super::{ConsumerId, Effects, Queue, STEPS_PER_HOLD, Supply};
use crate::store::load::Index;
use crate::{Delivery, Log};

/// A browser's place. It goes through what was there at its start once for each priority, and then
/// follows new messages in the order of their arrival.
#[derive(Debug)]
pub(crate) struct Cursor {
    /// The priorities still to go through, lowest first.
    passes: Vec<u8>,
    backlog_end: u64,
    next: u64,
    /// The current pass is over, unless the cursor is rewound.
    has_ended_pass: bool,
}

impl Cursor {
    /// Goes back to a message of the last look.
    pub(crate) fn rewind(&mut self, sequence: u64) {
        (self.next, self.has_ended_pass) = (sequence, false);
    }
}

impl Queue {
    pub(crate) fn browse(&self) -> Cursor {
        let lanes = self.ledger.lanes.iter().rev().filter(|lane| lane.ready > 0);
        let passes: Vec<u8> = lanes.map(|lane| lane.priority).collect();
        Cursor { passes, backlog_end: self.visible_end, next: 0, has_ended_pass: false }
    }

    /// A stream's reader, from this number on. With none, from the oldest that there is when it first looks.
    pub(crate) fn read_from(next: Option<u64>) -> Cursor {
        Cursor { passes: Vec::new(), backlog_end: 0, next: next.unwrap_or(0), has_ended_pass: false }
    }

    /// Shows up to `most` messages, all from one pass. `None` means that there is more to look at now.
    pub(crate) fn look(
        &mut self,
        browser: ConsumerId,
        cursor: &mut Cursor,
        most: u32,
        shown: &mut Vec<Delivery>,
        effects: &mut Effects,
    ) -> Option<Supply> {
        self.tick += 1;
        self.line.step_out(browser, 0);
        if std::mem::take(&mut cursor.has_ended_pass) {
            cursor.passes.pop();
            cursor.next = if cursor.passes.is_empty() { cursor.backlog_end } else { 0 };
        }
        let floor = self.ledger.positions.floor;
        if self.settings.log == Some(Log::Stream) && (1..floor).contains(&cursor.next) {
            let missed = floor - std::mem::replace(&mut cursor.next, floor);
            (self.ledger.counts.missed, self.ledger.dirty) = (self.ledger.counts.missed + missed, true);
            effects.missed += missed;
        }
        let now = effects.now;
        let pass = cursor.passes.last().copied();
        let end = if pass.is_some() { cursor.backlog_end } else { self.visible_end };
        let mut steps = 0;
        while steps < STEPS_PER_HOLD {
            let run = match pass {
                Some(priority) => self.ledger.lane(priority).places.run_from(cursor.next),
                None => self.next_live(cursor.next),
            };
            let Some(run) = run.filter(|run| run.start < end) else {
                cursor.has_ended_pass = pass.is_some();
                return pass.is_none().then(|| self.await_commit(browser, Supply::Empty));
            };
            let Some(segment) = self.segments.holding(run.start).filter(|segment| segment.chunk.is_some())
            else {
                let gap = &mut self.line.readers.get_mut(&browser)?.gap;
                if gap.0 == pass && gap.1.contains(&run.start) {
                    cursor.next = gap.1.end;
                    continue;
                }
                *gap = (pass, run.start..run.start);
                self.request_span(run, pass.map_or(Index::All, |lane| self.index_of(lane)));
                return Some(self.await_commit(browser, Supply::Loading));
            };
            segment.used = self.tick;
            for sequence in run.start..run.end.min(segment.span().end) {
                (cursor.next, steps) = (sequence + 1, steps + 1);
                let slot = *segment.slot(sequence);
                if slot.state == State::Ready && pass.is_none_or(|priority| priority == slot.lane) {
                    let message = segment.preview(sequence, &self.settings);
                    shown.extend(message.filter(|it| it.expires.is_none_or(|expires| expires > now)));
                    if shown.len() == most as usize {
                        if self.settings.log == Some(Log::Stream) {
                            self.read_ahead(0, cursor.next);
                        }
                        return None;
                    }
                }
            }
        }
        None
    }

    fn await_commit(&mut self, browser: ConsumerId, supply: Supply) -> Supply {
        self.line.wait_on_disk(browser, 0);
        supply
    }
}
