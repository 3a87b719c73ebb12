//! The file `watermark`: how far a database's log or journal, and its manifest, are known to be synced.
//!
//! Invariant: it is written after the sync that it speaks of. So it needs no sync of its own: it outlives a killed
//! process, and a power cut leaves an earlier mark, which is still true. For the same reason a write to it may fail.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::{logs, manifest, unreadable};
use crate::StoreError;
use crate::store::encoding::{read_checked, write_checked};

const FILE: &str = "watermark";
/// Five numbers and their checksum.
const SIZE: usize = 48;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    /// RocksDB's sequence number of a write that was synced.
    pub(super) sequence: u64,
    /// The number of a batch that the store's journal has synced.
    pub(super) batch: u64,
    /// The log that this run began with.
    pub(super) first_log: u64,
    /// The number of this run's manifest, and its length.
    pub(super) manifest: (u64, u64),
}

impl Mark {
    /// None in a copy that has no such file, or if the file is not sound.
    pub(super) fn read(folder: &Path) -> Option<Self> {
        let mut bytes = [0; SIZE];
        File::open(folder.join(FILE)).and_then(|mut file| file.read_exact(&mut bytes)).ok()?;
        let [sequence, first_log, manifest, length, batch] = read_checked::<_, SIZE>(&bytes)?;
        Some(Self { sequence, batch, first_log, manifest: (manifest, length) })
    }

    fn encode(self) -> [u8; SIZE] {
        write_checked(&[self.sequence, self.first_log, self.manifest.0, self.manifest.1, self.batch])
    }
}

/// Notes what an open database has synced, for the next [`Survey`](super::Survey).
#[derive(Debug)]
pub struct Watermark {
    folder: PathBuf,
    file: File,
    mark: Mutex<Mark>,
}

impl Watermark {
    /// Call it once the database is open, and before the first write.
    pub fn begin(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(FILE);
        let unreadable = |cause| unreadable(&path, &cause);
        let file =
            File::options().write(true).create(true).truncate(false).open(&path).map_err(unreadable)?;
        let first_log = logs(folder).map_err(unreadable)?.last().copied().unwrap_or(0);
        let mark = Mutex::new(Mark { first_log, ..Mark::default() });
        let watermark = Self { folder: folder.into(), file, mark };
        watermark.note_manifest();
        Ok(watermark)
    }

    /// The write with this sequence number has been synced.
    pub fn note_write(&self, sequence: u64) {
        self.change(|mark| mark.sequence = sequence);
    }

    pub(in crate::store) fn note_batch(&self, number: u64) {
        self.change(|mark| mark.batch = number);
    }

    /// Catches up with RocksDB's flushes and compactions. It blocks for a sync if there have been any.
    pub fn note_manifest(&self) {
        if let Ok(Some(manifest)) = self.sync_manifest() {
            self.change(|mark| mark.manifest = mark.manifest.max(manifest));
        }
    }

    /// RocksDB may be between a write and its sync.
    fn sync_manifest(&self) -> io::Result<Option<(u64, u64)>> {
        let (number, path) = manifest::current(&self.folder).map_err(io::Error::other)?;
        let file = File::open(path)?;
        let manifest = (number, file.metadata()?.len());
        if self.mark.lock().manifest == manifest {
            return Ok(None);
        }
        file.sync_data().map(|()| Some(manifest))
    }

    fn change(&self, change: impl FnOnce(&mut Mark)) {
        let mut mark = self.mark.lock();
        change(&mut mark);
        let _ = self.file.write_all_at(&mark.encode(), 0);
    }
}
