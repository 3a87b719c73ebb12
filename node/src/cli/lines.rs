//! Input as lines of bounded length, without their line ends or a leading byte-order mark.

use std::io::{self, BufRead, BufReader, Read};

const UTF8_MARK: &[u8] = "\u{feff}".as_bytes();

/// It ends after its first error.
pub(super) struct Lines<R> {
    input: BufReader<R>,
    max_bytes: u64,
    count: u64,
    has_failed: bool,
}

impl<R: Read> Lines<R> {
    pub(super) fn new(input: BufReader<R>, max_bytes: u64) -> Self {
        Self { input, max_bytes, count: 0, has_failed: false }
    }

    /// The number of the line that `next` gave last, counted from 1.
    pub(super) fn number(&self) -> u64 {
        self.count
    }

    /// Whether `next` would give a line without reading.
    pub(super) fn has_one_ready(&self) -> bool {
        !self.has_failed && self.input.buffer().contains(&b'\n')
    }

    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        // Enough to tell a line that is too long from one that fits once it is trimmed.
        let most = self.max_bytes + (UTF8_MARK.len() + "\r\n".len()) as u64;
        (&mut self.input).take(most).read_until(b'\n', &mut line)?;
        self.count += 1;
        if self.count == 1 && line.starts_with(UTF8_MARK) {
            line.drain(..UTF8_MARK.len());
        } else if self.count == 1 && matches!(line[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            // Cutting it at each byte 10 would leave half a character in every other line.
            return Err(io::Error::other("it is UTF-16; convert it to UTF-8"));
        }
        if line.is_empty() {
            return Ok(None);
        }
        if line.pop_if(|last| *last == b'\n').is_some() {
            line.pop_if(|last| *last == b'\r');
        }
        if line.len() as u64 > self.max_bytes {
            let Self { count, max_bytes, .. } = self;
            return Err(io::Error::other(format!(
                "line {count} is longer than the limit of {max_bytes} bytes"
            )));
        }
        Ok(Some(line))
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        self.read().inspect_err(|_| self.has_failed = true).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_trimmed_and_bounded() {
        for (input, want) in [
            (&b""[..], &[][..]),
            (b"\xef\xbb\xbf", &[]),
            (b"a\n\n\xff\r\nb", &["a", "", "\\xff", "b"]),
            (b"\xef\xbb\xbffour\r\nfour\r\n", &["four", "four"]),
            (b"a\nfive.\nb\n", &["a", "line 2 is longer than the limit of 4 bytes"]),
            (b"\xef\xbb\xbffour\rand more\n", &["line 1 is longer than the limit of 4 bytes"]),
            (b"\xff\xfea\0\n\0", &["it is UTF-16; convert it to UTF-8"]),
        ] {
            let lines = Lines::new(BufReader::new(input), 4).map(|line| {
                line.map_or_else(|error| error.to_string(), |line| line.escape_ascii().to_string())
            });
            assert_eq!(lines.collect::<Vec<_>>(), want);
        }
    }
}
