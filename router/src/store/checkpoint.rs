//! A copy of the store as of one commit, inside the data directory.
//!
//! RocksDB flushes both families in one step, and links their files. So the copy's journal is empty.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rocksdb::properties::CUR_SIZE_ALL_MEM_TABLES;

use super::directory::{CHECKPOINT_PREFIX, DATABASE, FORMAT_FILE, unusable};
use super::journal::JournalFiles;
use super::keys::Family;
use super::{Store, failed};
use crate::StoreError;

/// The files of a data directory, which never change. A [`Restore`](crate::Restore) takes them.
///
/// They keep their disk space until this is dropped, which blocks while it removes them.
#[derive(Debug)]
pub struct Checkpoint {
    pub(super) path: PathBuf,
    files: Vec<(String, u64)>,
}

impl Store {
    /// No other checkpoint may have had that number.
    pub(crate) fn checkpoint(&self, number: u64) -> Result<Checkpoint, StoreError> {
        self.try_write_back()?;
        self.check_room_to_flush()?;
        let (home, stored) = (&self.directory.path, self.stored_number()?);
        let mut checkpoint = Checkpoint::empty(home, number)?;
        rocksdb::checkpoint::Checkpoint::new(&self.db)
            .and_then(|source| source.create_checkpoint(checkpoint.path.join(DATABASE)))
            .map_err(failed)?;
        JournalFiles::create(&checkpoint.path.join(DATABASE), stored + 1)?;
        checkpoint.complete(home).map_err(|cause| unusable(home, cause))?;
        Ok(checkpoint)
    }

    /// A flush that fills the disk would hold up the journal.
    fn check_room_to_flush(&self) -> Result<(), StoreError> {
        let unflushed = Family::ALL.map(|family| self.property(family, CUR_SIZE_ALL_MEM_TABLES));
        // As much again for what is committed meanwhile.
        let needed = 2 * unflushed.into_iter().flatten().sum::<u64>();
        match self.directory.free_bytes() {
            Some(free) if free < needed => Err(unusable(
                &self.directory.path,
                format_args!("a checkpoint needs {needed} bytes, and its disk has {free} free"),
            )),
            _ => Ok(()),
        }
    }
}

impl Checkpoint {
    pub(super) fn empty(home: &Path, number: u64) -> Result<Self, StoreError> {
        let path = home.join(format!("{CHECKPOINT_PREFIX}{number}"));
        fs::create_dir(&path).map_err(|cause| unusable(home, cause))?;
        Ok(Self { path, files: Vec::new() })
    }

    fn complete(&mut self, home: &Path) -> io::Result<()> {
        for entry in fs::read_dir(self.path.join(DATABASE))? {
            let entry = entry?;
            self.files.push((format!("{DATABASE}/{}", entry.file_name().display()), entry.metadata()?.len()));
        }
        self.files.sort();
        // It goes first: a directory that has it and lacks the rest is damaged, and one without it is new.
        let size = fs::copy(home.join(FORMAT_FILE), self.path.join(FORMAT_FILE))?;
        self.files.insert(0, (FORMAT_FILE.to_owned(), size));
        Ok(())
    }

    /// Each file's path within a data directory, and its size.
    pub fn files(&self) -> &[(String, u64)] {
        &self.files
    }

    /// Opens one of [`files`](Self::files).
    pub fn open(&self, name: &str) -> io::Result<File> {
        File::open(self.place_of(name)?)
    }

    /// Creates a file that another checkpoint has, for the caller to write and sync.
    pub fn create(&self, name: &str) -> io::Result<File> {
        fs::create_dir_all(self.path.join(DATABASE))?;
        File::create_new(self.place_of(name)?)
    }

    /// Moves a folder of the data directory in here for good, to be removed with the rest.
    pub fn take_folder(&self, folder: &Path) -> io::Result<()> {
        fs::rename(folder, self.path.join("discarded"))?;
        File::open(self.path.join(".."))?.sync_all()
    }

    fn place_of(&self, name: &str) -> io::Result<PathBuf> {
        if !super::restore::is_part_of_checkpoint(name) {
            return Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("{name:?} is no file of a checkpoint"),
            ));
        }
        Ok(self.path.join(name))
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        if let Err(cause) = fs::remove_dir_all(&self.path) {
            tracing::warn!(
                "cannot remove {}, which stays until the next start: {cause}",
                self.path.display()
            );
        }
    }
}
