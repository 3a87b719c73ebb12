//! A backup: a tar archive of a checkpoint's files, and then of a manifest.
//!
//! The manifest has a line for each file: its SHA-256, its size and its name. It comes last, so that each
//! file is read once, and so that an archive that has it is whole. It shows accidents, not forgery.

mod read;
mod write;

use std::fmt::Write as _;
use std::io::{self, Read};

use ring::digest::{Context, SHA256};

pub(crate) use self::read::read;
pub(crate) use self::write::{length, write};

const MANIFEST: &str = "manifest";
/// Tar's unit. A header is one, and two of zeros end an archive.
const BLOCK: u64 = 512;
/// Files are copied in pieces of this size.
pub(crate) const BUFFER_BYTES: usize = 256 * 1024;

/// Sums up the bytes that are read through it.
struct Summing<R> {
    source: R,
    digest: Context,
    size: u64,
}

impl<R> Summing<R> {
    fn new(source: R) -> Self {
        Self { source, digest: Context::new(&SHA256), size: 0 }
    }

    fn manifest_line(self, name: &str) -> String {
        manifest_line(self.digest.finish().as_ref(), self.size, name)
    }
}

impl<R: Read> Read for Summing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.digest.update(&buffer[..count]);
        self.size += count as u64;
        Ok(count)
    }
}

fn manifest_line(digest: &[u8], size: u64, name: &str) -> String {
    let mut line = String::new();
    digest.iter().for_each(|byte| _ = write!(line, "{byte:02x}"));
    format!("{line} {size} {name}\n")
}
