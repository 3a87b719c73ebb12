//! Why a filter was refused.

/// The most characters of a filter's text that an error repeats.
const MOST_QUOTED: usize = 24;

/// A fault in a filter, and where it is.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("at position {position}: {problem}")]
pub struct FilterError {
    position: usize,
    problem: String,
}

impl FilterError {
    /// A fault that starts `offset` bytes into `text`.
    pub(super) fn at(text: &str, offset: usize, problem: impl Into<String>) -> Self {
        let before = text.char_indices().take_while(|&(start, _)| start < offset).count();
        Self { position: before + 1, problem: problem.into() }
    }

    /// Where the fault starts, in characters. The first is 1, and the end is one past the last.
    pub fn position(&self) -> usize {
        self.position
    }
}

/// The start of a peer's text, fit for one line of a log.
pub(super) fn excerpt(text: &str) -> String {
    let mut shown = String::from('`');
    let mut characters = text.chars();
    for character in characters.by_ref().take(MOST_QUOTED) {
        match character {
            '\'' | '"' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown + if characters.next().is_some() { "...`" } else { "`" }
}
