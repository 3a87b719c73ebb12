//! Finding out whether a RocksDB folder has lost part of a log or of its manifest.
//!
//! RocksDB takes a file that ends early for one that was being written at a crash. And once it has opened a
//! folder, it removes the logs and the tables that it does not know of. So a [`Survey`] comes first, and compares
//! the files with the [`Watermark`] that the last run left.

mod manifest;
mod records;
mod survey;
mod tables;
mod watermark;

use std::fmt::Display;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

pub(super) use self::manifest::current as current_manifest;
pub use self::survey::Survey;
pub(super) use self::tables::blame_table;
pub use self::watermark::Watermark;
use super::directory::is_numbered;
use crate::StoreError;

pub(super) fn damaged(file: &Path, fault: impl Display) -> StoreError {
    StoreError::Database(format!("{} {fault}", file.display()))
}

/// A file that may not be read is not damaged.
pub(super) fn unreadable(file: &Path, cause: &io::Error) -> StoreError {
    match cause.kind() {
        io::ErrorKind::NotFound => damaged(file, "is missing"),
        _ => {
            let path = file.ancestors().nth(2).unwrap_or(file);
            super::directory::unusable(path, format_args!("{}: {cause}", file.display()))
        }
    }
}

fn number_in(name: &str, prefix: &str, suffix: &str) -> Option<u64> {
    let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
    digits.parse().ok().filter(|_| is_numbered(name, prefix, suffix))
}

fn log_file(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:06}.log"))
}

/// The numbers of the write-ahead logs, rising.
fn logs(folder: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder)? {
        numbers.extend(number_in(&entry?.file_name().to_string_lossy(), "", ".log"));
    }
    numbers.sort_unstable();
    Ok(numbers)
}
