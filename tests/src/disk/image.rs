//! What is durable on a simulated disk and what is not yet, replayed from the trace of `preload.c`.
//!
//! A file's contents are durable once it is synced, and a folder's names once the folder is. Of the rest, each file
//! and each folder may keep any first part of its changes, whatever the others keep. Names mean nothing here.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fastrand::Rng;

const SECTOR: usize = 512;

/// What a power cut does to the changes that were not synced.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Loss {
    /// None of them stays.
    Whole,
    /// A first part stays, which may end inside a write. Of a write over older data, any sectors stay.
    Torn,
    /// Files keep their new sizes, but from some sector on the new data reads as zeros.
    Zeros,
}

impl Loss {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Whole, Self::Torn, Self::Zeros];
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
    Zero(usize, usize),
    /// Names that change in one step, each to an index of `Image::inodes` or to nothing.
    Names(Vec<(OsString, Option<usize>)>),
}

#[derive(Clone, Default)]
struct Contents {
    bytes: Vec<u8>,
    names: BTreeMap<OsString, usize>,
}

#[derive(Default)]
struct Inode {
    is_folder: bool,
    durable: Contents,
    /// Each with its place in the trace.
    unsynced: Vec<(usize, Change)>,
}

/// The root is the first inode.
#[derive(Default)]
pub(super) struct Image {
    inodes: Vec<Inode>,
    /// The real file system gives a deleted file's number to another.
    by_number: HashMap<u64, usize>,
}

impl Contents {
    fn apply(&mut self, change: &Change) {
        match change {
            Change::Write(offset, bytes) => {
                self.grow_to(*offset);
                let (over, beyond) = bytes.split_at(bytes.len().min(self.bytes.len() - offset));
                self.bytes[*offset..][..over.len()].copy_from_slice(over);
                self.bytes.extend_from_slice(beyond);
            }
            Change::Resize(size) => self.bytes.resize(*size, 0),
            Change::Zero(start, end) => {
                let size = self.bytes.len();
                self.bytes[size.min(*start)..size.min(*end)].fill(0);
            }
            Change::Names(names) => {
                for (name, inode) in names {
                    match inode {
                        Some(inode) => self.names.insert(name.clone(), *inode),
                        None => self.names.remove(name),
                    };
                }
            }
        }
    }

    fn grow_to(&mut self, size: usize) {
        self.bytes.resize(self.bytes.len().max(size), 0);
    }
}

impl Inode {
    fn with_changes(&self, count: usize) -> Contents {
        let mut contents = self.durable.clone();
        self.unsynced[..count].iter().for_each(|(_, change)| contents.apply(change));
        contents
    }

    fn after_cut(&self, loss: Loss, random: &mut Rng) -> Contents {
        if loss == Loss::Whole || self.unsynced.is_empty() {
            return self.durable.clone();
        }
        let kept = random.usize(..self.unsynced.len() + usize::from(loss == Loss::Torn || self.is_folder));
        let mut contents = self.with_changes(kept);
        match self.unsynced.get(kept) {
            Some((_, Change::Write(offset, bytes))) if *offset < contents.bytes.len() => {
                for sector in
                    (offset / SECTOR..(offset + bytes.len()).div_ceil(SECTOR)).filter(|_| random.bool())
                {
                    let (start, end) = ((sector * SECTOR).max(*offset), (sector + 1) * SECTOR);
                    let part = &bytes[start - offset..bytes.len().min(end - offset)];
                    contents.apply(&Change::Write(start, part.to_vec()));
                }
            }
            Some((_, Change::Write(offset, bytes))) => {
                let mut end = offset + random.usize(..bytes.len());
                if loss == Loss::Zeros {
                    end = (end / SECTOR * SECTOR).max(*offset);
                }
                contents.apply(&Change::Write(*offset, bytes[..end - offset].to_vec()));
            }
            _ => {}
        }
        if loss == Loss::Zeros {
            contents.grow_to(self.with_changes(self.unsynced.len()).bytes.len());
        }
        contents
    }
}

impl Image {
    /// Takes all that is under `root` as durable.
    pub(super) fn of(root: &Path) -> Self {
        let mut image = Self::default();
        image.load(root);
        image
    }

