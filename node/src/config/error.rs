//! What is wrong with a configuration file, and where.

use std::io;
use std::path::{Path, PathBuf};

/// How alike a key must be to a known one, from 0 to 1, to be taken for a slip of it.
const SLIP_LIKENESS: f64 = 0.8;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("cannot read the config file {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {complaint}", path.display())]
    Invalid { path: PathBuf, line: usize, complaint: String },
}

/// A complaint about the text at a byte offset.
#[derive(Debug)]
pub(super) struct Mistake {
    pub(super) offset: usize,
    pub(super) complaint: String,
}

impl Mistake {
    /// The line is not quoted, since it may hold a secret.
    pub(super) fn of_syntax(format: &str, fault: &str, offset: usize, text: &str) -> Self {
        let mut complaint = format!("not valid {format}: {}", fault.trim().replace('\n', "; "));
        // What word processors and web pages put in place of quotes and spaces looks right on screen.
        let line = text.split('\n').nth(line_at(text, offset) - 1).unwrap_or_default();
        if line.contains(['“', '”', '„', '‘', '’']) {
            complaint.push_str(&format!("; the line has curly quotes, where {format} needs straight ones"));
        } else if let Some(space) = line.chars().find(|&it| is_invisible(it)) {
            complaint.push_str(&format!("; the line has the invisible character U+{:04X}", u32::from(space)));
        }
        Self { offset, complaint }
    }

    pub(super) fn locate(self, path: &Path, text: &str) -> ConfigError {
        ConfigError::Invalid {
            path: path.into(),
            line: line_at(text, self.offset),
            complaint: self.complaint,
        }
    }
}

/// Advice about a key that is not one of those `known`.
pub(super) fn likely_key(key: &str, known: &[&str]) -> String {
    let key = key.to_lowercase();
    let likeness = known.iter().map(|known| (strsim::jaro(&known.to_lowercase(), &key), known));
    match likeness.max_by(|one, other| one.0.total_cmp(&other.0)) {
        Some((likeness, known)) if likeness >= SLIP_LIKENESS => format!("did you mean `{known}`?"),
        _ => format!("the keys are {}", known.join(", ")),
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{200b}' | '\u{feff}') || (character.is_whitespace() && !character.is_ascii())
}
