//! A load generator that costs far less than any broker it drives, on loopback only.
//!
//! It prints one line of JSON, and fails if a message is refused, lost, repeated, reordered or
//! damaged, or comes before its time. `--address` and `--pid`, the broker's, are required.
//! `--only send` and `--only receive` run one side, and `--only sessions` accepts sessions instead.
//! `--only seeks` seeks in a stream, by time if it has `--from` and `--to`. `--start first` replays one.
//! `--source` is where to receive, if not from `--address`, and `--source-port` on which broker.
//! `many.rs` has the modes for many addresses. The other flags are the fields of `Plan`.

mod body;
mod delay;
mod many;
mod seek;
mod sessions;
mod socket;
mod wire;

use body::STAMP;
use delay::Delay;
use socket::Broker;
use std::collections::HashMap;
use std::sync::Barrier;
use std::time::{Duration, Instant};
use wire::{ACCEPTED, DISPOSITION, Field::*, Link, TRANSFER};

/// The bytes of the header section.
const HEADER: usize = 7;

struct Plan {
    /// `--port`, and `--ca` for TLS.
    broker: Broker,
    /// With `{}` in the address, each producer has a queue and a consumer of its own.
    address: String,
    producers: u32,
    /// Messages for each producer.
    count: u32,
    size: usize,
    /// Unsettled messages that a producer may have in flight.
    window: u32,
    /// Messages a second for each producer; 0 is as fast as possible.
    rate: u32,
    /// Not durable, and settled when sent.
    transient: bool,
    /// `--not-before` and `--scatter`.
    delay: Option<Delay>,
    /// The messages are dealt in turn to this many sessions, if any.
    sessions: u32,
    /// The consumer never settles its first message.
    hold: bool,
    epoch: Instant,
}

/// Header, message id, two application properties and an incompressible data section. Also
/// returns where the id is.
fn template(plan: &Plan) -> (Vec<u8>, usize) {
    let mut message = vec![0, 0x53, 0x70, 0xc0, 2, 1, if plan.transient { 0x42 } else { 0x41 }];
    if plan.delay.is_some() {
        message.extend(delay::ANNOTATIONS);
    }
    message.extend(b"\x00\x53\x73\xc0\x0a\x01\x80\0\0\0\0\0\0\0\0");
    let id_at = message.len() - 8;
    if plan.sessions > 0 {
        sessions::add_group_id(&mut message, id_at);
    }
    message.extend(b"\x00\x53\x74\xc1\x1c\x04\xa1\x06tenant\xa1\x02eu\xa1\x04kind\xa1\x07created");
    message.extend(b"\x00\x53\x75\xb0");
    message.extend((plan.size as u32).to_be_bytes());
    message.resize(message.len() + plan.size, 0);
    (message, id_at)
}

fn produce(plan: &Plan, link: &mut Link, producer: u32) {
    let (mut message, id_at) = template(plan);
    let body_at = message.len() - plan.size;
    let room = link.peer_max_frame - 64;
    let frames = message.len().div_ceil(room) as i32;
    let (start, mut sent, mut accepted) = (plan.epoch.elapsed(), 0u32, 0u32);
    while accepted < plan.count {
        let mut patience = None;
        while sent < plan.count
            && (plan.transient || sent - accepted < plan.window)
            && link.credit_end.wrapping_sub(sent) as i32 > 0
            && link.window_end.wrapping_sub(link.next_outgoing_id) as i32 >= frames
        {
            // Latency counts from when a message was due, so a stall cannot hide itself.
            let mut due = Duration::ZERO;
            if plan.rate > 0 {
                due = start + Duration::from_secs(sent as u64) / plan.rate;
                patience = due.checked_sub(plan.epoch.elapsed());
            }
            if link.pending() > 1 << 18 {
                patience = Some(Duration::ZERO);
            }
            if patience.is_some() {
                break;
            }
            body::write(&mut message[body_at..], producer, sent, due);
            let id = ((producer as u64) << 32 | sent as u64).to_be_bytes();
            message[id_at..id_at + 8].copy_from_slice(&id);
            if plan.sessions > 0 {
                sessions::stamp(&mut message[id_at..], sent % plan.sessions);
            }
            if let Some(delay) = &plan.delay {
                delay.stamp(&mut message[HEADER..], sent);
            }
            for (index, part) in message.chunks(room).enumerate() {
                let (tag, more) = (sent.to_be_bytes(), index as i32 + 1 < frames);
                let fields = [Uint(0), Uint(sent), Binary(&tag), Uint(0), Bool(plan.transient), Bool(more)];
                link.push(TRANSFER, &fields, part);
                link.next_outgoing_id += 1;
            }
            sent += 1;
        }
        if plan.transient && sent == plan.count {
            (accepted, patience) = (sent, Some(Duration::ZERO));
        }
        link.exchange(patience, |frame| accepted += frame.accepted());
    }
}

