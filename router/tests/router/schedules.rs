//! Messages that an entity holds for a time, and then treats as just sent.

use amqp10_router::{QueueSettings, Refusal, Standing, Timestamp, Verb};

use crate::harness::{HOUR, Letter, QUEUE, Rig, TOPIC, after, ids, millis, sequences};

#[test]
fn scheduled_backlog_joins_the_tail_with_new_numbers_and_a_fresh_time_to_live() {
    for restart in [false, true] {
        let mut rig = Rig::with_queue(QueueSettings::default());
        let due = after(300);
        let size = |id| if id == 7 { 1 << 20 } else { 1000 };
        // One that arrived after its time, on a slow machine, would not be scheduled at all.
        let letters = (0..300).map(|id| Letter::new(id).size(size(id)).aged(HOUR).scheduled(due).ttl(60_000));
        rig.publish(QUEUE, letters.chain([Letter::new(300)]));
        rig.forget(restart);
        let got = rig.consumer(QUEUE).consume(301);
        assert!(Timestamp::now() >= due);
        assert_eq!(ids(&got), Vec::from_iter([300].into_iter().chain(0..300)));
        assert_eq!(sequences(&got), Vec::from_iter(301..602));
        assert!(got.iter().all(|it| it.header.delivery_count == 0));
        assert_eq!(rig.counts(QUEUE).published, 301);
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn queues_time_to_live_starts_when_the_message_is_due() {
    let rig = Rig::with_queue(QueueSettings { ttl: Some(millis(20)), ..QueueSettings::default() });
    let due = after(200);
    rig.publish(QUEUE, [Letter::new(0).scheduled(due)]);
    rig.await_counts(QUEUE, |counts| counts.expired == 1);
    assert!(Timestamp::now() >= due);
}

#[test]
fn scheduled_message_is_cancelled_by_its_number_in_a_queue_or_a_topic() {
    for (path, restart) in [(QUEUE, false), (QUEUE, true), (TOPIC, true)] {
        let mut rig = Rig::with_queue(QueueSettings::default());
        rig.declare_subscription("all", "", QueueSettings::default());
        let letters = (0..200).map(|id| Letter::new(id).size(1000).scheduled(Timestamp::now() + HOUR));
        let numbers = rig.publish_numbered(path, letters).unwrap();
        rig.forget(restart);
        let locked = rig.lock_aside(path, &numbers, Standing::Scheduled).unwrap();
        assert_eq!(ids(&locked), Vec::from_iter(0..200));
        rig.settle(path, &locked, Verb::Purge).unwrap();
        assert!(matches!(
            rig.lock_aside(path, &numbers, Standing::Scheduled),
            Err(Refusal::NoMessage { .. })
        ));
        assert_eq!(rig.counts(path).purged, 200);
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn message_whose_cancellation_is_undone_still_comes() {
    let rig = Rig::with_queue(QueueSettings::default());
    let due = after(1000);
    let numbers = rig.publish_numbered(QUEUE, [0, 1].map(|id| Letter::new(id).scheduled(due))).unwrap();
    let locked = rig.lock_aside(QUEUE, &numbers[..1], Standing::Scheduled).unwrap();
    let mut consumer = rig.consumer(QUEUE);
    assert_eq!(ids(&consumer.consume(1)), [1]);
    rig.settle(QUEUE, &locked, Verb::Restore).unwrap();
    assert_eq!(ids(&consumer.consume(1)), [0]);
}

#[test]
fn topic_routes_a_scheduled_message_when_it_is_due_and_checks_its_id_only_once() {
    let mut rig = Rig::new();
    let early = rig.declare_subscription("early", "", QueueSettings::default());
    rig.update(TOPIC, QueueSettings { dedupe_window: Some(HOUR), ..QueueSettings::default() }).unwrap();
    let due = after(1000);
    let letter = |id| Letter::new(id).size(1000).colour(id % 2).message_id(id % 200).scheduled(due);
    rig.publish(TOPIC, (0..210).map(letter));
    let late = rig.declare_subscription("late", "colour = 1", QueueSettings::default());
    rig.restart();
    assert_eq!(ids(&rig.consumer(&late).consume(100)), Vec::from_iter((1..200).step_by(2)));
    assert!(Timestamp::now() >= due);
    assert_eq!(ids(&rig.consumer(&early).consume(200)), Vec::from_iter(0..200));
    assert_eq!(rig.leftovers(), ['d'].into());
}
