//! What the operator's commands print. No text from the node reaches a terminal unescaped.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use serde::Serialize;

use super::logging::Escaping;

/// The text on one line, with nothing left in it that could command a terminal.
pub(super) fn escaped(text: impl Display) -> String {
    let mut line = Escaping(String::new());
    write!(line, "{text}").ok();
    line.0
}

/// One line of standard output.
pub(super) fn say(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escaped(text))
}

/// One line of standard error, for what is no part of the answer. `eprintln!` would panic if that is closed.
pub(super) fn remark(text: impl Display) {
    writeln!(io::stderr(), "{}", escaped(text)).ok();
}

/// JSON on one line. It lets C1 controls and changes of direction stand in a string, so those are
/// spelled as `\uXXXX`, which a parser reads as the same text.
pub(super) fn json_line(value: &impl Serialize) -> io::Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        match character {
            // Only between tokens, since a string cannot hold them raw.
            '\n' | '\r' | '\t' => line.push(' '),
            ' '..='~' => line.push(character),
            _ if escaped(character).starts_with('\\') => line += &format!("\\u{:04x}", u32::from(character)),
            _ => line.push(character),
        }
    }
    Ok(line)
}

pub(super) fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", json_line(value)?)
}

/// As in `1 message` and `2 messages`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