/// Returns the latencies in nanoseconds, if the producers are paced or the messages delayed.
fn consume(plan: &Plan, link: &mut Link, total: u32) -> Vec<u64> {
    const CREDIT: u32 = 2000;
    let mut next = vec![0u32; plan.producers as usize];
    let mut arrived =
        vec![false; if plan.delay.is_some() { (plan.producers * plan.count) as usize } else { 0 }];
    let (mut latencies, mut partial) = (Vec::new(), Vec::new());
    let (mut received, mut granted_at, mut delivery) = (0, 0, 0);
    link.grant(CREDIT);
    while received < total {
        let (before, mut first) = (received, None);
        link.exchange(None, |frame| {
            if frame.code != TRANSFER {
                return;
            }
            delivery = frame.uint(1).unwrap_or(delivery);
            if frame.flag(5) || !partial.is_empty() {
                partial.extend_from_slice(frame.payload);
            }
            if frame.flag(5) {
                return;
            }
            let message = if partial.is_empty() { frame.payload } else { &partial };
            let (producer, sequence, due) = body::check(&message[message.len() - plan.size..]);
            if let Some(delay) = &plan.delay {
                let seen = &mut arrived[(producer * plan.count + sequence) as usize];
                assert!(!std::mem::replace(seen, true), "repeated");
                latencies.push(delay.lateness(sequence).expect("delivered early").as_nanos() as u64);
            } else {
                assert_eq!(sequence, next[producer as usize], "lost, repeated or reordered");
            }
            next[producer as usize] += 1;
            if plan.rate > 0 && plan.delay.is_none() {
                latencies.push(plan.epoch.elapsed().as_nanos() as u64 - due);
            }
            partial.clear();
            received += 1;
            if !(plan.hold && received == 1) {
                first.get_or_insert(delivery);
            }
        });
        link.delivery_count = link.delivery_count.wrapping_add(received - before);
        if let (Some(first), false) = (first, plan.transient) {
            let last = first.wrapping_add(received - before.max(plan.hold.into()) - 1);
            let fields = [Bool(true), Uint(first), Uint(last), Bool(true), Described(ACCEPTED, &[])];
            link.push(DISPOSITION, &fields, &[]);
        }
        if received - granted_at >= CREDIT / 2 {
            link.grant(CREDIT);
            granted_at = received;
        }
    }
    latencies
}

/// User and system time of all the threads of a process.
fn cpu_seconds(pid: &str) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).expect("a live --pid");
    let fields = stat.rsplit_once(')').expect("a process name").1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().expect("clock ticks")).sum::<f64>() / 100.0
}

