//! The bytes on their way to the peer.
//!
//! Invariants: the buffer ends on a frame boundary, a frame keeps within the peer's
//! max-frame-size, and nothing follows our `close`.

use std::ops::Range;

use amqp10_codec::{
    AmqpError, Attach, Begin, Close, DeliveryState, DeliveryStateRef, Detach, Disposition, End, Flow,
    MIN_MAX_FRAME_SIZE, Open, ProtocolHeader, Role, SaslFrame, Transfer, write_frame,
};

use super::DeliveryId;

/// The most that a refusing `attach` takes besides its name.
const REFUSAL_OVERHEAD: usize = 64;

/// With its condition and its description cut to this, an error fits any frame.
const SHORT_TEXT: usize = 180;

pub(super) struct Output {
    bytes: Vec<u8>,
    /// Dispositions that the next one may still extend. They go out before any other frame.
    run: Option<Run>,
    our_max_frame_size: u32,
    peer_max_frame_size: u32,
    is_sealed: bool,
}

struct Run {
    channel: u16,
    role: Role,
    first: DeliveryId,
    last: DeliveryId,
    state: DeliveryState,
    settled: bool,
}

impl Output {
    pub(super) fn new(our_max_frame_size: u32) -> Self {
        Self {
            bytes: Vec::new(),
            run: None,
            our_max_frame_size,
            peer_max_frame_size: MIN_MAX_FRAME_SIZE,
            is_sealed: false,
        }
    }

    #[inline]
    pub(super) fn bytes(&mut self) -> &mut Vec<u8> {
        if self.run.is_some() {
            self.write_run();
        }
        &mut self.bytes
    }

    pub(super) fn backlog(&self) -> usize {
        self.bytes.len()
    }

    /// Nothing is written from now on.
    pub(super) fn seal(&mut self) {
        self.write_run();
        self.is_sealed = true;
    }

    pub(super) fn peer_max_frame_size(&self) -> u32 {
        self.peer_max_frame_size
    }

    pub(super) fn set_peer_max_frame_size(&mut self, size: u32) {
        self.peer_max_frame_size = size;
    }

    /// Our own limit applies too, since many peers announce none.
    pub(super) fn max_transfer_frame_size(&self) -> usize {
        self.peer_max_frame_size.min(self.our_max_frame_size).max(MIN_MAX_FRAME_SIZE) as usize
    }

    /// Whether a link with a name this long can at least be refused.
    pub(super) fn can_answer_attach(&self, name_length: usize) -> bool {
        name_length + REFUSAL_OVERHEAD <= self.peer_max_frame_size as usize
    }

    pub(super) fn header(&mut self, header: ProtocolHeader) {
        self.write(|out| header.encode(out));
    }

    pub(super) fn sasl(&mut self, frame: &SaslFrame) {
        self.write(|out| frame.write_frame(out));
    }

    pub(super) fn open(&mut self, open: &Open) {
        self.write(|out| open.write_frame(0, out));
    }

    pub(super) fn begin(&mut self, channel: u16, begin: &Begin) {
        self.write(|out| begin.write_frame(channel, out));
    }

    /// Fails with the frame's size if that is too much for the peer.
    pub(super) fn attach(&mut self, channel: u16, attach: &Attach) -> Result<(), usize> {
        self.write_if_it_fits(|out| attach.write_frame(channel, out))
    }

    pub(super) fn flow(&mut self, channel: u16, flow: &Flow<'_>) {
        self.write(|out| flow.write_frame(channel, out));
    }

    pub(super) fn detach(&mut self, channel: u16, handle: u32, closed: bool, error: Option<AmqpError>) {
        let mut detach = Detach { handle, closed, error };
        if self.write_if_it_fits(|out| detach.write_frame(channel, out)).is_err() {
            shorten(&mut detach.error);
            self.write(|out| detach.write_frame(channel, out));
        }
    }

    pub(super) fn end(&mut self, channel: u16, error: Option<AmqpError>) {
        let mut end = End { error };
        if self.write_if_it_fits(|out| end.write_frame(channel, out)).is_err() {
            shorten(&mut end.error);
            self.write(|out| end.write_frame(channel, out));
        }
    }

    pub(super) fn close(&mut self, error: Option<AmqpError>) {
        let mut close = Close { error };
        if self.write_if_it_fits(|out| close.write_frame(0, out)).is_err() {
            shorten(&mut close.error);
            self.write(|out| close.write_frame(0, out));
        }
    }

    /// Writes one frame with as much as fits of `range` of the joined `parts`, and says how much
    /// that was. If it is not all, it sets `more`.
    #[inline]
    pub(super) fn transfer(
        &mut self,
        channel: u16,
        transfer: &mut Transfer<'_>,
        parts: &[&[u8]],
        range: Range<usize>,
    ) -> usize {
        let room = self.max_transfer_frame_size().saturating_sub(transfer.frame_overhead()).max(1);
        let length = range.len().min(room);
        transfer.more |= length < range.len();
        self.write(|out| {
            write_frame(out, channel, |out| {
                transfer.encode(out);
                let (mut skip, mut left) = (range.start, length);
                for part in parts {
                    let rest = part.get(skip..).unwrap_or_default();
                    let piece = &rest[..rest.len().min(left)];
                    out.extend_from_slice(piece);
                    skip = skip.saturating_sub(part.len());
                    left -= piece.len();
                }
            });
        });
        length
    }

    #[inline]
    pub(super) fn dispose(
        &mut self,
        channel: u16,
        role: Role,
        id: DeliveryId,
        state: DeliveryStateRef<'_>,
        settled: bool,
    ) {
        match &mut self.run {
            Some(run)
                if (run.channel, run.role, run.last.next(), run.settled) == (channel, role, id, settled)
                    && run.state.as_ref() == state =>
            {
                run.last = id;
            }
            _ => {
                self.write_run();
                self.run = Some(Run { channel, role, first: id, last: id, state: state.to_owned(), settled });
            }
        }
    }

    fn write_run(&mut self) {
        let Some(mut run) = self.run.take() else { return };
        if self.write_if_it_fits(|out| run.write_frame(out)).is_err() {
            shorten_state(&mut run.state);
            self.write(|out| run.write_frame(out));
        }
    }

    #[inline]
    fn write(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if !self.is_sealed {
            write(self.bytes());
        }
    }

    fn write_if_it_fits(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<(), usize> {
        let start = self.bytes().len();
        self.write(write);
        let size = self.bytes.len() - start;
        if size > self.peer_max_frame_size as usize {
            self.bytes.truncate(start);
            return Err(size);
        }
        Ok(())
    }
}

impl Run {
    fn write_frame(&self, out: &mut Vec<u8>) {
        let disposition = Disposition {
            role: self.role,
            first: self.first.0,
            last: Some(self.last.0),
            settled: self.settled,
            state: Some(self.state.as_ref()),
            batchable: false,
        };
        disposition.write_frame(self.channel, out);
    }
}

fn shorten(error: &mut Option<AmqpError>) {
    let Some(AmqpError { condition, description, info }) = error else { return };
    for text in [Some(condition), description.as_mut()].into_iter().flatten() {
        text.truncate(text.floor_char_boundary(SHORT_TEXT));
    }
    *info = Default::default();
}

fn shorten_state(state: &mut DeliveryState) {
    match state {
        DeliveryState::Rejected { error } => shorten(error),
        DeliveryState::Modified { message_annotations, .. } => *message_annotations = Default::default(),
        DeliveryState::Transactional { outcome: Some(outcome), .. } => shorten_state(outcome),
        _ => {}
    }
}
