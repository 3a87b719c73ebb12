//! Whole conversations, for each set-up.

use amqp10_node::fuzzing::Command;

use super::step::Says;
use super::{DIALS, HAS_SASL, IS_TIGHT};
use crate::codec::real_encodings;

/// The peer's handles.
const SENDER: u8 = 0;
const RECEIVER: u8 = 1;

fn peer(says: Says, handle: u8, [a, b, c, d, flags]: [u8; 5]) -> [u8; 8] {
    let in_pieces_of_nine = 8 * 4;
    [says as u8, in_pieces_of_nine, handle, a, b, c, d, flags]
}

fn local(command: Command, number: u8, amount: u8) -> [u8; 8] {
    [Says::ALL.len() as u8 + command as u8, 0, number, amount, 0, 0, 0, 0]
}

/// Ends with a link in each direction, and messages on both. Some are unsettled, and some unfinished.
fn conversation(flags: u8) -> Vec<u8> {
    let dials = flags & DIALS != 0;
    let mut steps = Vec::new();
    if flags & HAS_SASL != 0 {
        steps.push(peer(Says::Header, 0, [3, 0, 0, 0, 0]));
        let frames: &[u8] = if dials { &[1, 2] } else { &[0] };
        steps.extend(frames.iter().map(|&frame| peer(Says::Sasl, 0, [frame, 0, 0, 0, 0])));
    }
    steps.extend([peer(Says::Header, 0, [0; 5]), peer(Says::Open, 0, [1, 3, 100, 0, 0])]);
    if dials {
        steps.extend([
            local(Command::Begin, 0, 0),
            local(Command::Attach, 0, 1),
            local(Command::Attach, 0, 0),
        ]);
    }
    steps.extend([
        peer(Says::Begin, 0, [0, 9, 7, 0, dials.into()]),
        peer(Says::Attach, SENDER, [0; 5]),
        peer(Says::Attach, RECEIVER, [0, 0, 0, 0, 1]),
        peer(Says::Flow, RECEIVER, [0, 9, 0, 9, 0]),
        peer(Says::Transfer, SENDER, [0, 20, 0, 0, 0]),
        peer(Says::Transfer, SENDER, [1, 20, 0, 0, 2]),
        local(Command::Send, RECEIVER, 4),
        local(Command::Send, RECEIVER, 100),
        local(Command::Send, RECEIVER, 6),
        peer(Says::Disposition, 0, [0, 0, 1, 0, 1]),
    ]);
    [&[flags], steps.as_flattened()].concat()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let goodbye = [Says::Detach, Says::End, Says::Close].map(|says| peer(says, SENDER, [0; 5]));
    let mut seeds = Vec::new();
    for flags in 0..=DIALS | HAS_SASL | IS_TIGHT {
        seeds.extend([conversation(flags), [&conversation(flags), goodbye.as_flattened()].concat()]);
    }
    for body in real_encodings() {
        if let Ok(length) = u8::try_from(body.len()) {
            seeds.push(
                [&conversation(IS_TIGHT), &peer(Says::Body, 0, [length, 0, 0, 0, 0])[..], &body].concat(),
            );
        }
    }
    seeds
}
