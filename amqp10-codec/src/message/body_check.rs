//! Checks a body as it streams past, without holding it.

use super::section::{self, DESCRIPTOR_CAPACITY, Section};
use crate::code::{self, Width};
use crate::decoder::Decoder;
use crate::error::{DecodeError, DecodeErrorKind, Result};

/// Checks the order, framing and types of a message's body and footer sections, in constant memory.
///
/// Feed it, in pieces of any size, everything after the head that
/// [`MessageView::parse_head`](crate::MessageView::parse_head) found. It does not look inside the
/// footer's map. Error offsets count from the first byte fed.
#[derive(Clone, Debug, Default)]
pub struct BodyCheck {
    state: State,
    offset: usize,
    section: Option<Section>,
    /// How many values the section still lacks. A described value is two.
    values_left: usize,
    footer_offset: Option<usize>,
}

#[derive(Clone, Debug, Default)]
enum State {
    #[default]
    BetweenSections,
    Descriptor {
        bytes: [u8; DESCRIPTOR_CAPACITY],
        length: usize,
    },
    /// The format code of the section's value is next, which the kind of section restricts.
    SectionCode(Section),
    /// A format code inside a described value is next.
    InnerCode,
    Size {
        bytes_left: u8,
        size: u32,
    },
    Contents {
        bytes_left: u32,
    },
    Failed(DecodeError),
}

impl BodyCheck {
    /// A check that has been fed nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks the next piece. After an error, every later call returns that error.
    pub fn feed(&mut self, mut piece: &[u8]) -> Result<()> {
        while let Some(&byte) = piece.first() {
            let used = if let State::Contents { bytes_left } = self.state {
                let used = piece.len().min(bytes_left as usize);
                self.state = self.contents(bytes_left - used as u32);
                used
            } else {
                let state = std::mem::take(&mut self.state);
                self.state = self.step(state, byte).unwrap_or_else(State::Failed);
                1
            };
            if matches!(self.state, State::Failed(_)) {
                break;
            }
            self.offset = self.offset.saturating_add(used);
            piece = &piece[used..];
        }
        if let State::Failed(error) = &self.state { Err(error.clone()) } else { Ok(()) }
    }

    /// Checks that what was fed ends where a section does.
    pub fn finish(&self) -> Result<()> {
        match &self.state {
            State::BetweenSections => Ok(()),
            State::Failed(error) => Err(error.clone()),
            _ => Err(DecodeError::new(DecodeErrorKind::Truncated, self.offset, "the rest of the section")),
        }
    }

    /// Where the footer starts, counted from the first byte fed, once its descriptor has been seen.
    pub fn footer_offset(&self) -> Option<usize> {
        self.footer_offset
    }

    fn step(&mut self, state: State, byte: u8) -> Result<State> {
        match state {
            State::BetweenSections => self.descriptor_byte([0; DESCRIPTOR_CAPACITY], 0, byte),
            State::Descriptor { bytes, length } => self.descriptor_byte(bytes, length, byte),
            State::SectionCode(section) => {
                section.check_code(byte, self.offset)?;
                self.values_left = 1;
                self.format_code(byte)
            }
            State::InnerCode => self.format_code(byte),
            State::Size { bytes_left, size } => {
                let size = size << 8 | u32::from(byte);
                Ok(if bytes_left > 1 {
                    State::Size { bytes_left: bytes_left - 1, size }
                } else {
                    self.contents(size)
                })
            }
            State::Contents { bytes_left } => Ok(self.contents(bytes_left - 1)),
            State::Failed(error) => Err(error),
        }
    }

    fn descriptor_byte(
        &mut self,
        mut bytes: [u8; DESCRIPTOR_CAPACITY],
        held: usize,
        byte: u8,
    ) -> Result<State> {
        let start = self.offset - held;
        let not_a_section = || DecodeError::malformed(start, section::EXPECTED);
        bytes[held] = byte;
        let length = held + 1;
        let needed = descriptor_length(&bytes[..length])
            .filter(|&needed| needed <= DESCRIPTOR_CAPACITY)
            .ok_or_else(not_a_section)?;
        if length < needed {
            return Ok(State::Descriptor { bytes, length });
        }
        let descriptor = Decoder::unlimited(&bytes[1..length]).descriptor().map_err(|_| not_a_section())?;
        let previous = self.section.unwrap_or(Section::ApplicationProperties);
        let section = Section::after(Some(previous), descriptor, start)?;
        self.section = Some(section);
        if section.is_footer() {
            self.footer_offset = Some(start);
        }
        Ok(State::SectionCode(section))
    }

    fn format_code(&mut self, code: u8) -> Result<State> {
        match code::width(code) {
            Some(Width::Fixed(width)) => Ok(self.contents(width.into())),
            Some(Width::Sized(bytes_left)) => Ok(State::Size { bytes_left, size: 0 }),
            None if code == code::DESCRIBED => {
                self.values_left = self.values_left.saturating_add(1);
                Ok(State::InnerCode)
            }
            None => Err(DecodeError::malformed(self.offset, "a format code")),
        }
    }

    /// The state when the current value lacks `bytes_left` bytes.
    fn contents(&mut self, bytes_left: u32) -> State {
        if bytes_left > 0 {
            return State::Contents { bytes_left };
        }
        self.values_left -= 1;
        if self.values_left == 0 { State::BetweenSections } else { State::InnerCode }
    }
}

/// The least length of the mark and descriptor that begin with `prefix`. `None` if no section's do.
fn descriptor_length(prefix: &[u8]) -> Option<usize> {
    match *prefix.strip_prefix(&[code::DESCRIBED])? {
        [] | [code::SMALL_ULONG, ..] | [code::SYMBOL_8] => Some(3),
        [code::ULONG, ..] => Some(10),
        [code::SYMBOL_8, length, ..] => Some(3 + usize::from(length)),
        [code::SYMBOL_32, a, b, c, d, ..] => (u32::from_be_bytes([a, b, c, d]) as usize).checked_add(6),
        [code::SYMBOL_32, ..] => Some(6),
        _ => None,
    }
}
