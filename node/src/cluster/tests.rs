use std::io;

use amqp10_router::{Options, Replica};
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::log::Log;
use super::machine::Machine;
use super::types::Types;

struct Fresh;

fn open() -> io::Result<(TempDir, Log, Machine)> {
    let folder = tempfile::tempdir()?;
    let replica = Replica::open(folder.path(), &Options::default()).map_err(io::Error::other)?;
    let log = Log::open(&folder.path().join(Replica::LOG_FOLDER), 4 << 20)?;
    Ok((folder, log, Machine::open(replica, false)?))
}

impl StoreBuilder<Types, Log, Machine, TempDir> for Fresh {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
        Ok(open().expect("a new store"))
    }
}

#[tokio::test]
async fn storage_passes_the_suite_of_openraft() -> Result<(), StorageError<Types>> {
    Suite::test_all(Fresh).await
}
