//! Power cuts while a backup is made, and while one is restored.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use amqp10_tests::{Disk, Fault, Loss, Moment, Node, amqp10, call_api, check_store, run};
use fastrand::Rng;

use super::assert_store_is_sound;
use super::trial::{SIGKILL, Trial};
use super::worker::Worker;
use super::workload::CONFIG;

const ORDERS_AT_ONCE: u64 = 20;

fn send_orders(node: &Node, trial: &mut Trial) {
    let mut client = Worker::connect(node, &trial.ledger, trial.random.fork()).expect("connect");
    let link = client.peer.sender("orders").expect("attach");
    client.send_new(link, "orders", ORDERS_AT_ONCE as usize, 5000).expect("send");
}

fn orders_in(node: &Node) -> u64 {
    let orders = call_api(&node.http_address(), "GET", "/queues/orders").expect("ask");
    orders["depth"]["ready"].as_u64().expect("a count")
}

fn back_up(node: &Node, file: &Path) -> bool {
    node.command(&["store", "backup", &file.to_string_lossy()], "").status.success()
}

fn restore(backup: &Path, data_dir: &Path) -> Command {
    let mut command = amqp10();
    command.args(["store", "restore", "--data-dir"]).args([data_dir, backup]);
    command
}

fn orders_restored_from(backup: &Path) -> u64 {
    let folder = tempfile::tempdir().expect("a folder");
    let restored = run(&mut restore(backup, folder.path()), "");
    assert!(restored.status.success(), "{restored:#?}");
    orders_in(&Node::on(folder.path(), CONFIG, &[]).expect("start"))
}

#[test]
fn promises_hold_through_power_cuts_during_a_backup() {
    let (mut trial, folder) = (Trial::new(3), tempfile::tempdir().expect("a folder"));
    let (mut sent, mut restores) = (0, 0);
    // One backup changes about 70 names.
    for names in (1..130).step_by(5) {
        let mut node = trial.disk.start(CONFIG).expect("start");
        send_orders(&node, &mut trial);
        sent += ORDERS_AT_ONCE;
        trial.disk.plan(Fault::Stop, Moment { names, calls: trial.random.u32(..4) });
        let file = folder.path().join(format!("{names}.tar"));
        let saved = (0..10).position(|_| !back_up(&node, &file)).expect("the power is cut");
        assert_eq!(node.exit_status().signal(), Some(SIGKILL));
        // The backup that was cut short leaves no file, and spoils no earlier one.
        assert_eq!(file.exists(), saved > 0);
        if saved > 0 {
            assert_eq!(orders_restored_from(&file), sent);
            restores += 1;
        }
        trial.disk.mend();
        trial.cut_power_or_not();
        assert_store_is_sound(&trial.disk);
    }
    assert!(restores > 0, "every backup was cut short");
    assert_eq!(trial.audit(), []);
}

/// The power goes at each call in turn, and last just after the command has succeeded.
#[test]
fn power_cut_during_a_restore_leaves_all_of_it_or_room_for_another() {
    let (mut trial, folder) = (Trial::new(5), tempfile::tempdir().expect("a folder"));
    let (node, file) = (trial.disk.start(CONFIG).expect("start"), folder.path().join("backup.tar"));
    send_orders(&node, &mut trial);
    assert!(back_up(&node, &file));

    let (mut disk, mut random, mut refusals) = (Disk::empty(), Rng::with_seed(5), 0);
    for calls in 0..500 {
        disk.plan(Fault::Stop, Moment { names: 0, calls });
        let status = disk.run(&mut restore(&file, &disk.data_dir())).status;
        assert!(status.success() || status.signal() == Some(SIGKILL), "{status}");
        disk.mend();
        disk.cut_power(Loss::ALL[random.usize(..3)], &mut random);
        let check = check_store(&disk.data_dir());
        if check.status.success() {
            assert_eq!(orders_in(&disk.start(CONFIG).expect("start")), ORDERS_AT_ONCE);
            if status.success() {
                return assert!(refusals > 0, "no cut fell inside the restore");
            }
            disk = Disk::empty();
            continue;
        }
        assert!(!status.success(), "a finished restore was lost: {check:#?}");
        if check.stderr.contains("did not finish") {
            let refusal = disk.start(CONFIG).err().expect("no node starts on a part");
            assert!(refusal.stderr.contains("did not finish"), "{refusal:#?}");
            refusals += 1;
        }
    }
    panic!("no restore came to its end");
}
