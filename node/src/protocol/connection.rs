//! One end of a connection: it cuts the input into frames, hands each to its session, and keeps time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use amqp10_codec::{Frame, FrameKind, Performative};

use super::closing::Step;
use super::frame_trace::FrameTrace;
use super::handshake::Stage;
use super::link::{Link, Names};
use super::output::Output;
use super::session::{Session, SessionLife};
use super::slots::{Numbered, Slots};
use super::{Disposed, Ending, Event, LinkId, SessionId, Settings, Violation};

/// The heartbeat (§2.4.5). It may go out between any two frames.
pub(crate) const EMPTY_FRAME: [u8; 8] = [0, 0, 0, 8, 2, 0, 0, 0];

/// A peer cannot make us send heartbeats faster than this.
const MIN_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);

/// The step and disposition queues keep room for this many items after a burst.
const KEPT_CAPACITY: usize = 256;

/// One end of an AMQP connection, with its sessions and links.
///
/// The caller repeats:
///
/// 1. Call [`next_event`](Self::next_event) until it gives `None`, and handle each event before
///    asking for the next. Keep the input that is left, and append to it.
/// 2. Give any commands of its own, then do step 1 again, even with no new input: a command may
///    queue events, and `end` and `close` are written only after theirs.
/// 3. Write out [`output_mut`](Self::output_mut). If [`is_finished`](Self::is_finished), drop the
///    transport once that is done.
/// 4. Wait for input, its end ([`handle_eof`](Self::handle_eof)), the [`deadline`](Self::deadline)
///    ([`handle_deadline`](Self::handle_deadline)), or the time for a heartbeat
///    ([`heartbeat_interval`](Self::heartbeat_interval)).
///
/// A peer's violation is no `Err`: it ends the smallest scope that holds it, with the usual events.
/// A command on a link or session that has gone does nothing. Output grows with input, so a caller
/// whose peer does not read has to stop reading too.
pub(crate) struct Connection {
    pub(super) settings: Arc<Settings>,
    pub(super) stage: Stage,
    pub(super) life: Life,
    /// Where the next frame starts is unknown, so all further input is discarded.
    pub(super) has_lost_framing: bool,
    pub(super) output: Output,
    pub(super) steps: VecDeque<Step>,
    pub(super) disposed: VecDeque<Disposed>,
    pub(super) sessions: Slots<SessionId, Session>,
    pub(super) sessions_by_channel: Numbered<SessionId>,
    pub(super) sessions_by_peer_channel: Numbered<SessionId>,
    pub(super) links: Slots<LinkId, Link>,
    pub(super) names: Names,
    /// What each session's incoming window is topped up to.
    pub(super) window_size: u32,
    pub(super) peer_channel_max: u16,
    pub(super) peer_idle_timeout: Option<Duration>,
    /// When the handshake's time runs out, and its whole length. `None` once the peer has opened.
    pub(super) handshake_limit: Option<(Instant, Duration)>,
    /// The peer's answer to our `close`.
    close_answer: Option<Ending>,
    last_heard: Instant,
    trace: Option<Box<FrameTrace>>,
    /// How much input was left over last time. More than that means the peer is alive.
    unconsumed: usize,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Life {
    Live,
    /// The end is being reported. Our `close` follows.
    Ending {
        awaits_close: bool,
    },
    /// All but the peer's `close` is discarded (§2.4.3).
    CloseSent {
        deadline: Instant,
    },
    Finished,
}

/// What came of looking at the front of the input.
pub(super) enum Parsed<'a> {
    /// More bytes are needed, or an answer from the caller.
    Stalled,
    Consumed(Option<Event<'a>>),
}

impl Connection {
    pub(super) fn new(settings: Arc<Settings>, stage: Stage, now: Instant) -> Self {
        Self {
            stage,
            life: Life::Live,
            has_lost_framing: false,
            output: Output::new(settings.max_frame_size),
            steps: VecDeque::new(),
            disposed: VecDeque::new(),
            sessions: Slots::new(),
            sessions_by_channel: Numbered::new(),
            sessions_by_peer_channel: Numbered::new(),
            links: Slots::new(),
            names: Names::default(),
            window_size: settings.incoming_window,
            peer_channel_max: 0,
            peer_idle_timeout: None,
            handshake_limit: Some((now + settings.handshake_timeout, settings.handshake_timeout)),
            close_answer: None,
            last_heard: now,
            trace: None,
            unconsumed: 0,
            settings,
        }
    }

