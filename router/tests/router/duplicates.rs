//! A message whose id an entity has seen is accepted, and not stored.

use std::time::Duration;

use amqp10_router::{QueueSettings, Timestamp};

use crate::harness::{HOUR, Letter, QUEUE, Rig, TOPIC, after, await_time, ids, millis};

fn within(window: Duration) -> QueueSettings {
    QueueSettings { dedupe_window: Some(window), ..QueueSettings::default() }
}

/// The last three digits are the message id.
fn letter(id: u64) -> Letter {
    Letter::new(id).size(1000).message_id(id % 1000)
}

#[test]
fn repeat_is_dropped_in_one_publication_after_consumption_and_after_a_restart() {
    let mut rig = Rig::with_queue(within(HOUR));
    rig.publish(QUEUE, (0..300).chain(1000..1300).map(letter));
    assert_eq!(ids(&rig.consumer(QUEUE).consume(300)), Vec::from_iter(0..300));
    rig.publish(QUEUE, [letter(2000).size(1 << 20)]);
    rig.restart();
    assert_eq!(rig.publish_numbered(QUEUE, [3299, 300, 3000, 301].map(letter)), Ok(vec![0, 301, 0, 302]));
    rig.publish(QUEUE, [Letter::new(7); 2]);
    assert_eq!(ids(&rig.consumer(QUEUE).consume(4)), [300, 301, 7, 7]);
    assert_eq!(rig.leftovers(), ['d'].into());
    rig.remove(QUEUE).unwrap();
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn id_is_forgotten_after_its_window_and_old_ones_leave_the_disk() {
    let mut rig = Rig::with_queue(within(millis(30)));
    let mut sizes = Vec::new();
    for round in 1..=4 {
        rig.publish(QUEUE, (0..100).map(letter));
        await_time(after(30));
        assert_eq!(rig.counts(QUEUE).messages, round * 100);
        sizes.push(rig.stored()[&'d']);
    }
    assert_eq!(sizes, [1, 2, 2, 2].map(|generations| generations * sizes[0]));
}

#[test]
fn id_of_the_older_generation_still_counts() {
    let mut rig = Rig::with_queue(within(millis(1)));
    for id in 0..2 {
        rig.publish(QUEUE, [letter(id)]);
        await_time(Timestamp::now());
    }
    rig.declare(QUEUE, within(HOUR));
    rig.restart();
    rig.publish(QUEUE, [1000, 1001].map(letter));
    assert_eq!(rig.counts(QUEUE).messages, 2);
}

#[test]
fn message_that_was_refused_or_rolled_back_may_be_sent_again() {
    let rig = Rig::with_queue(QueueSettings { max_length: Some(1), ..within(HOUR) });
    let refused = rig.offer(QUEUE, [0, 1, 1001, 1000].map(letter)).refused;
    assert_eq!(Vec::from_iter(refused.iter().map(|(position, _)| *position)), [1, 2]);
    rig.consumer(QUEUE).consume(1);
    let [mut undone, mut overtaken] = [(); 2].map(|()| rig.begin());
    undone.send(&rig, QUEUE, [letter(2001)]).unwrap();
    overtaken.send(&rig, QUEUE, [letter(3001)]).unwrap();
    undone.roll_back(&rig);
    rig.publish(QUEUE, [letter(4001)]);
    overtaken.commit(&rig).unwrap();
    assert_eq!(ids(&rig.consumer(QUEUE).drain()), [4001]);
}

#[test]
fn topic_drops_a_repeat_for_all_and_a_subscription_for_itself() {
    let rig = Rig::new();
    let paths = [("strict", within(HOUR)), ("lax", QueueSettings::default())]
        .map(|(name, settings)| rig.declare_subscription(name, "", settings));
    rig.publish(TOPIC, [0, 1000].map(letter));
    rig.update(TOPIC, within(HOUR)).unwrap();
    rig.publish(TOPIC, [1, 1001, 2000].map(letter));
    assert_eq!(paths.map(|path| ids(&rig.consumer(&path).drain())), [vec![0, 1], vec![0, 1000, 1, 2000]]);
}

#[test]
fn racing_publishers_store_each_id_once() {
    // More than memory keeps.
    const IDS: u64 = 36_000;
    let rig = Rig::with_queue(within(HOUR));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                for first in (0..IDS).step_by(1000) {
                    rig.publish(QUEUE, (first..first + 1000).map(|id| Letter::new(id).message_id(id)));
                }
            });
        }
    });
    rig.publish(QUEUE, (0..IDS).step_by(100).map(|id| Letter::new(id).message_id(id)));
    assert_eq!(rig.counts(QUEUE).messages, IDS);
}
