//! A failed message waits before it is tried again.

use std::time::Duration;

use amqp10_router::{QueueSettings, RetryDelay, Standing, Timestamp, Verb};

use crate::harness::{HOUR, Letter, QUEUE, Rig, after, ids, millis};

fn delayed(first: Duration, max: Duration) -> Rig {
    Rig::with_queue(QueueSettings {
        retry_delay: Some(RetryDelay::doubling(first, max)),
        ..QueueSettings::default()
    })
}

#[test]
fn delay_doubles_up_to_its_cap_and_survives_a_restart() {
    for group in [None, Some(0)] {
        let mut rig = delayed(millis(40), millis(160));
        rig.update(QUEUE, QueueSettings { max_deliveries: None, ..(*rig.describe(QUEUE).settings).clone() })
            .unwrap();
        rig.publish(QUEUE, [group.map_or(Letter::new(0), |group| Letter::new(0).group(group))]);
        let mut due = Timestamp::default();
        // With no cap, the last would be longer than a test's patience.
        for (failures, delay) in (0..12).map(|failures| (failures, (40 << failures).min(160))) {
            let mut consumer = rig.consumer(QUEUE);
            let held = consumer.receive(1);
            assert!(Timestamp::now() >= due, "early after {failures} failures");
            assert_eq!(held[0].header.delivery_count, failures);
            due = after(delay);
            consumer.settle(&held, Verb::Fail);
            drop(consumer);
            if failures == 2 {
                rig.restart();
            }
        }
    }
}

#[test]
fn waiting_backlog_holds_up_nothing_and_a_release_does_not_wait() {
    for restart in [false, true] {
        let mut rig = delayed(HOUR, HOUR);
        rig.fill(0..201);
        let mut consumer = rig.consumer(QUEUE);
        let held = consumer.receive(201);
        consumer.settle(&held[..200], Verb::Fail);
        consumer.settle(&held[200..], Verb::Release);
        drop(consumer);
        rig.forget(restart);
        assert_eq!((ids(&rig.consumer(QUEUE).drain()), rig.counts(QUEUE).delayed), (vec![200], 200));
        assert_eq!(rig.standings(QUEUE)[0], (1, Standing::Retrying));
    }
}

#[test]
fn group_waits_behind_its_failed_message_while_others_go_on() {
    for (restart, delay) in [(false, HOUR), (true, HOUR), (false, millis(200)), (true, millis(200))] {
        let mut rig = delayed(delay, delay);
        rig.publish(QUEUE, (0..400).map(|id| Letter::new(id).size(1000).group(id % 2)));
        let mut consumer = rig.consumer(QUEUE);
        let (first, due) = (consumer.receive(1), Timestamp::now() + delay);
        consumer.settle(&first, Verb::Fail);
        drop(consumer);
        rig.forget(restart);
        let mut consumer = rig.consumer(QUEUE);
        let got = ids(&consumer.consume(if delay == HOUR { 200 } else { 400 }));
        let (even, odd): (Vec<u64>, Vec<u64>) = got.iter().partition(|id| *id % 2 == 0);
        assert_eq!(odd, Vec::from_iter((1..400).step_by(2)));
        assert!(even.is_sorted() && (even.is_empty() || Timestamp::now() >= due));
        assert!(consumer.drain().is_empty());
    }
}

#[test]
fn grouped_message_waits_for_a_consumer_that_groups_do_not_bind_too() {
    let rig = delayed(millis(200), HOUR);
    rig.publish(QUEUE, [Letter::new(0).group(0)]);
    let mut consumer = rig.consumer(QUEUE);
    let (held, due) = (consumer.receive(1), after(200));
    consumer.settle(&held, Verb::Fail);
    drop(consumer);
    assert_eq!(ids(&rig.lessee(QUEUE).consume(1)), [0]);
    assert!(Timestamp::now() >= due);
}

#[test]
fn message_expires_while_it_waits() {
    for letter in [Letter::new(0), Letter::new(0).group(0)] {
        let rig = delayed(HOUR, HOUR);
        let mut consumer = rig.consumer(QUEUE);
        rig.publish(QUEUE, [letter.ttl(1000)]);
        let held = consumer.receive(1);
        consumer.settle(&held, Verb::Fail);
        rig.await_counts(QUEUE, |counts| counts.expired == 1);
        rig.publish(QUEUE, [letter]);
        assert_eq!(consumer.consume(1).len(), 1, "the group no longer has anything to wait for");
    }
}
