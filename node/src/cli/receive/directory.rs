//! A directory of numbered files. Nothing in a message has a say in a name, and no file is replaced.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The umask narrows it, as for any new file.
const FILE_MODE: u32 = 0o666;

pub(super) struct Directory {
    path: PathBuf,
    handle: File,
    last_number: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write to the directory {}: {cause}", path.display())]
pub(super) struct DirectoryError {
    path: PathBuf,
    cause: io::Error,
}

impl Directory {
    /// Creates it if need be. Numbers go on from the highest that is there, so that names sort by arrival.
    pub(super) fn open(path: PathBuf) -> Result<Self, DirectoryError> {
        match fs::create_dir_all(&path).and_then(|()| Ok((File::open(&path)?, highest_number(&path)?))) {
            Ok((handle, last_number)) => Ok(Self { path, handle, last_number }),
            Err(cause) => Err(DirectoryError { path, cause }),
        }
    }

    /// On success the file would survive a power cut. It is never seen half written.
    pub(super) fn add(&mut self, contents: &[u8], suffix: &str) -> Result<(), DirectoryError> {
        self.try_add(contents, suffix).map_err(|cause| DirectoryError { path: self.path.clone(), cause })
    }

    fn try_add(&mut self, contents: &[u8], suffix: &str) -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .prefix(".partial-")
            .permissions(Permissions::from_mode(FILE_MODE))
            .tempfile_in(&self.path)?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        // Each further turn is for a file that someone else has made since the last.
        loop {
            self.last_number = self
                .last_number
                .checked_add(1)
                .ok_or_else(|| io::Error::other("its numbers have run out"))?;
            match file.persist_noclobber(self.path.join(format!("{:08}{suffix}", self.last_number))) {
                Ok(_) => return self.handle.sync_all(),
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => file = taken.file,
                Err(failed) => return Err(failed.error),
            }
        }
    }
}

fn highest_number(directory: &Path) -> io::Result<u64> {
    fs::read_dir(directory)?.try_fold(0, |highest, entry| {
        let number = entry?.path().file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        Ok(number.unwrap_or(0).max(highest))
    })
}
