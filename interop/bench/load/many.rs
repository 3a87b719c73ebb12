//! Works on `--links` addresses, with a thousand on each connection. `{}` stands for their numbers.
//!
//! `--only spread` sends one message to each, and `--only gather` takes those back. `--only subscribers`
//! takes from each all that one producer sends. Every message must fit in one frame.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::wire::{ACCEPTED, ATTACH, DISPOSITION, FLOW, Field::*, Link, TRANSFER};
use crate::{Plan, body, template};

const LINKS_PER_CONNECTION: u32 = 1000;

fn attach_all(plan: &Plan, numbers: Range<u32>, receiver: bool) -> Link {
    let mut link = Link::connect(&plan.broker, "load-many");
    let (mut waiting, first) = (vec![true; numbers.len()], numbers.start);
    for number in numbers {
        let address = plan.address.replace("{}", &number.to_string());
        link.push_attach(number - first, &address, &[Text(&address)], receiver, false);
    }
    // The node gives each link the handle that its peer gave it, since both count from zero.
    while waiting.contains(&true) {
        link.exchange(None, |frame| {
            let ready = match frame.code {
                ATTACH if receiver => frame.uint(1),
                FLOW if !receiver && frame.uint(6) > Some(0) => frame.uint(4),
                _ => None,
            };
            ready.into_iter().for_each(|handle| waiting[handle as usize] = false);
        });
    }
    link
}

fn spread(plan: &Plan, numbers: Range<u32>) {
    let (mut link, mut message) = (attach_all(plan, numbers.clone(), false), template(plan).0);
    let body_at = message.len() - plan.size;
    for (handle, number) in (0..).zip(numbers.clone()) {
        body::write(&mut message[body_at..], number, 0, Duration::ZERO);
        link.push(TRANSFER, &[Uint(handle), Uint(handle), Binary(b"0"), Uint(0)], &message);
    }
    let mut accepted = 0;
    while accepted < numbers.len() as u32 {
        link.exchange(None, |frame| accepted += frame.accepted());
    }
    link.close();
}

/// `producer` says whose messages the address with a given number must have.
fn gather(plan: &Plan, numbers: Range<u32>, count: u32, producer: fn(u32) -> u32) {
    let mut link = attach_all(plan, numbers.clone(), true);
    let (mut next, mut received) = (vec![0; numbers.len()], 0);
    (0..numbers.len() as u32).for_each(|handle| link.grant_to(handle, count));
    while received < count * numbers.len() as u32 {
        let before = received;
        link.exchange(None, |frame| {
            if frame.code == TRANSFER {
                let handle = frame.uint(0).expect("a transfer has a handle");
                let (from, sequence, _) = body::check(&frame.payload[frame.payload.len() - plan.size..]);
                assert_eq!(from, producer(numbers.start + handle), "from another address");
                assert_eq!(sequence, next[handle as usize], "lost, repeated or reordered");
                next[handle as usize] += 1;
                received += 1;
            }
        });
        if received > before {
            let fields = [Bool(true), Uint(before), Uint(received - 1), Bool(true), Described(ACCEPTED, &[])];
            link.push(DISPOSITION, &fields, &[]);
        }
    }
    link.close();
}

pub(crate) fn measure(plan: &Plan, mode: &str, links: u32) {
    let start = Instant::now();
    let groups = (0..links).step_by(LINKS_PER_CONNECTION as usize);
    let groups = groups.map(|first| first..links.min(first + LINKS_PER_CONNECTION));
    match mode {
        "spread" => groups.for_each(|numbers| spread(plan, numbers)),
        "gather" => groups.for_each(|numbers| gather(plan, numbers, 1, |number| number)),
        // All at once, so that each waits for the same sends.
        _ => std::thread::scope(|scope| {
            groups.for_each(|numbers| drop(scope.spawn(|| gather(plan, numbers, plan.count, |_| 0))));
        }),
    }
    println!(r#"{{"seconds": {:.3}}}"#, start.elapsed().as_secs_f64());
}
