//! `get` and `remove`: one message, by its number.

use std::io::{self, IsTerminal, Read, Write};

use serde_json::Value;

use super::name::{Name, Target};
use super::peek::name_of;
use crate::admin::model::{Kind, State, StoredMessage};
use crate::cli::api::Route;
use crate::cli::body_text::write_body;
use crate::cli::consent::Consent;
use crate::cli::context::{Answer, Context, Outcome};
use crate::cli::output::{remark, say};
use crate::cli::table::{Cell, print_fields, print_title};

/// AMQP's sizes have 32 bits.
const MOST_MESSAGE_BYTES: u64 = 1 << 32;

const GET_EXAMPLES: &str = "\
Examples:
  amqp10 KIND get EXAMPLE 41
  amqp10 KIND get EXAMPLE 3 --dead
  amqp10 KIND get EXAMPLE 41 --body > body.bin";

#[derive(clap::Args)]
struct Which {
    #[command(flatten)]
    name: Name,
    /// The message's number, from `peek` or `consumers`
    sequence: u64,
    /// A dead letter, as when the name ends in `/$DeadLetterQueue`. They have numbers of their own
    #[arg(long)]
    dead: bool,
}

/// Show one message in full, and leave it where it is
#[derive(clap::Args)]
#[command(after_help = GET_EXAMPLES)]
pub(super) struct Get {
    #[command(flatten)]
    which: Which,
    /// Write only its body, whatever its size. Only a terminal gets it escaped
    #[arg(long, conflicts_with = "encoded")]
    body: bool,
    /// Write the whole message in AMQP's encoding, to a file or a pipe
    #[arg(long)]
    encoded: bool,
}

/// Delete one message that no consumer holds
#[derive(clap::Args)]
pub(super) struct Remove {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    consent: Consent,
}

impl Which {
    fn locate(&self, context: &Context, kind: Kind) -> Outcome<(Target, Option<State>, Route)> {
        let target = self.name.resolve(context, kind)?;
        let state = target.state(self.dead, None)?;
        let route =
            target.route().join("messages").join(self.sequence).with_some("state", state.map(name_of));
        Ok((target, state, route))
    }
}

impl Get {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let mut out = io::stdout();
        if context.json && (self.body || self.encoded) {
            return Err("--json goes with neither --body nor --encoded".into());
        }
        if self.encoded && out.is_terminal() {
            return Err("an encoded message is binary: send it to a file or a pipe".into());
        }
        let (.., route) = self.which.locate(context, kind)?;
        if !self.body && !self.encoded {
            let answer: Answer<StoredMessage> = context.api.get(route)?;
            // A script would take the file for a copy, and might then delete the message.
            if context.json && answer.value.truncated {
                return Err(
                    "the message is too large for JSON: save it with --encoded, or its body with --body"
                        .into(),
                );
            }
            return context.show(answer, print);
        }
        let (mut download, _) = context.api.download(route.join("encoded"))?;
        if self.encoded {
            io::copy(&mut download, &mut out)?;
            return Ok(out.flush()?);
        }
        let mut encoded = Vec::new();
        download.take(MOST_MESSAGE_BYTES).read_to_end(&mut encoded)?;
        let message = crate::json::decode(&encoded)
            .map_err(|cause| format!("cannot decode the message, which --encoded gives as it is: {cause}"))?;
        if out.is_terminal() {
            let mut body = Vec::new();
            write_body(&message.body, &mut body)?;
            return Ok(print_lines(&String::from_utf8_lossy(&body))?);
        }
        write_body(&message.body, &mut out)?;
        Ok(out.flush()?)
    }
}

impl Remove {
    pub(super) fn run(self, context: &Context, kind: Kind) -> Outcome {
        let (target, state, route) = self.which.locate(context, kind)?;
        let noun = if state == Some(State::Dead) { "dead letter" } else { "message" };
        let what = format!("{noun} {} of {target}", self.which.sequence);
        self.consent.obtain(&format!("delete {what}"))?;
        context.api.delete::<()>(route)?;
        context.done(format_args!("deleted {what}"))
    }
}

fn print(stored: StoredMessage) -> io::Result<()> {
    let death = stored.death.as_ref();
    print_fields(
        "",
        [
            ("sequence", stored.sequence.into()),
            ("offset", stored.offset.into()),
            ("state", name_of(stored.state).into()),
            ("enqueued", stored.enqueued_at.into()),
            ("expires", stored.expires_at.into()),
            ("locked until", stored.locked_until.into()),
            ("size", Cell::size(stored.size)),
            ("failures", u64::from(stored.failures).into()),
            ("died in", death.map(|death| death.source.as_str()).into()),
            ("reason", death.map(|death| death.reason.as_str()).into()),
            ("description", death.map(|death| death.description.as_str()).into()),
        ],
    )?;
    let mut message = serde_json::to_value(&stored.message)?;
    let [body, body_type, properties, annotations, footer] =
        ["body", "body_type", "properties", "annotations", "footer"]
            .map(|key| message.get_mut(key).map(Value::take).unwrap_or_default());
    for (title, fields) in
        [("Fields", message), ("Properties", properties), ("Annotations", annotations), ("Footer", footer)]
    {
        print_fields(
            title,
            fields.as_object().into_iter().flatten().map(|(key, value)| (key, value.into())),
        )?;
    }
    if let Some(body_type) = body_type.as_str() {
        print_title(&format!("Body ({body_type})"))?;
        print_lines(&body.as_str().map_or_else(|| format!("{body:#}"), str::to_owned))?;
    }
    if stored.truncated {
        remark("the body is cut short; --body gives all of it");
    }
    Ok(())
}

fn print_lines(text: &str) -> io::Result<()> {
    text.lines().try_for_each(say)
}
