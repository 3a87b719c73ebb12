//! A blocking client for tests in which the node dies. Unlike fe2o3-amqp, it tells when the node has confirmed a
//! settlement, and each of its waits ends with the connection.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::mem::take;
use std::net::TcpStream;
use std::time::Duration;

use amqp10_codec::{
    Attach, AttachTarget, Begin, Coordinator, DeliveryState, Disposition, Flow, Frame, Message, Open,
    Performative, ProtocolHeader, ReceiverSettleMode, Role, SenderSettleMode, Source, Target, Transfer,
};

use crate::wait::PATIENCE;

const MAX_FRAME: u32 = 128 << 10;
const PAYLOAD_PER_FRAME: usize = 64 << 10;
/// The node does not hold producers back by its session window either.
const WINDOW: u32 = 1 << 30;

#[derive(Default)]
struct Link {
    is_attached: bool,
    delivery_count: u32,
    /// The first delivery count that a sender has no credit for.
    credit_end: u32,
    arriving: (u32, Vec<u8>),
    arrived: Vec<(u32, Message)>,
}

/// One connection with one session. Links are known by their handles, and deliveries by their ids.
///
/// If the node ends a link, the session or the connection, the error is of the kind `Other`.
pub struct Peer {
    socket: BufReader<TcpStream>,
    output: Vec<u8>,
    links: Vec<Link>,
    next_delivery: u32,
    frames_sent: u32,
    frames_heard: u32,
    /// What the node has said of our sends, and of our settlements.
    answers: HashMap<(Role, u32), Option<DeliveryState>>,
}

