//! Finding the table that an error is about.
//!
//! RocksDB parses a table's properties before it verifies their checksum, and those errors name no file.

use std::fs;
use std::path::{Path, PathBuf};

use rocksdb::{DB, ErrorKind};
use tempfile::TempDir;

use super::{damaged, number_in};
use crate::StoreError;

/// The error of the database in `folder`, with the name of the table if one is at fault.
pub(in crate::store) fn blame_table(folder: &Path, error: rocksdb::Error) -> StoreError {
    let is_of_content =
        matches!(error.kind(), ErrorKind::Corruption | ErrorKind::NotSupported | ErrorKind::InvalidArgument);
    let error = error.into_string();
    match (is_of_content && !error.contains(".sst")).then(|| table_with(folder, &error)).flatten() {
        Some((table, fault)) => damaged(&table, format_args!("is damaged: {fault}")),
        None => StoreError::Database(error),
    }
}

/// The crate's only way to open one table is to offer it to another database. That refuses a sound one too, for
/// another reason, and before it copies anything.
fn table_with(folder: &Path, error: &str) -> Option<(PathBuf, String)> {
    let scratch = TempDir::new().ok()?;
    let db = DB::open_default(scratch.path()).ok()?;
    let entries = fs::read_dir(folder).ok()?.flatten();
    entries.filter(|entry| number_in(&entry.file_name().to_string_lossy(), "", ".sst").is_some()).find_map(
        |table| {
            let fault = db.ingest_external_file(vec![table.path()]).err()?.into_string();
            error.contains(&fault).then(|| (table.path(), fault))
        },
    )
}
