//! Checking a data directory that no node is using. It changes nothing.
//!
//! One pass reads and parses every record. A second compares records that must agree. Memory holds one
//! chunk at a time, and nothing for each entity or message.

mod blobs;
mod queues;
mod records;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

use crate::StoreError;
use crate::store::Store;
use crate::store::keys::{Family, Kind};
use crate::topology::{Definition, EntityId};

/// A report lists this much damage, and counts the rest.
const MOST_LISTED: usize = 1000;

/// What a check found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CheckReport {
    /// Queues, topics, streams and their children.
    pub entities: u64,
    /// Messages in them.
    pub messages: u64,
    /// Records that were read.
    pub records: u64,
    /// How many of them there are of each kind.
    pub kinds: BTreeMap<String, u64>,
    /// Their size.
    pub bytes: u64,
    /// A log ends within a write, as after a crash, which a node drops. That is no damage.
    pub torn_write: bool,
    /// Whether records were compared. They are not if a file cannot be read.
    pub cross_checked: bool,
    /// How many faults there are.
    pub faults: u64,
    /// The first 1,000 of them.
    pub damage: Vec<Damage>,
}

/// One fault.
#[derive(Clone, Debug, Serialize)]
pub struct Damage {
    /// The entity or record, or `files`.
    pub place: String,
    /// What is wrong. If it is a file, this names it.
    pub fault: String,
}

/// How far a check has got.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct CheckProgress {
    /// What it is doing.
    pub stage: &'static str,
    /// Bytes of that stage that are done.
    pub done: u64,
    /// About how many the stage has.
    pub total: u64,
}

/// Reads all of a data directory. An error means that it could not be checked; damage is in the report.
pub fn check_directory(
    path: &Path,
    mut on_progress: impl FnMut(CheckProgress),
) -> Result<CheckReport, StoreError> {
    let mut report = CheckReport::default();
    let (store, survey) = match Store::open_to_read(path) {
        Err(StoreError::Database(cause)) => {
            report.add("files", cause);
            return Ok(report);
        }
        Err(StoreError::Damaged(record)) => {
            report.add("journal", format_args!("its {record} record is damaged"));
            return Ok(report);
        }
        opened => opened?,
    };
    match survey.loss() {
        Some(loss) => report.add("files", loss),
        None => report.torn_write = survey.is_torn(),
    }
    let total = Family::ALL.into_iter().map(|family| store.size(family)).sum();
    let progress = CheckProgress { stage: "reading", done: 0, total };
    let mut checker = Checker { store: &store, report, progress, on_progress: &mut on_progress, bodies: 0 };
    // A damaged file of one family does not hide one of the other.
    let read = Family::ALL.map(|family| checker.attempt(|checker| checker.read_records(family)));
    if read == [true; 2] {
        checker.progress = CheckProgress { stage: "comparing", done: 0, total: checker.bodies };
        checker.report.cross_checked =
            checker.attempt(|it| it.check_queues().and_then(|()| it.check_blobs()));
    }
    Ok(checker.report)
}

impl CheckReport {
    fn add(&mut self, place: impl Display, fault: impl Display) {
        self.faults += 1;
        if self.damage.len() < MOST_LISTED {
            self.damage.push(Damage { place: place.to_string(), fault: fault.to_string() });
        }
    }

    /// Notes a record that cannot be parsed, so that the check goes on. A failed read ends it.
    fn parsed<T>(
        &mut self,
        place: impl Display,
        read: Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        match read {
            Err(StoreError::Damaged(record)) => {
                self.add(place, format_args!("its {record} record is damaged"));
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

struct Checker<'a> {
    store: &'a Store,
    report: CheckReport,
    progress: CheckProgress,
    on_progress: &'a mut dyn FnMut(CheckProgress),
    /// The size of all chunks and pieces.
    bodies: u64,
}

impl Checker<'_> {
    /// Returns whether the step came to its end.
    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<(), StoreError>) -> bool {
        match step(self) {
            Ok(()) => return true,
            Err(StoreError::Database(cause)) => self.report.add("files", cause),
            Err(other) => self.report.add("records", other),
        }
        false
    }

    fn advance(&mut self, bytes: usize) {
        self.progress.done += bytes as u64;
        self.progress.total = self.progress.total.max(self.progress.done);
        (self.on_progress)(self.progress);
    }

    fn has(&self, kind: Kind, owner: u64) -> Result<bool, StoreError> {
        Ok(self.store.get(&kind.of(owner))?.is_some())
    }

    /// None if it is missing or damaged.
    fn definition(&self, id: EntityId) -> Result<Option<Definition>, StoreError> {
        Ok(self.store.get(&Kind::Entity.of(id))?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    fn name_of(&self, id: EntityId) -> Result<String, StoreError> {
        Ok(self.definition(id)?.map_or_else(|| format!("entity {id}"), |definition| name(&definition)))
    }
}

fn name(definition: &Definition) -> String {
    format!("'{}' in virtual host '{}'", definition.name, definition.host)
}