impl Peer {
    /// Connects to `HOST:PORT`.
    pub fn connect(address: &str) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        let name = socket.local_addr()?.to_string();
        let mut peer = Self {
            socket: BufReader::with_capacity(MAX_FRAME as usize, socket),
            output: ProtocolHeader::AMQP.to_bytes().into(),
            links: Vec::new(),
            next_delivery: 0,
            frames_sent: 0,
            frames_heard: 0,
            answers: HashMap::new(),
        };
        peer.set_patience(PATIENCE)?;
        Open { max_frame_size: MAX_FRAME, ..Open::new(name) }.write_frame(0, &mut peer.output);
        Begin { incoming_window: WINDOW, outgoing_window: WINDOW, ..Begin::default() }
            .write_frame(0, &mut peer.output);
        peer.flush()?;
        peer.socket.read_exact(&mut [0; ProtocolHeader::SIZE])?;
        Ok(peer)
    }

    /// A wait in which nothing moves for this long fails with `WouldBlock`, and the peer is of no more use.
    pub fn set_patience(&self, patience: Duration) -> io::Result<()> {
        self.socket.get_ref().set_read_timeout(Some(patience))?;
        self.socket.get_ref().set_write_timeout(Some(patience))
    }

    /// Attaches a sender.
    pub fn sender(&mut self, address: &str) -> io::Result<u32> {
        self.attach(Role::Sender, Source::default(), Target::new(address).into())
    }

    /// Attaches a sender of transaction requests.
    pub fn coordinator(&mut self) -> io::Result<u32> {
        self.attach(Role::Sender, Source::default(), Coordinator::default().into())
    }

    /// Attaches a receiver that settles in mode `second`.
    pub fn receiver(&mut self, address: &str) -> io::Result<u32> {
        self.receiver_from(Source::new(address))
    }

    /// The same, with filters.
    pub fn receiver_from(&mut self, source: Source) -> io::Result<u32> {
        self.attach(Role::Receiver, source, Target::default().into())
    }

    fn attach(&mut self, role: Role, source: Source, target: AttachTarget) -> io::Result<u32> {
        let handle = self.links.len();
        let is_sender = role == Role::Sender;
        let attach = Attach {
            snd_settle_mode: SenderSettleMode::Unsettled,
            rcv_settle_mode: if is_sender { ReceiverSettleMode::First } else { ReceiverSettleMode::Second },
            source: Some(source),
            target: Some(target),
            initial_delivery_count: is_sender.then_some(0),
            ..Attach::new(format!("link-{handle}"), handle as u32, role)
        };
        attach.write_frame(0, &mut self.output);
        self.links.push(Link::default());
        self.wait(|peer| peer.links[handle].is_attached.then_some(handle as u32))
    }

    /// Waits for credit, and queues a message that goes out at the next wait.
    pub fn send(&mut self, handle: u32, message: &[u8], state: Option<&DeliveryState>) -> io::Result<u32> {
        self.wait(|peer| {
            let link = &mut peer.links[handle as usize];
            (link.delivery_count < link.credit_end).then(|| link.delivery_count += 1)
        })?;
        let (id, tag) = (self.next_delivery, self.next_delivery.to_be_bytes());
        self.next_delivery += 1;
        let mut parts = message.chunks(PAYLOAD_PER_FRAME).peekable();
        while let Some(part) = parts.next() {
            let transfer = Transfer {
                handle,
                delivery_id: Some(id),
                delivery_tag: Some(&tag),
                message_format: Some(0),
                more: parts.peek().is_some(),
                state: state.map(DeliveryState::as_ref),
                ..Transfer::default()
            };
            transfer.write_frame(0, part, &mut self.output);
            self.frames_sent += 1;
        }
        Ok(id)
    }

    /// Waits for the outcome of a send.
    pub fn outcome(&mut self, id: u32) -> io::Result<Option<DeliveryState>> {
        self.wait(|peer| peer.answers.remove(&(Role::Receiver, id)))
    }

    /// Renews the credit, and waits for at least one delivery.
    pub fn receive(&mut self, handle: u32, credit: u32) -> io::Result<Vec<(u32, Message)>> {
        let flow = Flow {
            next_incoming_id: Some(self.frames_heard),
            incoming_window: WINDOW,
            next_outgoing_id: self.frames_sent,
            outgoing_window: WINDOW,
            handle: Some(handle),
            delivery_count: Some(self.links[handle as usize].delivery_count),
            link_credit: Some(credit),
            ..Flow::default()
        };
        flow.write_frame(0, &mut self.output);
        self.wait(|peer| Some(take(&mut peer.links[handle as usize].arrived)).filter(|it| !it.is_empty()))
    }

    /// Queues a delivery's outcome, which goes out at the next wait.
    pub fn settle(&mut self, id: u32, state: &DeliveryState) {
        Disposition {
            role: Role::Receiver,
            first: id,
            state: Some(state.as_ref()),
            ..Disposition::default()
        }
        .write_frame(0, &mut self.output);
    }

    /// Waits until the node has settled a delivery.
    pub fn confirmation(&mut self, id: u32) -> io::Result<()> {
        self.wait(|peer| peer.answers.remove(&(Role::Sender, id)).map(drop))
    }

    fn wait<T>(&mut self, mut ready: impl FnMut(&mut Self) -> Option<T>) -> io::Result<T> {
        loop {
            if let Some(value) = ready(self) {
                return Ok(value);
            }
            self.flush()?;
            self.read_frame()?;
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.get_mut().write_all(&take(&mut self.output))
    }

    fn read_frame(&mut self) -> io::Result<()> {
        let mut size = [0; 4];
        self.socket.read_exact(&mut size)?;
        let mut bytes = vec![0; u32::from_be_bytes(size).clamp(8, MAX_FRAME) as usize];
        bytes[..4].copy_from_slice(&size);
        self.socket.read_exact(&mut bytes[4..])?;
        let frame = Frame::parse(&bytes, MAX_FRAME).expect("a frame").expect("a whole frame");
        if frame.body.is_empty() {
            return Ok(());
        }
        let (performative, payload) = Performative::decode(frame.body).expect("a performative");
        match performative {
            Performative::Open(_) | Performative::Begin(_) => {}
            Performative::Attach(attach) => {
                assert_eq!(attach.name, format!("link-{}", attach.handle), "the node's handles are not ours");
                // A refusal has no terminus, and its detach follows.
                self.links[attach.handle as usize].is_attached =
                    attach.source.is_some() && attach.target.is_some();
            }
            Performative::Flow(flow) => {
                if let (Some(handle), Some(credit)) = (flow.handle, flow.link_credit) {
                    self.links[handle as usize].credit_end = flow.delivery_count.unwrap_or(0) + credit;
                }
            }
            Performative::Transfer(transfer) => {
                self.frames_heard += 1;
                let link = &mut self.links[transfer.handle as usize];
                link.arriving.0 = transfer.delivery_id.unwrap_or(link.arriving.0);
                link.arriving.1.extend_from_slice(payload);
                if !transfer.more {
                    let (id, bytes) = take(&mut link.arriving);
                    link.delivery_count += 1;
                    if !transfer.aborted {
                        link.arrived.push((id, Message::decode(&bytes).expect("a message")));
                    }
                }
            }
            Performative::Disposition(it) if it.settled || it.role == Role::Receiver => {
                for id in it.first..=it.last.unwrap_or(it.first) {
                    self.answers.insert((it.role, id), it.state.map(|state| state.to_owned()));
                }
            }
            Performative::Disposition(_) => {}
            ending => return Err(io::Error::other(format!("the node sent {ending:?}"))),
        }
        Ok(())
    }
}
