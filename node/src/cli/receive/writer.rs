//! Writes messages on a thread of its own, so that heartbeats and Ctrl-C work while the output is stalled.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::directory::{Directory, DirectoryError};
use crate::cli::body_text::write_body;
use crate::client::Received;
use crate::json;
use crate::protocol::DeliveryId;

/// How long a line that is being written may take after Ctrl-C. Its reader may never take it.
const LAST_LINE_TIMEOUT: Duration = Duration::from_millis(500);
const LAST_FILE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Output {
    pub(super) is_json: bool,
    /// Without one, standard output.
    pub(super) directory: Option<Directory>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum WriteError {
    #[error("cannot write to standard output: {0}")]
    Stdout(#[from] io::Error),
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error("a message cannot be decoded, and was left where it is: {0}")]
    Decode(#[from] amqp10_codec::DecodeError),
}

impl Output {
    /// Whether a progress bar could get mixed up with the messages, or with what a pipe's reader prints.
    pub(super) fn may_reach_terminal(&self) -> bool {
        let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
        self.directory.is_none() && !stdout.is_ok_and(|stdout| stdout.is_file())
    }

    fn write(&mut self, encoded: Vec<u8>) -> Result<(), WriteError> {
        let message = json::decode(&encoded)?;
        drop(encoded);
        let mut bytes = Vec::new();
        if self.is_json {
            serde_json::to_writer(&mut bytes, &json::Message::from(message)).map_err(io::Error::from)?;
        } else {
            write_body(&message.body, &mut bytes)?;
        }
        if self.is_json || self.directory.is_none() {
            bytes.push(b'\n');
        }
        if let Some(directory) = &mut self.directory {
            return Ok(directory.add(&bytes, if self.is_json { ".json" } else { "" })?);
        }
        let mut stdout = io::stdout().lock();
        stdout.write_all(&bytes)?;
        Ok(stdout.flush()?)
    }
}

/// The receiver's prefetch bounds both channels.
pub(super) struct Writer {
    queue: UnboundedSender<Received>,
    written: UnboundedReceiver<Result<DeliveryId, WriteError>>,
    is_stopped: Arc<AtomicBool>,
    last_timeout: Duration,
}

impl Writer {
    pub(super) fn start(mut output: Output) -> Self {
        let (queue, mut queued) = unbounded_channel::<Received>();
        let (report, written) = unbounded_channel();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let last_timeout = if output.directory.is_some() { LAST_FILE_TIMEOUT } else { LAST_LINE_TIMEOUT };
        let writer = Self { queue, written, is_stopped: is_stopped.clone(), last_timeout };
        thread::spawn(move || {
            while let Some(received) = queued.blocking_recv().filter(|_| !is_stopped.load(Ordering::Relaxed))
            {
                let result = output.write(received.message).map(|()| received.id);
                let has_failed = result.is_err();
                if report.send(result).is_err() || has_failed {
                    break;
                }
            }
        });
        writer
    }

    pub(super) fn write(&self, received: Received) {
        // If the thread has gone, its reason is waiting in `written`.
        self.queue.send(received).ok();
    }

    /// The next message that has been written. It is safe to cancel.
    pub(super) async fn written(&mut self) -> Option<Result<DeliveryId, WriteError>> {
        self.written.recv().await
    }

    /// Starts no further message, and returns those that were written but not yet reported.
    pub(super) async fn stop(self) -> Vec<DeliveryId> {
        let Self { queue, mut written, is_stopped, last_timeout } = self;
        is_stopped.store(true, Ordering::Relaxed);
        drop(queue);
        let mut ids = Vec::new();
        while let Ok(Some(Ok(id))) = timeout(last_timeout, written.recv()).await {
            ids.push(id);
        }
        ids
    }
}
