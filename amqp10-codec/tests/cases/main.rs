//! The codec, through its public interface. One binary, so that it is linked once.

#![cfg(test)]

mod allocation;
mod bad_input;
mod body_check;
#[cfg(feature = "fe2o3")]
mod differential;
mod encodings;
mod errors;
#[cfg(feature = "fe2o3")]
mod fe2o3;
mod frames;
mod generate;
mod limits;
mod messages;
mod round_trips;
mod spell;
mod written_form;

use amqp10_codec::Performative;

/// Spaces are ignored.
fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    out
}

/// Decodes a frame body that has no payload.
fn performative(body: &[u8]) -> Performative<'_> {
    let (performative, payload) = Performative::decode(body).unwrap();
    assert_eq!(payload, []);
    performative
}
