//! A small disk: producers are held before it fills, consumers go on, and room lets producers go on too.

use std::io::ErrorKind;
use std::sync::Mutex;
use std::time::Duration;

use amqp10_codec::DeliveryState;
use amqp10_tests::{Disk, Fault, Moment, Node, call_api, wait_until};
use fastrand::Rng;

use super::assert_store_is_sound;
use super::ledger::Ledger;
use super::worker::Worker;

const MIB: i64 = 1 << 20;
const CAPACITY: i64 = 256 * MIB;
const CONFIG: &str = "memory_limit = '64MiB'\nmin_free_disk = '48MiB'";
/// How long to watch for something that must not happen.
const QUIET: Duration = Duration::from_secs(1);

fn is_low(node: &Node) -> bool {
    call_api(&node.http_address(), "GET", "/overview").expect("the overview")["disk_is_low"] == true
}

fn wait_until_low_is(node: &Node, low: bool) {
    wait_until(if low { "the disk to be low" } else { "the disk to have room" }, || {
        (is_low(node) == low).then_some(())
    });
}

pub(super) fn connect<'a>(node: &'a Node, ledger: &'a Mutex<Ledger>) -> Worker<'a> {
    Worker::connect(node, ledger, Rng::with_seed(0)).expect("connect")
}

/// Sends a megabyte at a time to each queue in turn, until the node takes no more.
fn fill(node: &Node, ledger: &Mutex<Ledger>, queues: &[&str], size: usize) {
    for _ in 0..20 {
        let mut producer = connect(node, ledger);
        let links: Vec<_> =
            queues.iter().map(|queue| (producer.peer.sender(queue).expect("attach"), queue)).collect();
        producer.peer.set_patience(QUIET).expect("set a time-out");
        let mut turns = links.iter().cycle().take((CAPACITY / MIB) as usize);
        let held =
            turns.try_for_each(|(link, queue)| producer.send_new(*link, queue, MIB as usize / size, size));
        let cause = held.expect_err("the producer was never held");
        assert_eq!(cause.kind(), ErrorKind::WouldBlock, "{cause}");
        // Otherwise the node was only slow.
        if is_low(node) {
            return;
        }
    }
    panic!("the disk never became low");
}

pub(super) fn assert_kept_all(disk: &Disk, mut node: Node, ledger: Mutex<Ledger>, queues: &[&str]) {
    let mut consumer = connect(&node, &ledger);
    queues.iter().for_each(|queue| consumer.empty("queues", queue).expect("empty a queue"));
    drop(consumer);
    node.terminate();
    assert!(node.exit_status().success());
    assert_store_is_sound(disk);
    assert_eq!(ledger.into_inner().expect("the ledger").judge(), []);
}

fn assert_consumers_make_room(size: usize, restart: bool) {
    const QUEUES: [&str; 2] = ["first", "second"];
    let (disk, ledger) = (Disk::empty(), Mutex::default());
    disk.limit_to(CAPACITY);
    let mut node = disk.start(CONFIG).expect("start");
    fill(&node, &ledger, &QUEUES, size);
    QUEUES.iter().for_each(|queue| connect(&node, &ledger).empty("queues", queue).expect("consumers go on"));
    if restart {
        node.crash_and_restart();
    }

    let mut producer = connect(&node, &ledger);
    let link = producer.peer.sender(QUEUES[0]).expect("attach");
    producer.send_new(link, QUEUES[0], 1, size).expect("producers go on");
    assert_eq!(disk.refusals(), 0, "the disk became full");
    drop(producer);
    assert_kept_all(&disk, node, ledger, &QUEUES);
}

#[test]
fn producer_that_runs_out_of_credit_is_held_until_consumers_make_room() {
    assert_consumers_make_room(32 << 10, false);
}

#[test]
fn producer_with_credit_for_more_than_the_disk_is_held_until_consumers_make_room() {
    assert_consumers_make_room(1 << 20, false);
}

#[test]
fn room_that_consumers_made_is_found_after_a_restart() {
    assert_consumers_make_room(1 << 20, true);
}

