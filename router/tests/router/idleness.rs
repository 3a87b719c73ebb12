//! Entities that are deleted when nobody uses them.

use amqp10_router::{IdleLimit, QueueSettings};

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Rig, TOPIC, after, millis};

fn idle(after: u64, counts_sends: bool) -> QueueSettings {
    QueueSettings {
        idle_limit: Some(IdleLimit { after: millis(after), counts_sends }),
        ..QueueSettings::default()
    }
}

/// Waits for the deletion of an unused queue, whose limit is longer than that of the ones under test.
fn outlast(rig: &Rig, limit: u64, meanwhile: impl FnMut()) {
    rig.declare("unused", idle(limit + 100, true));
    rig.await_deletion("unused", meanwhile);
}

#[test]
fn idle_queue_goes_with_its_backlog_even_after_a_restart() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..300);
    rig.declare(QUEUE, idle(200, false));
    rig.restart();
    rig.await_deletion(QUEUE, || {});
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn consumer_keeps_its_queue_and_every_entity_above_it() {
    let subscription = format!("{TOPIC}/Subscriptions/all");
    let its_dead_letters = format!("{subscription}/$DeadLetterQueue");
    for (entity, source) in
        [(QUEUE, QUEUE), (QUEUE, DEAD_LETTERS), (TOPIC, &subscription), (TOPIC, &its_dead_letters)]
    {
        let rig = Rig::with_queue(QueueSettings::default());
        rig.declare_subscription("all", "", QueueSettings::default());
        let consumer = rig.consumer(source);
        rig.update(entity, idle(20, true)).unwrap();
        outlast(&rig, 20, || {});
        assert!(rig.exists(entity), "a consumer of '{source}' did not keep it");
        drop(consumer);
        rig.await_deletion(entity, || {});
    }
}

#[test]
fn peeks_keep_a_queue_and_sends_do_if_they_count() {
    let rig = Rig::new();
    for (name, counts_sends) in [("peeked", false), ("counted", true), ("ignored", false)] {
        rig.declare(name, idle(1500, counts_sends));
    }
    let ignored = rig.attach("ignored").unwrap();
    outlast(&rig, 1500, || {
        rig.peek_all("peeked");
        rig.offer("counted", [Letter::new(0)]);
        let _ = rig.offer_on(&ignored, Letter::new(0));
    });
    assert_eq!(["peeked", "counted", "ignored"].map(|name| rig.exists(name)), [true, true, false]);
}

#[test]
fn scheduled_message_is_a_send_that_is_still_to_come() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.publish(QUEUE, [Letter::new(0).scheduled(after(3_600_000))]);
    rig.declare(QUEUE, idle(20, true));
    outlast(&rig, 20, || {});
    assert_eq!(rig.counts(QUEUE).delayed, 1);
}
