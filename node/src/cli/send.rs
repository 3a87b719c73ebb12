//! `amqp10 send`: one message from the command line, or one for each file or line of standard input.

mod fields;
mod files;
mod input;

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use self::fields::Template;
use self::files::Files;
use self::input::{Batches, Input};
use crate::client::{Progress, Sender};

/// Send messages, and succeed only if every one is accepted
#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to send, such as `orders`
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    address: String,
    /// The body of the one message. Without it, each line of standard input is a message.
    /// UTF-8 is sent as a string, anything else as binary data
    #[arg(group = "input")]
    body: Option<OsString>,
    /// Send each file as one message of binary data. `-` is the whole of standard input
    #[arg(long, group = "input", value_name = "FILE", num_args = 1..)]
    file: Vec<PathBuf>,
    /// Read each line of standard input as a whole message in JSON, as `receive --json` writes it
    #[arg(long, group = "input")]
    json: bool,
    #[command(flatten)]
    node: super::remote::Args,
    #[command(flatten, next_help_heading = "Fields of every message")]
    fields: fields::Args,
}

pub(super) async fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let template = Template::new(args.fields)?;
    let (input, mut progress) = match args.body {
        Some(body) => (Input::Body(body.into_encoded_bytes()), Progress::hidden()),
        None if args.file.is_empty() => {
            let progress =
                if io::stdin().is_terminal() { Progress::hidden() } else { Progress::messages(None) };
            (if args.json { Input::JsonLines } else { Input::Lines }, progress)
        }
        None => {
            let files = Files::find(args.file)?;
            let progress = files.total_bytes().map_or_else(Progress::hidden, Progress::bytes);
            (Input::Files(files), progress)
        }
    };
    let mut sender = Sender::attach(&args.node.remote()?, &args.address).await?;
    let batches = input.read(template, sender.max_message_size().unwrap_or(u64::MAX));
    let fed = feed(&mut sender, batches, &mut progress).await;
    // Also after a failure, so that the count covers what was already on its way.
    let finished = sender.finish().await.map_err(Into::into);
    fed.and(finished).map_err(|error| match sender.accepted() {
        0 => error,
        1 => format!("{error} (1 message was accepted)").into(),
        accepted => format!("{error} ({accepted} messages were accepted)").into(),
    })
}

async fn feed(
    sender: &mut Sender,
    mut batches: Batches,
    progress: &mut Progress,
) -> Result<(), Box<dyn Error>> {
    loop {
        let batch = tokio::select! {
            biased;
            batch = batches.recv() => batch,
            error = sender.idle() => return Err(error.into()),
        };
        let Some(batch) = batch else { return Ok(()) };
        for part in batch {
            let part = part?;
            sender.send(&part.bytes, part.is_last).await?;
            progress.advance(part.progress);
        }
    }
}
