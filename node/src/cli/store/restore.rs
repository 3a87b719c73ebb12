//! `amqp10 store restore`.

use std::error::Error;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use amqp10_router::Restore;
use bytesize::ByteSize;

use super::byte_bar;
use crate::archive;
use crate::cli::output::say;

/// Fill an empty data directory from a backup
///
/// A backup that is cut short or altered is refused. If the restore fails or is interrupted, no node
/// starts on the directory until another restore succeeds.
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The backup, or - for standard input
    file: PathBuf,
    /// A directory that is empty or missing
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
}

pub(super) fn run(Args { file, data_dir }: Args) -> Result<(), Box<dyn Error>> {
    let (source, length) = open(&file).map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
    let mut restore = Restore::begin(&data_dir)?;
    let bar = byte_bar("restoring", length);
    archive::read(bar.wrap_read(source), |name| restore.create(name))?;
    bar.set_message("syncing");
    restore.finish()?;
    let bytes = ByteSize(bar.position());
    drop(bar);
    Ok(say(format_args!("restored {bytes} to {}", data_dir.display()))?)
}

fn open(path: &Path) -> io::Result<(File, Option<u64>)> {
    let file = if path == Path::new("-") {
        io::stdin().as_fd().try_clone_to_owned()?.into()
    } else {
        File::open(path)?
    };
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if file.is_terminal() {
        return Err(io::Error::other("it is a terminal"));
    }
    Ok((file, metadata.is_file().then_some(metadata.len())))
}
