//! `amqp10 store check`.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use amqp10_router::{CheckProgress, CheckReport, Damage, check_directory};
use bytesize::ByteSize;

use super::byte_bar;
use crate::cli::output::{counted, print_json, say};

/// The bar moves in steps of this much, since most records are tiny.
const BAR_STEP: u64 = 256 * 1024;

/// Verify a data directory that no node is using
///
/// It reads every record with its checksum, and compares the records that must agree. It changes
/// nothing. The exit status is 1 if there is damage.
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The data directory
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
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
    if json { print_json(&report) } else { print(&report) }?;
    match report.faults {
        0 => Ok(()),
        faults => Err(format!("{} is damaged: {}", data_dir.display(), counted(faults, "fault")).into()),
    }
}

fn print(report: &CheckReport) -> io::Result<()> {
    for Damage { place, fault } in &report.damage {
        say(format_args!("{place}: {fault}"))?;
    }
    if let unlisted @ 1.. = report.faults - report.damage.len() as u64 {
        say(format_args!("and {unlisted} more"))?;
    }
    if report.torn_write {
        say("the log ends in a torn write, as after a crash: a node will drop it")?;
    }
    if !report.cross_checked {
        say("the check could not be finished, so there may be more")?;
    } else if report.faults == 0 {
        let CheckReport { entities, messages, bytes, .. } = *report;
        let noun = if entities == 1 { "entity" } else { "entities" };
        say(format_args!(
            "no damage: {entities} {noun}, {}, {}",
            counted(messages, "message"),
            ByteSize(bytes)
        ))?;
    }
    Ok(())
}
