//! A backup of the running node. One thread makes a checkpoint, streams it as an archive and removes it.

use std::io::{self, BufWriter, Write};

use amqp10_router::Checkpoint;
use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::channel::{Channel, Sender};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use crate::admin::caller::Login;
use crate::admin::model::ErrorBody;
use crate::admin::problem::Problem;
use crate::archive::{self, BUFFER_BYTES};

/// One at a time, since each keeps files that the store is done with.
static BACKUPS: Semaphore = Semaphore::const_new(1);
/// How many buffers may wait for the socket.
const BUFFERS: usize = 2;

/// Download a backup
///
/// A tar archive of every virtual host, with all the messages that were accepted before the request.
/// `amqp10 store restore` takes it. It needs the rights to manage and to receive from every entity.
#[utoipa::path(get, path = "/api/v1/backup", tag = "node", responses(
    (status = 200, description = "The archive", content_type = "application/x-tar"),
    (status = 401, description = "A login is needed", body = ErrorBody),
    (status = 403, description = "The login lacks a right", body = ErrorBody),
    (status = 409, description = "Another backup is under way", body = ErrorBody),
    (status = 500, description = "No checkpoint could be made", body = ErrorBody),
))]
pub(super) async fn download(login: Login) -> Result<Response, Problem> {
    check_rights(&login)?;
    let turn = BACKUPS
        .try_acquire()
        .map_err(|_| Problem::new(StatusCode::CONFLICT, "another backup is under way"))?;
    let (sender, body) = Channel::<Bytes, io::Error>::new(BUFFERS);
    let (announce, length) = oneshot::channel();
    let pipe = Pipe { sender, runtime: Handle::current() };
    tokio::task::spawn_blocking(move || match prepare(&login) {
        Ok(checkpoint) => {
            // If the client has gone, the first write says so.
            let _ = announce.send(Ok(archive::length(&checkpoint)));
            send(checkpoint, pipe, turn, login.name());
        }
        Err(problem) => {
            drop(turn);
            let _ = announce.send(Err(problem));
        }
    });
    let length = length.await.map_err(|_| failure("its thread ended"))??;
    let headers = [
        (header::CONTENT_TYPE, "application/x-tar"),
        (header::CONTENT_DISPOSITION, r#"attachment; filename="amqp10-backup.tar""#),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, [(header::CONTENT_LENGTH, length)], Body::new(body)).into_response())
}

fn check_rights(login: &Login) -> Result<(), Problem> {
    login.check_all_rights("a backup")
}

fn failure(cause: impl std::fmt::Display) -> Problem {
    tracing::warn!("cannot make a backup: {cause}");
    Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format_args!("cannot make a backup: {cause}"))
}

fn prepare(login: &Login) -> Result<Checkpoint, Problem> {
    let checkpoint = login.shared.router.checkpoint().map_err(failure)?;
    // It may hold a virtual host that has been added since.
    check_rights(login).map(|()| checkpoint)
}

fn send(checkpoint: Checkpoint, pipe: Pipe, turn: SemaphorePermit, user: Option<&str>) {
    let bytes = archive::length(&checkpoint);
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, pipe);
    let written = archive::write(checkpoint, &mut out);
    // The end is still in the buffer, so a client that has it can start the next backup at once.
    drop(turn);
    match written.and_then(|()| out.flush()) {
        Ok(()) => tracing::info!(user, bytes, "sent a backup"),
        Err(cause) => {
            tracing::warn!(user, "a backup was broken off: {cause}");
            out.into_parts().0.sender.abort(cause);
        }
    }
}

/// The response's body, for a thread that may block.
struct Pipe {
    sender: Sender<Bytes, io::Error>,
    runtime: Handle,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.runtime.block_on(self.sender.send_data(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::Error::other("its connection has ended"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
