//! Filling an empty data directory with the files of a checkpoint.
//!
//! Invariant: from before the first file until all are synced, the directory holds a mark that keeps nodes
//! out. It stays after a failure, since a node would take an empty directory for a fresh start. The work is
//! done in place, and not renamed into it, because a data directory is often a mount point.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::directory::{DATABASE, Directory, FORMAT_FILE, LOCK_FILE, RESTORE_MARK, is_numbered, unusable};
use super::{Store, Watermark, journal};
use crate::StoreError;
use crate::topology::shortened;

/// What an empty directory may hold. A file system has the second from its start.
const NO_DATA: [&str; 2] = [LOCK_FILE, "lost+found"];

/// A restore under way. If it is dropped before [`finish`](Self::finish), its files are removed, and only
/// another restore can use the directory.
#[derive(Debug)]
pub struct Restore {
    directory: Directory,
    is_finished: bool,
}

pub(super) fn is_part_of_checkpoint(name: &str) -> bool {
    match name.split_once('/') {
        None => name == FORMAT_FILE,
        Some((DATABASE, file)) if file == "CURRENT" || journal::FILES.contains(&file) => true,
        Some((DATABASE, file)) => [("MANIFEST-", ""), ("OPTIONS-", ""), ("", ".sst"), ("", ".log")]
            .into_iter()
            .any(|(prefix, suffix)| is_numbered(file, prefix, suffix)),
        Some(_) => false,
    }
}

/// What an unfinished restore has left does not count.
fn check_empty(path: &Path) -> Result<(), StoreError> {
    let leftovers: &[&str] =
        if path.join(RESTORE_MARK).exists() { &[RESTORE_MARK, FORMAT_FILE, DATABASE] } else { &[] };
    let entries = match fs::read_dir(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(|cause| unusable(path, cause))?,
    };
    for entry in entries {
        let name = entry.map_err(|cause| unusable(path, cause))?.file_name();
        if !NO_DATA.iter().chain(leftovers).any(|allowed| name == *allowed) {
            return Err(StoreError::NotEmpty(path.into()));
        }
    }
    Ok(())
}

impl Restore {
    /// Takes a directory that is missing or empty, or in which a restore did not finish.
    pub fn begin(path: &Path) -> Result<Self, StoreError> {
        // Once so as to leave no lock file in a stranger's directory, and again when no node can start.
        check_empty(path)?;
        let directory = Directory::lock(path)?;
        check_empty(path)?;
        let restore = Self { directory, is_finished: false };
        let prepare = || {
            File::create(path.join(RESTORE_MARK))?;
            restore.directory.sync()?;
            restore.remove_files()?;
            fs::create_dir(restore.directory.database())
        };
        prepare().map_err(|cause| unusable(path, cause))?;
        Ok(restore)
    }

    /// Creates one file, for the caller to fill. It refuses a name that no checkpoint has, or a repeated one.
    pub fn create(&mut self, name: &str) -> Result<File, StoreError> {
        if !is_part_of_checkpoint(name) {
            return Err(StoreError::NoCheckpoint(format!("it has a file {:?}", shortened(name))));
        }
        // A backup of another format is refused as soon as that shows, and not after all of it is copied.
        self.directory.check_format()?;
        File::create_new(self.directory.path.join(name)).map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => StoreError::NoCheckpoint(format!("it has {name} twice")),
            _ => unusable(&self.directory.path, cause),
        })
    }

    /// Checks that the files open as a store, syncs them, and lets nodes use the directory.
    pub fn finish(mut self) -> Result<(), StoreError> {
        if self.directory.is_new() {
            return Err(StoreError::NoCheckpoint(format!("it has no file '{FORMAT_FILE}'")));
        }
        self.directory.check_format()?;
        Store::survey(&self.directory)?;
        Watermark::begin(&self.directory.database())?;
        self.sync().map_err(|cause| unusable(&self.directory.path, cause))?;
        self.is_finished = true;
        fs::remove_file(self.directory.path.join(RESTORE_MARK))
            .and_then(|()| self.directory.sync())
            .map_err(|cause| unusable(&self.directory.path, cause))
    }

    fn sync(&self) -> io::Result<()> {
        let sync = |path| File::open(path)?.sync_all();
        fs::read_dir(self.directory.database())?.try_for_each(|entry| sync(entry?.path()))?;
        sync(self.directory.database())?;
        sync(self.directory.path.join(FORMAT_FILE))?;
        self.directory.sync()
    }

    fn remove_files(&self) -> io::Result<()> {
        let Directory { path, .. } = &self.directory;
        [fs::remove_dir_all(path.join(DATABASE)), fs::remove_file(path.join(FORMAT_FILE))]
            .into_iter()
            .filter(|removed| !removed.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound))
            .collect()
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        if !self.is_finished {
            // Only to free the space: the mark is what keeps nodes out.
            let _ = self.remove_files();
        }
    }
}
