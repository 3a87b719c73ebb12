//! Beginning sessions, and their windows (§2.5).

use amqp10_codec::{Begin, Flow};

use super::closing::Step;
use super::output::Output;
use super::serial::Count;
use super::slots::Numbered;
use super::unsettled::Unsettled;
use super::{Connection, DeliveryId, Event, LinkId, SessionId, Violation};

/// We never hold back for our own outgoing window. Some peers read the field as a signed number.
const OUTGOING_WINDOW: u32 = i32::MAX as u32;

pub(super) struct Session {
    pub(super) channel: u16,
    /// `None` until the peer answers our `begin`.
    pub(super) peer_channel: Option<u16>,
    pub(super) life: SessionLife,
    pub(super) peer_ended: bool,
    pub(super) peer_handle_max: u32,
    pub(super) links_by_handle: Numbered<LinkId>,
    pub(super) links_by_peer_handle: Numbered<LinkId>,
    /// Links that we asked for, oldest first, whose `attach` the peer has yet to answer.
    pub(super) asked: Vec<LinkId>,
    /// Links whose unfinished delivery is to be aborted once the window allows a frame.
    pub(super) aborts_owed: Vec<LinkId>,
    pub(super) unsettled: Unsettled,
    pub(super) next_outgoing_id: Count,
    /// The transfer frames that the peer still admits.
    pub(super) peer_window: u32,
    next_incoming_id: Count,
    /// The transfer frames that we still admit.
    incoming_window: u32,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum SessionLife {
    Live,
    /// Its end is being reported. Our `end` follows.
    Ending,
    /// Our `end` is written. All but the peer's `end` is discarded (§2.5.4).
    EndSent,
}

/// The part of a `flow` that describes one link.
pub(super) struct LinkFlow {
    pub(super) handle: u32,
    pub(super) delivery_count: Count,
    pub(super) credit: u32,
    pub(super) drain: bool,
}

impl Session {
    fn new(channel: u16, incoming_window: u32) -> Self {
        Self {
            channel,
            peer_channel: None,
            life: SessionLife::Live,
            peer_ended: false,
            peer_handle_max: u32::MAX,
            links_by_handle: Numbered::new(),
            links_by_peer_handle: Numbered::new(),
            asked: Vec::new(),
            aborts_owed: Vec::new(),
            unsettled: Unsettled::starting_at(DeliveryId(0)),
            next_outgoing_id: Count(0),
            peer_window: 0,
            next_incoming_id: Count(0),
            incoming_window,
        }
    }

    pub(super) fn link_at(&self, peer_handle: u32) -> Result<LinkId, Violation> {
        self.links_by_peer_handle.get(peer_handle).ok_or(Violation::UnattachedHandle { handle: peer_handle })
    }

    /// Keeps only what is needed to recognise the peer's `end`.
    pub(super) fn discard_contents(&mut self) {
        *self = Self {
            peer_channel: self.peer_channel,
            peer_ended: self.peer_ended,
            life: SessionLife::EndSent,
            ..Self::new(self.channel, 0)
        };
    }

    /// Writes a `flow`. Each one tops the incoming window up to `window_size`, and none shrinks it.
    pub(super) fn write_flow(&mut self, output: &mut Output, window_size: u32, link: Option<LinkFlow>) {
        self.incoming_window = self.incoming_window.max(window_size);
        let flow = Flow {
            next_incoming_id: self.peer_channel.map(|_| self.next_incoming_id.0),
            incoming_window: self.incoming_window,
            next_outgoing_id: self.next_outgoing_id.0,
            outgoing_window: OUTGOING_WINDOW,
            handle: link.as_ref().map(|link| link.handle),
            delivery_count: link.as_ref().map(|link| link.delivery_count.0),
            link_credit: link.as_ref().map(|link| link.credit),
            drain: link.is_some_and(|link| link.drain),
            ..Flow::default()
        };
        output.flow(self.channel, &flow);
    }

    /// Charges one incoming transfer frame to the window, whatever becomes of the frame.
    pub(super) fn count_incoming_frame(
        &mut self,
        output: &mut Output,
        window_size: u32,
    ) -> Result<(), Violation> {
        if self.incoming_window == 0 {
            return Err(Violation::WindowExceeded { transfer_id: self.next_incoming_id.0 });
        }
        self.incoming_window -= 1;
        self.next_incoming_id.advance(1);
        self.renew_window(output, window_size);
        Ok(())
    }

