//! Protocol headers (§2.2) and frames (§2.3): cutting a byte stream up, and putting one together.

use crate::encode::wide_length;

/// The frame size that every peer must accept, and the limit until `open` says otherwise (§2.4.1).
pub const MIN_MAX_FRAME_SIZE: u32 = 512;

/// The eight bytes that begin each layer of a connection.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct ProtocolHeader {
    /// The layer: 0 for AMQP, 2 for TLS, 3 for SASL.
    pub id: u8,
    /// The major, minor and revision numbers.
    pub version: [u8; 3],
}

impl ProtocolHeader {
    /// Its length on the wire.
    pub const SIZE: usize = 8;
    /// Begins AMQP 1.0 frames.
    pub const AMQP: Self = Self { id: 0, version: [1, 0, 0] };
    /// Begins a TLS handshake.
    pub const TLS: Self = Self { id: 2, version: [1, 0, 0] };
    /// Begins SASL frames.
    pub const SASL: Self = Self { id: 3, version: [1, 0, 0] };

    /// Reads the header at the start of `input`, whatever its id and version. `Ok(None)` means that
    /// more input is needed. Another protocol is refused at its first wrong byte.
    pub fn parse(input: &[u8]) -> Result<Option<Self>, FrameError> {
        if input.iter().zip(b"AMQP").any(|(got, wanted)| got != wanted) {
            return Err(FrameError::NotAmqp);
        }
        Ok(input
            .first_chunk()
            .map(|&[_, _, _, _, id, major, minor, revision]| Self { id, version: [major, minor, revision] }))
    }

    /// The header as it is on the wire.
    pub const fn to_bytes(self) -> [u8; Self::SIZE] {
        let [major, minor, revision] = self.version;
        [b'A', b'M', b'Q', b'P', self.id, major, minor, revision]
    }

    /// Appends the header.
    pub fn encode(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_bytes());
    }
}

/// Why a byte stream cannot be cut into frames. There is no way to carry on after one.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum FrameError {
    /// The stream is of some other protocol.
    #[error("the protocol header does not begin with \"AMQP\"")]
    NotAmqp,
    /// The frame claims to be shorter than its own header.
    #[error("frame of {size} bytes is shorter than a frame header")]
    TooSmall {
        /// The size that it claims.
        size: u32,
    },
    /// The frame is larger than the caller accepts.
    #[error("frame of {size} bytes is over the max-frame-size of {max}")]
    TooLarge {
        /// The size that it claims.
        size: u32,
        /// The most that is accepted.
        max: u32,
    },
    /// The body would start inside the header, or after the end of the frame.
    #[error("data offset of {words} words does not fit a frame of {size} bytes")]
    BadDataOffset {
        /// The offset, in words of four bytes.
        words: u8,
        /// The size of the frame.
        size: u32,
    },
    /// The frame is neither an AMQP frame nor a SASL one.
    #[error("frame type {0} is neither AMQP (0) nor SASL (1)")]
    UnknownType(u8),
}

/// What a frame's body is.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum FrameKind {
    /// A [`Performative`](crate::Performative) and its payload, or nothing.
    Amqp = 0,
    /// A [`SaslFrame`](crate::SaslFrame).
    Sasl = 1,
}

/// The fixed start of a frame. It tells how much to read before [`Frame::parse`] can succeed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct FrameHeader {
    /// The length of the whole frame.
    pub size: usize,
    /// Where the body starts, in bytes.
    pub body_offset: usize,
    /// What the body is.
    pub kind: FrameKind,
    /// The sender's channel. It means nothing in a SASL frame.
    pub channel: u16,
}

impl FrameHeader {
    /// Its length on the wire.
    pub const SIZE: usize = 8;

    /// Reads and checks the header at the start of `input`. `Ok(None)` means that more input is needed.
    #[inline]
    pub fn parse(input: &[u8], max_frame_size: u32) -> Result<Option<Self>, FrameError> {
        let Some(&[a, b, c, d, words, kind, high, low]) = input.first_chunk() else { return Ok(None) };
        let size = u32::from_be_bytes([a, b, c, d]);
        if (size as usize) < Self::SIZE {
            return Err(FrameError::TooSmall { size });
        }
        if size > max_frame_size {
            return Err(FrameError::TooLarge { size, max: max_frame_size });
        }
        let body_offset = usize::from(words) * 4;
        if !(Self::SIZE..=size as usize).contains(&body_offset) {
            return Err(FrameError::BadDataOffset { words, size });
        }
        let kind = match kind {
            0 => FrameKind::Amqp,
            1 => FrameKind::Sasl,
            other => return Err(FrameError::UnknownType(other)),
        };
        Ok(Some(Self { size: size as usize, body_offset, kind, channel: u16::from_be_bytes([high, low]) }))
    }
}

/// One whole frame, borrowed from the input.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Frame<'a> {
    /// What the body is.
    pub kind: FrameKind,
    /// The sender's channel. It means nothing in a SASL frame.
    pub channel: u16,
    /// What follows the header and any extended header. Empty in a heartbeat.
    pub body: &'a [u8],
    /// How many bytes of the input the frame takes.
    pub size: usize,
}

impl<'a> Frame<'a> {
    /// Reads the frame at the start of `input`. `Ok(None)` means that more input is needed. A bad or
    /// oversize frame is refused as soon as its first eight bytes are there.
    #[inline]
    pub fn parse(input: &'a [u8], max_frame_size: u32) -> Result<Option<Self>, FrameError> {
        let Some(header) = FrameHeader::parse(input, max_frame_size)? else { return Ok(None) };
        let FrameHeader { size, body_offset, kind, channel } = header;
        Ok(input.get(body_offset..size).map(|body| Self { kind, channel, body, size }))
    }
}

/// Appends an AMQP frame whose body is whatever `write_body` appends: a performative, then any payload
/// in as many pieces as suits. Keeping within the peer's max-frame-size is the caller's job.
///
/// # Panics
///
/// If the frame comes to 4 GiB or more, or `write_body` shortens `out`.
#[inline]
pub fn write_frame(out: &mut Vec<u8>, channel: u16, write_body: impl FnOnce(&mut Vec<u8>)) {
    write_frame_of_kind(out, FrameKind::Amqp, channel, write_body);
}

/// Appends a frame with no body, which serves as a heartbeat (§2.4.5).
pub fn write_empty_frame(out: &mut Vec<u8>) {
    write_frame(out, 0, |_| {});
}

#[inline]
pub(crate) fn write_frame_of_kind(
    out: &mut Vec<u8>,
    kind: FrameKind,
    channel: u16,
    write_body: impl FnOnce(&mut Vec<u8>),
) {
    const HEADER_WORDS: u8 = 2;
    let start = out.len();
    let [high, low] = channel.to_be_bytes();
    out.extend_from_slice(&[0, 0, 0, 0, HEADER_WORDS, kind as u8, high, low]);
    write_body(out);
    let size = wide_length(out.len() - start);
    out[start..start + 4].copy_from_slice(&size);
}
