//! A file's text, in the encodings that editors and Windows shells save.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{ConfigError, Mistake};

const MAX_FILE_BYTES: u64 = 16 << 20;

pub(super) fn read(path: &Path) -> Result<String, ConfigError> {
    let bytes = read_bytes(path).map_err(|cause| ConfigError::Unreadable { path: path.into(), cause })?;
    of_bytes(path, &bytes)
}

pub(super) fn of_bytes(path: &Path, bytes: &[u8]) -> Result<String, ConfigError> {
    decode(bytes).map_err(|readable| {
        let complaint = "the text is neither UTF-8 nor UTF-16; save the file as UTF-8".to_owned();
        Mistake { offset: readable.len(), complaint }.locate(path, &readable)
    })
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

/// The error is the text before the first byte that makes no sense.
fn decode(bytes: &[u8]) -> Result<String, String> {
    // TOML and JSON start with an ASCII character and hold no NUL, so UTF-16 shows even without its mark.
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec())
            .map_err(|error| String::from_utf8_lossy(&bytes[..error.utf8_error().valid_up_to()]))?,
    };
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::new();
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        match character {
            Ok(character) if character != '\0' => text.push(character),
            _ => return Err(text),
        }
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(text) }
}
