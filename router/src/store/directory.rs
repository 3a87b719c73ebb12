//! The data directory: its lock, its format version and its free space.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::StoreError;

const FORMAT: &str = "amqp10 1";

/// Held for as long as the store is open.
#[derive(Debug)]
pub(crate) struct Directory {
    path: PathBuf,
    _lock: File,
}

impl Directory {
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        let unusable =
            |cause: io::Error| StoreError::Directory { path: path.into(), cause: cause.to_string() };
        if path.exists() && !path.is_dir() {
            return Err(unusable(io::ErrorKind::NotADirectory.into()));
        }
        fs::create_dir_all(path).map_err(unusable)?;
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse(path.into()),
            TryLockError::Error(cause) => unusable(cause),
        })?;
        let directory = Self { path: path.into(), _lock: lock };
        match fs::read_to_string(directory.format_file()) {
            Ok(found) if found.trim() != FORMAT => {
                let found = found.trim().chars().take(40).collect();
                Err(StoreError::Format { path: path.into(), found, known: FORMAT })
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(unusable(cause)),
            _ => Ok(directory),
        }
    }

    pub(super) fn database(&self) -> PathBuf {
        self.path.join("db")
    }

    /// Whether a database was never finished here. If one was, a missing database is damage.
    pub(super) fn is_new(&self) -> bool {
        !self.format_file().exists()
    }

    pub(super) fn record_format(&self) -> Result<(), StoreError> {
        let write = || {
            let draft = self.path.join("format.new");
            let mut file = File::create(&draft)?;
            writeln!(file, "{FORMAT}")?;
            file.sync_all()?;
            fs::rename(draft, self.format_file())?;
            File::open(&self.path)?.sync_all()
        };
        write()
            .map_err(|cause| StoreError::Directory { path: self.path.clone(), cause: cause.to_string() })?;
        // The directory itself may be new. Its parent need not be readable, so this may fail.
        let _ = File::open(self.path.join("..")).and_then(|parent| parent.sync_all());
        Ok(())
    }

    pub(crate) fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(&self.path).ok()?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    fn format_file(&self) -> PathBuf {
        self.path.join("format")
    }
}
