//! Files as messages, each with one data section. A large file is never held in memory whole.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::fields::Template;
use super::input::{Outbox, Part};

const STANDARD_INPUT: &str = "-";

/// A larger file is read in parts of this size.
const PART_BYTES: u64 = 1 << 20;

/// A data section's descriptor, and the code of a binary whose size takes four bytes (§3.2.6).
const DATA_SECTION: [u8; 4] = [0x00, 0x53, 0x75, 0xb0];

/// Each with its size, unless it is a pipe or the like.
pub(super) struct Files(Vec<(PathBuf, Option<u64>)>);

impl Files {
    /// Looks at every file first, so that a mistyped name sends nothing.
    pub(super) fn find(paths: Vec<PathBuf>) -> Result<Self, String> {
        if paths.iter().filter(|path| *path == STANDARD_INPUT).count() > 1 {
            return Err("standard input can be sent only once".to_owned());
        }
        let with_size = |path: PathBuf| match size(&path) {
            Ok(size) => Ok((path, size)),
            Err(cause) => Err(failure(&path, &cause)),
        };
        paths.into_iter().map(with_size).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn total_bytes(&self) -> Option<u64> {
        self.0.iter().try_fold(0_u64, |total, (_, size)| total.checked_add((*size)?))
    }

    pub(super) fn read(
        self,
        template: &Template,
        max_message_size: u64,
        outbox: &mut Outbox,
    ) -> Result<(), String> {
        let overhead = template.head()?.len() + DATA_SECTION.len() + size_of::<u32>();
        let room = max_message_size.min(u32::MAX.into()).saturating_sub(overhead as u64);
        if let Some((path, _)) = self.0.iter().find(|(_, size)| size.is_some_and(|size| size > room)) {
            return Err(failure(path, &too_large(room)));
        }
        for (path, size) in self.0 {
            if size.is_none() {
                // It may keep us waiting.
                outbox.flush()?;
            }
            read_file(&path, template, room, outbox).map_err(|cause| failure(&path, &cause))?;
        }
        Ok(())
    }
}

fn size(path: &Path) -> io::Result<Option<u64>> {
    if path == STANDARD_INPUT {
        return Ok(None);
    }
    match fs::metadata(path)? {
        found if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        found if found.is_file() => File::open(path).map(|_| Some(found.len())),
        _ => Ok(None),
    }
}

fn read_file(path: &Path, template: &Template, room: u64, outbox: &mut Outbox) -> io::Result<()> {
    let input: Box<dyn Read> = if path == STANDARD_INPUT {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        let found = file.metadata()?;
        // Small ones are read to their end, since those under /proc and /sys misstate their size.
        if found.is_file() && found.len() > PART_BYTES {
            return add_in_parts(file, found.len(), template, room, outbox);
        }
        Box::new(file)
    };
    // The size comes first in the encoding, and only the end of a pipe tells it.
    let mut contents = Vec::new();
    input.take(room + 1).read_to_end(&mut contents)?;
    add_in_parts(&contents[..], contents.len() as u64, template, room, outbox)
}

fn add_in_parts(
    mut input: impl Read,
    size: u64,
    template: &Template,
    room: u64,
    outbox: &mut Outbox,
) -> io::Result<()> {
    let stated = u32::try_from(size).ok().filter(|_| size <= room).ok_or_else(|| too_large(room))?;
    let mut bytes = template.head().map_err(io::Error::other)?;
    bytes.extend(DATA_SECTION.into_iter().chain(stated.to_be_bytes()));
    let mut left = size;
    loop {
        let wanted = left.min(PART_BYTES);
        left -= wanted;
        // One byte past the end shows whether the file has grown.
        let count = (&mut input).take(wanted + u64::from(left == 0)).read_to_end(&mut bytes)?;
        if count as u64 != wanted {
            return Err(io::Error::other("its size changed while it was being read"));
        }
        let part = Part { bytes: std::mem::take(&mut bytes), is_last: left == 0, progress: wanted };
        outbox.add(part).map_err(io::Error::other)?;
        if left == 0 {
            return Ok(());
        }
    }
}

fn too_large(room: u64) -> io::Error {
    io::Error::other(format!("it is larger than the {room} bytes that fit in a message on this link"))
}

fn failure(path: &Path, cause: &io::Error) -> String {
    let name = if path == STANDARD_INPUT { "standard input".into() } else { path.to_string_lossy() };
    format!("cannot send {name}: {cause}")
}