fn main() {
    std::panic::set_hook(Box::new(|info| {
        eprintln!("load: {info}");
        std::process::exit(1);
    }));
    let words: Vec<String> = std::env::args().skip(1).collect();
    let (pairs, rest) = words.as_chunks::<2>();
    assert!(rest.is_empty(), "{rest:?} has no value. The flags are described at the top of {}", file!());
    let flags: HashMap<&str, &str> = pairs.iter().map(|[flag, value]| (&**flag, &**value)).collect();
    let number = |flag, default: u32| flags.get(flag).map_or(default, |text| text.parse().expect(flag));
    let plan = &Plan {
        broker: Broker::new(number("--port", 5672) as u16, flags.get("--ca").copied()),
        address: flags.get("--address").expect("--address").to_string(),
        producers: number("--producers", 1),
        count: number("--count", 100_000),
        size: (number("--size", 128) as usize).max(STAMP),
        window: number("--window", 1000),
        rate: number("--rate", 0),
        transient: number("--transient", 0) == 1,
        delay: flags.get("--not-before").map(|time| Delay {
            not_before: time.parse().expect("--not-before"),
            scatter: number("--scatter", 0).into(),
        }),
        sessions: number("--sessions", 0),
        hold: number("--hold", 0) == 1,
        epoch: Instant::now(),
    };
    let only = flags.get("--only").copied();
    if only == Some("sessions") {
        return sessions::measure(plan);
    }
    if let Some(mode @ ("spread" | "gather" | "subscribers")) = only {
        return many::measure(plan, mode, number("--links", 1));
    }
    if only == Some("seeks") {
        let time = |flag| flags.get(flag).map(|text| text.parse().expect(flag));
        return seek::measure(plan, time("--from").zip(time("--to")));
    }
    let pid = flags.get("--pid").expect("--pid");
    let far_broker = flags
        .get("--source-port")
        .map(|port| Broker::new(port.parse().expect("--source-port"), flags.get("--ca").copied()));
    let queues = if plan.address.contains("{}") { plan.producers } else { 1 };
    let senders = if only == Some("receive") { 0 } else { plan.producers };
    let receivers = if only == Some("send") { 0 } else { queues };
    let total = plan.count * plan.producers;
    let gate = &Barrier::new((senders + receivers + 1) as usize);
    let run = |index: u32, receiver: bool| {
        let source = flags.get("--source").copied().filter(|_| receiver);
        let address = source.unwrap_or(&plan.address).replace("{}", &index.to_string());
        let name = format!("load-{}-{receiver}-{index}", std::process::id());
        let mut link = Link::connect(far_broker.as_ref().filter(|_| receiver).unwrap_or(&plan.broker), &name);
        match flags.get("--start").filter(|_| receiver) {
            Some(start) => seek::attach_at(&mut link, &name, &address, Text(start)),
            None => link.attach_to(&name, &[Text(&address)], receiver, plan.transient),
        }
        gate.wait();
        let latencies = if receiver {
            consume(plan, &mut link, total / queues)
        } else {
            produce(plan, &mut link, index);
            Vec::new()
        };
        link.exchange(Some(Duration::ZERO), |_| {});
        gate.wait();
        gate.wait();
        link.close();
        latencies
    };
    let (seconds, cpu, own_cpu, mut latencies) = std::thread::scope(|scope| {
        let roles = (0..senders).map(|i| (i, false)).chain((0..receivers).map(|i| (i, true)));
        let threads: Vec<_> = roles.map(|(i, receiver)| scope.spawn(move || run(i, receiver))).collect();
        gate.wait();
        let (start, cpu, own_cpu) = (Instant::now(), cpu_seconds(pid), cpu_seconds("self"));
        gate.wait();
        let (seconds, own_cpu) = (start.elapsed().as_secs_f64(), cpu_seconds("self") - own_cpu);
        // Work that the broker put off, such as recording settlements, still counts.
        std::thread::sleep(Duration::from_millis(300));
        let cpu = cpu_seconds(pid) - cpu;
        gate.wait();
        let latencies: Vec<u64> =
            threads.into_iter().flat_map(|thread| thread.join().expect("a panic exits")).collect();
        (seconds, cpu, own_cpu, latencies)
    });
    latencies.sort_unstable();
    let micros =
        |share: f64| latencies.get((latencies.len() as f64 * share) as usize).map_or(0, |ns| ns / 1000);
    let each = 1e6 / total as f64;
    println!(
        r#"{{"seconds": {seconds:.3}, "rate": {:.0}, "cpu_us": {:.3}, "load_cpu_us": {:.3}, "p50_us": {}, "p99_us": {}, "max_us": {}}}"#,
        total as f64 / seconds,
        cpu * each,
        own_cpu * each,
        micros(0.5),
        micros(0.99),
        latencies.last().map_or(0, |ns| ns / 1000),
    );
}
