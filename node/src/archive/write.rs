//! Writing a checkpoint as an archive.

use std::io::{self, BufReader, Read, Write};
use std::time::SystemTime;

use amqp10_router::Checkpoint;
use ring::digest::SHA256_OUTPUT_LEN;
use tar::{Builder, EntryType, Header};

use super::{BLOCK, BUFFER_BYTES, MANIFEST, Summing, manifest_line};

/// How many bytes [`write`] will give.
pub(crate) fn length(checkpoint: &Checkpoint) -> u64 {
    let files = checkpoint.files().iter();
    let lines =
        files.clone().map(|(name, size)| manifest_line(&[0; SHA256_OUTPUT_LEN], *size, name).len() as u64);
    let sizes = files.map(|(_, size)| *size).chain([lines.sum()]);
    sizes.map(|size| BLOCK + size.next_multiple_of(BLOCK)).sum::<u64>() + 2 * BLOCK
}

/// The checkpoint is gone by the time that the manifest is written.
pub(crate) fn write(checkpoint: Checkpoint, out: impl Write) -> io::Result<()> {
    let (mut archive, mut manifest) = (Builder::new(out), String::new());
    for (name, size) in checkpoint.files() {
        let file = BufReader::with_capacity(BUFFER_BYTES, checkpoint.open(name)?.take(*size));
        let mut file = Summing::new(file);
        archive.append_data(&mut header(*size), name, &mut file)?;
        if file.size != *size {
            return Err(io::Error::other(format!("{name} has shrunk from {size} bytes to {}", file.size)));
        }
        manifest += &file.manifest_line(name);
    }
    drop(checkpoint);
    archive.append_data(&mut header(manifest.len() as u64), MANIFEST, manifest.as_bytes())?;
    archive.finish()
}

fn header(size: u64) -> Header {
    // GNU's kind, since the standard one ends at 8 GiB.
    let mut header = Header::new_gnu();
    header.set_entry_type(EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()));
    header
}
