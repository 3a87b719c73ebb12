//! The journal's two files, which keep each batch until RocksDB has it in a table.
//!
//! They take turns and are written over, because a file that grows has its metadata synced too, which takes about
//! twice as long. Invariant: a file is reopened or cut only once the tables hold all of it.

mod file;
mod record;
mod replay;
mod stage;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::Path;

use self::file::{JournalFile, failed};
use self::record::Place;
pub(super) use self::replay::{Tail, has_records, replay};
use self::stage::Stage;
use super::batch::Batch;
use crate::StoreError;

pub(super) const FILES: [&str; 2] = ["journal-a.log", "journal-b.log"];

pub(super) struct JournalFiles {
    live: JournalFile,
    older: JournalFile,
    /// The number that the live file begins with.
    opening: u64,
    next: Place,
    stage: Stage,
}

impl JournalFiles {
    /// An empty journal, which suits tables that have every batch before number `first`.
    pub(super) fn create(folder: &Path, first: u64) -> Result<Self, StoreError> {
        let [older, live] = FILES.map(|name| JournalFile::open(folder.join(name), true));
        let (mut older, mut live) = (older?, live?);
        let mut stage = Stage::new().map_err(failed(folder))?;
        older.begin(first, &mut stage)?;
        let next = live.begin(first + 1, &mut stage)?;
        File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed(folder))?;
        Ok(Self { live, older, opening: first + 1, next, stage })
    }

    /// Goes on in the other file, so that nothing is left of a torn write. The tables must hold all of both.
    pub(super) fn resume(folder: &Path, tail: &Tail) -> Result<Self, StoreError> {
        let [live, older] =
            [tail.live, 1 - tail.live].map(|at| JournalFile::open(folder.join(FILES[at]), false));
        let (next, stage) = (Place::opening(tail.last + 1), Stage::new().map_err(failed(folder))?);
        let mut files = Self { live: live?, older: older?, opening: next.number, next, stage };
        files.older.cut(u64::MAX)?;
        files.switch()?;
        files.older.cut(u64::MAX).map(|_| files)
    }

    pub(super) fn next_number(&self) -> u64 {
        self.next.number
    }

    pub(super) fn opening(&self) -> u64 {
        self.opening
    }

    /// How much of the live file is in use.
    pub(super) fn used(&self) -> u64 {
        self.next.offset
    }

    pub(super) fn size(&self) -> u64 {
        self.live.size + self.older.size
    }

    /// Syncs the batch, and returns its number.
    pub(super) fn append(&mut self, batch: &Batch) -> Result<u64, StoreError> {
        let place = self.next;
        self.next = self.live.append(place, &batch.transcript(), &mut self.stage)?;
        Ok(place.number)
    }

    /// Reopens the older file as the live one. That takes a number.
    pub(super) fn switch(&mut self) -> Result<(), StoreError> {
        self.opening = self.next.number;
        self.next = self.older.begin(self.opening, &mut self.stage)?;
        std::mem::swap(&mut self.live, &mut self.older);
        Ok(())
    }

    /// The tables must hold all that came before `opening`. If the files have switched since, the older one is needed,
    /// and stays. Returns whether more can go.
    pub(super) fn cut_older(&mut self, opening: u64, bytes: u64) -> Result<bool, StoreError> {
        Ok(self.opening == opening && self.older.cut(bytes)?)
    }
}
