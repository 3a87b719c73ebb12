//! Whether an HTTP connection is getting anywhere.
//!
//! Progress counts in strides and not in bytes, so a peer cannot stay by sending or taking a trickle.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep_until};

const STRIDE_BYTES: usize = 64 * 1024;
/// For each stride, and so for the whole of an exchange that is shorter than one.
const STRIDE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(super) struct Strides {
    pub(super) count: u64,
    /// When the last ended, or else when the connection began.
    pub(super) last: Instant,
    bytes_since: usize,
}

impl Strides {
    fn new(now: Instant) -> Self {
        Self { count: 0, last: now, bytes_since: 0 }
    }

    fn add(&mut self, bytes: usize, now: Instant) {
        let moved = self.bytes_since + bytes;
        self.bytes_since = moved % STRIDE_BYTES;
        if moved >= STRIDE_BYTES {
            self.count += (moved / STRIDE_BYTES) as u64;
            self.last = now;
        }
    }

    fn deadline(&self) -> Instant {
        self.last + STRIDE_TIMEOUT
    }
}

pub(super) struct Pace(Mutex<Strides>);

impl Pace {
    pub(super) fn start() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Strides::new(Instant::now()))))
    }

    pub(super) fn strides(&self) -> Strides {
        *self.0.lock()
    }

    /// Ends once a stride is overdue.
    pub(super) async fn stalled(&self) {
        while self.strides().deadline() > Instant::now() {
            sleep_until(self.strides().deadline()).await;
        }
    }

    fn count(&self, bytes: usize) {
        self.0.lock().add(bytes, Instant::now());
    }
}

/// A stream whose bytes count, in both directions.
pub(super) struct Paced<S> {
    pub(super) stream: S,
    pub(super) pace: Arc<Pace>,
}

impl<S: AsyncRead + Unpin> AsyncRead for Paced<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.pace.count(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Paced<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(context, slices))?;
        self.pace.count(written);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connection_lasts_for_as_long_as_it_keeps_pace() {
        for (case, at_first, each_second, ends_at) in [
            ("idle", 0, 0, Some(60)),
            ("a trickle", 0, 1000, Some(60)),
            ("a burst earns no time for later", 100 << 20, 1, Some(60)),
            ("a slow download", 0, 2000, None),
        ] {
            let start = Instant::now();
            let mut strides = Strides::new(start);
            strides.add(at_first, start);
            let ended = (1..3600).find(|second| {
                let now = start + Duration::from_secs(*second);
                strides.add(each_second, now);
                strides.deadline() <= now
            });
            assert_eq!(ended, ends_at, "{case}");
        }
    }
}
