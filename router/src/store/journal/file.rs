//! Writing to one of the journal's files.
//!
//! Writes go past the page cache where the file system allows it, which saves a third or more of their CPU time.
//! So each write is of whole blocks, and repeats the start of its first.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::record::Place;
use super::stage::{STAGE, Stage};
use crate::StoreError;
use crate::store::transcript::Transcript;

/// A file's size is a multiple of this, as are a write's place, length and address.
pub(super) const BLOCK: usize = 4 << 10;
/// A file grows by this much at a time, so that the small records that follow need not grow it.
const STRIDE: u64 = 256 << 10;
/// For larger records, writing the zeros would cost more than it saves.
const SMALL_RECORD: u64 = 32 << 10;
/// From this size on, a write of scattered pages was measured to be faster through the page cache.
const CACHED_WRITE: usize = 256 << 10;

pub(super) struct JournalFile {
    path: PathBuf,
    file: File,
    pub(super) size: u64,
    /// What lies before the next record in its block.
    last_block: Vec<u8>,
    way: Way,
}

/// How the file is set to be written.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Cached,
    Direct,
    /// The file system has refused the direct way.
    OnlyCached,
}

fn cannot_write(path: &Path, cause: &io::Error) -> String {
    format!("cannot write {}: {cause}", path.display())
}

pub(super) fn failed(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Database(cannot_write(path, &cause))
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

/// Gathers bytes on the stage, and writes them whenever that is full.
struct Output<'a> {
    file: &'a mut JournalFile,
    stage: &'a mut Stage,
    /// Where the stage's first byte goes.
    offset: u64,
    filled: usize,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filled == STAGE {
            self.flush()?;
        }
        let count = (&mut self.stage.bytes()[self.filled..]).write(bytes)?;
        self.filled += count;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        let way = if self.stage.is_huge || self.filled < CACHED_WRITE { Way::Direct } else { Way::Cached };
        self.file.write(&self.stage.bytes()[..self.filled], self.offset, way)?;
        self.offset += std::mem::take(&mut self.filled) as u64;
        Ok(())
    }
}

impl JournalFile {
    pub(super) fn open(path: PathBuf, create: bool) -> Result<Self, StoreError> {
        let file = File::options().write(true).create(create).truncate(create).open(&path);
        let (size, file) = file.and_then(|it| Ok((it.metadata()?.len(), it))).map_err(failed(&path))?;
        Ok(Self { path, file, size, last_block: Vec::new(), way: Way::Cached })
    }

    /// Syncs an opening record over whatever the file holds, and returns the next place.
    pub(super) fn begin(&mut self, number: u64, stage: &mut Stage) -> Result<Place, StoreError> {
        self.last_block.clear();
        self.append(Place::opening(number), &Transcript::default(), stage)
    }

    /// Syncs a record, and returns the next place. After [`StoreError::NoRoom`] it can be repeated.
    pub(super) fn append(
        &mut self,
        place: Place,
        transcript: &Transcript<'_>,
        stage: &mut Stage,
    ) -> Result<Place, StoreError> {
        let next = self.write_record(place, transcript, stage).map_err(|cause| match cause.kind() {
            io::ErrorKind::StorageFull => StoreError::NoRoom(cannot_write(&self.path, &cause)),
            _ => failed(&self.path)(cause),
        })?;
        // What a failed sync has left on the disk is unknown, whatever its cause.
        self.file.sync_data().map(|()| next).map_err(failed(&self.path))
    }

    fn write_record(
        &mut self,
        place: Place,
        transcript: &Transcript<'_>,
        stage: &mut Stage,
    ) -> io::Result<Place> {
        let filled = self.last_block.len();
        stage.bytes()[..filled].copy_from_slice(&self.last_block);
        let mut out = Output { file: self, stage, offset: place.offset - filled as u64, filled };
        let next = place.write_record(transcript, &mut out)?;
        let last_block = out.stage.bytes()[out.filled - out.filled % BLOCK..out.filled].to_vec();
        next.write_end(&mut out)?;

        let written = out.offset + out.filled as u64;
        let mut end = written.next_multiple_of(BLOCK as u64);
        if end > out.file.size && (1..SMALL_RECORD).contains(&transcript.size()) {
            end = end.next_multiple_of(STRIDE);
        }
        // Even if the write fails: repeated, it then does without the zeros, and may fit.
        out.file.size = out.file.size.max(end);
        io::copy(&mut io::repeat(0).take(end - written), &mut out)?;
        out.flush()?;
        self.last_block = last_block;
        Ok(next)
    }

    fn write(&mut self, blocks: &[u8], offset: u64, way: Way) -> io::Result<()> {
        if ![way, Way::OnlyCached].contains(&self.way) {
            self.way = if bypass_cache(&self.file, way == Way::Direct) { way } else { Way::OnlyCached };
        }
        match self.file.write_all_at(blocks, offset) {
            // This file system has larger blocks, or has taken only a part of one.
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput && bypass_cache(&self.file, false) => {
                self.way = Way::OnlyCached;
                self.file.write_all_at(blocks, offset)
            }
            written => written,
        }
    }

    /// Frees its last blocks, and returns whether more can go. Its opening stays, since a file without one is damaged.
    pub(super) fn cut(&mut self, bytes: u64) -> Result<bool, StoreError> {
        let least = BLOCK as u64;
        self.size = self.size.saturating_sub(bytes).max(least).next_multiple_of(least);
        self.file.set_len(self.size).map(|()| self.size > least).map_err(failed(&self.path))
    }
}
