//! Every kind of operation at once, until the node ends; and the audit of what it has kept.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use amqp10_codec::{DeliveryState, Discharge, Message, Value};
use amqp10_tests::{Node, wait_until};
use fastrand::Rng;

use super::ledger::{Breach, Item, Ledger};
use super::worker::{Worker, items, message};

/// With the least memory, a few megabytes make the store switch logs, flush and compact.
pub(super) const CONFIG: &str = r#"
memory_limit = "64MiB"
min_free_disk = 0
queue = [
    { name = "orders", max_deliveries = "unlimited" },
    { name = "large", max_deliveries = "unlimited" },
    { name = "delayed", max_deliveries = "unlimited" },
    { name = "unique", max_deliveries = "unlimited", dedupe_window = "1d" },
    { name = "inbox", forward_to = "forwarded" },
    { name = "forwarded", max_deliveries = "unlimited" },
    { name = "expiring", ttl = "50ms", dead_letter_expired = true },
    { name = "sessions", max_deliveries = "unlimited", requires_group = true },
    { name = "retried", max_deliveries = "unlimited" },
]
stream = [
    { name = "history", max_deliveries = "unlimited" },
    { name = "latest", compact = true },
    { name = "recent", max_length = 50 },
]

[[topic]]
name = "events"
subscription = [{ name = "busy", max_deliveries = "unlimited" }, { name = "idle" }]
"#;

const SUBSCRIPTIONS: [&str; 2] = ["events/Subscriptions/busy", "events/Subscriptions/idle"];
/// The second is made only by the audit, and so reads the whole stream.
const GROUPS: [&str; 2] = ["history/groups/busy", "history/groups/late"];
/// Made by the audit too, on the streams that remove messages.
const COMPACTED: &str = "latest/groups/late";
const TRIMMED: &str = "recent/groups/late";
const EXPIRED: &str = "expiring/$DeadLetterQueue";
/// The place of the queues that come and go. A queue's id is in its name.
const QUEUES: &str = "the list of queues";
const SCRATCH: &str = "scratch-";
/// A node that lasts this long has missed its fault.
const LONGEST_RUN: Duration = Duration::from_secs(120);

