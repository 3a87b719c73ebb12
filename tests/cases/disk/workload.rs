//! Every kind of operation at once, until the node ends; and the audit of what it has kept.

use std::convert::Infallible;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use amqp10_tests::{Node, wait_until};
use fastrand::Rng;

use super::ledger::{Breach, Item, Ledger};
use super::traffic::{self, COMPACTED, SUBSCRIPTIONS, TRIMMED, consume, delayed, keyed, produce, ranked};
use super::worker::{Worker, message, small};
use super::{administration, service_bus, topology};

/// With the least memory, a few megabytes make the store switch logs, flush and compact.
pub(super) const CONFIG: &str = r#"
memory_limit = "64MiB"
min_free_disk = 0
queue = [
    { name = "orders", max_deliveries = "unlimited" },
    { name = "large", max_deliveries = "unlimited" },
    { name = "delayed", max_deliveries = "unlimited", retry_delay = "20ms" },
    { name = "unique", max_deliveries = "unlimited", dedupe_window = "1d" },
    { name = "inbox", forward_to = "forwarded" },
    { name = "forwarded", max_deliveries = "unlimited" },
    { name = "expiring", ttl = "50ms", dead_letter_expired = true },
    { name = "short", max_length = 2, overflow = "drop-oldest", dead_letter_dropped = true, ttl = "200ms", dead_letter_expired = true, forward_dead_letters_to = "dropped" },
    { name = "dropped" },
    { name = "bound" },
    { name = "sessions", max_deliveries = "unlimited", requires_group = true },
    { name = "retried", max_deliveries = "unlimited" },
    { name = "ranked", max_deliveries = "unlimited" },
    { name = "published", max_deliveries = "unlimited" },
    { name = "deferring", max_deliveries = "unlimited", lock_duration = "5m" },
    { name = "planned" },
    { name = "stateful", requires_group = true, lock_duration = "5m" },
]
stream = [
    { name = "history", max_deliveries = "unlimited" },
    { name = "latest", compact = true },
    { name = "recent", max_length = 50 },
    { name = "skipped" },
]

[[topic]]
name = "events"
subscription = [{ name = "busy", max_deliveries = "unlimited" }, { name = "idle" }]

[[topic]]
name = "exchange"

[[topic]]
name = "ruled"
subscription = [{ name = "picky" }]
"#;

/// The second is made only by the audit, and so reads the whole stream.
const GROUPS: [&str; 2] = ["history/groups/busy", "history/groups/late"];
const EXPIRED: &str = "expiring/$DeadLetterQueue";
/// All that they get moves on by itself.
const FORWARDING: [&str; 2] = ["inbox", "short"];
/// A node that lasts this long has missed its fault.
const LONGEST_RUN: Duration = Duration::from_secs(120);

