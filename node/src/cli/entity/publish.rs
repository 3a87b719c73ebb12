//! `publish`: one message, through the HTTP port. `amqp10 send` is for many, or for large ones.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use amqp10_codec::Body;

use super::name::Name;
use crate::admin::model::{Kind, Published};
use crate::cli::context::{Answer, Context, Outcome};
use crate::cli::output::say;
use crate::json::Message;

/// The node has a limit of its own, which is lower unless it has much memory.
const MOST_FILE_BYTES: u64 = 64 << 20;

const EXAMPLES: &str = "\
Examples:
  amqp10 KIND publish EXAMPLE hello --property region=eu
  amqp10 KIND publish EXAMPLE --file order.bin --fields '{\"priority\": 7}'";

/// Publish one message to a KIND that exists, and wait until it is on disk
///
/// It fails if a topic has nowhere to put the message. For many messages, use `amqp10 send`.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    name: Name,
    /// The body, as a string
    #[arg(required_unless_present_any = ["file", "fields"])]
    body: Option<String>,
    /// The body, as binary data. `-` is standard input
    #[arg(long, conflicts_with = "body")]
    file: Option<PathBuf>,
    /// What the message is about. A topic routes by it
    #[arg(long, value_name = "TEXT")]
    subject: Option<String>,
    /// An application property that is a string. It may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_property)]
    property: Vec<(String, String)>,
    /// Any fields of the message, the body too, like `message` in the output of `get --json`
    #[arg(long, value_name = "JSON", value_parser = parse_fields)]
    fields: Option<Box<Message>>,
}

impl Args {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let target = self.name.resolve(context, kind)?.itself()?;
        let mut message = *self.fields.unwrap_or_default();
        message.subject = self.subject.or(message.subject);
        message.properties.extend(self.property.into_iter().map(|(key, value)| (key, value.into())));
        if let Some(text) = self.body {
            message.body = Some(text.into());
        } else if let Some(path) = self.file {
            let bytes = read(&path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
            let Message { body, body_type, .. } = amqp10_codec::Message::from(Body::data(bytes)).into();
            message = Message { body, body_type, ..message };
        }
        let answer: Answer<Published> = context.api.post(target.route().join("messages"), &message)?;
        if !answer.value.routed {
            context.show(answer, |_| Ok(()))?;
            return Err(format!("nothing that is bound to {target} takes the message, so it is gone").into());
        }
        context.show(answer, |_| say(format_args!("published to {target}")))
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    if input.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_FILE_BYTES {
        return Err(io::Error::other("it is too large for HTTP, so use `amqp10 send --file`"));
    }
    Ok(bytes)
}

fn parse_property(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        // `send` reads this as KEY:TYPE.
        Some((key, _)) if key.contains(':') => Err("a type, or a key with a colon, goes in --fields"),
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("expected KEY=VALUE"),
    }
}

fn parse_fields(text: &str) -> serde_json::Result<Box<Message>> {
    serde_json::from_str(text)
}