type Job = fn(&mut Worker<'_>, &dyn Fn()) -> io::Result<Infallible>;

const JOBS: [Job; 19] = [
    |it, go_on| produce(it, go_on, "orders", &["orders"], 40, small),
    |it, go_on| {
        produce(it, go_on, "large", &["large"], 1, |id, random| message(id, random.usize(..1_500_000)))
    },
    |it, go_on| produce(it, go_on, "topic://events", &SUBSCRIPTIONS, 8, small),
    |it, go_on| produce(it, go_on, "history", &GROUPS, 8, small),
    |it, go_on| produce(it, go_on, "inbox", &["forwarded"], 4, small),
    |it, go_on| produce(it, go_on, "delayed", &["delayed"], 4, delayed),
    |it, go_on| produce(it, go_on, "expiring", &[EXPIRED], 4, small),
    |it, go_on| produce(it, go_on, "sessions", &["sessions"], 4, |id, random| keyed(id, id % 5, random)),
    |it, go_on| consume(it, go_on, "sessions"),
    |it, go_on| consume(it, go_on, "orders"),
    |it, go_on| consume(it, go_on, "large"),
    |it, go_on| consume(it, go_on, "delayed"),
    |it, go_on| consume(it, go_on, SUBSCRIPTIONS[0]),
    |it, go_on| consume(it, go_on, GROUPS[0]),
    supersede,
    redrive,
    repeat_ids,
    transact,
    manage,
];

/// Runs until the node ends, and returns the error that stopped each client.
pub(super) fn run(node: &Node, ledger: &Mutex<Ledger>, random: &mut Rng) -> Vec<io::Error> {
    let began = Instant::now();
    let go_on = || assert!(began.elapsed() < LONGEST_RUN, "the node goes on");
    let errors = std::thread::scope(|scope| {
        let threads = JOBS.map(|job| {
            let random = random.fork();
            scope.spawn(move || job(&mut Worker::connect(node, ledger, random)?, &go_on))
        });
        threads.map(|thread| thread.join().expect("a worker").unwrap_err())
    });
    assert!(
        errors.iter().all(|error| error.kind() != io::ErrorKind::WouldBlock),
        "a client got stuck: {errors:?}"
    );
    errors.into()
}

/// Empties every place, and returns the promises that were broken.
pub(super) fn audit(node: &Node, ledger: Mutex<Ledger>) -> Vec<Breach> {
    let empty_all = || -> io::Result<()> {
        let mut worker = Worker::connect(node, &ledger, Rng::with_seed(0))?;
        for queue in ["inbox", "expiring"] {
            wait_until("forwarding and expiry to end", || {
                (!worker.holds_any("queues", queue, &["/depth/ready", "/depth/locked"]).expect("ask"))
                    .then_some(())
            });
        }
        assert!(worker.api("POST", "/queues/retried/redrive")?["resume"].is_null());
        let queues = worker.api("GET", "/queues?limit=1000")?;
        assert!(queues["next"].is_null(), "the list of queues has another page");
        for queue in queues["items"].as_array().expect("a list") {
            let name = queue["name"].as_str().expect("a name");
            if let Some(id) = name.strip_prefix(SCRATCH) {
                let item = Item::new(QUEUES, id.parse().expect("an id"));
                worker.ledger().see(item.clone());
                worker.ledger().ask(Vec::new(), vec![item]);
            }
            if name != "inbox" {
                worker.empty("queues", name)?;
            }
        }
        SUBSCRIPTIONS.iter().try_for_each(|name| worker.empty("subscriptions", name))?;
        GROUPS.iter().chain(&[COMPACTED, TRIMMED]).try_for_each(|name| worker.empty("groups", name))
    };
    empty_all().expect("empty every place");
    let ledger = ledger.into_inner().expect("no worker has failed");
    // Retention promises no one message, but leaves some. `supersede` confirms its sends to that stream first.
    let is_emptied = ledger.confirmed_places().contains(COMPACTED) && !ledger.has_seen_any_in(TRIMMED);
    ledger.judge().into_iter().chain(is_emptied.then(|| Breach::Lost(Item::new(TRIMMED, 0)))).collect()
}

/// So that a run cannot pass by doing nothing.
pub(super) fn assert_every_kind_of_work_was_done(ledger: &Mutex<Ledger>) {
    let ledger = ledger.lock().expect("no worker has failed");
    let places = ledger.confirmed_places();
    let queues =
        ["orders", "orders/$DeadLetterQueue", "large", "delayed", "unique", "forwarded", "posted", QUEUES];
    let others = ["sessions", "retried", EXPIRED, COMPACTED];
    for place in queues.iter().chain(&others).chain(&SUBSCRIPTIONS).chain(&GROUPS) {
        assert!(places.contains(place), "nothing was confirmed for {place}");
    }
}

/// Some are large enough for subscriptions to share them.
fn small(id: u64, random: &mut Rng) -> Message {
    let most = if random.u8(..8) == 0 { 8000 } else { 200 };
    message(id, random.usize(..most))
}

fn keyed(id: u64, key: u64, random: &mut Rng) -> Message {
    let mut message = small(id, random);
    message.properties.group_id = Some(key.to_string());
    message
}

fn delayed(id: u64, random: &mut Rng) -> Message {
    let (mut message, delay) = (small(id, random), random.i64(1..500));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("the time").as_millis() as i64;
    match random.bool() {
        true => message.message_annotations.insert("x-opt-delivery-delay", delay),
        false => {
            message.message_annotations.insert("x-opt-scheduled-enqueue-time", Value::Timestamp(now + delay))
        }
    };
    message
}

fn messages(worker: &mut Worker<'_>, ids: &[u64], make: fn(u64, &mut Rng) -> Message) -> Vec<Message> {
    ids.iter().map(|&id| make(id, &mut worker.random)).collect()
}

fn produce(
    worker: &mut Worker<'_>,
    go_on: &dyn Fn(),
    address: &str,
    places: &[&str],
    most_at_once: usize,
    make: fn(u64, &mut Rng) -> Message,
) -> io::Result<Infallible> {
    let link = worker.peer.sender(address)?;
    loop {
        go_on();
        let ids = worker.new_ids(most_at_once);
        let messages = messages(worker, &ids, make);
        worker.send(link, places, &messages)?;
    }
}

fn consume(worker: &mut Worker<'_>, go_on: &dyn Fn(), place: &str) -> io::Result<Infallible> {
    let link = worker.peer.receiver(place)?;
    loop {
        go_on();
        worker.consume(link, place, |random| match random.u8(..8) {
            0 => DeliveryState::Rejected { error: None },
            1 => DeliveryState::Modified {
                delivery_failed: true,
                undeliverable_here: false,
                message_annotations: Default::default(),
            },
            _ => DeliveryState::Accepted,
        })?;
    }
}

/// Gives compaction and retention work. Only the last message of each key is promised to stay.
fn supersede(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let (latest, recent) = (worker.peer.sender("latest")?, worker.peer.sender("recent")?);
    loop {
        go_on();
        let key = worker.ledger().new_id();
        let mut passing = Vec::new();
        for id in worker.new_ids(8) {
            worker.ledger().ask(items(&[COMPACTED], id), Vec::new());
            worker.ledger().ask(items(&[TRIMMED], id), Vec::new());
            passing.push(keyed(id, key, &mut worker.random));
        }
        [latest, recent].into_iter().try_for_each(|link| worker.send(link, &[], &passing))?;
        let last = keyed(key, key, &mut worker.random);
        worker.send(latest, &[COMPACTED], &[last])?;
    }
}

/// Rejects messages and sends them back. To the ledger they stay in their queue meanwhile.
fn redrive(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let (sender, receiver) = (worker.peer.sender("retried")?, worker.peer.receiver("retried")?);
    loop {
        go_on();
        let ids = worker.new_ids(8);
        let messages = messages(worker, &ids, small);
        worker.send(sender, &["retried"], &messages)?;
        let received = worker.receive(receiver, "retried")?;
        received.iter().for_each(|it| worker.peer.settle(it.0, &DeliveryState::Rejected { error: None }));
        received.iter().try_for_each(|it| worker.peer.confirmation(it.0))?;
        worker.api("POST", "/queues/retried/redrive")?;
        if worker.random.bool() {
            worker.consume(receiver, "retried", |_| DeliveryState::Accepted)?;
        }
    }
}

/// Sends each id twice or more, also across a fault, as a producer in doubt would.
fn repeat_ids(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let link = worker.peer.sender("unique")?;
    loop {
        go_on();
        let new = worker.new_ids(3);
        let ids = {
            let recent = &mut worker.ledger().recent_ids;
            recent.drain(..recent.len().saturating_sub(6));
            recent.extend(new);
            recent.clone()
        };
        let messages = messages(worker, &ids, small);
        worker.send(link, &["unique"], &messages)?;
    }
}

/// Each transaction takes from one queue, and sends to another and to a topic. One that only sends is rolled back.
fn transact(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let (coordinator, source) = (worker.peer.coordinator()?, worker.peer.receiver("forwarded")?);
    let targets =
        [(worker.peer.sender("posted")?, &["posted"][..]), (worker.peer.sender("events")?, &SUBSCRIPTIONS)];
    loop {
        go_on();
        let fail = worker.random.u8(..5) == 0;
        let taken = if fail { Vec::new() } else { worker.receive(source, "forwarded")? };
        let txn_id = worker.declare(coordinator)?;
        let within = |outcome| DeliveryState::Transactional { txn_id: txn_id.clone(), outcome };
        let mut adds = Vec::new();
        for (link, places) in targets {
            for id in worker.new_ids(3) {
                let size = if worker.random.u8(..20) == 0 { 300_000 } else { 2000 };
                worker.peer.send(link, &message(id, size).to_vec(), Some(&within(None)))?;
                adds.extend(items(places, id));
            }
        }
        for (delivery, _) in &taken {
            worker.peer.settle(*delivery, &within(Some(Box::new(DeliveryState::Accepted))));
        }
        let removes = taken.into_iter().map(|(_, item)| item).collect();
        let step = worker.ledger().ask(if fail { Vec::new() } else { adds }, removes);
        worker.discharge(coordinator, Discharge { txn_id, fail }, step)?;
    }
}

/// Creates queues, fills them, purges some, and deletes all but the last few.
fn manage(worker: &mut Worker<'_>, go_on: &dyn Fn()) -> io::Result<Infallible> {
    let mut queues = VecDeque::new();
    loop {
        go_on();
        let queue = Item::new(QUEUES, worker.ledger().new_id());
        let name = format!("{SCRATCH}{}", queue.id);
        let route = format!("/queues/{name}");
        let step = worker.ledger().ask(vec![queue.clone()], Vec::new());
        worker.change("PUT", &route, step)?;

        // A connection of its own, since the deletion would end the link.
        let mut producer = worker.another()?;
        let (link, ids) = (producer.peer.sender(&name)?, worker.new_ids(20));
        producer.send(link, &[&name], &messages(worker, &ids, small))?;
        let mut contents: Vec<_> = ids.iter().map(|&id| Item::new(&name, id)).collect();
        if worker.random.bool() {
            // A purge is not one step.
            let purge = contents.drain(..).map(|item| worker.ledger().ask(Vec::new(), vec![item]));
            let steps: Vec<_> = purge.collect();
            assert!(worker.api("POST", &format!("{route}/purge"))?["resume"].is_null());
            steps.into_iter().for_each(|step| worker.ledger().confirm(step));
        }

        contents.push(queue);
        queues.push_front((route, contents));
        for (route, contents) in queues.split_off(queues.len().min(2)) {
            let step = worker.ledger().ask(Vec::new(), contents);
            worker.change("DELETE", &route, step)?;
        }
    }
}
