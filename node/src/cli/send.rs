//! `amqp10 send`: one message from the command line, or one for each line of standard input.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, BufReader};
use std::{mem, thread};

use amqp10_codec::{Body, Header, Message, Value};
use clap::builder::NonEmptyStringValueParser;
use tokio::sync::mpsc;

use super::lines::Lines;
use crate::client::Sender;

/// Standard input is read this far ahead of sending, in each of a few batches.
const BATCH_BYTES: usize = 64 * 1024;

/// The longest line, if the node names no limit of its own or a higher one.
const MAX_LINE_BYTES: u64 = 1 << 30;

/// Send durable messages, and succeed only if every one is accepted
#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to send, such as `orders`
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    address: String,
    /// The body of the one message. Without it, each line of standard input is a message.
    /// UTF-8 is sent as a string, anything else as binary data
    body: Option<OsString>,
    #[command(flatten)]
    node: super::remote::Args,
}

pub(super) async fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let mut sender = Sender::attach(&args.node.remote()?, &args.address).await?;
    let fed = match args.body {
        Some(body) => sender.send(&encode(body.into_encoded_bytes())).await.map_err(Into::into),
        None => send_lines(&mut sender).await,
    };
    // Also after a failure, so that the count covers what was already on its way.
    let finished = sender.finish().await.map_err(Into::into);
    fed.and(finished).map_err(|error| match sender.accepted() {
        0 => error,
        1 => format!("{error} (1 message was accepted)").into(),
        accepted => format!("{error} ({accepted} messages were accepted)").into(),
    })
}

async fn send_lines(sender: &mut Sender) -> Result<(), Box<dyn Error>> {
    let mut batches = read_batches(sender.max_message_size().unwrap_or(u64::MAX).min(MAX_LINE_BYTES));
    loop {
        let batch = tokio::select! {
            biased;
            batch = batches.recv() => batch,
            error = sender.idle() => return Err(error.into()),
        };
        let Some(batch) = batch else { return Ok(()) };
        for message in batch {
            sender.send(&message.map_err(|cause| format!("cannot read standard input: {cause}"))?).await?;
        }
    }
}

/// Reads on a thread of its own, since tokio's standard input would keep the process from exiting
/// until the next line. A batch is what can be had without waiting again.
fn read_batches(max_line_bytes: u64) -> mpsc::Receiver<Vec<io::Result<Vec<u8>>>> {
    let (batches, receiver) = mpsc::channel(1);
    thread::spawn(move || {
        let mut lines = Lines::new(BufReader::with_capacity(BATCH_BYTES, io::stdin()), max_line_bytes);
        let mut batch = Vec::new();
        while let Some(line) = lines.next() {
            batch.push(line.map(encode));
            if !lines.has_one_ready() && batches.blocking_send(mem::take(&mut batch)).is_err() {
                break;
            }
        }
    });
    receiver
}

fn encode(body: Vec<u8>) -> Vec<u8> {
    let body = match String::from_utf8(body) {
        Ok(text) => Body::Value(Value::String(text)),
        Err(not_text) => Body::data(not_text.into_bytes()),
    };
    Message { header: Header { durable: true, ..Header::default() }, ..body.into() }.to_vec()
}
