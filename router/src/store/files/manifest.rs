//! The little that a survey needs of RocksDB's manifest (its `db/version_edit.cc`).

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::records::{Extent, scan};
use super::{damaged, number_in, unreadable};
use crate::StoreError;
use crate::store::encoding::Reader;

/// The tags of the fields that an edit begins with. Those of files and families follow them.
const COMPARATOR: u64 = 1;
const LOG_NUMBER: u64 = 2;
const NEXT_FILE_NUMBER: u64 = 3;
const LAST_SEQUENCE: u64 = 4;
const PREVIOUS_LOG_NUMBER: u64 = 9;
const MIN_LOG_NUMBER_TO_KEEP: u64 = 10;
const MAX_COLUMN_FAMILY: u64 = 203;
const DB_ID: u64 = 8193;

/// What a manifest's edits add up to.
#[derive(Default)]
pub(super) struct Manifest {
    /// Logs before this one are in tables, though their files may linger.
    pub(super) oldest_log: u64,
    /// The log that was open at the last flush.
    pub(super) newest_log: u64,
    /// The last write that is in a table.
    pub(super) sequence: u64,
}

/// The number and the path of the manifest in use.
pub(in crate::store) fn current(folder: &Path) -> Result<(u64, PathBuf), StoreError> {
    let (pointer, mut text) = (folder.join("CURRENT"), Vec::new());
    let read = File::open(&pointer).and_then(|file| file.take(64).read_to_end(&mut text));
    read.map_err(|cause| unreadable(&pointer, &cause))?;
    let text = String::from_utf8_lossy(&text);
    let number = number_in(&text, "MANIFEST-", "\n").ok_or_else(|| damaged(&pointer, "is damaged"))?;
    let name = text.trim_end();
    match folder.join(name) {
        path if path.exists() => Ok((number, path)),
        _ => Err(damaged(&pointer, format_args!("names {name}, which is missing"))),
    }
}

impl Manifest {
    pub(super) fn read(path: &Path) -> io::Result<(Self, Extent)> {
        let mut manifest = Self::default();
        let extent = scan(File::open(path)?, |edit| manifest.apply(edit))?;
        Ok((manifest, extent))
    }

    fn apply(&mut self, edit: &[u8]) {
        // RocksDB writes its numbers as the store does.
        let mut edit = Reader::new(edit, "manifest");
        while let (Ok(tag), Ok(value)) = (edit.number::<u64>(), edit.number::<u64>()) {
            match tag {
                LOG_NUMBER => self.newest_log = self.newest_log.max(value),
                MIN_LOG_NUMBER_TO_KEEP => self.oldest_log = self.oldest_log.max(value),
                LAST_SEQUENCE => self.sequence = self.sequence.max(value),
                DB_ID | COMPARATOR => {
                    edit = Reader::new(edit.rest().get(value as usize..).unwrap_or_default(), "manifest")
                }
                NEXT_FILE_NUMBER | PREVIOUS_LOG_NUMBER | MAX_COLUMN_FAMILY => {}
                _ => return,
            }
        }
    }
}
