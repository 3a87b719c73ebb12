//! Drives a dialling [`Connection`] over a stream, inside whichever task awaits it.

use std::future::pending;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::{Duration, Instant};

use amqp10_codec::{Attach, Open};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::{sleep_until, timeout};

use super::{ClientError, Remote};
use crate::protocol::{Connection, EMPTY_FRAME, Ending, Event, LinkId, Login, Settings, is_refusal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(250);
const READ_SIZE: usize = 64 * 1024;

pub(super) struct Socket {
    pub(super) connection: Connection,
    reader: ReadHalf<Box<dyn crate::transport::Socket>>,
    writer: WriteHalf<Box<dyn crate::transport::Socket>>,
    /// TLS may hold back what it has taken, until it is flushed.
    is_flushed: bool,
    address: String,
    input: Vec<u8>,
    last_written: Instant,
    /// Why the link, or whatever held it, ended.
    ending: Option<Ending>,
    /// What the operating system said when the transport failed.
    transport_error: Option<io::Error>,
}

impl Socket {
    /// Connects, logs in and attaches one link, whose name is chosen here. Returns the peer's `attach`.
    pub(super) async fn attach(
        remote: &Remote,
        settings: Settings,
        attach: Attach,
    ) -> Result<(Self, LinkId, Attach), ClientError> {
        // Equal names would make two runs steal each other's links.
        let name = format!("amqp10-{:016x}", RandomState::new().hash_one(std::process::id()));
        let mut socket = Self::connect(remote, settings, &name).await?;
        while !socket.connection.is_open() {
            socket.exchange(|_, _| {}).await;
            socket.fail_if_ended().await?;
        }
        let session = socket.connection.begin();
        let link = session.and_then(|session| socket.connection.attach(session, Attach { name, ..attach }));
        let link = link.ok_or(ClientError::AddressTooLong)?;
        let mut answer = None;
        loop {
            socket
                .exchange(|_, event| {
                    // An answer without its terminus is a refusal, and the `detach` with the reason follows.
                    if let Event::Attached { attach, .. } = event
                        && !is_refusal(&attach)
                    {
                        answer = Some(*attach);
                    }
                })
                .await;
            socket.fail_if_ended().await?;
            if let Some(answer) = answer.take() {
                return Ok((socket, link, answer));
            }
        }
    }

    async fn connect(remote: &Remote, settings: Settings, container_id: &str) -> Result<Self, ClientError> {
        let url = &remote.url;
        let address = url.to_string();
        let (stream, _) = timeout(CONNECT_TIMEOUT, remote.dialler.dial(url))
            .await
            .unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
            .map_err(|cause| ClientError::Connect { address: address.clone(), cause })?;
        let (reader, writer) = tokio::io::split(stream);
        let credential = remote.dialler.credential(url);
        let mut open = Open { hostname: Some(url.hostname().to_owned()), ..Open::new(container_id) };
        open.properties.insert("product", "amqp10");
        open.properties.insert("version", env!("CARGO_PKG_VERSION"));
        let now = Instant::now();
        Ok(Self {
            connection: Connection::dial(settings, Login { open, credential: Some(credential) }, now),
            reader,
            writer,
            is_flushed: true,
            address,
            input: Vec::new(),
            last_written: now,
            ending: None,
            transport_error: None,
        })
    }

    /// Fails once the link, the session or the connection has ended.
    pub(super) fn check(&self) -> Result<(), ClientError> {
        let address = || self.address.clone();
        match (&self.ending, &self.transport_error) {
            (None, _) => Ok(()),
            (Some(Ending::TransportLost), Some(cause)) => {
                Err(ClientError::Lost { address: address(), cause: cause.to_string() })
            }
            (Some(how), _) => Err(ClientError::Ended { address: address(), how: how.clone() }),
        }
    }

    async fn fail_if_ended(&mut self) -> Result<(), ClientError> {
        let result = self.check();
        if result.is_err() {
            // The first failure is the one to report.
            self.close().await.ok();
        }
        result
    }

    /// Waits for one read, write or timer, then gives `handle` the events that follow from it.
    /// It is safe to cancel.
    pub(super) async fn exchange(&mut self, handle: impl FnMut(&mut Connection, Event<'_>)) {
        let deadline = self.connection.deadline();
        let heartbeat = self.connection.heartbeat_interval().map(|interval| self.last_written + interval);
        let output = self.connection.output_mut();
        self.input.reserve(READ_SIZE);
        tokio::select! {
            read = self.reader.read_buf(&mut self.input) => {
                if !matches!(read, Ok(1..)) {
                    self.transport_error = read.err().or(self.transport_error.take());
                    self.connection.handle_eof();
                }
            }
            written = write_or_flush(&mut self.writer, output), if !output.is_empty() || !self.is_flushed => {
                self.is_flushed = output.is_empty();
                // After a failed write, what the peer said last may still be there to read.
                let count = written.unwrap_or_else(|cause| {
                    self.transport_error.get_or_insert(cause);
                    output.len()
                });
                output.drain(..count);
                self.last_written = Instant::now();
            }
            () = wait_until(heartbeat), if output.is_empty() => output.extend_from_slice(&EMPTY_FRAME),
            () = wait_until(deadline) => self.connection.handle_deadline(Instant::now()),
        }
        self.dispatch(handle);
    }

    /// Closes the connection. Success means that the peer has dealt with all that we sent.
    pub(super) async fn close(&mut self) -> Result<(), ClientError> {
        let was_sound = self.check();
        self.connection.close(None);
        self.dispatch(|_, _| {});
        while !self.connection.is_finished() {
            self.exchange(|_, _| {}).await;
        }
        // What is left is at most our answer to the peer's `close`, and nobody depends on it.
        let farewell = async {
            self.writer.write_all(self.connection.output()).await?;
            self.writer.shutdown().await
        };
        timeout(FAREWELL_TIMEOUT, farewell).await.ok();
        was_sound?;
        match self.connection.close_answer() {
            Some(Ending::PeerClosed { error: None }) => Ok(()),
            Some(how) => Err(ClientError::Ended { address: self.address.clone(), how: how.clone() }),
            None => Err(ClientError::CloseUnconfirmed { address: self.address.clone() }),
        }
    }

    fn dispatch(&mut self, mut handle: impl FnMut(&mut Connection, Event<'_>)) {
        let (mut rest, now) = (self.input.as_slice(), Instant::now());
        while let Some(event) = self.connection.next_event(&mut rest, now) {
            match event {
                Event::LinkEnded { how, .. } | Event::SessionEnded { how, .. } | Event::Closed { how } => {
                    self.ending.get_or_insert(how);
                }
                Event::Attach { link, .. } => self.connection.detach(link, true, None),
                event => handle(&mut self.connection, event),
            }
        }
        let consumed = self.input.len() - rest.len();
        self.input.drain(..consumed);
    }
}

async fn write_or_flush(
    writer: &mut WriteHalf<Box<dyn crate::transport::Socket>>,
    output: &[u8],
) -> io::Result<usize> {
    if output.is_empty() { writer.flush().await.map(|()| 0) } else { writer.write(output).await }
}

/// For ever, if there is no such moment.
pub(crate) async fn wait_until(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment.into()).await,
        None => pending().await,
    }
}
