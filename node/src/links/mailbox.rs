//! How other threads reach a connection's task.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use amqp10_codec::AmqpError;
use parking_lot::Mutex;

use super::status::Inquiry;
use crate::protocol::LinkId;

#[derive(Debug)]
pub(super) enum Letter {
    /// The router has news for this link.
    Woken(LinkId),
    /// Another connection has attached a link of the same name.
    Stolen(LinkId),
    /// The link whose name this one took has ended.
    Inherited(LinkId),
    /// The users or their rights have changed.
    NewAccess,
    Close(AmqpError),
    /// An administrator asks what the connection is doing.
    Report(Box<Inquiry>),
    Trace(bool),
}

/// It holds at most one letter of each kind for each link, and one for each reload and each request of
/// an administrator.
#[derive(Debug)]
pub(super) struct Mailbox {
    letters: Mutex<Vec<Letter>>,
    task: Waker,
}

impl Mailbox {
    pub(super) fn new(task: Waker) -> Arc<Self> {
        Arc::new(Self { letters: Mutex::default(), task })
    }

    pub(super) fn post(&self, letter: Letter) {
        self.letters.lock().push(letter);
        self.task.wake_by_ref();
    }

    /// Swaps the letters for `empty`, so that neither side allocates.
    pub(super) fn collect(&self, empty: &mut Vec<Letter>) {
        std::mem::swap(&mut *self.letters.lock(), empty);
    }
}

/// Wakes one link.
#[derive(Debug)]
pub(super) struct Doorbell {
    mailbox: Arc<Mailbox>,
    link: LinkId,
    is_ringing: AtomicBool,
}

impl Doorbell {
    pub(super) fn new(mailbox: &Arc<Mailbox>, link: LinkId) -> Arc<Self> {
        Arc::new(Self { mailbox: Arc::clone(mailbox), link, is_ringing: AtomicBool::new(false) })
    }

    /// Must come before the link looks for news, or a wake-up in between would be lost.
    pub(super) fn answer(&self) {
        self.is_ringing.swap(false, Ordering::AcqRel);
    }
}

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        if !self.is_ringing.swap(true, Ordering::AcqRel) {
            self.mailbox.post(Letter::Woken(self.link));
        }
    }
}
