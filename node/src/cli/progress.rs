//! Progress bars. They are drawn on standard error, only if that is a terminal, and leave no trace.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Counts things, up to `total` if that is known. It appears with its first step.
pub(super) fn counter(what: &'static str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{prefix} {wide_bar} {human_pos}/{human_len}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {prefix} {human_pos}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_prefix(what).with_finish(ProgressFinish::AndClear)
}

/// For a wait of unknown length. It appears with its first message.
pub(super) fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear)
}
