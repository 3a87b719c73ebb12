//! The threads that run connections, and the commits that wait for one of them to run out of work.
//!
//! While all are busy, a sync for each few messages would only take CPU time from the messages behind them.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use amqp10_router::Host;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

#[derive(Default)]
struct Workers {
    idle: AtomicUsize,
    /// One is enough, since a commit takes the batches of all hosts.
    owed: Mutex<Option<Host>>,
}

thread_local! {
    static WORKERS: OnceCell<Arc<Workers>> = const { OnceCell::new() };
}

pub(crate) fn start(builder: &mut Builder) -> io::Result<Runtime> {
    let workers = Arc::<Workers>::default();
    let [starting, parking, waking] = [(); 3].map(|()| Arc::clone(&workers));
    builder.on_thread_start(move || WORKERS.with(|own| drop(own.set(Arc::clone(&starting)))));
    builder.on_thread_park(move || {
        parking.idle.fetch_add(1, Relaxed);
        let owed = parking.owed.lock().take();
        if let Some(host) = owed {
            host.flush();
        }
    });
    builder.on_thread_unpark(move || {
        waking.idle.fetch_sub(1, Relaxed);
    });
    builder.enable_all().build()
}

pub(crate) fn are_all_workers_busy() -> bool {
    WORKERS.with(|own| own.get().is_some_and(|workers| workers.idle.load(Relaxed) == 0))
}

/// Has the host's batch committed as soon as a worker has nothing else to do.
pub(crate) fn commit_when_idle(host: &Host) {
    WORKERS.with(|own| own.get().into_iter().for_each(|workers| *workers.owed.lock() = Some(host.clone())));
}

#[cfg(test)]
mod tests {
    use amqp10_router::{Options, Router};

    use super::*;

    #[test]
    fn only_a_runtime_with_no_idle_worker_is_busy() {
        let looks = |workers| {
            let runtime = start(Builder::new_multi_thread().worker_threads(workers)).expect("a runtime");
            (0..).map(move |_| {
                runtime.block_on(runtime.spawn(async { are_all_workers_busy() })).expect("join")
            })
        };
        assert!(looks(1).take(1000).all(|is_busy| is_busy));
        let began = std::time::Instant::now();
        let mut patient_looks = looks(2).take_while(|_| began.elapsed().as_secs() < 60);
        assert!(patient_looks.any(|is_busy| !is_busy), "the second worker never parks");
        assert!(!are_all_workers_busy(), "this thread is no worker");
    }

    #[test]
    fn worker_that_runs_out_of_work_takes_up_the_commit() {
        let folder = tempfile::tempdir().expect("a folder");
        let router = Router::open(folder.path(), Options::default()).expect("open");
        let runtime = start(Builder::new_multi_thread().worker_threads(1)).expect("a runtime");
        let host = router.host("/");
        let is_owed = || WORKERS.with(|own| own.get().expect("a worker").owed.lock().is_some());
        let task = runtime.spawn(async move {
            commit_when_idle(&host);
            let was_owed = is_owed();
            // The timer is driven by the worker once it is idle.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            (was_owed, is_owed())
        });
        assert_eq!(runtime.block_on(task).expect("join"), (true, false));
    }
}
