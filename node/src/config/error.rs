//! What is wrong with a configuration file, and where.

use std::io;
use std::path::{Path, PathBuf};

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
    pub(super) fn of_syntax(error: &toml::de::Error, text: &str) -> Self {
        let span = error.span().unwrap_or_default();
        let mut complaint = format!("not valid TOML: {}", error.message().trim().replace('\n', "; "));
        // What word processors and web pages put in place of quotes and spaces looks right on screen.
        let line = text.split('\n').nth(line_at(text, span.start) - 1).unwrap_or_default();
        if line.contains(['“', '”', '„', '‘', '’']) {
            complaint.push_str("; the line has curly quotes, where TOML needs straight ones");
        } else if let Some(space) = line.chars().find(|&it| is_invisible(it)) {
            complaint.push_str(&format!("; the line has the invisible character U+{:04X}", u32::from(space)));
        }
        Self { offset: span.start, complaint }
    }

    pub(super) fn locate(self, path: &Path, text: &str) -> ConfigError {
        ConfigError::Invalid {
            path: path.into(),
            line: line_at(text, self.offset),
            complaint: self.complaint,
        }
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{200b}' | '\u{feff}') || (character.is_whitespace() && !character.is_ascii())
}
