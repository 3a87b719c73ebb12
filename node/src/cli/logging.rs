//! Logs go to standard error, so that standard output holds message bodies only.

use std::env;
use std::fmt::{self, Write};
use std::io::{self, IsTerminal};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::{FormatFields, debug_fn};
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// What to log to standard error: off, error, warn, info, debug or trace. Add `,MODULE=LEVEL`
    /// for one part, as in `info,amqp10_router=debug`
    #[arg(long, global = true, env = "AMQP10_LOG", value_name = "LEVEL", default_value = "info")]
    #[arg(value_parser = parse_filter, display_order = 100)]
    log: Targets,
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

pub(super) fn start(Args { log: filter }: Args) {
    let has_colours = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    // Reporting a failed write would print to the same closed stream, and panic.
    let lines = tracing_subscriber::fmt::layer()
        .fmt_fields(escaped_fields())
        .with_writer(io::stderr)
        .with_ansi(has_colours)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
}

/// Writes the message and fields of every event and span, so that no text of a peer's can begin a line.
fn escaped_fields() -> impl for<'a> FormatFields<'a> {
    debug_fn(|writer, field, value| match field.name() {
        "message" => write!(Escaping(writer), "{value:?}"),
        name => write!(Escaping(writer), "{name}={value:?}"),
    })
    .delimited(" ")
}

/// Spells out the characters that could end a line, command a terminal or reorder what it shows.
pub(super) struct Escaping<W>(pub(super) W);

impl<W: Write> Write for Escaping<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| {
            if character.is_control()
                || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            {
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
