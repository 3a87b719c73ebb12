//! A follower takes a client's connection to the leader. TLS and WebSocket end here, and what they proved goes
//! along. The login and all else are the leader's business.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use amqp10_codec::{AmqpError, Close, FrameHeader, FrameKind, ProtocolHeader, condition};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Cluster;
use super::lookout::Server;
use super::talk::Purpose;
use crate::buffers;
use crate::transport::{Peer, Socket, hang_up};

const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// A leader that steps down has this long to say so itself, behind its last answers.
const LAST_WORDS: Duration = Duration::from_millis(750);
/// The start of a `close`, as a node writes it.
const CLOSE: &[u8] = b"\x00\x53\x18";
/// Every peer takes frames of this size (§2.7.1).
const LEAST_FRAME_LIMIT: usize = 512;

/// A connection to the leader, which now awaits a client's bytes.
pub(crate) struct Passage {
    pub(crate) socket: Box<dyn Socket>,
    pub(crate) leader: Leader,
}

pub(crate) struct Leader {
    server: Server,
    news: watch::Receiver<Option<Server>>,
}

impl Leader {
    /// One that is paused or cut off closes nothing, so its silence has to be noticed here.
    pub(crate) async fn gone(mut self) {
        let _ = self.news.wait_for(|it| it.as_ref() != Some(&self.server)).await;
        sleep(LAST_WORDS).await;
    }
}

impl Cluster {
    /// Waits until another member serves, and takes the connection. The caller bounds the time.
    pub(crate) async fn amqp_passage(&self, client: &Peer) -> Passage {
        self.passage(Purpose::Amqp(client.clone())).await
    }

    pub(crate) async fn http_passage(&self, client: &Peer) -> Passage {
        self.passage(Purpose::Http(client.clone())).await
    }

    async fn passage(&self, purpose: Purpose) -> Passage {
        let mut news = self.lookout.server.subscribe();
        loop {
            let server = news.borrow_and_update().clone();
            if let Some(server) = server {
                let dialled = tokio::select! {
                    dialled = self.directory.dial(&server.0, purpose.clone()) => dialled,
                    _ = news.changed() => continue,
                };
                if let Some((channel, _)) = dialled.ok().filter(|(_, report)| report.serves) {
                    return Passage { socket: channel.0, leader: Leader { server, news } };
                }
            }
            let _ = timeout(RETRY_PAUSE, news.changed()).await;
        }
    }
}

impl Passage {
    /// `first` has been read from the client already. If the leader goes, or `stop` completes, the client is
    /// told to reconnect.
    pub(crate) async fn carry(self, client: Box<dyn Socket>, first: Vec<u8>, stop: impl Future<Output = ()>) {
        let (client, leader) = (End(Mutex::new(client)), End(Mutex::new(self.socket)));
        let mut frames = Frames::default();
        let upstream = async {
            let _ = pass_up(&client, &leader, first).await;
            // The leader still answers what it has, and then hangs up too.
            let _ = poll_fn(|context| Pin::new(&mut *leader.0.lock()).poll_shutdown(context)).await;
            std::future::pending().await
        };
        let why = tokio::select! {
            () = upstream => return,
            _ = frames.pass_down(&leader, &client) => "the cluster's leader has gone",
            () = self.leader.gone() => "the cluster's leader has gone",
            () = stop => "the node is shutting down",
        };
        drop(leader);
        if frames.is_open && !frames.is_writing {
            let (error, mut frame) = (Some(AmqpError::new(condition::CONNECTION_FORCED, why)), Vec::new());
            Close { error }.write_frame(0, &mut frame);
            let _ = timeout(LAST_WORDS, client.write(&frame)).await;
        }
        hang_up(&mut client.0.into_inner()).await;
    }
}

async fn pass_up(client: &End, leader: &End, mut bytes: Vec<u8>) -> io::Result<()> {
    loop {
        leader.write(&bytes).await?;
        buffers::give_back(bytes);
        bytes = client.read(&[]).await?;
    }
}

/// Follows the leader's frames, and passes on only whole ones, so that a `close` can follow any of them.
#[derive(Default)]
struct Frames {
    is_open: bool,
    is_writing: bool,
    largest: usize,
}

impl Frames {
    async fn pass_down(&mut self, leader: &End, client: &End) -> io::Result<()> {
        let mut remainder = Vec::new();
        loop {
            let bytes = leader.read(&remainder).await?;
            let (whole, rest) = bytes.split_at(self.measure(&bytes)?);
            // The leader keeps to the client's limit, so no frame of its own is too large for a WebSocket.
            client.0.lock().limit_frames(self.largest.max(LEAST_FRAME_LIMIT) as u32);
            self.is_writing = true;
            client.write(whole).await?;
            self.is_writing = false;
            remainder = rest.to_vec();
            buffers::give_back(bytes);
        }
    }

    /// The length of the whole headers and frames at the start of `bytes`.
    fn measure(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = bytes;
        while rest.len() >= FrameHeader::SIZE {
            if rest.starts_with(b"AMQP") {
                rest = &rest[ProtocolHeader::SIZE..];
                continue;
            }
            let header = FrameHeader::parse(rest, buffers::CAPACITY as u32).map_err(io::Error::other)?;
            let Some(header) = header.filter(|header| header.size <= rest.len()) else { break };
            let body = &rest[header.body_offset..header.size];
            if header.kind == FrameKind::Amqp && !body.is_empty() {
                self.is_open = !body.starts_with(CLOSE);
            }
            self.largest = self.largest.max(header.size);
            rest = &rest[header.size..];
        }
        Ok(bytes.len() - rest.len())
    }
}

/// A socket that one task both reads and writes. While it is idle it holds no buffer.
struct End(Mutex<Box<dyn Socket>>);

impl End {
    /// `before` and at least one more byte, in a borrowed buffer.
    async fn read(&self, before: &[u8]) -> io::Result<Vec<u8>> {
        poll_fn(|context| {
            let mut buffer = buffers::borrow();
            buffer.extend_from_slice(before);
            let read = pin!(self.0.lock().read_buf(&mut buffer)).poll(context);
            if let Poll::Ready(Ok(1..)) = read {
                return Poll::Ready(Ok(buffer));
            }
            buffers::give_back(buffer);
            read.map(|read| Err(read.err().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into())))
        })
        .await
    }

    async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match poll_fn(|context| Pin::new(&mut *self.0.lock()).poll_write(context, bytes)).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
        }
        poll_fn(|context| Pin::new(&mut *self.0.lock()).poll_flush(context)).await
    }
}
