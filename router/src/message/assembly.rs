//! Putting together a message that arrives in parts. A large one goes to disk as it comes.

use std::sync::atomic::Ordering::Relaxed;

use amqp10_codec::{BodyCheck, DecodeError, DecodeErrorKind, MessageView, ValueRef, descriptor};

use crate::host::Upload;
use crate::{Charge, Host, Refusal};

/// A message larger than this keeps its body apart, so that a stalled consumer pins little of it.
const INLINE_BYTES: usize = 256 << 10;
/// Such a body is stored in pieces of this size.
const PIECE_BYTES: usize = 1 << 20;
/// While the node is short of memory for unfinished messages, pieces are this small.
const SMALL_PIECE_BYTES: usize = 16 << 10;

/// The end of a message that is searched for delivery annotations.
const TAIL_BYTES: usize = 256;

/// A whole, valid message, ready for a [`Publication`](crate::Publication).
#[derive(Debug)]
pub struct Assembled<'a> {
    pub(super) view: MessageView<'a>,
    pub(super) upload: Option<Upload>,
}

impl<'a> Assembled<'a> {
    /// Checks a message that came in one part.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Refusal> {
        if bytes.is_empty() {
            return Err(Refusal::Malformed("it has no sections".to_owned()));
        }
        let view = MessageView::parse(bytes).or_else(|error| {
            without_late_annotations(bytes).and_then(|bytes| MessageView::parse(bytes).ok()).ok_or(error)
        });
        Ok(Self { view: view.map_err(malformed)?, upload: None })
    }

    /// The message. That of a large one ends before its body.
    pub fn view(&self) -> &MessageView<'a> {
        &self.view
    }

    /// All of its bytes, unless its body has gone to the disk already.
    pub fn whole(&self) -> Option<&'a [u8]> {
        self.upload.is_none().then(|| self.view.as_bytes())
    }
}

/// Azure's Python SDK puts delivery annotations last, when it sends a received message again. They are not
/// stored anyway. A body could end in the same bytes, so this is only for what is invalid as it stands.
fn without_late_annotations(bytes: &[u8]) -> Option<&[u8]> {
    let is_section = |at: &usize| {
        bytes[*at..].starts_with(&[0, 0x53, descriptor::DELIVERY_ANNOTATIONS as u8])
            && ValueRef::decode(&bytes[*at..]).is_ok()
    };
    (bytes.len().saturating_sub(TAIL_BYTES)..bytes.len()).rev().find(is_section).map(|at| &bytes[..at])
}

fn malformed(error: DecodeError) -> Refusal {
    Refusal::Malformed(error.to_string())
}

/// The parts of a message so far. Dropping it discards them.
#[derive(Debug)]
pub struct Assembly {
    host: Host,
    /// What has not gone to disk: all of a small message, or the next piece of a large one.
    buffer: Vec<u8>,
    large: Option<Large>,
    /// If it has to stay in memory, the most that it may hold.
    whole_limit: Option<usize>,
    charge: Charge,
}

#[derive(Debug)]
struct Large {
    head: Vec<u8>,
    check: BodyCheck,
    upload: Option<Upload>,
}

impl Assembly {
    /// An empty one, for a message to `host`.
    pub fn new(host: &Host) -> Self {
        Self {
            host: host.clone(),
            buffer: Vec::new(),
            large: None,
            whole_limit: None,
            charge: host.services().intake.charge(0),
        }
    }

    /// An empty one for a message of up to `limit` bytes whose body the node itself has to read.
    pub fn whole(host: &Host, limit: usize) -> Self {
        Self { whole_limit: Some(limit), ..Self::new(host) }
    }

