//! `amqp10 store check`.

use std::error::Error;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;

use amqp10_router::{CheckProgress, CheckReport, Damage, check_directory};
use bytesize::ByteSize;

use super::byte_bar;
use crate::cli::logging::Escaping;

/// The bar moves in steps of this much, since most records are tiny.
const BAR_STEP: u64 = 256 * 1024;

/// Verify a data directory that no node is using
///
/// It reads every record with its checksum, and compares the records that must agree. It changes
/// nothing. The exit status is 1 if there is damage.
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The data directory
    #[arg(long, env = "AMQP10_DATA_DIR", value_name = "DIR", default_value = "data")]
    data_dir: PathBuf,
    /// Print the report as JSON
    #[arg(long, env = "AMQP10_JSON")]
    json: bool,
}

pub(super) fn run(Args { data_dir, json }: Args) -> Result<(), Box<dyn Error>> {
    let (bar, mut shown) = (byte_bar("opening", Some(1)), ("", 0));
    bar.tick();
    let report = check_directory(&data_dir, move |CheckProgress { stage, done, total }| {
        if std::mem::replace(&mut shown, (stage, done / BAR_STEP)) != (stage, done / BAR_STEP) {
            bar.set_message(stage);
            bar.set_length(total);
            bar.set_position(done);
        }
    })?;
    let mut out = io::stdout().lock();
    if json {
        writeln!(out, "{}", serde_json::to_string(&report)?)?;
    } else {
        print(&report, &mut out)?;
    }
    match report.faults {
        0 => Ok(()),
        faults => {
            Err(format!("{} is damaged: {}", data_dir.display(), counted(faults, "fault", "faults")).into())
        }
    }
}

fn print(report: &CheckReport, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    for Damage { place, fault } in &report.damage {
        let mut line = Escaping(String::new());
        write!(line, "{place}: {fault}")?;
        writeln!(out, "{}", line.0)?;
    }
    if let unlisted @ 1.. = report.faults - report.damage.len() as u64 {
        writeln!(out, "and {unlisted} more")?;
    }
    if report.torn_write {
        writeln!(out, "the log ends in a torn write, which was never confirmed: a node will drop it")?;
    }
    if !report.cross_checked {
        writeln!(out, "the check could not be finished, so there may be more")?;
    } else if report.faults == 0 {
        let (entities, messages) =
            (counted(report.entities, "entity", "entities"), counted(report.messages, "message", "messages"));
        writeln!(out, "no damage: {entities}, {messages}, {}", ByteSize(report.bytes))?;
    }
    Ok(())
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
