//! A length of time in words, such as `1h 30m`.

use std::time::Duration;

// `humantime` panics if the parts add up to exactly 2^64 seconds. Within these bounds, even years fall short.
const MOST_BYTES: usize = 64;
const MOST_DIGITS: usize = 11;

/// Note that it reads `10M` as ten months.
pub(crate) fn parse(text: &str) -> Option<Duration> {
    // The parser skips spaces within a number.
    let mut numbers = text.split(char::is_alphabetic);
    let is_short = numbers.all(|number| number.bytes().filter(u8::is_ascii_digit).count() <= MOST_DIGITS);
    if is_short && text.len() <= MOST_BYTES { humantime::parse_duration(text).ok() } else { None }
}
