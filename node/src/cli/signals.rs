//! The signals that ask a command to finish in order.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// Gives the name of the first SIGTERM or SIGINT after this call, however late it is awaited.
pub(super) fn stop_signal() -> io::Result<impl Future<Output = &'static str>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        }
    })
}
