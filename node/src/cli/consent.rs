//! The question that comes before anything is destroyed.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use super::context::Outcome;
use super::output::escaped;

const MOST_ANSWER_BYTES: u64 = 4096;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Consent {
    /// Do not ask for confirmation. With no terminal to ask on, it is required
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// `deed` completes "this would", as in `delete the queue orders`.
    pub(super) fn obtain(&self, deed: &str) -> Outcome {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Err(format!("this would {deed}, and there is no terminal to ask on: pass --yes").into());
        }
        write!(io::stderr(), "This will {}. Go on? [y/N] ", escaped(deed))?;
        let mut answer = Vec::new();
        io::stdin().lock().take(MOST_ANSWER_BYTES).read_until(b'\n', &mut answer)?;
        match &answer.trim_ascii().to_ascii_lowercase()[..] {
            b"y" | b"yes" => Ok(()),
            _ => Err("not confirmed, so nothing has changed".into()),
        }
    }
}
