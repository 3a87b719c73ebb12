//! A snapshot's files on their way, one piece in memory at a time.

use std::io::{self, Read, Write};
use std::time::Duration;

use amqp10_router::{Checkpoint, Replica};

use super::channel::Channel;
use super::machine::Snapshot;
use super::talk::{Request, Response, within};
use super::types::{Vote, blocking};

const PIECE_BYTES: u64 = 1 << 20;
/// Dirty pages that pile up would stall the syncs of the log.
const PIECES_PER_SYNC: u64 = 8;
const PIECE_PATIENCE: Duration = Duration::from_secs(10);
/// The receiver removes its old data before it answers.
const INSTALL_PATIENCE: Duration = Duration::from_secs(120);

fn pieces(size: u64) -> impl Iterator<Item = usize> {
    (0..size.div_ceil(PIECE_BYTES)).map(move |at| (size - at * PIECE_BYTES).min(PIECE_BYTES) as usize)
}

pub(super) async fn send(
    mut channel: Channel,
    vote: Vote,
    snapshot: Snapshot,
    to: &str,
) -> io::Result<Response> {
    let checkpoint = snapshot.snapshot.ok_or_else(|| io::Error::other("the snapshot has no files"))?;
    let files = checkpoint.files().to_vec();
    tracing::info!("sending {to} a snapshot of {} bytes", files.iter().map(|(_, size)| size).sum::<u64>());
    let request = Request::Snapshot { vote, meta: snapshot.meta, files };
    within(PIECE_PATIENCE, channel.send(&request)).await?;
    for (name, size) in checkpoint.files() {
        let mut file = checkpoint.open(name)?;
        for length in pieces(*size) {
            let mut piece = vec![0; length];
            (file, piece) = blocking(move || file.read_exact(&mut piece).map(|()| (file, piece))).await?;
            within(PIECE_PATIENCE, channel.write(&piece)).await?;
        }
    }
    tokio::task::spawn_blocking(|| drop(checkpoint));
    within(INSTALL_PATIENCE, channel.receive()).await
}

/// Every file is synced when this returns.
pub(super) async fn receive(
    channel: &mut Channel,
    files: &[(String, u64)],
    replica: &Replica,
) -> io::Result<Checkpoint> {
    let checkpoint = replica.empty_checkpoint().map_err(io::Error::other)?;
    for (name, size) in files {
        let mut file = checkpoint.create(name)?;
        for (count, length) in (1..).zip(pieces(*size)) {
            let piece = within(PIECE_PATIENCE, channel.read(length)).await?;
            file = blocking(move || {
                file.write_all(&piece)?;
                if count % PIECES_PER_SYNC == 0 {
                    file.sync_data()?;
                }
                io::Result::Ok(file)
            })
            .await?;
        }
        blocking(move || file.sync_all()).await?;
    }
    Ok(checkpoint)
}
