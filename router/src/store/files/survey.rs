//! Reading a database's manifest and logs before RocksDB does.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rocksdb::DBRecoveryMode;
use tempfile::TempDir;

use super::manifest::{self, Manifest};
use super::records::{Ending, Extent, scan};
use super::watermark::Mark;
use super::{blame_table, damaged, log_file, logs, unreadable};
use crate::StoreError;
use crate::store::directory::is_numbered;
use crate::store::journal;

/// What is wrong with a database that can still be opened.
#[derive(Debug, Default)]
pub struct Survey {
    folder: PathBuf,
    /// The files that end within a write.
    torn: BTreeSet<PathBuf>,
    /// The newest log, if it lacks writes that were synced.
    cut: Option<PathBuf>,
    /// A manifest whose last edit has zeros in it, and where its records end. RocksDB would take the rest for damage.
    blank_manifest: Option<(PathBuf, u64)>,
    mark: Mark,
    /// Holds the folder that [`readable`](Self::readable) made.
    stand_in: Option<TempDir>,
}

fn damaged_after(file: &Path, extent: Extent) -> StoreError {
    damaged(file, format_args!("is damaged: checksum mismatch after byte {}", extent.whole))
}

/// The sequence number of a batch's last write.
fn last_sequence(batch: &[u8]) -> Option<u64> {
    let (first, rest) = batch.split_first_chunk()?;
    u64::from_le_bytes(*first).checked_add(u32::from_le_bytes(*rest.first_chunk()?).into())?.checked_sub(1)
}

impl Survey {
    /// It changes nothing. Damage is [`StoreError::Database`], and names the file.
    pub fn of(folder: &Path) -> Result<Self, StoreError> {
        let mut survey = Self::begin(folder)?;
        let mut logs = logs(folder).map_err(|cause| unreadable(&folder.join("."), &cause))?;
        let (manifest, marked) = survey.read_manifest()?;
        // Recovery stores a number just below this run's first log. Any later one is that of a file.
        let needed = [manifest.oldest_log, manifest.newest_log].map(|log| log.max(survey.mark.first_log));
        if let Some((log, path)) = needed.into_iter().find(|log| !logs.contains(log)).zip(marked) {
            let fault = format_args!("is missing, or {} is cut short", path.display());
            return Err(damaged(&log_file(folder, log), fault));
        }
        logs.retain(|log| *log >= manifest.oldest_log);
        survey.read_logs(&logs, manifest.sequence, survey.mark.sequence)?;
        Ok(survey)
    }

    /// The same for a database that writes nothing to its logs.
    pub(in crate::store) fn of_tables(folder: &Path) -> Result<Self, StoreError> {
        let mut survey = Self::begin(folder)?;
        survey.read_manifest().map(|_| survey)
    }

    fn begin(folder: &Path) -> Result<Self, StoreError> {
        if !folder.is_dir() {
            return Err(damaged(folder, "is missing"));
        }
        Ok(Self { folder: folder.into(), mark: Mark::read(folder).unwrap_or_default(), ..Self::default() })
    }

