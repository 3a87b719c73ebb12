//! Power cuts at random moments, under every kind of operation. A seed fixes the faults, but not how threads interleave.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;

use amqp10_tests::{Disk, Fault, Loss, Moment, Node, call_api, lone_member, wait_until};
use fastrand::Rng;

use super::ledger::Breach;
use super::trial::{NAMES_OF_A_START, SIGKILL, Trial, moment_under_load};
use super::worker::Worker;
use super::workload::{self, CONFIG};
use super::{assert_store_is_sound, seeds};
use crate::health::{await_readiness, status_of};

const ROUNDS: usize = 6;

/// No moment is sure to find these. The first two last only for a few commits, the next two depend on whether the
/// node is a member, and documents are written anew from a file at each start.
const ELUSIVE_KINDS: [&str; 5] = ["Upload", "Grave", "Journal", "Bookmark", "Document"];

fn cut_power_in_rounds(trial: &mut Trial) {
    let mut records = BTreeMap::new();
    let mut check = |disk: &Disk| {
        for (kind, count) in assert_store_is_sound(disk) {
            *records.entry(kind).or_insert(0) += count;
        }
        let unseen =
            records.iter().filter(|(kind, count)| **count == 0 && !ELUSIVE_KINDS.contains(&kind.as_str()));
        unseen.map(|(kind, _)| format!("a record of the kind {kind}")).collect::<Vec<_>>()
    };
    for _ in 0..ROUNDS {
        // The first time, the data directory is being made.
        trial.stop_early();
        trial.cut_power_or_not();
        let moment = moment_under_load(&mut trial.random);
        trial.stop_under_load(moment);
        trial.cut_power_or_not();
        check(&trial.disk);
    }
    for tries_left in (0..ROUNDS).rev() {
        trial.stop_under_load(Moment { names: 8, calls: 100 });
        trial.cut_power(Loss::Torn);
        let (unseen, undone) = (check(&trial.disk), workload::work_not_done(&trial.ledger));
        if unseen.is_empty() && undone.is_empty() {
            break;
        }
        assert!(tries_left > 0, "no cut left {unseen:?}, or came after work for {undone:?}");
    }
}

#[test]
fn promises_hold_through_power_cuts_under_load_and_during_recovery() {
    for mut trial in seeds(3).map(Trial::new) {
        cut_power_in_rounds(&mut trial);
        assert_eq!(trial.audit(), []);
    }
}

/// In a cluster of one, no other member can make up for what this one loses.
#[test]
fn promises_hold_through_power_cuts_of_a_member() {
    for mut trial in seeds(1).map(Trial::new) {
        trial.config = Box::new(|| CONFIG.to_owned() + &lone_member());
        cut_power_in_rounds(&mut trial);
        assert_eq!(trial.audit(), []);
    }
}

#[test]
fn power_cut_as_the_data_directory_is_made_leaves_one_that_opens() {
    for mut random in seeds(1).map(Rng::with_seed) {
        for names in 0..NAMES_OF_A_START {
            let config = if random.bool() { String::new } else { lone_member };
            let mut disk = Disk::empty();
            disk.plan(Fault::Stop, Moment { names, calls: random.u32(..6) });
            if let Ok(mut node) = disk.start(&config()) {
                disk.plan(Fault::Stop, Moment::AT_ONCE);
                node.terminate();
                node.exit_status();
            }
            disk.mend();
            disk.cut_power(Loss::ALL[random.usize(..3)], &mut random);
            let node =
                disk.start(&config()).unwrap_or_else(|ended| panic!("after {names} names: {ended:#?}"));
            await_readiness(&node);
        }
    }
}

