//! Makes a lone node's data directory of a stopped member's.

use std::io;
use std::path::Path;

use amqp10_router::{Options, Replica};
use futures_util::TryStreamExt;
use openraft::RaftLogReader;
use openraft::storage::RaftStateMachine;

use super::log::Log;
use super::machine::Machine;

const LOG_MEMORY: usize = 16 << 20;

/// Applies the whole log, since the member may not know how much of it was committed, and then removes it.
pub(crate) async fn detach(data_dir: &Path) -> io::Result<()> {
    let folder = data_dir.join(Replica::LOG_FOLDER);
    if !folder.join(Replica::MEMBER_MARK).exists() {
        return Err(io::Error::other(format!(
            "{} is not the data directory of a member",
            data_dir.display()
        )));
    }
    let replica = Replica::open(data_dir, &Options::default()).map_err(io::Error::other)?;
    let (mut log, mut machine) = (Log::open(&folder, LOG_MEMORY)?, Machine::open(replica.clone(), true)?);
    let next = machine.applied_state().await?.0.map_or(0, |applied| applied.index + 1);
    machine.apply(Box::pin(log.entries_stream(next..).await.map_ok(|entry| (entry, None)))).await?;
    replica.flush().map_err(io::Error::other)?;
    drop(log);
    // In one step, since half a log would look like a whole one.
    let discarded = replica.empty_checkpoint().map_err(io::Error::other)?;
    discarded.take_folder(&folder)
}
