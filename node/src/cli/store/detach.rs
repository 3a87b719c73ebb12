//! `amqp10 store detach`.

use std::error::Error;
use std::path::PathBuf;

use crate::cluster;

/// Take a stopped member's data out of its cluster for good, to run alone or to found another
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The member's data directory
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
}

pub(super) fn run(Args { data_dir }: Args) -> Result<(), Box<dyn Error>> {
    tokio::runtime::Builder::new_current_thread().build()?.block_on(cluster::detach(&data_dir))?;
    eprintln!("{} is now a lone node's data directory", data_dir.display());
    Ok(())
}
