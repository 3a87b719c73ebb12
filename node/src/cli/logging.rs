//! Logs go to standard error, so that standard output holds message bodies only.

use std::env;
use std::io::{self, IsTerminal};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Stricter than `Targets`, which takes a mistyped level for a module and then logs nothing at all.
pub(super) fn parse_filter(text: &str) -> Result<Targets, String> {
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

pub(super) fn start(filter: Targets) {
    let has_colours = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    // Reporting a failed write would print to the same closed stream, and panic.
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(has_colours)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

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
