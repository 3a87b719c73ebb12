//! The other end's frames, unwrapped in place. It holds one header and two control payloads at most.

use std::io::Cursor;
use std::mem;

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

/// RFC 6455, 5.2 and 5.5.
const MAX_HEADER_BYTES: usize = 14;
const MAX_CONTROL_BYTES: u64 = 125;

/// Why no more bytes will come.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Ending {
    #[error("the peer closed the WebSocket")]
    Closed,
    #[error("a text frame came, and AMQP needs binary ones")]
    Text,
    #[error("a frame {0}")]
    Malformed(&'static str),
}

impl Ending {
    pub(super) fn code(self) -> CloseCode {
        match self {
            Self::Closed => CloseCode::Normal,
            Self::Text => CloseCode::Unsupported,
            Self::Malformed(_) => CloseCode::Protocol,
        }
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    /// The start of a header that a read has cut.
    header: Vec<u8>,
    frame: Option<Frame>,
    control_payload: Vec<u8>,
    is_within_message: bool,
    /// Only a client masks its frames.
    pub(super) is_from_server: bool,
    /// The last ping that has no answer yet. Earlier ones need none (RFC 6455, 5.5.3).
    pub(super) ping: Option<Vec<u8>>,
    pub(super) ending: Option<Ending>,
}

/// What is still to come of a frame.
struct Frame {
    opcode: OpCode,
    left: u64,
    mask: [u8; 4],
}

impl Decoder {
    /// Moves the data in `bytes` to their front, and returns its length.
    pub(super) fn decode(&mut self, bytes: &mut [u8]) -> usize {
        let (mut read, mut kept) = (0, 0);
        while read < bytes.len() && self.ending.is_none() {
            if self.frame.is_none() {
                match self.read_header(&bytes[read..]) {
                    Ok(count) => read += count,
                    Err(ending) => self.ending = Some(ending),
                }
            }
            let Some(frame) = &mut self.frame else { break };
            let count = usize::try_from(frame.left).unwrap_or(usize::MAX).min(bytes.len() - read);
            let payload = read..read + count;
            read += count;
            frame.unmask(&mut bytes[payload.clone()]);
            if let OpCode::Data(_) = frame.opcode {
                bytes.copy_within(payload, kept);
                kept += count;
            } else {
                self.control_payload.extend_from_slice(&bytes[payload]);
            }
            if let Some(frame) = self.frame.take_if(|frame| frame.left == 0) {
                let payload = mem::take(&mut self.control_payload);
                match frame.opcode {
                    OpCode::Control(Control::Ping) => self.ping = Some(payload),
                    OpCode::Control(Control::Close) => self.ending = Some(Ending::Closed),
                    _ => {}
                }
            }
        }
        kept
    }

    /// Returns how many of `bytes` belong to the header.
    fn read_header(&mut self, bytes: &[u8]) -> Result<usize, Ending> {
        let known = self.header.len();
        self.header.extend(bytes.iter().take(MAX_HEADER_BYTES - known));
        let mut cursor = Cursor::new(&self.header);
        let parsed =
            FrameHeader::parse(&mut cursor).map_err(|_| Ending::Malformed("has a reserved opcode"))?;
        let Some((header, length)) = parsed else { return Ok(bytes.len()) };
        let count = cursor.position() as usize - known;
        self.header.clear();
        self.frame = Some(self.begin(&header, length)?);
        Ok(count)
    }

    fn begin(&mut self, header: &FrameHeader, length: u64) -> Result<Frame, Ending> {
        let mask = match (header.mask, self.is_from_server) {
            (None, false) => return Err(Ending::Malformed("has no mask")),
            (Some(_), true) => return Err(Ending::Malformed("from the server has a mask")),
            (mask, _) => mask.unwrap_or_default(),
        };
        match header.opcode {
            _ if header.rsv1 || header.rsv2 || header.rsv3 => {
                Err(Ending::Malformed("has a reserved bit set"))
            }
            OpCode::Data(Data::Text) => Err(Ending::Text),
            OpCode::Data(data) if (data == Data::Continue) != self.is_within_message => {
                Err(Ending::Malformed("is out of order in its message"))
            }
            OpCode::Control(_) if !header.is_final || length > MAX_CONTROL_BYTES => {
                Err(Ending::Malformed("for control is fragmented or over 125 bytes"))
            }
            opcode => {
                if let OpCode::Data(_) = opcode {
                    self.is_within_message = !header.is_final;
                }
                Ok(Frame { opcode, left: length, mask })
            }
        }
    }
}

impl Frame {
    /// Takes the next bytes of the payload.
    fn unmask(&mut self, payload: &mut [u8]) {
        self.left -= payload.len() as u64;
        apply_mask(payload, self.mask);
        self.mask.rotate_left(payload.len() % 4);
    }
}

pub(super) fn apply_mask(payload: &mut [u8], mask: [u8; 4]) {
    let (words, rest) = payload.as_chunks_mut::<4>();
    for word in words {
        *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
    }
    rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}
