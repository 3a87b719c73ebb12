//! An upgraded socket, read and written as plain bytes.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, mem};

use amqp10_codec::{MIN_MAX_FRAME_SIZE, ProtocolHeader};
use ring::rand::{Random, SystemRandom, generate};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::decoder::{Decoder, Ending, apply_mask};
use crate::buffers;
use crate::transport::layers::Socket;

/// Some WebSocket libraries take no larger message unless they are told to.
const MAX_PAYLOAD_BYTES: u32 = 32 * 1024;
/// With this much waiting for the socket, a write waits too.
const MAX_UNSENT_BYTES: usize = buffers::CAPACITY / 2;

pub(crate) struct WebSocket<S> {
    socket: S,
    /// What came right behind the upgrade.
    early: Vec<u8>,
    decoder: Decoder,
    /// Whole frames, of which the socket has taken `sent` bytes.
    output: Vec<u8>,
    sent: usize,
    max_payload: usize,
    /// A pong is on its way, and no writer knows that it needs a flush.
    owes_flush: bool,
    has_sent_close: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> WebSocket<S> {
    pub(super) fn new(socket: S, early: Vec<u8>) -> Self {
        Self {
            socket,
            early,
            decoder: Decoder::default(),
            output: Vec::new(),
            sent: 0,
            max_payload: MIN_MAX_FRAME_SIZE as usize,
            owes_flush: false,
            has_sent_close: false,
        }
    }

    pub(super) fn into_client(mut self) -> Self {
        self.decoder.is_from_server = true;
        self
    }

    fn queue(&mut self, opcode: OpCode, payload: &[u8]) -> io::Result<()> {
        if self.output.capacity() == 0 {
            self.output = buffers::borrow();
        }
        // It must be one that whoever chose the payload cannot foresee (RFC 6455, 5.3).
        let mask = self
            .decoder
            .is_from_server
            .then(|| generate::<[u8; 4]>(&SystemRandom::new()).map(Random::expose));
        let mask = mask.transpose().map_err(|_| io::Error::other("the system gives no random numbers"))?;
        let header = FrameHeader { opcode, mask, ..FrameHeader::default() };
        header.format(payload.len() as u64, &mut self.output).map_err(io::Error::other)?;
        let start = self.output.len();
        self.output.extend_from_slice(payload);
        mask.into_iter().for_each(|mask| apply_mask(&mut self.output[start..], mask));
        Ok(())
    }

    /// Ready when another frame may be queued. A pong goes first.
    fn poll_room(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.output.len() >= MAX_UNSENT_BYTES {
            ready!(self.poll_send(context))?;
        }
        let ping = self.decoder.ping.take();
        Poll::Ready(ping.map_or(Ok(()), |payload| self.queue(OpCode::Control(Control::Pong), &payload)))
    }

    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.sent < self.output.len() {
            match ready!(Pin::new(&mut self.socket).poll_write(context, &self.output[self.sent..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.sent += count,
            }
        }
        self.sent = 0;
        buffers::give_back(mem::take(&mut self.output));
        Poll::Ready(Ok(()))
    }

    fn poll_frames(&mut self, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.early.is_empty() {
            return Pin::new(&mut self.socket).poll_read(context, buffer);
        }
        let rest = self.early.split_off(self.early.len().min(buffer.remaining()));
        buffer.put_slice(&mem::replace(&mut self.early, rest));
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for WebSocket<S> {
    /// Frames without data keep the loop going, until tokio's budget for the task's turn ends it.
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        // After our close, a read only waits for the peer to hang up.
        while self.decoder.ending.is_none() || self.has_sent_close {
            if self.owes_flush && self.as_mut().poll_flush(context).is_ready() {
                self.owes_flush = false;
            }
            ready!(self.poll_frames(context, buffer))?;
            if buffer.filled().len() == start {
                break;
            }
            let mut count = 0;
            if !self.has_sent_close {
                count = self.decoder.decode(&mut buffer.filled_mut()[start..]);
                self.owes_flush |= self.decoder.ping.is_some();
                if let Some(offence) = self.decoder.ending.filter(|&ending| ending != Ending::Closed) {
                    tracing::warn!("closing the WebSocket: {offence}");
                }
            }
            buffer.set_filled(start + count);
            if count > 0 {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for WebSocket<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_room(context))?;
        // The binding gives a protocol header a message of its own.
        let limit = if bytes.starts_with(b"AMQP") { ProtocolHeader::SIZE } else { self.max_payload };
        let payload = &bytes[..bytes.len().min(limit)];
        self.queue(OpCode::Data(Data::Binary), payload)?;
        Poll::Ready(Ok(payload.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_room(context))?;
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.has_sent_close {
            ready!(self.poll_room(context))?;
            let ending = self.decoder.ending.unwrap_or(Ending::Closed);
            let mut payload = u16::from(ending.code()).to_be_bytes().to_vec();
            if ending != Ending::Closed {
                payload.extend(ending.to_string().bytes());
            }
            self.queue(OpCode::Control(Control::Close), &payload)?;
            self.has_sent_close = true;
        }
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Socket for WebSocket<S> {
    fn limit_frames(&mut self, size: u32) {
        self.max_payload = size.clamp(MIN_MAX_FRAME_SIZE, MAX_PAYLOAD_BYTES) as usize;
    }
}
