//! The connection state machine, in both roles.
//!
//! An input is one byte of set-up and then [`Step`]s. Two endpoints take them: one gets the peer's bytes whole,
//! and one in pieces. Both must write the same, and that must keep the rules of [`Listener`].

mod listener;
mod seeds;
mod step;

use std::hint::black_box;
use std::time::Instant;

use amqp10_codec::Frame;
use amqp10_node::fuzzing::{Endpoint, Setup};

use self::listener::Listener;
pub(crate) use self::seeds::seeds;
use self::step::{Act, Step};

const DIALS: u8 = 1;
const HAS_SASL: u8 = 2;
const IS_TIGHT: u8 = 4;

/// An input counts as valid if the endpoint gets to send a message, and to settle one.
pub(crate) fn run(input: &[u8]) -> bool {
    let Some((flags, mut input)) = input.split_first() else { return false };
    let [dials, has_sasl, is_tight] = [DIALS, HAS_SASL, IS_TIGHT].map(|flag| flags & flag != 0);
    let now = Instant::now();
    let [mut whole, mut split] = [(); 2].map(|()| Endpoint::new(Setup { dials, has_sasl, is_tight }, now));
    let mut listener = Listener::default();
    let mut listen = |whole: &mut Endpoint, split: &mut Endpoint| {
        let output = whole.take_output();
        assert_eq!(output, split.take_output(), "the output depends on how the input is split");
        listener.hear(&output, whole.peer_max_frame_size());
    };
    while let Some(Step { act, whim, piece_size }) = Step::take(&mut input) {
        match act {
            Act::Peer(bytes) => {
                whole.feed(&bytes, whim);
                bytes.chunks(piece_size).for_each(|piece| split.feed(piece, whim));
                if is_tight && let Ok(Some(frame)) = Frame::parse(&bytes, u32::MAX) {
                    black_box(Endpoint::describe(&frame));
                }
            }
            Act::Local(command, number, amount) => {
                whole.command(command, number, amount, whim);
                split.command(command, number, amount, whim);
            }
        }
        listen(&mut whole, &mut split);
    }
    whole.hang_up();
    split.hang_up();
    listen(&mut whole, &mut split);
    listener.has_heard_transfer && listener.has_heard_disposition
}
