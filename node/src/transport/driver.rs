//! The task of one connection: it reads, lets the links work, writes, and keeps time.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tokio::time::{Sleep, sleep};

use super::Url;
use super::input::Input;
use super::layers::Socket;
use crate::links::{self, Admission, Links};
use crate::peer::Peer;
use crate::protocol::Connection;
use crate::shared::Shared;

/// A busy connection lets other tasks run after this many rounds of reading and writing.
const ROUNDS_PER_TURN: usize = 8;
/// How long a connection that is over may go on trying to write its last bytes.
const LAST_WRITES: Duration = Duration::from_secs(30);

/// Runs an accepted connection to its end. It must have a task to itself, since it keeps the waker.
/// `first` has been read from the socket already.
pub(super) async fn serve(
    socket: impl Socket,
    first: Vec<u8>,
    began: Instant,
    peer: super::Peer,
    admission: Admission,
    shared: Arc<Shared>,
) {
    let waker = own_waker().await;
    let connection = Connection::accept(Arc::clone(&shared.protocol), began);
    drive(socket, first, Links::new(shared, connection, peer, Some(admission), waker)).await;
}

/// The same for a connection that this node has dialled.
pub(crate) async fn serve_dialled(
    socket: impl Socket,
    far_end: super::Peer,
    peer: &Arc<Peer>,
    url: &Url,
    shared: &Arc<Shared>,
) {
    let mut links =
        Links::new(Arc::clone(shared), links::dial(peer, url, shared), far_end, None, own_waker().await);
    links.lead_to(peer, url);
    drive(socket, Vec::new(), links).await;
}

async fn own_waker() -> Waker {
    poll_fn(|context| Poll::Ready(context.waker().clone())).await
}

/// An `async fn` would keep room for its arguments beside the driver, in the task of every connection.
fn drive(socket: impl Socket, first: Vec<u8>, links: Links) -> impl Future<Output = ()> {
    let mut driver = Driver {
        socket,
        input: Input::new(first),
        links,
        timer: Box::pin(sleep(Duration::ZERO)),
        last_write: Instant::now(),
        give_up_at: None,
        has_input_ended: false,
        needs_flush: false,
    };
    async move {
        poll_fn(|context| driver.poll(context)).await;
        Box::pin(super::hang_up(&mut driver.socket)).await;
    }
}

struct Driver<S> {
    socket: S,
    input: Input,
    links: Links,
    timer: Pin<Box<Sleep>>,
    last_write: Instant,
    give_up_at: Option<Instant>,
    has_input_ended: bool,
    needs_flush: bool,
}

impl<S: Socket> Driver<S> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let mut is_idle = false;
        for _ in 0..ROUNDS_PER_TURN {
            let now = Instant::now();
            let has_read = self.read(context, now);
            self.links.work(now);
            // Commands may have queued events, and unblocked input that was read earlier.
            self.input.consume(|input| self.links.handle_input(input, now));
            let has_written = self.write(context, now);
            if self.links.is_over() {
                let give_up_at = *self.give_up_at.get_or_insert(now + LAST_WRITES);
                if (self.links.wire.backlog() == 0 && !self.needs_flush) || now >= give_up_at {
                    return Poll::Ready(());
                }
            }
            is_idle = !(has_read || has_written || self.links.has_work() || self.keep_time(context, now));
            if is_idle {
                break;
            }
        }
        if !is_idle {
            context.waker().wake_by_ref();
        }
        self.input.rest();
        self.links.wire.rest();
        Poll::Pending
    }

    fn read(&mut self, context: &mut Context<'_>, now: Instant) -> bool {
        if self.has_input_ended || !self.input.has_room() || !self.links.wants_input(now) {
            return false;
        }
        let Poll::Ready(read) = self.input.poll_read(&mut self.socket, context) else { return false };
        self.input.consume(|input| self.links.handle_input(input, now));
        if !matches!(read, Ok(1..)) {
            self.has_input_ended = true;
            self.links.wire.connection.handle_eof();
            self.input.consume(|input| self.links.handle_input(input, now));
        }
        true
    }

    fn write(&mut self, context: &mut Context<'_>, now: Instant) -> bool {
        let mut has_written = false;
        self.socket.limit_frames(self.links.wire.connection.peer_max_frame_size());
        while let Some(bytes) = self.links.wire.sendable() {
            match Pin::new(&mut self.socket).poll_write(context, bytes) {
                Poll::Pending => break,
                Poll::Ready(Ok(count @ 1..)) => self.links.wire.sent(count, now),
                // Reading goes on: some clients hang up right behind frames that still count.
                Poll::Ready(_) => self.links.wire.break_off(),
            }
            (has_written, self.needs_flush, self.last_write) = (true, true, now);
        }
        if self.needs_flush && Pin::new(&mut self.socket).poll_flush(context).is_ready() {
            self.needs_flush = false;
        }
        has_written
    }

    /// Does what is due, or sets the timer for it. Returns whether another round is needed.
    fn keep_time(&mut self, context: &mut Context<'_>, now: Instant) -> bool {
        let (deadline, wire) = (self.links.deadline(), &mut self.links.wire);
        let heartbeat = wire.connection.heartbeat_interval().map(|interval| self.last_write + interval);
        if heartbeat.is_some_and(|due| due <= now) {
            wire.send_heartbeat();
            self.last_write = now;
            return true;
        }
        let Some(due) = [heartbeat, deadline, self.give_up_at].into_iter().flatten().min() else {
            return false;
        };
        if due <= now {
            self.links.handle_deadline(now);
            return true;
        }
        // Deadlines move later with every frame. Letting the timer ring early is cheaper than moving it.
        if self.timer.is_elapsed() || due < self.timer.deadline().into_std() {
            self.timer.as_mut().reset(due.into());
        }
        self.timer.as_mut().poll(context).is_ready()
    }
}
