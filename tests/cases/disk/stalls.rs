//! The disk fills while RocksDB has stopped a write to wait for a flush.

use std::sync::Mutex;
use std::{fs, io, thread};

use amqp10_codec::{DeliveryState, Discharge};
use amqp10_tests::{Disk, Node, lone_member, wait_until};

use super::full::{assert_kept_all, connect};
use super::ledger::Ledger;
use super::worker::{items, message};

const CONFIG: &str = "memory_limit = '64MiB'\nmin_free_disk = 0\n";
const NO_ROOM: &str = "No space left on device";

/// The first has the journal begin a flush. The next two fill another memtable, and the last finds no third.
fn send_transactions(node: &Node, ledger: &Mutex<Ledger>) -> io::Result<()> {
    let mut worker = connect(node, ledger);
    let (coordinator, link) = (worker.peer.coordinator()?, worker.peer.sender("orders")?);
    for count in [120, 60, 120, 120] {
        let txn_id = worker.declare(coordinator)?;
        let within = DeliveryState::Transactional { txn_id: txn_id.clone(), outcome: None };
        let mut adds = Vec::new();
        for _ in 0..count {
            let id = worker.ledger().new_id();
            worker.peer.send(link, &message(id, 60_000).to_vec(), Some(&within))?;
            adds.extend(items(&["orders"], id));
        }
        let step = worker.ledger().ask(adds, Vec::new());
        worker.discharge(coordinator, Discharge { txn_id, fail: false }, step)?;
    }
    Ok(())
}

/// The disk must be holding its tables.
fn fill_once_stalled(disk: &Disk, database: &str) {
    let diary = disk.data_dir().join(database).join("LOG");
    wait_until("a stall", || fs::read_to_string(&diary).ok().filter(|it| it.contains("Stopping writes")));
    disk.limit_to(0);
    disk.hold_tables(false);
}

#[test]
fn stalled_node_waits_for_room_and_goes_on() {
    let (disk, ledger) = (Disk::empty(), Mutex::default());
    let node = disk.start(CONFIG).expect("start");
    disk.hold_tables(true);
    thread::scope(|scope| {
        let producer = scope.spawn(|| send_transactions(&node, &ledger));
        fill_once_stalled(&disk, "db");
        wait_until("the node to wait", || node.log().contains("storing waits for room").then_some(()));
        disk.mend();
        producer.join().expect("the producer").expect("it goes on");
    });
    assert_kept_all(&disk, node, ledger, &["orders"]);
}

#[test]
fn stalled_member_exits_and_keeps_all() {
    let (disk, ledger) = (Disk::empty(), Mutex::default());
    let start = || disk.start(&(CONFIG.to_owned() + &lone_member())).expect("start");
    let mut node = start();
    drop(connect(&node, &ledger));
    disk.hold_tables(true);
    thread::scope(|scope| {
        scope.spawn(|| send_transactions(&node, &ledger).expect_err("the member ends"));
        fill_once_stalled(&disk, "raft");
    });
    assert_eq!(node.exit_status().code(), Some(1));
    assert!(node.log().contains(NO_ROOM));
    disk.mend();
    assert_kept_all(&disk, start(), ledger, &["orders"]);
}

/// A journal that was written with more memory fills several memtables.
#[test]
fn stalled_start_fails_and_keeps_all() {
    let (disk, ledger) = (Disk::empty(), Mutex::default());
    let node = disk.start("memory_limit = '1GiB'").expect("start");
    send_transactions(&node, &ledger).expect("send");
    drop(node);
    disk.hold_tables(true);
    thread::scope(|scope| {
        scope.spawn(|| fill_once_stalled(&disk, "db"));
        let Err(refusal) = disk.start(CONFIG) else { panic!("it started on a full disk") };
        assert!(refusal.status.code() == Some(1) && refusal.stderr.contains(NO_ROOM), "{refusal:#?}");
    });
    disk.mend();
    assert_kept_all(&disk, disk.start(CONFIG).expect("start"), ledger, &["orders"]);
}