/// What the others forward is here pushed to a peer, which keeps its power, and pulled back.
#[test]
fn pushes_and_pulls_move_each_message_once_through_power_cuts() {
    for mut trial in seeds(1).map(Trial::new) {
        let peer = Node::with_config("queue = [{ name = 'transit', max_deliveries = 'unlimited' }]");
        let config = CONFIG.replace(r#"forward_to = "forwarded""#, r#"max_deliveries = "unlimited""#)
            + &format!("[[peer]]\nname = 'far'\nurl = '{}'\n", peer.url())
            + "push = [{ from = 'inbox', to = 'transit' }]\npull = [{ from = 'transit', to = 'forwarded' }]";
        trial.config = Box::new(move || config.clone());
        cut_power_in_rounds(&mut trial);

        let node = trial.disk.start(&(trial.config)()).expect("start");
        for (node, route) in [(&node, "/queues/inbox"), (&peer, "/queues/transit")] {
            let depth = || call_api(&node.http_address(), "GET", route).expect("ask")["depth"].take();
            wait_until("every message to move on", || (depth()["messages"] == 0).then_some(()));
        }
        assert!(trial.ledger.lock().expect("the ledger").has_seen_any_in("forwarded"), "nothing came back");
        assert_eq!(workload::audit(&node, trial.ledger), []);
    }
}

/// A lie may happen to cost one place nothing, so it is repeated.
#[test]
fn audit_reports_loss_and_returns_if_syncs_lie() {
    let (mut unharmed, mut has_return) = (workload::places(), false);
    for seed in 0..30 {
        let mut trial = Trial::new(seed);
        // A backlog that is really on disk, and so can return.
        trial.stop_under_load(Moment { names: 0, calls: 150 });
        trial.work(|disk| {
            disk.make_syncs_lie();
            disk.plan(Fault::Stop, Moment { names: 0, calls: 300 });
        });
        trial.cut_power(Loss::Whole);
        for breach in trial.audit() {
            has_return |= matches!(breach, Breach::Returned(_));
            if let Breach::Lost(item) | Breach::Returned(item) = breach {
                unharmed.retain(|place| *place != item.place);
            }
        }
        if has_return && unharmed.is_empty() {
            return;
        }
    }
    panic!("nothing returned, or no harm was seen in {unharmed:?}");
}

/// For each count of `names`, `work` plans a stop after that many, and has a fresh node work until it comes.
fn assert_promises_hold_through_aimed_cuts(
    seed: u64,
    names: [u32; 6],
    work: impl Fn(&mut Worker<'_>, &Disk, u32, &mut Rng),
) {
    let mut trial = Trial::new(seed);
    for (names, loss) in names.into_iter().zip([Loss::Torn, Loss::Whole, Loss::Zeros].repeat(2)) {
        let mut node = trial.disk.start(CONFIG).expect("start");
        let mut client = Worker::connect(&node, &trial.ledger, trial.random.fork()).expect("connect");
        work(&mut client, &trial.disk, names, &mut trial.random);
        drop(client);
        assert_eq!(node.exit_status().signal(), Some(SIGKILL));
        trial.disk.mend();
        trial.cut_power(loss);
        assert_store_is_sound(&trial.disk);
    }
    assert_eq!(trial.audit(), []);
}

/// The first names to change are the tables of a flush, which begins as the journal turns to its other file.
#[test]
fn promises_hold_through_power_cuts_while_the_journal_reuses_its_files() {
    assert_promises_hold_through_aimed_cuts(2, [1, 2, 3, 4, 5, 6], |client, disk, names, random| {
        client.empty("queues", "orders").expect("consume");
        let link = client.peer.sender("orders").expect("attach");
        disk.plan(Fault::Stop, Moment { names, calls: random.u32(..12) });
        (0..200).try_for_each(|_| client.send_new(link, "orders", 2, 200_000)).expect_err("the power is cut");
    });
}

/// Small sends change no name, so the first to change are those of the flushes that empty the journal.
#[test]
fn promises_hold_through_power_cuts_while_a_backlog_gives_its_space_back() {
    assert_promises_hold_through_aimed_cuts(4, [1, 2, 3, 4, 5, 7], |client, disk, names, random| {
        let [large, orders] = ["large", "orders"].map(|queue| client.peer.sender(queue).expect("attach"));
        client.send_new(large, "large", 10, 1_500_000).expect("send");
        client.empty("queues", "large").expect("consume");
        disk.plan(Fault::Stop, Moment { names, calls: random.u32(..40) });
        wait_until("the power to be cut", || client.send_new(orders, "orders", 1, 10).err());
    });
}

/// Cuts the power between the write of one message and its sync.
fn assert_torn_write_is_dropped_with_a_warning(loss: Loss) {
    let (mut trial, mut warnings) = (Trial::new(1), 0);
    for size in [100, 3000, 20_000, 200_000, 200_000] {
        let mut node = trial.disk.start(CONFIG).expect("start");
        warnings += node.log().matches("torn write").count();
        let mut producer = Worker::connect(&node, &trial.ledger, trial.random.fork()).expect("connect");
        let link = producer.peer.sender("orders").expect("attach");
        producer.send_new(link, "orders", 1, size).expect("send");
        trial.disk.plan(Fault::Stop, Moment { names: 0, calls: 1 });
        producer.send_new(link, "orders", 1, size).expect_err("the sync never ends");
        node.exit_status();
        trial.disk.mend();
        trial.cut_power(loss);
        assert_store_is_sound(&trial.disk);
    }
    assert!(warnings > 0, "no start warned of a torn write");
    assert_eq!(trial.audit(), []);
}

#[test]
fn log_that_ends_inside_a_write_gets_a_warning() {
    assert_torn_write_is_dropped_with_a_warning(Loss::Torn);
}

#[test]
fn log_that_grew_but_ends_in_zeros_gets_a_warning() {
    assert_torn_write_is_dropped_with_a_warning(Loss::Zeros);
}

/// The sync may be that of the log, a table, the manifest or the folder.
#[test]
fn failed_sync_at_any_moment_stops_the_node_and_loses_nothing() {
    for seed in seeds(1) {
        let mut trial = Trial::new(seed);
        for _ in 0..ROUNDS {
            let mut node = trial.disk.start(CONFIG).expect("start");
            let moment = moment_under_load(&mut trial.random);
            trial.disk.plan(Fault::FailSync, moment);
            workload::run(&node, &trial.ledger, &mut trial.random);
            assert_eq!(node.exit_status().code(), Some(1));
            let log = node.log();
            assert!(
                log.contains("Input/output error") && !log.contains("panicked"),
                "the cause is not named"
            );
            trial.disk.mend();
            trial.cut_power_or_not();
            assert_store_is_sound(&trial.disk);
        }
        assert_eq!(trial.audit(), []);
    }
}

/// With no `min_free_disk`, nothing holds producers back, so a write, a flush or a compaction finds the disk full.
#[test]
fn node_waits_on_a_disk_that_fills_to_the_last_byte_and_loses_nothing() {
    const WAITS: &str = "storing waits for room";
    const GOES_ON: &str = "storing goes on";
    for seed in seeds(1) {
        let mut trial = Trial::new(seed);
        for gets_room in [true, true, false].repeat(2) {
            let mut node = trial.disk.start(CONFIG).expect("start");
            let (moment, last_calls) = (moment_under_load(&mut trial.random), trial.random.u32(..100));
            let Trial { disk, ledger, random, .. } = &mut trial;
            disk.plan(Fault::Fill, moment);
            std::thread::scope(|scope| {
                scope.spawn(|| workload::run(&node, ledger, random));
                wait_until("the node to wait", || node.log().contains(WAITS).then_some(()));
                // A compaction may free some room meanwhile.
                wait_until("the probe to fail", || {
                    (status_of(&node, "/readyz") == "503" || node.log().contains(GOES_ON)).then_some(())
                });
                if gets_room {
                    disk.mend();
                    let mut producer = Worker::connect(&node, ledger, Rng::with_seed(0)).expect("connect");
                    let link = producer.peer.sender("orders").expect("attach");
                    producer.send_new(link, "orders", 1, 1000).expect("the node goes on by itself");
                    wait_until("it to say so", || node.log().contains(GOES_ON).then_some(()));
                    disk.plan(Fault::Stop, Moment { names: 0, calls: last_calls });
                } else {
                    node.terminate();
                }
            });
            let (status, log) = (node.exit_status(), node.log());
            let is_as_expected = match status.code() {
                None => gets_room,
                Some(0) => !gets_room && log.rfind(GOES_ON) > log.rfind(WAITS),
                Some(code) => !gets_room && code == 1,
            };
            assert!(is_as_expected, "{status}");
            assert!(log.contains("No space left on device") && !log.contains("panicked"), "{log}");
            trial.disk.mend();
            trial.cut_power_or_not();
            assert_store_is_sound(&trial.disk);
        }
        assert_eq!(trial.audit(), []);
    }
}
