//! Reading an archive, and refusing one that is not as it was written.

use std::io::{self, BufRead, BufReader, Read, Write};

use amqp10_router::StoreError;
use tar::{Archive, EntryType};

use super::{BLOCK, BUFFER_BYTES, MANIFEST, Summing};

/// About 15 TiB, in RocksDB's files of 64 MiB. Each takes a line of memory.
const MOST_FILES: usize = 250_000;
/// Tapes, and `tar` itself, fill the last record with zeros.
const MOST_PADDING: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the backup is cut short")]
    CutShort,
    #[error("the backup is damaged: {0}")]
    Damaged(String),
    #[error("this is not a backup of a node: {0}")]
    Foreign(String),
    #[error("cannot read the backup: {0}")]
    Read(io::Error),
    #[error("cannot write {name}: {cause}")]
    Write { name: String, cause: io::Error },
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Remembers how reading ended. The `tar` crate has one kind of error for that and for a bad header.
struct Source<R> {
    bytes: R,
    end: Option<Fault>,
}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = loop {
            match self.bytes.read(buffer) {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => break Fault::Read(cause),
                Ok(0) if !buffer.is_empty() => break Fault::CutShort,
                count => return count,
            }
        };
        self.end = Some(outcome);
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// Copies each file to what `create` gives for its name. Only success means that they are right.
pub(crate) fn read<W: Write>(
    bytes: impl Read,
    create: impl FnMut(&str) -> Result<W, StoreError>,
) -> Result<(), Fault> {
    let mut source = Source { bytes: BufReader::with_capacity(BUFFER_BYTES, bytes), end: None };
    read_files(&mut source, create).map_err(|fault| source.end.take().unwrap_or(fault))?;
    // The crate has taken the first of the two blocks of zeros.
    let mut rest = Vec::new();
    source.bytes.take(MOST_PADDING + 1).read_to_end(&mut rest).map_err(Fault::Read)?;
    if rest.len() as u64 > MOST_PADDING || rest.iter().any(|byte| *byte != 0) {
        return Err(Fault::Damaged("something follows its end".to_owned()));
    }
    if (rest.len() as u64) < BLOCK { Err(Fault::CutShort) } else { Ok(()) }
}

fn read_files<W: Write>(
    source: impl Read,
    mut create: impl FnMut(&str) -> Result<W, StoreError>,
) -> Result<(), Fault> {
    let (mut archive, mut lines) = (Archive::new(source), Vec::new());
    // Otherwise the crate would read long names and extended headers, of any size, into memory.
    let mut entries = archive.entries().map_err(Fault::Read)?.raw(true);
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(|_| match lines.len() {
            0 => Fault::Foreign("it does not begin as a tar archive does".to_owned()),
            count => Fault::Damaged(format!("the header of file {} is unreadable", count + 1)),
        })?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if entry.header().entry_type() != EntryType::Regular {
            return Err(Fault::Foreign(format!("{name:?} in it is not a regular file")));
        }
        if name == MANIFEST {
            compare(entry, &lines)?;
            return entries
                .next()
                .map_or(Ok(()), |_| Err(Fault::Damaged("something follows its manifest".to_owned())));
        }
        if lines.len() == MOST_FILES {
            return Err(Fault::Foreign(format!("it has over {MOST_FILES} files")));
        }
        let mut file = Summing::new(entry);
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, &mut file), &mut create(&name)?)
            .map_err(|cause| Fault::Write { name: name.clone(), cause })?;
        lines.push(file.manifest_line(&name));
    }
    Err(Fault::Damaged("it has no manifest".to_owned()))
}

/// `lines` are those that the files call for.
fn compare(manifest: impl Read, lines: &[String]) -> Result<(), Fault> {
    let mut manifest = BufReader::new(manifest);
    for line in lines {
        let mut listed = Vec::new();
        manifest.by_ref().take(line.len() as u64).read_to_end(&mut listed).map_err(Fault::Read)?;
        if listed != line.as_bytes() {
            let name = line.trim_end().splitn(3, ' ').last().unwrap_or_default();
            return Err(Fault::Damaged(format!("{name} does not match the manifest")));
        }
    }
    if manifest.fill_buf().map_err(Fault::Read)?.is_empty() {
        Ok(())
    } else {
        Err(Fault::Damaged("it lacks a file that its manifest lists".to_owned()))
    }
}