    /// Consumes whole frames from the front of `input` until there is an event. `None` means that
    /// more input is needed, or the answer to a SASL or `Open` event.
    pub(crate) fn next_event<'a>(&mut self, input: &mut &'a [u8], now: Instant) -> Option<Event<'a>> {
        if input.len() > self.unconsumed {
            self.last_heard = now;
        }
        self.disposed.clear();
        let event = loop {
            if let Some(event) = self.take_steps(now) {
                break Some(event);
            }
            match self.parse(input) {
                Ok(Parsed::Consumed(None)) => {}
                Ok(Parsed::Consumed(event)) => break event,
                Ok(Parsed::Stalled) => {
                    self.steps.shrink_to(KEPT_CAPACITY);
                    self.disposed.shrink_to(KEPT_CAPACITY);
                    break None;
                }
                Err(violation) => self.fail(None, violation),
            }
        };
        self.unconsumed = input.len();
        event
    }

    /// The bytes to send, ending on a frame boundary. Later dispositions are not merged into them.
    pub(crate) fn output(&mut self) -> &[u8] {
        self.output.bytes()
    }

    /// The same bytes, to drain or to swap for an empty buffer.
    pub(crate) fn output_mut(&mut self) -> &mut Vec<u8> {
        self.output.bytes()
    }

    /// About how many bytes wait to be sent. Unlike [`output`](Self::output), asking does not cut
    /// a run of dispositions short.
    pub(crate) fn output_backlog(&self) -> usize {
        self.output.backlog()
    }

    /// Has every frame logged from now on, or no longer.
    pub(crate) fn trace_frames(&mut self, is_on: bool) {
        self.trace = is_on.then(|| self.trace.take().unwrap_or_default());
    }

    pub(crate) fn is_traced(&self) -> bool {
        self.trace.is_some()
    }

    /// Tells the frame trace that the transport has taken this range of `output`, which is whole frames.
    pub(crate) fn trace_output(&mut self, output: &[u8], written: Range<usize>, now: Instant) {
        if let Some(trace) = &mut self.trace {
            trace.sent(output, written, now);
        }
    }

    /// Whether the transport can be dropped once the output is sent.
    pub(crate) fn is_finished(&self) -> bool {
        self.life == Life::Finished
    }

    /// How the peer answered our `close`, once it has.
    pub(crate) fn close_answer(&self) -> Option<&Ending> {
        self.close_answer.as_ref()
    }

    /// Whether both ends have sent `open`, and neither has begun to close.
    pub(crate) fn is_open(&self) -> bool {
        self.life == Life::Live && matches!(self.stage, Stage::Opened)
    }

    /// The longest that the caller may go without sending anything. [`EMPTY_FRAME`] will do.
    pub(crate) fn heartbeat_interval(&self) -> Option<Duration> {
        let timeout = self.peer_idle_timeout.filter(|_| self.is_open())?;
        Some((timeout / 2).max(MIN_HEARTBEAT_INTERVAL))
    }

    pub(crate) fn peer_max_frame_size(&self) -> u32 {
        self.output.peer_max_frame_size()
    }

    /// When [`handle_deadline`](Self::handle_deadline) is next due. Calling it early does no harm.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.timeout().into_iter().chain(self.trace.as_ref().and_then(|trace| trace.deadline())).min()
    }

    fn timeout(&self) -> Option<Instant> {
        match (self.life, self.handshake_limit) {
            (Life::Live, Some((deadline, _))) | (Life::CloseSent { deadline }, _) => Some(deadline),
            (Life::Live, None) => self.last_heard.checked_add(self.silence_limit()?),
            (Life::Ending { .. } | Life::Finished, _) => None,
        }
    }

    /// The caller is not reading, so the peer's silence is not held against it.
    pub(crate) fn excuse_silence(&mut self, now: Instant) {
        self.last_heard = now;
    }

    pub(crate) fn handle_deadline(&mut self, now: Instant) {
        self.trace.iter_mut().for_each(|trace| trace.handle_deadline(now));
        if self.timeout().is_none_or(|deadline| now < deadline) {
            return;
        }
        let (awaited, limit) = match self.handshake_limit {
            Some((_, limit)) => ("AMQP handshake", limit),
            None => ("frame from the peer", self.silence_limit().unwrap_or_default()),
        };
        self.end_connection(Ending::TimedOut { awaited, limit });
        self.stop_listening();
    }

    fn silence_limit(&self) -> Option<Duration> {
        self.settings
            .idle_timeout
            .filter(|timeout| !timeout.is_zero())
            .map(|timeout| timeout.saturating_mul(2))
    }

    fn parse<'a>(&mut self, input: &mut &'a [u8]) -> Result<Parsed<'a>, Violation> {
        match self.life {
            Life::Live if matches!(self.stage, Stage::Opened) => {
                let Some((channel, body)) = self.take_frame(input, FrameKind::Amqp)? else {
                    return Ok(Parsed::Stalled);
                };
                self.handle_frame(channel, body).map(Parsed::Consumed)
            }
            Life::Live => self.parse_handshake(input),
            Life::Ending { .. } | Life::CloseSent { .. } | Life::Finished => {
                self.discard_until_close(input);
                Ok(Parsed::Stalled)
            }
        }
    }

    fn discard_until_close(&mut self, input: &mut &[u8]) {
        while self.life != Life::Finished && !self.has_lost_framing {
            match self.take_frame(input, FrameKind::Amqp) {
                Ok(None) => return,
                Ok(Some((_, body))) => {
                    if let Ok((Performative::Close(close), _)) = Performative::decode(body) {
                        self.close_answer = Some(Ending::PeerClosed { error: close.error.map(Arc::new) });
                        self.life = Life::Finished;
                    }
                }
                Err(_) => self.has_lost_framing = true,
            }
        }
        *input = &[];
    }

    /// Takes a whole frame off `input`, as its channel and body. A bad header is refused without
    /// waiting for the body.
    pub(super) fn take_frame<'a>(
        &mut self,
        input: &mut &'a [u8],
        expected: FrameKind,
    ) -> Result<Option<(u16, &'a [u8])>, Violation> {
        let Some(frame) = Frame::parse(input, self.settings.max_frame_size)? else { return Ok(None) };
        if frame.kind != expected {
            return Err(Violation::WrongFrameKind { found: frame.kind, expected });
        }
        if let Some(trace) = &mut self.trace {
            trace.received(&frame, self.last_heard);
        }
        *input = &input[frame.size..];
        Ok(Some((frame.channel, frame.body)))
    }

    fn handle_frame<'a>(&mut self, channel: u16, body: &'a [u8]) -> Result<Option<Event<'a>>, Violation> {
        if body.is_empty() {
            return Ok(None);
        }
        if channel > self.settings.channel_max {
            return Err(Violation::ChannelTooHigh { channel, max: self.settings.channel_max });
        }
        let (performative, payload) = Performative::decode(body)?;
        let session = self.sessions_by_peer_channel.get(channel.into());
        let is_live = session
            .and_then(|id| self.sessions.get(id))
            .is_some_and(|session| session.life == SessionLife::Live);
        let handled = match (performative, session) {
            (Performative::Open(_), _) => Err(Violation::OutOfTurn { expected: "no second open" }),
            (Performative::Close(close), _) => {
                self.handle_close(close.error);
                Ok(None)
            }
            (Performative::Begin(begin), _) => self.handle_begin(channel, &begin).map(|()| None),
            (Performative::End(end), Some(id)) => {
                self.handle_end(id, end.error);
                Ok(None)
            }
            // Some clients tidy up after their own `end`. There is nothing left for these to change.
            (Performative::End(_) | Performative::Detach(_) | Performative::Disposition(_), None) => Ok(None),
            (Performative::Attach(_) | Performative::Flow(_) | Performative::Transfer(_), None) => {
                Err(Violation::NoSession { channel })
            }
            (_, Some(_)) if !is_live => Ok(None),
            (Performative::Attach(attach), Some(id)) => self.handle_attach(id, attach),
            (Performative::Flow(flow), Some(id)) => self.handle_flow(id, flow),
            (Performative::Transfer(transfer), Some(id)) => self.handle_transfer(id, transfer, payload),
            (Performative::Disposition(disposition), Some(id)) => self.handle_disposition(id, disposition),
            (Performative::Detach(detach), Some(id)) => {
                self.handle_detach(id, detach);
                Ok(None)
            }
        };
        Ok(handled.unwrap_or_else(|violation| {
            self.fail(session, violation);
            None
        }))
    }
}
