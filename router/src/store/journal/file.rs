//! Writing to one of the journal's files.
//!
//! Small writes go past the page cache where the file system allows it, which saves a third of a sync's CPU time.
//! So each write is of whole blocks, and repeats the start of its first.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::record::{FRAMING, Place};
use crate::StoreError;

/// A file's size is a multiple of this, as are a write's place, length and address.
pub(super) const BLOCK: usize = 4 << 10;
/// A file grows by this much at a time, so that the small records that follow need not grow it.
const STRIDE: u64 = 256 << 10;
/// For larger records, writing the zeros would cost more than it saves.
const SMALL_RECORD: usize = 32 << 10;
/// From this size on, a write was measured to be faster through the page cache.
const CACHED_WRITE: usize = 256 << 10;

pub(super) struct JournalFile {
    path: PathBuf,
    file: File,
    pub(super) size: u64,
    /// The number that it was last opened with in this run.
    pub(super) opening: u64,
    /// What lies before the next record in its block.
    last_block: Vec<u8>,
    /// None once the file system has refused it.
    is_direct: Option<bool>,
}

pub(super) fn failed(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Database(format!("cannot write {}: {cause}", path.display()))
}

/// Returns whether it could.
fn bypass_cache(file: &File, bypass: bool) -> bool {
    use rustix::fs::{OFlags, fcntl_setfl};
    #[cfg(target_os = "linux")]
    const DIRECT: OFlags = OFlags::DIRECT;
    #[cfg(not(target_os = "linux"))]
    const DIRECT: OFlags = OFlags::empty();
    fcntl_setfl(file, if bypass { DIRECT } else { OFlags::empty() }).is_ok()
}

fn gap_to_block(bytes: &[u8]) -> usize {
    bytes.as_ptr().addr().wrapping_neg() % BLOCK
}

impl JournalFile {
    pub(super) fn open(path: PathBuf, create: bool) -> Result<Self, StoreError> {
        let file = File::options().write(true).create(create).truncate(create).open(&path);
        let (size, file) = file.and_then(|it| Ok((it.metadata()?.len(), it))).map_err(failed(&path))?;
        Ok(Self { path, file, size, opening: 0, last_block: Vec::new(), is_direct: Some(false) })
    }

    /// Syncs an opening record over whatever the file holds, and returns the next place.
    pub(super) fn begin(&mut self, number: u64) -> Result<Place, StoreError> {
        self.opening = number;
        self.last_block.clear();
        self.append(Place::opening(number), 0, |_| {})
    }

    /// Syncs a record of about that size, and returns the next place.
    pub(super) fn append(
        &mut self,
        place: Place,
        size: usize,
        fill: impl FnOnce(&mut Vec<u8>),
    ) -> Result<Place, StoreError> {
        let offset = place.offset - self.last_block.len() as u64;
        let mut bytes = Vec::with_capacity(FRAMING + size + 3 * BLOCK);
        let start = gap_to_block(&bytes);
        bytes.resize(start, 0);
        bytes.append(&mut self.last_block);
        let next = place.frame(&mut bytes, fill);
        let next_start = start + (next.offset - offset) as usize;
        self.last_block.extend(&bytes[next_start - next.offset as usize % BLOCK..next_start]);

        let mut end = offset + (bytes.len() - start).next_multiple_of(BLOCK) as u64;
        if end > self.size && (1..SMALL_RECORD).contains(&size) {
            end = end.next_multiple_of(STRIDE);
        }
        self.size = self.size.max(end);
        let length = (end - offset) as usize;
        bytes.resize(length + BLOCK, 0);
        // The bytes have moved if they outgrew their room.
        let aligned = gap_to_block(&bytes);
        if aligned != start {
            bytes.copy_within(start..start + length, aligned);
        }
        self.write(&bytes[aligned..][..length], offset).map(|()| next).map_err(failed(&self.path))
    }

    fn write(&mut self, blocks: &[u8], offset: u64) -> io::Result<()> {
        let direct = blocks.len() < CACHED_WRITE;
        if self.is_direct == Some(!direct) {
            self.is_direct = bypass_cache(&self.file, direct).then_some(direct);
        }
        match self.file.write_all_at(blocks, offset) {
            // This file system has larger blocks, or has taken only a part of one.
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput && bypass_cache(&self.file, false) => {
                self.is_direct = None;
                self.file.write_all_at(blocks, offset)?;
            }
            written => written?,
        }
        self.file.sync_data()
    }

    /// Frees its space. Its opening stays, since a file without one is damaged.
    pub(super) fn cut(&mut self) -> Result<(), StoreError> {
        self.size = BLOCK as u64;
        self.file.set_len(self.size).map_err(failed(&self.path))
    }
}
