//! Accepts sessions of a filled queue one after another, each on a connection of its own.

use std::time::{Duration, Instant};

use crate::wire::{ACCEPTED, DISPOSITION, Field::*, Link, TRANSFER};
use crate::{Plan, STAMP};

/// The nine properties between the message id and the group id, and then that.
const GROUP_ID: &[u8] = b"\x40\x40\x40\x40\x40\x40\x40\x40\x40\xa1\x0800000000";
/// How many are accepted by name, and how many as the next available.
const ROUNDS: u32 = 300;
const MESSAGES_EACH: u32 = 10;

fn name(session: u32) -> String {
    format!("{session:08x}")
}

/// `message` ends with a properties section that has only its id, at `id_at`.
pub(crate) fn add_group_id(message: &mut Vec<u8>, id_at: usize) {
    message[id_at - 3] += GROUP_ID.len() as u8;
    message[id_at - 2] += 10;
    message.extend(GROUP_ID);
}

/// `properties` begins with the eight bytes of the message id.
pub(crate) fn stamp(properties: &mut [u8], session: u32) {
    properties[GROUP_ID.len()..][..8].copy_from_slice(name(session).as_bytes());
}

/// Consumes the first messages of a session. Returns the times to the attach's answer and to the first.
fn accept(plan: &Plan, session: u32, by_name: bool) -> [Duration; 2] {
    let (mut link, id) = (Link::connect(&plan.broker, "load-sessions"), name(session));
    let filter = [Symbol("com.microsoft:session-filter"), if by_name { Text(&id) } else { Null }];
    let source = [Text(&plan.address), Null, Null, Null, Null, Null, Null, Entry(&filter)];
    let start = Instant::now();
    link.attach_to(&id, &source, true, false);
    let (accepted, mut first, mut received) = (start.elapsed(), None, 0);
    link.grant(MESSAGES_EACH);
    while received < MESSAGES_EACH {
        link.exchange(None, |frame| {
            if frame.code == TRANSFER {
                first.get_or_insert_with(|| start.elapsed());
                let sequence = crate::wire::be32(&frame.payload[frame.payload.len() - STAMP + 4..]);
                assert_eq!(
                    sequence,
                    session + received * plan.sessions,
                    "lost, reordered or of another session"
                );
                received += 1;
            }
        });
    }
    let outcome = [Bool(true), Uint(0), Uint(MESSAGES_EACH - 1), Bool(true), Described(ACCEPTED, &[])];
    link.push(DISPOSITION, &outcome, &[]);
    link.close();
    [accepted, first.expect("a message has come")]
}

/// Those with names are spread over the later half. The next available is that of the oldest message.
pub(crate) fn measure(plan: &Plan) {
    let stride = plan.sessions / 2 / ROUNDS;
    assert!(stride > 0 && plan.count / plan.sessions >= MESSAGES_EACH, "too few sessions or messages");
    let named: Vec<_> =
        (0..ROUNDS).map(|round| accept(plan, plan.sessions - 1 - round * stride, true)).collect();
    let next: Vec<_> = (0..ROUNDS).map(|round| accept(plan, round, false)).collect();
    let figures = [("next", &next, 0), ("next_first", &next, 1), ("named_first", &named, 1)].map(
        |(name, rounds, at)| {
            let mut micros: Vec<_> = rounds.iter().map(|times| times[at].as_micros()).collect();
            micros.sort_unstable();
            let (median, p99) = (micros[micros.len() / 2], micros[micros.len() * 99 / 100]);
            format!(r#""{name}_p50_us": {median}, "{name}_p99_us": {p99}"#)
        },
    );
    println!("{{{}}}", figures.join(", "));
}
