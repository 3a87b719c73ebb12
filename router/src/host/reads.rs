//! Having the reader's thread look at the disk for a task.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use super::Host;
use crate::StoreError;
use crate::store::Store;
use crate::workers::Read;

impl Host {
    /// It never ends if the read fails, since that fails the router.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> Result<T, StoreError> + Send + 'static,
    ) -> T {
        let shared = Arc::new(Mutex::new((None, Waker::noop().clone())));
        let theirs = Arc::clone(&shared);
        // It fails only once the router is closed.
        let _ = self.services().reads.send(Read::Job(Box::new(move |store| {
            let result = read(store)?;
            let (answer, waker) = &mut *theirs.lock();
            *answer = Some(result);
            waker.wake_by_ref();
            Ok(())
        })));
        poll_fn(|context| {
            let (answer, waker) = &mut *shared.lock();
            waker.clone_from(context.waker());
            answer.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
