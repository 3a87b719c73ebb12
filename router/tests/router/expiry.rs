//! Messages leave when their time runs out, wherever they are and whether or not anybody asks.

use std::time::Duration;

use amqp10_router::{QueueSettings, Verb};

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Rig, ids};

#[test]
fn messages_expire_anywhere_in_a_backlog() {
    for (dead_letter_expired, restart) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut rig = Rig::with_queue(QueueSettings { dead_letter_expired, ..QueueSettings::default() });
        let (mortal, lasting): (Vec<u64>, Vec<u64>) = (0..1000).partition(|id| id % 10 == 9);
        let ttl = |id| if id % 10 == 9 { 100 + id as u32 % 200 } else { 3_600_000 };
        rig.publish(QUEUE, (0..1000).map(|id| Letter::new(id).size(1000).ttl(ttl(id))));
        if restart {
            rig.restart();
        }
        rig.await_counts(QUEUE, |counts| counts.messages == 900);
        let counts = rig.counts(QUEUE);
        if dead_letter_expired {
            let dead = rig.consumer(DEAD_LETTERS).consume(100);
            assert!(dead.iter().all(|it| it.reason() == "expired" && it.header.ttl.is_none()));
            let mut dead = ids(&dead);
            dead.sort_unstable();
            assert_eq!((dead, counts.dead_lettered), (mortal, 100));
        } else {
            assert_eq!((counts.expired, rig.counts(DEAD_LETTERS).published), (100, 0));
        }
        assert_eq!(ids(&rig.consumer(QUEUE).consume(900)), lasting);
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn expired_message_is_not_delivered_before_its_alarm() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.publish(QUEUE, [Letter::new(0).expired(), Letter::new(1)].map(|it| it.confirmed(false)));
    assert_eq!(ids(&rig.consumer(QUEUE).drain()), [1]);
    assert_eq!(rig.counts(QUEUE).expired, 1);
}

#[test]
fn queue_ttl_caps_that_of_its_messages() {
    let rig =
        Rig::with_queue(QueueSettings { ttl: Some(Duration::from_millis(50)), ..QueueSettings::default() });
    rig.publish(QUEUE, [Letter::new(0), Letter::new(1).ttl(3_600_000)]);
    rig.await_counts(QUEUE, |counts| counts.expired == 2);
}

#[test]
fn held_message_expires_only_once_it_is_back() {
    for restart in [false, true] {
        let mut rig = Rig::with_queue(QueueSettings::default());
        let mut consumer = rig.consumer(QUEUE);
        // Unconfirmed, it is delivered with no wait for the disk. The second shows that the alarm has rung.
        rig.publish(QUEUE, [0, 1].map(|id| Letter::new(id).ttl(1000).confirmed(false)));
        let held = consumer.receive(1);
        rig.await_counts(QUEUE, |counts| counts.expired == 1);
        assert_eq!(rig.counts(QUEUE).locked, 1);
        if restart {
            rig.restart();
        } else {
            consumer.settle(&held, Verb::Release);
        }
        rig.await_counts(QUEUE, |counts| counts.expired == 2);
    }
}

#[test]
fn time_to_live_that_is_set_later_expires_the_backlog_unasked() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..500);
    rig.evict();
    let ttl = Some(std::time::Duration::from_millis(1));
    rig.declare(QUEUE, QueueSettings { ttl, ..QueueSettings::default() });
    rig.await_counts(QUEUE, |counts| counts.expired == 500);
}