#[test]
fn message_that_is_too_large_for_the_disk_is_rejected_and_holds_nobody() {
    let (disk, ledger) = (Disk::empty(), Mutex::default());
    disk.limit_to(160 * MIB);
    let node = disk.start(CONFIG).expect("start");
    let sent = node.command(&["send", "huge"], &"x".repeat(100 * MIB as usize));
    assert!(sent.stderr.contains("the disk has no room for the rest of this message"), "{}", sent.stderr);

    let mut producer = connect(&node, &ledger);
    let link = producer.peer.sender("orders").expect("attach");
    producer.send_new(link, "orders", 1, 1000).expect("producers go on");
    drop(producer);
    assert_kept_all(&disk, node, ledger, &["orders"]);
}

#[test]
fn space_of_a_drained_backlog_comes_back_after_a_restart() {
    let (disk, ledger) = (Disk::empty(), Mutex::default());
    let mut node = disk.start(CONFIG).expect("start");
    let mut client = connect(&node, &ledger);
    let link = client.peer.sender("orders").expect("attach");
    (0..24).for_each(|_| client.send_new(link, "orders", 32, 32 << 10).expect("send"));
    client.empty("queues", "orders").expect("drain");
    drop(client);
    node.crash_and_restart();
    wait_until("the space to come back", || {
        let files = std::fs::read_dir(node.data_dir().join("db")).expect("the database").flatten();
        let size: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        (size < 4 * MIB as u64).then_some(())
    });
    assert_kept_all(&disk, node, ledger, &["orders"]);
}

#[test]
fn producer_waits_while_something_else_takes_the_room_and_then_goes_on() {
    let (disk, ledger) = (Disk::empty(), Mutex::default());
    let node = disk.start(CONFIG).expect("start");
    let mut client = connect(&node, &ledger);
    let link = client.peer.sender("orders").expect("attach");
    client.send_new(link, "orders", 100, 1000).expect("send");

    disk.limit_to(16 * MIB);
    wait_until_low_is(&node, true);
    std::thread::scope(|scope| {
        let producer = scope.spawn(|| {
            let mut producer = connect(&node, &ledger);
            let link = producer.peer.sender("orders")?;
            producer.send_new(link, "orders", 1, 1000)
        });
        let mut consumer = connect(&node, &ledger);
        let link = consumer.peer.receiver("orders").expect("attach");
        consumer.consume(link, "orders", |_| DeliveryState::Accepted).expect("consumers go on");
        std::thread::sleep(QUIET);
        assert!(!producer.is_finished(), "the producer was not held");
        disk.limit_to(CAPACITY);
        producer.join().expect("the producer").expect("it goes on, on the same link");
    });
    wait_until_low_is(&node, false);
    drop(client);
    assert_kept_all(&disk, node, ledger, &["orders"]);
}

#[test]
fn node_does_not_start_on_a_full_disk_and_keeps_all_for_when_there_is_room() {
    let (disk, ledger) = (Disk::empty(), Mutex::default());
    let node = disk.start(CONFIG).expect("start");
    let mut client = connect(&node, &ledger);
    let link = client.peer.sender("orders").expect("attach");
    client.send_new(link, "orders", 100, 10_000).expect("send");
    drop(client);
    drop(node);

    for names in 0..4 {
        disk.mend();
        disk.plan(Fault::Fill, Moment { names, calls: 0 });
        let Err(refusal) = disk.start(CONFIG) else { panic!("it started on a full disk") };
        assert_eq!(refusal.status.code(), Some(1));
        assert!(refusal.stderr.contains("No space left on device"), "{}", refusal.stderr);
    }
    disk.mend();
    assert_kept_all(&disk, disk.start(CONFIG).expect("start"), ledger, &["orders"]);
}

#[test]
fn start_that_fills_the_disk_with_its_entities_fails_and_does_not_wait() {
    let disk = Disk::empty();
    disk.limit_to(MIB / 2);
    let queues: String = (0..3000).map(|at| format!("[[queue]]\nname = 'q{at}'\n")).collect();
    let Err(refusal) = disk.start(&queues) else { panic!("it started") };
    assert!(refusal.stderr.contains("journal-b.log: No space left on device"), "{}", refusal.stderr);
}
