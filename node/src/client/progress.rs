//! A progress bar on standard error, if that is a terminal and the work turns out to be long.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Work that ends sooner shows nothing.
const QUIET_START: Duration = Duration::from_millis(500);

/// Redrawing without progress keeps the rate true while the work waits.
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

/// It is erased when dropped.
pub(crate) struct Progress {
    bar: ProgressBar,
    /// `None` once it is shown, or if it never will be.
    shown_from: Option<Instant>,
}

impl Progress {
    pub(crate) fn hidden() -> Self {
        Self { bar: ProgressBar::hidden(), shown_from: None }
    }

    pub(crate) fn messages(total: Option<u64>) -> Self {
        match total {
            Some(_) => Self::new(total, "{wide_bar} {human_pos}/{human_len} messages, {eta} left"),
            None => Self::new(total, "{spinner} {human_pos} messages in {elapsed}"),
        }
    }

    pub(crate) fn bytes(total: u64) -> Self {
        Self::new(Some(total), "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left")
    }

    fn new(total: Option<u64>, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, shown_from: Some(Instant::now() + QUIET_START) }
    }

    pub(crate) fn advance(&mut self, amount: u64) {
        self.bar.inc(amount);
        if self.shown_from.take_if(|from| *from <= Instant::now()).is_some() {
            // This target stays hidden unless it is a terminal.
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
            if !self.bar.is_hidden() {
                self.bar.tick();
                self.bar.enable_steady_tick(REDRAW_INTERVAL);
            }
        }
    }
}