    fn renew_window(&mut self, output: &mut Output, window_size: u32) {
        if window_size > 0 && self.incoming_window <= window_size / 2 {
            self.write_flow(output, window_size, None);
        }
    }
}

impl Connection {
    /// Begins a session on our own initiative. `None` if the connection is not open or has no
    /// channel left. Links may be attached to it at once.
    pub(crate) fn begin(&mut self) -> Option<SessionId> {
        if !self.is_open() {
            return None;
        }
        self.write_begin(None).ok()
    }

    /// Sets how many transfer frames each session may have on their way to us. Zero withholds new
    /// grants. What is already granted stays granted.
    pub(crate) fn set_incoming_window(&mut self, frames: u32) {
        let has_grown = frames > self.window_size;
        self.window_size = frames;
        if has_grown {
            for id in self.sessions_by_channel.values() {
                if let Some(session) =
                    self.sessions.get_mut(id).filter(|session| session.life == SessionLife::Live)
                {
                    session.renew_window(&mut self.output, frames);
                }
            }
        }
    }

    pub(super) fn handle_begin(&mut self, channel: u16, begin: &Begin) -> Result<(), Violation> {
        if self.sessions_by_peer_channel.get(channel.into()).is_some() {
            return Err(Violation::ChannelInUse { channel });
        }
        let id = match begin.remote_channel {
            None => self.write_begin(Some(channel))?,
            Some(ours) => self
                .sessions_by_channel
                .get(ours.into())
                .filter(|&id| self.sessions.get(id).is_some_and(|session| session.peer_channel.is_none()))
                .ok_or(Violation::UnaskedBegin { channel: ours })?,
        };
        let Some(session) = self.sessions.get_mut(id) else { return Ok(()) };
        session.peer_channel = Some(channel);
        session.peer_handle_max = begin.handle_max;
        session.peer_window = begin.incoming_window;
        session.next_incoming_id = Count(begin.next_outgoing_id);
        self.sessions_by_peer_channel.insert(channel.into(), id);
        Ok(())
    }

    fn write_begin(&mut self, remote_channel: Option<u16>) -> Result<SessionId, Violation> {
        let channel = u16::try_from(self.sessions_by_channel.lowest_free())
            .ok()
            .filter(|&channel| channel <= self.peer_channel_max)
            .ok_or(Violation::NoFreeChannel { max: self.peer_channel_max })?;
        let session = Session::new(channel, self.window_size);
        let begin = Begin {
            remote_channel,
            next_outgoing_id: session.next_outgoing_id.0,
            incoming_window: session.incoming_window,
            outgoing_window: OUTGOING_WINDOW,
            handle_max: self.settings.handle_max,
            ..Begin::default()
        };
        self.output.begin(channel, &begin);
        let id = self.sessions.insert(session);
        self.sessions_by_channel.insert(channel.into(), id);
        Ok(id)
    }

    pub(super) fn handle_flow<'a>(
        &mut self,
        id: SessionId,
        flow: Flow<'a>,
    ) -> Result<Option<Event<'a>>, Violation> {
        let Some(session) = self.sessions.get_mut(id) else { return Ok(None) };
        let was_closed = session.peer_window == 0;
        // A flow that was sent before our `begin` arrived counts from our first transfer id.
        let seen = Count(flow.next_incoming_id.unwrap_or(0));
        session.peer_window = session.next_outgoing_id.left_of_grant(seen, flow.incoming_window);
        // §2.5.6: the peer's count replaces ours. If they differ, so do the two views of our window.
        let has_miscounted = session.next_incoming_id != Count(flow.next_outgoing_id);
        session.next_incoming_id = Count(flow.next_outgoing_id);
        if has_miscounted || (flow.echo && flow.handle.is_none()) {
            session.write_flow(&mut self.output, self.window_size, None);
        }
        let link = flow.handle.map(|handle| session.link_at(handle)).transpose()?;
        if was_closed && session.peer_window > 0 {
            self.steps.push_back(Step::Report(Event::WindowOpened));
            self.send_owed_aborts(id);
        }
        Ok(link.and_then(|link| self.handle_link_flow(link, flow)))
    }
}