type Job = fn(&mut Worker<'_>, &dyn Fn()) -> io::Result<Infallible>;

const JOBS: [Job; 32] = [
    |it, go_on| produce(it, go_on, "orders", &["orders"], 40, small),
    |it, go_on| {
        produce(it, go_on, "large", &["large"], 1, |id, random| message(id, random.usize(..1_500_000)))
    },
    |it, go_on| produce(it, go_on, "topic://events", &SUBSCRIPTIONS, 8, small),
    |it, go_on| produce(it, go_on, "history", &GROUPS, 8, small),
    |it, go_on| produce(it, go_on, "inbox", &["forwarded"], 4, small),
    |it, go_on| produce(it, go_on, "delayed", &["delayed"], 4, delayed),
    |it, go_on| produce(it, go_on, "expiring", &[EXPIRED], 4, small),
    |it, go_on| produce(it, go_on, "short", &["dropped"], 6, small),
    |it, go_on| produce(it, go_on, "sessions", &["sessions"], 4, |id, random| keyed(id, id % 5, random)),
    |it, go_on| consume(it, go_on, "sessions"),
    |it, go_on| consume(it, go_on, "orders"),
    |it, go_on| consume(it, go_on, "large"),
    |it, go_on| consume(it, go_on, "delayed"),
    |it, go_on| consume(it, go_on, SUBSCRIPTIONS[0]),
    |it, go_on| consume(it, go_on, GROUPS[0]),
    |it, go_on| produce(it, go_on, "ranked", &["ranked"], 8, ranked),
    |it, go_on| consume(it, go_on, "ranked"),
    traffic::supersede,
    traffic::redrive,
    traffic::repeat_ids,
    traffic::transact,
    service_bus::defer,
    service_bus::schedule,
    service_bus::set_session_state,
    service_bus::change_rules,
    administration::manage_queues,
    administration::change_settings,
    administration::publish,
    administration::rewind,
    |it, go_on| topology::manage(it, go_on, &topology::TOPICS),
    |it, go_on| topology::manage(it, go_on, &topology::STREAMS),
    topology::bind,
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

/// Empties every place. It may be repeated after an error.
pub(super) fn empty_all(node: &Node, ledger: &Mutex<Ledger>) -> io::Result<()> {
    let mut worker = Worker::connect(node, ledger, Rng::with_seed(0))?;
    let (live, all) = (["/depth/ready", "/depth/locked"], ["/depth/ready", "/depth/locked", "/depth/dead"]);
    for (queue, counts) in [("inbox", &live[..]), ("expiring", &live), ("short", &all)] {
        wait_until("forwarding and expiry to end", || match worker.holds_any("queues", queue, counts) {
            Ok(true) => None,
            ended => Some(ended),
        })?;
    }
    assert!(worker.api("POST", "/queues/retried/redrive")?["resume"].is_null());
    service_bus::audit(&mut worker.another()?)?;
    topology::audit(&mut worker)?;
    for queue in administration::audit(&mut worker)?.iter().filter(|it| !FORWARDING.contains(&it.as_str())) {
        worker.empty("queues", queue)?;
    }
    SUBSCRIPTIONS.iter().try_for_each(|name| worker.empty("subscriptions", name))?;
    let others = [COMPACTED, TRIMMED, administration::REWOUND];
    GROUPS.iter().chain(&others).try_for_each(|name| worker.empty("groups", name))
}

/// The promises that were broken, once every place has been emptied.
pub(super) fn judge(ledger: Mutex<Ledger>) -> Vec<Breach> {
    let ledger = ledger.into_inner().expect("no worker has failed");
    // Retention promises no one message, but leaves some. `supersede` confirms its sends to that stream first.
    let is_emptied = ledger.confirmed_places().contains(COMPACTED) && !ledger.has_seen_any_in(TRIMMED);
    ledger.judge().into_iter().chain(is_emptied.then(|| Breach::Lost(Item::new(TRIMMED, 0)))).collect()
}

pub(super) fn audit(node: &Node, ledger: Mutex<Ledger>) -> Vec<Breach> {
    empty_all(node, &ledger).expect("empty every place");
    judge(ledger)
}

/// Each kind of work adds to one of these.
pub(super) fn places() -> Vec<&'static str> {
    let queues = ["orders", "orders/$DeadLetterQueue", "large", "delayed", "unique", "forwarded", "posted"];
    let others = ["sessions", "retried", "ranked", "dropped", EXPIRED, COMPACTED];
    let traffic = [&queues[..], &others, &SUBSCRIPTIONS, &GROUPS].concat();
    [&traffic[..], &service_bus::PLACES, &administration::PLACES, &topology::PLACES].concat()
}

/// The places to which no confirmed step has added yet. So a run cannot pass by doing nothing.
pub(super) fn work_not_done(ledger: &Mutex<Ledger>) -> Vec<&'static str> {
    let ledger = ledger.lock().expect("no worker has failed");
    let confirmed = ledger.confirmed_places();
    places().into_iter().filter(|place| !confirmed.contains(place)).collect()
}
