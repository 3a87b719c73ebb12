//! Every kind of operation at once, until the node ends; and the audit of what it has kept.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use amqp10_codec::{Declare, DeliveryState, Discharge, Message, TransactionRequest, Value};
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
]
stream = [{ name = "history", max_deliveries = "unlimited" }]

[[topic]]
name = "events"
subscription = [{ name = "busy", max_deliveries = "unlimited" }, { name = "idle" }]
"#;

const SUBSCRIPTIONS: [&str; 2] = ["events/Subscriptions/busy", "events/Subscriptions/idle"];
/// The second is made only by the audit, and so reads the whole stream.
const GROUPS: [&str; 2] = ["history/groups/busy", "history/groups/late"];
/// The place of the queues that come and go. A queue's id is in its name.
const QUEUES: &str = "the list of queues";
const SCRATCH: &str = "scratch-";
/// A node that lasts this long has missed its fault.
const LONGEST_RUN: Duration = Duration::from_secs(120);

type Job = fn(&mut Worker<'_>, &dyn Fn()) -> io::Result<Infallible>;

const JOBS: [Job; 14] = [
    |it, go_on| produce(it, go_on, "orders", &["orders"], 40, small),
    |it, go_on| {
        produce(it, go_on, "large", &["large"], 1, |id, random| message(id, random.usize(..1_500_000)))
    },
    |it, go_on| produce(it, go_on, "topic://events", &SUBSCRIPTIONS, 8, small),
    |it, go_on| produce(it, go_on, "history", &GROUPS, 8, small),
    |it, go_on| produce(it, go_on, "inbox", &["forwarded"], 4, small),
    |it, go_on| produce(it, go_on, "delayed", &["delayed"], 4, delayed),
    |it, go_on| consume(it, go_on, "orders"),
    |it, go_on| consume(it, go_on, "large"),
    |it, go_on| consume(it, go_on, "delayed"),
    |it, go_on| consume(it, go_on, SUBSCRIPTIONS[0]),
    |it, go_on| consume(it, go_on, GROUPS[0]),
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
        wait_until("the forwarding to end", || {
            (!worker.holds_any("queues", "inbox", &["/depth/messages"]).expect("ask")).then_some(())
        });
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
        GROUPS.iter().try_for_each(|name| worker.empty("groups", name))
    };
    empty_all().expect("empty every place");
    ledger.into_inner().expect("no worker has failed").judge()
}

/// So that a run cannot pass by doing nothing.
pub(super) fn assert_every_kind_of_work_was_done(ledger: &Mutex<Ledger>) {
    let ledger = ledger.lock().expect("no worker has failed");
    let places = ledger.confirmed_places();
    let queues =
        ["orders", "orders/$DeadLetterQueue", "large", "delayed", "unique", "forwarded", "posted", QUEUES];
    for place in queues.iter().chain(&SUBSCRIPTIONS).chain(&GROUPS) {
        assert!(places.contains(place), "nothing was confirmed for {place}");
    }
}

/// Some are large enough for subscriptions to share them.
fn small(id: u64, random: &mut Rng) -> Message {
    let most = if random.u8(..8) == 0 { 8000 } else { 200 };
    message(id, random.usize(..most))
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
    let request = |worker: &mut Worker<'_>, request: TransactionRequest| {
        let mut bytes = Vec::new();
        request.encode_message(&mut bytes);
        let delivery = worker.peer.send(coordinator, &bytes, None)?;
        worker.peer.outcome(delivery)
    };
    loop {
        go_on();
        let fail = worker.random.u8(..5) == 0;
        let taken = if fail { Vec::new() } else { worker.receive(source, "forwarded")? };
        let declared = request(worker, TransactionRequest::Declare(Declare::default()))?;
        let Some(DeliveryState::Declared { txn_id }) = declared else { panic!("declare got {declared:?}") };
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
        let discharged = request(worker, TransactionRequest::Discharge(Discharge { txn_id, fail }))?;
        assert_eq!(discharged, Some(DeliveryState::Accepted));
        worker.ledger().confirm(step);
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
