//! Logs go to standard error, so that standard output holds message bodies only.

mod json;
mod secrets;

use std::env;
use std::fmt::{self, Write};
use std::io::{self, IsTerminal, Write as _};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::{FormatFields, debug_fn};
use tracing_subscriber::prelude::*;

use self::json::Json;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// What to log to standard error: off, error, warn, info, debug or trace. Add `,MODULE=LEVEL`
    /// for one part, as in `info,amqp10_router=debug`
    #[arg(long, global = true, env = "AMQP10_LOG", value_name = "LEVEL", default_value = "info")]
    #[arg(value_parser = parse_filter, display_order = 100)]
    log: Targets,
    /// How to write each line of the log: as text, or as a JSON object
    #[arg(long, global = true, env = "AMQP10_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    #[arg(ignore_case = true, display_order = 101)]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

impl Format {
    /// Writes an error that ends the process or a thread, whatever the log's level.
    pub(super) fn report(self, error: &str) {
        let line = match self {
            Self::Text => {
                let mut line = Escaping(String::new());
                line.write_str(&secrets::mask(error)).ok();
                format!("error: {}\n", line.0)
            }
            Self::Json => json::error_line(error),
        };
        // `eprint!` would panic if standard error is closed.
        io::stderr().write_all(line.as_bytes()).ok();
    }
}

/// Stricter than `Targets`, which takes a mistyped level for a module and then logs nothing at all.
fn parse_filter(text: &str) -> Result<Targets, String> {
    let mut filter = Targets::new().with_default(LevelFilter::INFO);
    let level = |word: &str| {
        let complaint = || format!("'{word}' is not one of off, error, warn, info, debug and trace");
        word.trim().parse::<LevelFilter>().map_err(|_| complaint())
    };
    for directive in text.split(',').map(str::trim).filter(|directive| !directive.is_empty()) {
        filter = match directive.split_once('=') {
            Some((module, word)) => filter.with_target(module.trim(), level(word)?),
            None => filter.with_default(level(directive)?),
        };
    }
    Ok(filter)
}

pub(super) fn start(Args { log: filter, log_format: format }: Args) -> Format {
    let has_colours = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    // openraft reports every try to reach a member that is down. The node says that once.
    let names_raft = filter.iter().any(|(target, _)| target.starts_with("openraft"));
    let filter = if names_raft { filter } else { filter.with_target("openraft", LevelFilter::OFF) };
    // Reporting a failed write would print to the same closed stream, and panic.
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match format {
        Format::Text => lines.fmt_fields(escaped_fields()).with_ansi(has_colours).boxed(),
        Format::Json => {
            std::panic::set_hook(Box::new(move |panic| format.report(&panic.to_string())));
            lines.fmt_fields(Json).event_format(Json).boxed()
        }
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
    format
}

/// Writes the message and fields of every event and span, so that no text of a peer's can begin a line.
fn escaped_fields() -> impl for<'a> FormatFields<'a> {
    debug_fn(|writer, field, value| {
        let value = format!("{value:?}");
        match field.name() {
            "message" => Escaping(writer).write_str(&secrets::mask(&value)),
            name => write!(Escaping(writer), "{name}={}", secrets::mask(&value)),
        }
    })
    .delimited(" ")
}

/// Whether it could end a line, command a terminal or reorder what that shows.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the characters that are [unsafe](is_unsafe).
pub(super) struct Escaping<W>(pub(super) W);

impl<W: Write> Write for Escaping<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| {
            if is_unsafe(character) {
                write!(self.0, "{}", character.escape_default())
            } else {
                self.0.write_char(character)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tracing::Level;

    use super::*;

    #[test]
    fn text_cannot_leave_its_line() -> io::Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        let lines = tracing_subscriber::fmt().fmt_fields(escaped_fields()).with_ansi(false);
        let text = "é\r\n\u{1b}[2J\u{85}\u{2028}\u{202e}";
        let error = io::Error::other(text);
        tracing::subscriber::with_default(lines.with_writer(file.reopen()?).finish(), || {
            let _span = tracing::info_span!("connection", peer = %text).entered();
            tracing::info!(shown = %text, plain = text, error = &error as &dyn std::error::Error, "said {text}");
        });
        let log = fs::read_to_string(file.path())?;
        assert_eq!(log.matches(r"é\r\n\u{1b}[2J\u{85}\u{2028}\u{202e}").count(), 5, "{log}");
        assert_eq!(log.matches(char::is_control).collect::<String>(), "\n");
        Ok(())
    }

    #[test]
    fn module_levels_add_to_the_default() {
        for (text, module, level, want) in [
            ("", "amqp10_node", Level::INFO, true),
            ("WARN", "amqp10_node", Level::INFO, false),
            ("amqp10_router=debug", "amqp10_node", Level::INFO, true),
            ("error, amqp10_router=debug", "amqp10_router::queue", Level::DEBUG, true),
        ] {
            assert_eq!(parse_filter(text).unwrap().would_enable(module, &level), want, "{text}");
        }
    }
}
