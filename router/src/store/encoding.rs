//! The integers and byte strings that stored values are made of.

use crate::StoreError;
use crate::ranges::Ranges;

/// Appends LEB128 integers, and things built from them.
pub(crate) trait Put {
    fn put(&mut self, number: u64);
    fn put_bytes(&mut self, bytes: &[u8]);

    /// None is zero, and the rest move up by one.
    fn put_option(&mut self, number: Option<u64>) {
        self.put(number.map_or(0, |number| number.saturating_add(1)));
    }

    fn put_ranges<const MOST: usize>(&mut self, ranges: &Ranges<MOST>) {
        self.put(ranges.iter().len() as u64);
        for range in ranges.iter() {
            self.put(range.start);
            self.put(range.end - range.start);
        }
    }
}

impl Put for Vec<u8> {
    fn put(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

/// Reads what [`Put`] wrote.
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    record: &'static str,
}

impl<'a> Reader<'a> {
    /// `record` names the kind of value, for errors.
    pub(crate) fn new(bytes: &'a [u8], record: &'static str) -> Self {
        Self { rest: bytes, record }
    }

    pub(crate) fn damaged(&self) -> StoreError {
        StoreError::Damaged(self.record)
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(crate) fn number<T: TryFrom<u64>>(&mut self) -> Result<T, StoreError> {
        let mut number = 0;
        for (at, &byte) in self.rest.iter().enumerate().take(10) {
            number |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.rest = &self.rest[at + 1..];
                return T::try_from(number).map_err(|_| self.damaged());
            }
        }
        Err(self.damaged())
    }

    pub(crate) fn option(&mut self) -> Result<Option<u64>, StoreError> {
        Ok(self.number::<u64>()?.checked_sub(1))
    }

    pub(crate) fn bytes(&mut self) -> Result<&'a [u8], StoreError> {
        let length = self.number()?;
        self.rest.split_off(..length).ok_or_else(|| self.damaged())
    }

    pub(crate) fn text(&mut self) -> Result<&'a str, StoreError> {
        std::str::from_utf8(self.bytes()?).map_err(|_| self.damaged())
    }

    pub(crate) fn ranges<const MOST: usize>(&mut self) -> Result<Ranges<MOST>, StoreError> {
        (0..self.number::<u32>()?)
            .map(|_| {
                let start: u64 = self.number()?;
                Ok(start..start.saturating_add(self.number()?))
            })
            .collect()
    }
}

/// Numbers of eight bytes each, and their checksum in the four that follow. Any further bytes are zero.
pub(super) fn write_checked<const SIZE: usize>(numbers: &[u64]) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    let (content, checksum) = bytes.split_at_mut(size_of_val(numbers));
    content.as_chunks_mut().0.iter_mut().zip(numbers).for_each(|(place, it)| *place = it.to_le_bytes());
    checksum[..4].copy_from_slice(&crc32c::crc32c(content).to_le_bytes());
    bytes
}

/// None unless the bytes begin with what [`write_checked`] wrote.
pub(super) fn read_checked<const COUNT: usize, const SIZE: usize>(bytes: &[u8]) -> Option<[u64; COUNT]> {
    let bytes: &[u8; SIZE] = bytes.first_chunk()?;
    let numbers = std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
    (write_checked(&numbers) == *bytes).then_some(numbers)
}
