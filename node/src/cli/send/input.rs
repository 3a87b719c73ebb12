//! Turns what there is to send into encoded messages, a little ahead of the sender.

use std::io::{self, BufReader};
use std::{mem, thread};

use tokio::sync::mpsc;

use super::fields::Template;
use super::files::Files;
use crate::cli::lines::Lines;
use crate::json::Message;

/// Standard input is read this far ahead of sending, in each of a few batches.
const BATCH_BYTES: usize = 64 * 1024;
/// Fields can make a message much larger than its line, so a batch is bounded by what it holds as well.
const BATCH_ENCODED_BYTES: usize = 1 << 20;

/// The longest line, if the node names no limit of its own or a higher one.
const MAX_LINE_BYTES: u64 = 1 << 30;

/// A line of JSON may be this many times as long as its message, as with `{"$ubyte":255},` for two bytes.
const JSON_GROWTH: u64 = 16;

pub(super) enum Input {
    Body(Vec<u8>),
    Lines,
    JsonLines,
    Files(Files),
}

/// An encoded message, or a part of one.
pub(super) struct Part {
    pub(super) bytes: Vec<u8>,
    pub(super) is_last: bool,
    /// How far it moves the progress bar.
    pub(super) progress: u64,
}

/// A batch is what could be had without waiting again. Nothing follows an error.
pub(super) type Batches = mpsc::Receiver<Vec<Result<Part, String>>>;

/// The reading thread's end of [`Batches`].
pub(super) struct Outbox {
    batches: mpsc::Sender<Vec<Result<Part, String>>>,
    batch: Vec<Result<Part, String>>,
    batch_bytes: usize,
}

impl Input {
    /// Reads on a thread of its own, since tokio's standard input would keep the process from exiting
    /// until the next line.
    pub(super) fn read(self, template: Template, max_message_size: u64) -> Batches {
        let (batches, receiver) = mpsc::channel(1);
        thread::spawn(move || {
            let mut outbox = Outbox { batches, batch: Vec::new(), batch_bytes: 0 };
            let result = match self {
                Self::Body(body) => template.with_body(body).and_then(|message| outbox.add_message(message)),
                Self::Lines => {
                    read_lines(max_message_size, &mut outbox, |line| template.with_body(line).map(Some))
                }
                Self::JsonLines => {
                    read_lines(max_message_size.saturating_mul(JSON_GROWTH), &mut outbox, |line| {
                        parse_json(&line)?.map(|message| template.encode(message)).transpose()
                    })
                }
                Self::Files(files) => files.read(&template, max_message_size, &mut outbox),
            };
            outbox.batch.extend(result.err().map(Err));
            outbox.flush().ok();
        });
        receiver
    }
}

impl Outbox {
    pub(super) fn add(&mut self, part: Part) -> Result<(), String> {
        self.batch_bytes += part.bytes.len();
        self.batch.push(Ok(part));
        if self.batch_bytes < BATCH_ENCODED_BYTES { Ok(()) } else { self.flush() }
    }

    fn add_message(&mut self, bytes: Vec<u8>) -> Result<(), String> {
        self.add(Part { bytes, is_last: true, progress: 1 })
    }

    /// Waits until the sender has room.
    pub(super) fn flush(&mut self) -> Result<(), String> {
        self.batch_bytes = 0;
        self.batches.blocking_send(mem::take(&mut self.batch)).map_err(|_| "sending has stopped".to_owned())
    }
}

fn read_lines(
    max_bytes: u64,
    outbox: &mut Outbox,
    encode: impl Fn(Vec<u8>) -> Result<Option<Vec<u8>>, String>,
) -> Result<(), String> {
    let mut lines =
        Lines::new(BufReader::with_capacity(BATCH_BYTES, io::stdin()), max_bytes.min(MAX_LINE_BYTES));
    while let Some(line) = lines.next() {
        let line = line.map_err(|cause| format!("cannot read standard input: {cause}"))?;
        if let Some(message) = encode(line).map_err(|cause| format!("line {}: {cause}", lines.number()))? {
            outbox.add_message(message)?;
        }
        if !lines.has_one_ready() {
            outbox.flush()?;
        }
    }
    Ok(())
}

/// `None` for a blank line.
fn parse_json(line: &[u8]) -> Result<Option<Message>, String> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    let mut json = serde_json::Deserializer::from_slice(line);
    let message = serde_path_to_error::deserialize(&mut json).map_err(|error| error.to_string());
    let message = message.and_then(|message| json.end().map(|()| message).map_err(|error| error.to_string()));
    // The parser counts lines from the start of this one.
    message.map(Some).map_err(|error| error.replace(" at line 1 column ", " at column "))
}
