//! Starts readers at places all over a filled stream, each on a connection of its own.

use std::time::{Duration, Instant};

use crate::wire::{Field, Field::*, Link, TRANSFER, be32};
use crate::{Plan, STAMP};

const FILTER: &str = "rabbitmq:stream-offset-spec";
const SEEKS: u64 = 41;
/// Has no factor in common with `SEEKS`, and takes each seek far from what the last one read ahead.
const STRIDE: u64 = 17;

pub(crate) fn attach_at(link: &mut Link, name: &str, address: &str, start: Field) {
    let filter = [Symbol(FILTER), Named(FILTER, &start)];
    link.attach_to(name, &[Text(address), Null, Null, Null, Null, Null, Null, Entry(&filter)], true, false);
}

/// Returns the first message's sequence number, and the time to it from the attach.
fn seek(plan: &Plan, start: Field) -> (u64, Duration) {
    let mut link = Link::connect(&plan.broker, "load-seek");
    let began = Instant::now();
    attach_at(&mut link, "seek", &plan.address, start);
    link.grant(1);
    let mut first = None;
    while first.is_none() {
        link.exchange(None, |frame| {
            if frame.code == TRANSFER {
                let sequence = be32(&frame.payload[frame.payload.len() - STAMP + 4..]);
                first = Some((sequence.into(), began.elapsed()));
            }
        });
    }
    link.close();
    first.expect("a message has come")
}

/// Seeks by offset, or by time if it is given two between which the stream was being filled.
pub(crate) fn measure(plan: &Plan, times: Option<(u64, u64)>) {
    let (low, high) = times.unwrap_or((0, plan.count.into()));
    let mut seeks: Vec<_> = (0..SEEKS)
        .map(|round| {
            let place = low + (high - low) * (round * STRIDE % SEEKS) / SEEKS;
            let (found, time) = seek(plan, if times.is_some() { Timestamp(place) } else { Ulong(place) });
            assert!(times.is_some() || found == place, "asked for offset {place}, and got {found}");
            (place, found, time)
        })
        .collect();
    seeks.sort_unstable();
    assert!(seeks.is_sorted_by_key(|(_, found, _)| *found), "a later time gave an earlier message");
    let covered = seeks[seeks.len() - 1].1 - seeks[0].1;
    assert!(covered > u64::from(plan.count) / 4, "the seeks cover only {covered} messages");
    seeks.sort_unstable_by_key(|(_, _, time)| *time);
    let micros = |at: usize| seeks[at].2.as_micros();
    println!(r#"{{"p50_us": {}, "max_us": {}}}"#, micros(seeks.len() / 2), micros(seeks.len() - 1));
}
