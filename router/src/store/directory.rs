//! The data directory: its lock, its format version and its free space.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::Survey;
use crate::StoreError;

const FORMAT: &str = "amqp10 1";
pub(super) const FORMAT_FILE: &str = "format";
pub(super) const DATABASE: &str = "db";
pub(super) const LOCK_FILE: &str = "lock";
/// While this file is there, the rest is not to be trusted.
pub(super) const RESTORE_MARK: &str = "restore-unfinished";
/// The database while another takes its place.
const REPLACED: &str = "db.replaced";
/// A number follows.
pub(super) const CHECKPOINT_PREFIX: &str = "db.checkpoint-";

/// Held for as long as the store is open.
#[derive(Debug)]
pub(crate) struct Directory {
    pub(crate) path: PathBuf,
    database: &'static str,
    _lock: Option<File>,
}

pub(super) fn unusable(path: &Path, cause: impl Display) -> StoreError {
    StoreError::Directory { path: path.into(), cause: cause.to_string() }
}

fn not_locked(path: &Path, error: TryLockError) -> StoreError {
    match error {
        TryLockError::WouldBlock => StoreError::InUse(path.into()),
        TryLockError::Error(cause) => unusable(path, cause),
    }
}

pub(super) fn is_numbered(name: &str, prefix: &str, suffix: &str) -> bool {
    let number = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    number.is_some_and(|it| (1..=20).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_digit()))
}

impl Directory {
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        let directory = Self::lock(path)?;
        directory.check_restored()?;
        directory.check_format()?;
        directory.check_format_is_there()?;
        directory.remove_checkpoints().map_err(|cause| unusable(path, cause))?;
        directory.conclude_replacement().map_err(|cause| unusable(path, cause))?;
        Ok(directory)
    }

    /// Creates it if it is missing, and keeps every other process out.
    pub(super) fn lock(path: &Path) -> Result<Self, StoreError> {
        if path.exists() && !path.is_dir() {
            return Err(unusable(path, io::ErrorKind::NotADirectory));
        }
        let lock = fs::create_dir_all(path).and_then(|()| File::create(path.join(LOCK_FILE)));
        let lock = lock.map_err(|cause| unusable(path, cause))?;
        lock.try_lock().map_err(|error| not_locked(path, error))?;
        Ok(Self { _lock: Some(lock), ..Self::unlocked(path) })
    }

    /// Keeps nodes out, and writes nothing.
    pub(super) fn open_to_read(path: &Path) -> Result<Self, StoreError> {
        fs::read_dir(path).map_err(|cause| unusable(path, cause))?;
        let lock = match File::open(path.join(LOCK_FILE)) {
            // No node has run on this copy.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            lock => Some(lock.map_err(|cause| unusable(path, cause))?),
        };
        lock.iter().try_for_each(File::try_lock_shared).map_err(|error| not_locked(path, error))?;
        // A start would bring the old one back.
        let is_half_replaced = path.join(REPLACED).exists() && !path.join(DATABASE).exists();
        let database = if is_half_replaced { REPLACED } else { DATABASE };
        let directory = Self { path: path.into(), database, _lock: lock };
        directory.check_restored()?;
        directory.check_format_is_there()?;
        if directory.is_new() {
            return Err(unusable(path, "it has no file 'format', so no node has stored anything there"));
        }
        directory.check_format()?;
        Ok(directory)
    }

    /// For use while another holds its lock, or that of a directory around it.
    pub(super) fn unlocked(path: &Path) -> Self {
        Self { path: path.into(), database: DATABASE, _lock: None }
    }

    fn check_restored(&self) -> Result<(), StoreError> {
        if self.path.join(RESTORE_MARK).exists() {
            return Err(StoreError::PartlyRestored(self.path.clone()));
        }
        Ok(())
    }

    /// The file is written before any data is.
    fn check_format_is_there(&self) -> Result<(), StoreError> {
        if self.is_new() && Survey::has_data(&self.database()) {
            return Err(StoreError::Database(format!("{} is missing", self.format_file().display())));
        }
        Ok(())
    }

    pub(super) fn check_format(&self) -> Result<(), StoreError> {
        let mut found = Vec::new();
        let read = File::open(self.format_file()).and_then(|file| file.take(40).read_to_end(&mut found));
        match (read, String::from_utf8_lossy(&found).trim()) {
            (Ok(_), found) if found != FORMAT => {
                Err(StoreError::Format { path: self.path.clone(), found: found.to_owned(), known: FORMAT })
            }
            (Err(cause), _) if cause.kind() != io::ErrorKind::NotFound => Err(unusable(&self.path, cause)),
            _ => Ok(()),
        }
    }

    /// Those that a killed node left behind.
    fn remove_checkpoints(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if is_numbered(&entry.file_name().to_string_lossy(), CHECKPOINT_PREFIX, "") {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }

    /// Takes the database of another directory on the same file system. Its own must be closed.
    pub(super) fn replace_database(&self, source: &Path) -> Result<(), StoreError> {
        Self::unlocked(source).check_format()?;
        let replace = || {
            File::open(source.join(DATABASE))?.sync_all()?;
            fs::rename(self.database(), self.path.join(REPLACED))?;
            self.sync()?;
            fs::rename(source.join(DATABASE), self.database())?;
            self.sync()?;
            self.conclude_replacement()
        };
        replace().map_err(|cause| unusable(&self.path, cause))
    }

    /// The old database comes back if the new one did not arrive.
    fn conclude_replacement(&self) -> io::Result<()> {
        let old = self.path.join(REPLACED);
        match (old.exists(), self.database().exists()) {
            (true, true) => fs::remove_dir_all(old),
            (true, false) => fs::rename(old, self.database()),
            (false, _) => Ok(()),
        }
    }

    pub(super) fn database(&self) -> PathBuf {
        self.path.join(self.database)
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
            self.sync()
        };
        write().map_err(|cause| unusable(&self.path, cause))
    }

    /// Makes the names in it durable, and its own.
    pub(super) fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()?;
        // Its parent need not be readable, so this may fail.
        let _ = File::open(self.path.join("..")).and_then(|parent| parent.sync_all());
        Ok(())
    }

    pub(crate) fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(&self.path).ok()?;
        Some(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    fn format_file(&self) -> PathBuf {
        self.path.join(FORMAT_FILE)
    }
}
