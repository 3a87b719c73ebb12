//! `amqp10 receive`: prints the body of each message on a line.
//!
//! A message is accepted only after its line is written, so an interruption may repeat a message
//! but cannot lose one.

use std::error::Error;
use std::io::{self, Write};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use amqp10_codec::Message;
use clap::builder::NonEmptyStringValueParser;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::body_text::write_body;
use super::signals::stop_signal;
use crate::client::{Received, Receiver, Start};
use crate::protocol::DeliveryId;

/// How long a line that is being written may take after Ctrl-C.
const LAST_LINE_TIMEOUT: Duration = Duration::from_millis(500);

/// Receive messages, and print each body on a line
///
/// Strings and binary data are printed as they are, other values in the manner of JSON. A message
/// is accepted, and so leaves its queue, once its line is written. A pipe takes lines that its
/// reader may never look at, so use --count rather than `| head`.
#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to receive from, such as `orders`
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    address: String,
    /// Stop after this many messages, instead of waiting for more until Ctrl-C
    #[arg(long, env = "AMQP10_COUNT", value_name = "N")]
    count: Option<u64>,
    /// Where to start in a stream: first, last, next, an offset, a time (2026-01-31T09:00:00Z) or an age (10m)
    #[arg(long, env = "AMQP10_FROM", value_name = "START")]
    from: Option<Start>,
    #[command(flatten)]
    node: super::remote::Args,
}

#[derive(Debug, thiserror::Error)]
enum PrintError {
    #[error("cannot write to standard output: {0}")]
    Write(#[from] io::Error),
    #[error("a message cannot be decoded, and was left where it is: {0}")]
    Decode(#[from] amqp10_codec::DecodeError),
}

pub(super) async fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let mut receiver = Receiver::attach(&args.node.remote()?, &args.address, args.count, args.from).await?;
    let mut printer = Printer::start();
    let result = relay(&mut receiver, &mut printer, args.count).await;
    for id in printer.stop().await {
        receiver.accept(id);
    }
    let closed = receiver.close().await;
    result.and(closed.map_err(Into::into))
}

async fn relay(
    receiver: &mut Receiver,
    printer: &mut Printer,
    mut left: Option<u64>,
) -> Result<(), Box<dyn Error>> {
    let mut interrupt = pin!(stop_signal()?);
    while left != Some(0) {
        tokio::select! {
            biased;
            _ = &mut interrupt => break,
            printed = printer.printed.recv() => match printed {
                Some(Ok(id)) => {
                    receiver.accept(id);
                    left = left.map(|left| left - 1);
                }
                Some(Err(PrintError::Write(cause))) if cause.kind() == io::ErrorKind::BrokenPipe => break,
                Some(Err(error)) => return Err(error.into()),
                None => break,
            },
            received = receiver.next() => printer.print(received?),
        }
    }
    Ok(())
}

/// Writes on a thread of its own, so that heartbeats and Ctrl-C work while the reader is stalled.
/// The receiver's prefetch bounds both channels.
struct Printer {
    queue: UnboundedSender<Received>,
    printed: UnboundedReceiver<Result<DeliveryId, PrintError>>,
    is_stopped: Arc<AtomicBool>,
}

impl Printer {
    fn start() -> Self {
        let (queue, mut queued) = unbounded_channel::<Received>();
        let (report, printed) = unbounded_channel();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let printer = Self { queue, printed, is_stopped: is_stopped.clone() };
        thread::spawn(move || {
            while let Some(received) = queued.blocking_recv().filter(|_| !is_stopped.load(Ordering::Relaxed))
            {
                let result = print_line(&received.message).map(|()| received.id);
                let has_failed = result.is_err();
                if report.send(result).is_err() || has_failed {
                    break;
                }
            }
        });
        printer
    }

    fn print(&self, received: Received) {
        // If the thread has gone, its reason is waiting in `printed`.
        self.queue.send(received).ok();
    }

    /// Starts no further line, and returns the messages that were printed but not yet reported.
    async fn stop(self) -> Vec<DeliveryId> {
        let Self { queue, mut printed, is_stopped } = self;
        is_stopped.store(true, Ordering::Relaxed);
        drop(queue);
        let mut ids = Vec::new();
        while let Ok(Some(Ok(id))) = timeout(LAST_LINE_TIMEOUT, printed.recv()).await {
            ids.push(id);
        }
        ids
    }
}

fn print_line(message: &[u8]) -> Result<(), PrintError> {
    let mut line = Vec::new();
    write_body(&Message::decode(message)?.body, &mut line)?;
    line.push(b'\n');
    let mut stdout = io::stdout().lock();
    stdout.write_all(&line)?;
    Ok(stdout.flush()?)
}
