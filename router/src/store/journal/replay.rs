//! Reading back what the tables lack, and telling a torn write from damage.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::FILES;
use super::file::BLOCK;
use super::record::{Ending, Records};
use crate::StoreError;
use crate::store::files::{current_manifest, damaged, unreadable};

/// How a journal ends.
#[derive(Debug)]
pub(in crate::store) struct Tail {
    /// Which of [`FILES`] is the live one.
    pub(super) live: usize,
    /// The last number that it or the tables have.
    pub(in crate::store) last: u64,
    /// It ends within a write.
    pub(in crate::store) is_torn: bool,
    /// It lacks batches that were synced.
    pub(in crate::store) is_cut: bool,
}

impl Tail {
    pub(in crate::store) fn file(&self, folder: &Path) -> PathBuf {
        folder.join(FILES[self.live])
    }
}

fn open(path: &Path) -> Result<Records, StoreError> {
    let records = File::open(path).and_then(Records::open).map_err(|cause| unreadable(path, &cause))?;
    records.ok_or_else(|| damaged(path, "is damaged or cut short at its start"))
}

fn damaged_after(path: &Path, offset: u64) -> StoreError {
    damaged(path, format_args!("is damaged: checksum mismatch after byte {offset}"))
}

pub(in crate::store) fn has_records(folder: &Path) -> bool {
    let has_one = |mut records: Records| records.read().is_ok_and(|it| it.is_some());
    FILES.iter().any(|name| open(&folder.join(name)).is_ok_and(has_one))
}

/// Visits the transcripts after number `stored`. All up to `synced` are known to have been synced. It changes nothing.
pub(in crate::store) fn replay(
    folder: &Path,
    stored: u64,
    synced: u64,
    mut visit: impl FnMut(u64, &[u8]) -> Result<(), StoreError>,
) -> Result<Tail, StoreError> {
    let mut read = |path: &Path, records: &mut Records| {
        let number = records.next.number;
        match records.read().map_err(|cause| unreadable(path, &cause))? {
            Some(transcript) if number > stored => visit(number, &transcript).map(|()| true),
            transcript => Ok(transcript.is_some()),
        }
    };
    let paths = FILES.map(|name| folder.join(name));
    let (a, b) = (open(&paths[0])?, open(&paths[1])?);
    let (at, mut live, mut older) = if a.first > b.first { (0, a, b) } else { (1, b, a) };
    let (path, older_path) = (&paths[at], &paths[1 - at]);

    let needed = stored.saturating_add(1);
    if needed < older.first {
        let fault = "is cut short, or is an older copy: its tables end before the journal begins";
        return Err(damaged(&current_manifest(folder)?.1, fault));
    }
    while needed < live.first && older.next.number < live.first {
        if !read(older_path, &mut older)? {
            let offset = older.next.offset;
            return Err(match older.ending() {
                Ok(Ending::Short | Ending::Closed) => {
                    damaged(older_path, "is cut short, and the other file goes on")
                }
                _ => damaged_after(older_path, offset),
            });
        }
    }
    while read(path, &mut live)? {}

    let (last, offset, size) = (stored.max(live.next.number - 1), live.next.offset, live.size);
    let ending = live.ending().map_err(|cause| unreadable(path, &cause))?;
    let is_cut = last < synced;
    if ending == Ending::Damaged || (ending == Ending::Broken && is_cut) {
        return Err(damaged_after(path, offset));
    }
    Ok(Tail { live: at, last, is_torn: ending != Ending::Closed || size % BLOCK as u64 != 0, is_cut })
}
