//! The bytes that have been read from a socket and not yet parsed: at most one frame, between reads.

use std::io;
use std::pin::pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::buffers;

/// A remainder up to this size is copied out, so that the large buffer can serve other connections.
const SMALL_REMAINDER: usize = 16 * 1024;

pub(super) struct Input(Vec<u8>);

impl Input {
    pub(super) fn new(first: Vec<u8>) -> Self {
        Self(first)
    }

    /// Reads once. Zero bytes mean that the stream has ended.
    pub(super) fn poll_read(
        &mut self,
        socket: &mut (impl AsyncRead + Unpin),
        context: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        if self.0.capacity() < buffers::CAPACITY {
            let remainder = std::mem::replace(&mut self.0, buffers::borrow());
            self.0.extend_from_slice(&remainder);
        }
        pin!(socket.read_buf(&mut self.0)).poll(context)
    }

    /// Whether another read has room. Only a connection that has paused its parsing runs out.
    pub(super) fn has_room(&self) -> bool {
        self.0.len() < buffers::CAPACITY
    }

    /// Lends the bytes to `parse`, and keeps what it leaves.
    pub(super) fn consume(&mut self, parse: impl FnOnce(&mut &[u8])) {
        let mut rest = self.0.as_slice();
        parse(&mut rest);
        let consumed = self.0.len() - rest.len();
        self.0.drain(..consumed);
    }

    /// The task is about to sleep.
    pub(super) fn rest(&mut self) {
        if self.0.len() <= SMALL_REMAINDER && self.0.capacity() >= buffers::CAPACITY {
            let remainder = self.0.clone();
            buffers::give_back(std::mem::replace(&mut self.0, remainder));
        }
    }
}