    /// Adds the next part. After an error the assembly is of no further use.
    pub fn feed(&mut self, part: &[u8]) -> Result<(), Refusal> {
        if let Some(limit) = self.whole_limit.filter(|limit| self.buffer.len() + part.len() > *limit) {
            return Err(Refusal::OverLimit(format!("a batch or a request may have {limit} bytes")));
        }
        self.buffer.extend_from_slice(part);
        // Counted first, so that a message whose own growth causes the shortage spills, and is not refused.
        self.recount();
        let is_short = self.host.services().intake.is_spent();
        if self.whole_limit.is_none()
            && self.buffer.len() >= if is_short { SMALL_PIECE_BYTES } else { PIECE_BYTES }
        {
            // Waiting for room would be for ever, if its own pieces are what takes it.
            if self.is_short_of_disk() {
                return Err(Refusal::OverLimit(
                    "the disk has no room for the rest of this message".to_owned(),
                ));
            }
            self.spill(false)?;
            self.recount();
        }
        let intake = &self.host.services().intake;
        // Whoever holds little goes on: the shortage is not of its making.
        if intake.is_overdrawn() && self.charge.bytes() > 2 * SMALL_PIECE_BYTES {
            let limit = 2 * intake.limit();
            return Err(Refusal::OverLimit(format!(
                "unfinished messages take all their {limit} bytes of memory"
            )));
        }
        Ok(())
    }

    /// Whether a part of it is on a disk that is too full for more. It is then refused with its next piece.
    pub fn is_short_of_disk(&self) -> bool {
        self.large.as_ref().is_some_and(|large| large.upload.is_some())
            && self.host.services().disk_is_critical.load(Relaxed)
    }

    fn recount(&mut self) {
        self.charge.set(self.buffer.capacity() + self.large.as_ref().map_or(0, |large| large.head.len()));
    }

    fn spill(&mut self, is_last: bool) -> Result<(), Refusal> {
        let large = match &mut self.large {
            Some(large) => large,
            None => {
                let body = match MessageView::parse_head(&self.buffer) {
                    Ok(head) => head.layout().end as usize,
                    Err(error) if error.kind() != DecodeErrorKind::Truncated => return Err(malformed(error)),
                    Err(_) if self.buffer.len() < PIECE_BYTES => return Ok(()),
                    Err(_) => {
                        let why =
                            format!("the sections before a message's body may have {PIECE_BYTES} bytes");
                        return Err(Refusal::OverLimit(why));
                    }
                };
                let head = self.buffer.drain(..body).collect();
                self.large.insert(Large {
                    head,
                    check: BodyCheck::new(),
                    upload: Some(Upload::new(&self.host)),
                })
            }
        };
        let tail = self.buffer.split_off(if is_last {
            self.buffer.len()
        } else {
            self.buffer.len().saturating_sub(TAIL_BYTES)
        });
        let mut piece = std::mem::replace(&mut self.buffer, tail);
        if let Some(length) = without_late_annotations(&piece).filter(|_| is_last).map(<[u8]>::len)
            && let mut trial = large.check.clone()
            && trial.feed(&piece).and_then(|()| trial.finish()).is_err()
        {
            piece.truncate(length);
        }
        large.check.feed(&piece).map_err(malformed)?;
        if let Some(upload) = large.upload.as_mut().filter(|_| !piece.is_empty()) {
            upload.add(piece);
        }
        Ok(())
    }

    /// Checks a message that is at hand in full, and gives it to `then`. A large body goes to disk.
    pub fn with_message<T>(
        host: &Host,
        bytes: &[u8],
        then: impl FnOnce(Assembled<'_>) -> T,
    ) -> Result<T, Refusal> {
        if bytes.len() <= INLINE_BYTES {
            return Assembled::parse(bytes).map(then);
        }
        let mut assembly = Self::new(host);
        bytes.chunks(INLINE_BYTES).try_for_each(|part| assembly.feed(part))?;
        assembly.finish().map(then)
    }

    /// The message, once its last part has been fed.
    pub fn finish(&mut self) -> Result<Assembled<'_>, Refusal> {
        if self.whole_limit.is_none() && (self.large.is_some() || self.buffer.len() > INLINE_BYTES) {
            self.spill(true)?;
        }
        let Some(large) = &mut self.large else { return Assembled::parse(&self.buffer) };
        large.check.finish().map_err(malformed)?;
        Ok(Assembled {
            view: MessageView::locate(&large.head).map_err(malformed)?,
            upload: large.upload.take(),
        })
    }
}
