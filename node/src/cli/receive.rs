//! `amqp10 receive`: writes each message to a line or a file.
//!
//! A message is accepted only after it is written, so an interruption may repeat a message but cannot
//! lose one.

mod directory;
mod writer;

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;

use self::directory::Directory;
use self::writer::{Output, WriteError, Writer};
use super::signals::stop_signal;
use crate::client::{Progress, Receiver, Selection, Start, parse_duration, wait_until};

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
    /// Take only the messages that match, such as "region = 'eu' AND total > 100"
    #[arg(long, value_parser = parse_selector)]
    selector: Option<String>,
    /// Stop once no message has come for this long, such as 2s
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Write each message whole, as a line of JSON that `send --json` takes
    #[arg(long)]
    json: bool,
    /// Write each message to a new, numbered file in this directory
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    node: super::remote::Args,
}

/// The node takes a blank one to match everything, and an unset variable in a script gives just that.
fn parse_selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    Some(parse_duration(text)?).filter(|timeout| !timeout.is_zero()).ok_or("no message can come in no time")
}

pub(super) async fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let remote = args.node.remote()?;
    let output = Output { is_json: args.json, directory: args.output_dir.map(Directory::open).transpose()? };
    let selection = Selection { limit: args.count, start: args.from, selector: args.selector };
    let mut receiver = Receiver::attach(&remote, &args.address, selection).await?;
    let progress =
        if output.may_reach_terminal() { Progress::hidden() } else { Progress::messages(args.count) };
    let mut writer = Writer::start(output);
    let result = relay(&mut receiver, &mut writer, args.count, args.timeout, progress).await;
    for id in writer.stop().await {
        receiver.accept(id);
    }
    let closed = receiver.close().await;
    result.and(closed.map_err(Into::into))
}

async fn relay(
    receiver: &mut Receiver,
    writer: &mut Writer,
    mut left: Option<u64>,
    timeout: Option<Duration>,
    mut progress: Progress,
) -> Result<(), Box<dyn Error>> {
    let mut interrupt = pin!(stop_signal()?);
    let deadline = |receiver: &Receiver| receiver.idle_since()?.checked_add(timeout?);
    while left != Some(0) {
        let awaited = deadline(receiver);
        tokio::select! {
            biased;
            _ = &mut interrupt => break,
            written = writer.written() => match written {
                Some(Ok(id)) => {
                    receiver.accept(id);
                    left = left.map(|left| left - 1);
                    progress.advance(1);
                }
                Some(Err(WriteError::Stdout(cause))) if cause.kind() == io::ErrorKind::BrokenPipe => break,
                Some(Err(error)) => return Err(error.into()),
                None => break,
            },
            received = receiver.next() => writer.write(received?),
            // The parts of a large message move the deadline.
            () = wait_until(awaited) => if deadline(receiver) == awaited { break },
        }
    }
    Ok(())
}
