//! `amqp10 store backup`.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::byte_bar;
use crate::archive;
use crate::cli::api::{self, Client};
use crate::cli::output::say;
use crate::cli::signals::stop_signal;

/// Save a backup of a running node
///
/// It holds every virtual host, with all the messages that were accepted before the command began.
/// The file gets its name only once it is verified and synced.
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// Where to save it, or - for standard output. A file of that name is replaced
    file: PathBuf,
    #[command(flatten)]
    api: api::Args,
}

pub(super) fn run(Args { file, api }: Args) -> Result<(), Box<dyn Error>> {
    let client = api.client()?;
    if file == Path::new("-") {
        if io::stdout().is_terminal() {
            return Err("standard output is a terminal: redirect it, or name a file".into());
        }
        // `Stdout` would look for the ends of lines.
        let out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        return Ok(download(&client, &out, "standard output").map(drop)?);
    }
    let unwritable = |cause: io::Error| format!("cannot write {}: {cause}", file.display());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let stop = runtime.block_on(async { stop_signal() })?;
    let (draft, out) = Draft::create(&file).map_err(unwritable)?;
    let name = file.display().to_string();
    let work = runtime.spawn_blocking(move || download(&client, &out, &name).map(|bytes| (out, bytes)));
    // A signal would otherwise leave the draft behind.
    let outcome = runtime.block_on(async {
        tokio::select! {
            done = work => done.unwrap_or_else(|cause| Err(cause.to_string())),
            signal = stop => Err(format!("stopped by {signal}")),
        }
    });
    runtime.shutdown_background();
    let (out, bytes) = outcome?;
    draft.keep(&out, &file).map_err(unwritable)?;
    Ok(say(format_args!("saved {} to {}", ByteSize(bytes), file.display()))?)
}

/// Verifies the archive as it passes. Returns its size.
fn download(client: &Client, out: &File, name: &str) -> Result<u64, String> {
    let (body, length) = client.download("backup").map_err(|failure| failure.to_string())?;
    let bar = byte_bar("saving", length);
    let mut tee = Tee { source: bar.wrap_read(body), out, write_failure: None };
    let verified = archive::read(&mut tee, |_| Ok(io::sink()));
    match (tee.write_failure, verified) {
        (Some(cause), _) => Err(format!("cannot write {name}: {cause}")),
        (None, verified) => verified.map(|()| bar.position()).map_err(|fault| fault.to_string()),
    }
}

/// Writes out all that is read through it.
struct Tee<'a, R> {
    source: R,
    out: &'a File,
    write_failure: Option<io::Error>,
}

impl<R: Read> Read for Tee<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.out
            .write_all(&buffer[..count])
            .map(|()| count)
            .map_err(|cause| self.write_failure.insert(cause).kind().into())
    }
}

/// A file beside the backup, which is removed unless it is kept.
struct Draft(PathBuf);

impl Draft {
    fn create(target: &Path) -> io::Result<(Self, File)> {
        // Renaming would put a file in the place of a device or a pipe.
        if fs::metadata(target).is_ok_and(|it| !it.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let path = target.with_added_extension(format!("{:08x}.partial", fastrand::u32(..)));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        Ok((Self(path), file))
    }

    fn keep(self, file: &File, target: &Path) -> io::Result<()> {
        file.sync_all()?;
        fs::rename(&self.0, target)?;
        std::path::absolute(target)?.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
