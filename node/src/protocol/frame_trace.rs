//! Logs the frames of one connection, at a bounded rate.

use std::ops::Range;
use std::time::{Duration, Instant};

use amqp10_codec::{Frame, FrameKind, ProtocolHeader};

use super::frame_text::{Direction, describe};

const TARGET: &str = "amqp10::frames";

/// Writing a line blocks the connection's thread, so a busy connection gets no more in each period.
const MOST_LINES: u32 = 500;
const PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct FrameTrace {
    period_end: Option<Instant>,
    lines: u32,
    left_out: u64,
}

impl FrameTrace {
    #[cold]
    pub(super) fn received(&mut self, frame: &Frame<'_>, now: Instant) {
        self.log(Direction::In, frame, now);
    }

    /// Logs the frames of `output` that begin within `written`.
    #[cold]
    pub(super) fn sent(&mut self, output: &[u8], written: Range<usize>, now: Instant) {
        let mut start = 0;
        while let Some(rest) = output.get(start..).filter(|_| start < written.end) {
            if rest.starts_with(b"AMQP") {
                start += ProtocolHeader::SIZE;
                continue;
            }
            let Ok(Some(frame)) = Frame::parse(rest, u32::MAX) else { return };
            if written.contains(&start) {
                self.log(Direction::Out, &frame, now);
            }
            start += frame.size;
        }
    }

    /// When the count of frames that were left out is due.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.period_end.filter(|_| self.left_out > 0)
    }

    pub(super) fn handle_deadline(&mut self, now: Instant) {
        if self.period_end.is_none_or(|end| end <= now) {
            self.report_left_out();
            (self.period_end, self.lines) = (Some(now + PERIOD), 0);
        }
    }

    fn log(&mut self, direction: Direction, frame: &Frame<'_>, now: Instant) {
        if frame.kind == FrameKind::Sasl {
            return;
        }
        self.handle_deadline(now);
        if self.lines < MOST_LINES {
            self.lines += 1;
            tracing::info!(target: TARGET, "{}", describe(direction, frame));
        } else {
            self.left_out += 1;
        }
    }

    fn report_left_out(&mut self) {
        if let count @ 1.. = std::mem::take(&mut self.left_out) {
            tracing::info!(target: TARGET, count, "left out frames beyond {MOST_LINES} a second");
        }
    }
}

impl Drop for FrameTrace {
    fn drop(&mut self) {
        self.report_left_out();
    }
}