    fn load(&mut self, path: &Path) -> usize {
        let metadata = fs::metadata(path).expect("look at a file");
        let index = self.create(metadata.ino(), metadata.is_dir());
        if metadata.is_dir() {
            for name in names_in(path) {
                let child = self.load(&path.join(&name));
                self.inodes[index].durable.names.insert(name, child);
            }
        } else {
            self.inodes[index].durable.bytes = fs::read(path).expect("read a file");
        }
        index
    }

    fn create(&mut self, number: u64, is_folder: bool) -> usize {
        self.by_number.insert(number, self.inodes.len());
        self.inodes.push(Inode { is_folder, ..Inode::default() });
        self.inodes.len() - 1
    }

    fn index(&self, number: u64) -> usize {
        *self.by_number.get(&number).expect("the node made a file by a call that preload.c does not know")
    }

    /// The kinds of record are those of `enum record`.
    pub(super) fn replay(&mut self, trace: &[u8]) {
        let (mut place, mut previous) = (0, 0);
        while place < trace.len() {
            let (words, _) = trace[place..].as_chunks();
            let [kind, number, first, second, size] = [0, 1, 2, 3, 4].map(|at| u64::from_ne_bytes(words[at]));
            let bytes = &trace[place + 40..][..size as usize];
            let name = |inode| vec![(OsStr::from_bytes(bytes).to_owned(), inode)];
            let index = self.index(number);
            let change = match kind {
                0 => Some(Change::Write(first as usize, bytes.to_vec())),
                1 => Some(Change::Resize(first as usize)),
                2 => Some(Change::Zero(first as usize, second as usize)),
                3 => {
                    let Inode { durable, unsynced, .. } = &mut self.inodes[index];
                    let covered = unsynced.partition_point(|(place, _)| *place < first as usize);
                    unsynced.drain(..covered).for_each(|(_, change)| durable.apply(&change));
                    None
                }
                4 | 5 => Some(Change::Names(name(Some(self.create(first, kind == 5))))),
                6 => Some(Change::Names(name((first != 0).then(|| self.index(first))))),
                // Within one folder, a rename's old name goes in the step that gave the new one.
                7 => match self.inodes[index].unsynced.last_mut() {
                    Some((_, Change::Names(names))) if previous == index => {
                        names.extend(name(None));
                        None
                    }
                    _ => Some(Change::Names(name(None))),
                },
                _ => panic!("the trace has a record of kind {kind}"),
            };
            self.inodes[index].unsynced.extend(change.map(|change| (place, change)));
            (place, previous) = (place + 40 + bytes.len(), index);
        }
    }

    /// With every change applied, it must equal the real files. Otherwise the node has a way to write that is not seen.
    pub(super) fn assert_matches(&self, index: usize, path: &Path) {
        let inode = &self.inodes[index];
        let Contents { bytes, names } = inode.with_changes(inode.unsynced.len());
        if inode.is_folder {
            assert_eq!(names.keys().cloned().collect::<Vec<_>>(), names_in(path), "the trace misses a name");
            names.iter().for_each(|(name, child)| self.assert_matches(*child, &path.join(name)));
        } else {
            // RocksDB writes its diagnostics through stdio, which calls no preloaded `write`. A cut drops them.
            let real = fs::read(path).expect("read a file");
            let is_diagnostics = || real.starts_with(&bytes) && str::from_utf8(&real).is_ok();
            assert!(real == bytes || is_diagnostics(), "the trace misses a write to {}", path.display());
        }
    }

    /// Writes what a cut leaves to `path`, where there is nothing yet.
    pub(super) fn write_after_cut(&self, index: usize, path: &Path, loss: Loss, random: &mut Rng) {
        let inode = &self.inodes[index];
        let Contents { bytes, names } = inode.after_cut(loss, random);
        if inode.is_folder {
            fs::create_dir(path).expect("create a folder");
            names
                .iter()
                .for_each(|(name, child)| self.write_after_cut(*child, &path.join(name), loss, random));
        } else {
            fs::write(path, bytes).expect("write a file");
        }
    }
}

fn names_in(folder: &Path) -> Vec<OsString> {
    let entries = fs::read_dir(folder).expect("list a folder");
    let mut names: Vec<_> = entries.map(|entry| entry.expect("list a folder").file_name()).collect();
    names.sort();
    names
}