    /// Whether anything was ever written to the database in this folder.
    pub fn has_data(folder: &Path) -> bool {
        journal::has_records(folder)
            || fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
                let is_data = [".log", ".sst"]
                    .iter()
                    .any(|it| is_numbered(&entry.file_name().to_string_lossy(), "", it));
                is_data && entry.metadata().is_ok_and(|it| it.len() > 0)
            })
    }

    /// Also gives its file, if the mark is of the same run.
    fn read_manifest(&mut self) -> Result<(Manifest, Option<PathBuf>), StoreError> {
        let (number, path) = manifest::current(&self.folder)?;
        let unreadable = |cause| unreadable(&path, &cause);
        let (manifest, extent) = Manifest::read(&path).map_err(unreadable)?;
        let size = fs::metadata(&path).map_err(unreadable)?.len();
        // Each run has a new manifest, so with another number the mark may be that of an earlier run.
        let synced = (self.mark.manifest.0 == number).then_some(self.mark.manifest.1);
        if let Some(synced) = synced.filter(|synced| size < *synced) {
            return Err(damaged(&path, format_args!("is cut short: it has {size} of {synced} bytes")));
        }
        match extent.ending {
            Ending::Nothing => {}
            Ending::Cut => drop(self.torn.insert(path.clone())),
            Ending::Blank | Ending::Holed
                if synced.map_or(extent.ending == Ending::Blank, |synced| extent.whole >= synced) =>
            {
                self.torn.insert(path.clone());
                self.blank_manifest = Some((path.clone(), extent.whole));
            }
            Ending::Blank | Ending::Holed | Ending::Damaged => return Err(damaged_after(&path, extent)),
        }
        Ok((manifest, synced.map(|_| path)))
    }

    fn read_logs(&mut self, logs: &[u64], mut reached: u64, synced: u64) -> Result<(), StoreError> {
        let Some(newest) = logs.last().map(|log| log_file(&self.folder, *log)) else {
            let fault = "has no write-ahead log (a file that ends in .log), so its newest data is lost";
            return Err(damaged(&self.folder, fault));
        };
        let mut tear: Option<(PathBuf, Extent)> = None;
        for path in logs.iter().map(|log| log_file(&self.folder, *log)) {
            let visit = |batch: &[u8]| reached = reached.max(last_sequence(batch).unwrap_or(0));
            let extent = File::open(&path).and_then(|file| scan(file, visit));
            let extent = extent.map_err(|cause| unreadable(&path, &cause))?;
            if let Some((earlier, _)) = tear.as_ref().filter(|_| extent.whole > 0) {
                return Err(damaged(earlier, "is cut short, and a later log goes on"));
            }
            match extent.ending {
                Ending::Nothing => {}
                Ending::Damaged => return Err(damaged_after(&path, extent)),
                Ending::Cut | Ending::Blank | Ending::Holed => drop(tear.get_or_insert((path, extent))),
            }
        }
        if reached < synced {
            if let Some((path, extent)) =
                tear.as_ref().filter(|it| it.0 != newest || it.1.ending == Ending::Holed)
            {
                return Err(damaged_after(path, *extent));
            }
            self.cut = Some(newest);
        }
        self.torn.extend(tear.map(|(path, _)| path));
        Ok(())
    }

    /// The journal has synced at least the batches up to this one.
    pub(in crate::store) fn synced_batch(&self) -> u64 {
        self.mark.batch
    }

    /// Adds how the journal's live file ends.
    pub(in crate::store) fn note_journal(&mut self, file: PathBuf, is_torn: bool, is_cut: bool) {
        self.torn.extend(is_torn.then(|| file.clone()));
        self.cut = is_cut.then_some(file);
    }

    /// Drops a torn write that RocksDB cannot. Call it before the database is opened to be written.
    pub fn repair(&self) -> Result<(), StoreError> {
        self.blank_manifest.iter().try_for_each(|(path, whole)| {
            let trimmed = File::options().write(true).open(path).and_then(|file| file.set_len(*whole));
            trimmed.map_err(|cause| unreadable(path, &cause))
        })
    }

    /// The folder, or if it needs a [`repair`](Self::repair), one of links to its files that has had it.
    pub(crate) fn readable(&mut self) -> io::Result<PathBuf> {
        let Some((manifest, whole)) = &self.blank_manifest else { return Ok(self.folder.clone()) };
        let stand_in = self.stand_in.insert(TempDir::new()?).path();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let (file, link) = (entry.path(), stand_in.join(entry.file_name()));
            if file == *manifest {
                io::copy(&mut File::open(file)?.take(*whole), &mut File::create(link)?)?;
            } else {
                symlink(file.canonicalize()?, link)?;
            }
        }
        Ok(stand_in.into())
    }

    /// How RocksDB is to read the logs. Its default would drop, in silence, all that follows a bad checksum.
    pub fn recovery(&self) -> DBRecoveryMode {
        if self.is_torn() { DBRecoveryMode::PointInTime } else { DBRecoveryMode::AbsoluteConsistency }
    }

    pub(crate) fn is_torn(&self) -> bool {
        !self.torn.is_empty()
    }

    /// Set if the newest log has lost writes that were synced. All before them can be served.
    pub fn loss(&self) -> Option<String> {
        let log = self.cut.as_ref()?.display();
        Some(format!("{log} is cut short: the last writes that were confirmed are lost"))
    }

    /// Logs what opening the database drops.
    pub fn warn(&self) {
        for file in self.torn.iter().filter(|file| Some(*file) != self.cut.as_ref()) {
            tracing::warn!("{} ends in a torn write, as after a crash: dropped it", file.display());
        }
        if let Some(loss) = self.loss() {
            tracing::warn!("{loss}. It is read as if it ended in a torn write");
        }
    }

    /// RocksDB's error from opening the database, with the file's name if it leaves that out.
    pub fn explain(&self, error: rocksdb::Error) -> StoreError {
        let after = error.as_ref().split_once("log number: ").map(|(_, after)| after);
        let number = after.and_then(|after| after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
        match number {
            Some(log) => damaged(&log_file(&self.folder, log), format_args!("is not whole: {error}")),
            None => blame_table(&self.folder, error),
        }
    }
}
