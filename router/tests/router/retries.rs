//! Delivery counts, the delivery limit and dead letters.

use amqp10_router::{Death, DeathReason, Departure, QueueSettings, Verb, dead_letter};

use crate::harness::{DEAD_LETTERS, QUEUE, Rig, ids, want};

fn limited_to(deliveries: u32) -> QueueSettings {
    QueueSettings { max_deliveries: Some(deliveries), ..QueueSettings::default() }
}

#[test]
fn message_is_dead_lettered_at_its_delivery_limit_across_restarts() {
    let mut rig = Rig::with_queue(limited_to(3));
    rig.fill(0..1);
    for count in 0..3 {
        let mut consumer = rig.consumer(QUEUE);
        for verb in [Verb::Release, Verb::Fail] {
            let received = consumer.receive(1);
            assert_eq!(received[0].header.delivery_count, count);
            consumer.settle(&received, verb);
        }
        drop(consumer);
        rig.restart();
    }
    let dead = rig.consumer(DEAD_LETTERS).consume(1).remove(0);
    assert_eq!((dead.reason(), dead.header.delivery_count), ("delivery-limit", 3));
    assert_eq!(dead.annotation(dead_letter::SOURCE), Some(QUEUE));
    assert_eq!(rig.counts(QUEUE).messages, 0);
}

#[test]
fn queue_without_dead_letters_counts_what_it_discards() {
    let rig = Rig::with_queue(QueueSettings { dead_letter: false, ..limited_to(1) });
    rig.fill(0..1);
    let mut consumer = rig.consumer(QUEUE);
    let received = consumer.receive(1);
    consumer.settle(&received, Verb::Fail);
    assert_eq!((rig.counts(QUEUE).discarded, rig.counts(DEAD_LETTERS).published), (1, 0));
}

#[test]
fn rejection_of_an_evicted_message_is_carried_out_even_after_a_restart() {
    for restart in [false, true] {
        let mut rig = Rig::with_queue(QueueSettings::default());
        rig.fill(0..2);
        let mut consumer = rig.consumer(QUEUE);
        let received = consumer.receive(1);
        rig.evict();
        consumer.settle(&received, Verb::DeadLetter(Death::new(DeathReason::Rejected, "no such account")));
        if restart {
            rig.restart();
        }
        let dead = rig.consumer(DEAD_LETTERS).consume(1).remove(0);
        assert_eq!((dead.id, dead.annotation(dead_letter::DESCRIPTION)), (0, Some("no such account")));
        assert_eq!(ids(&rig.consumer(QUEUE).drain()), [1]);
    }
}

#[test]
fn crash_raises_the_count_of_held_messages_but_never_dead_letters_them() {
    let mut rig = Rig::with_queue(limited_to(1));
    rig.fill(0..1);
    for count in [0, 1, 1] {
        let mut consumer = rig.consumer(QUEUE);
        assert_eq!(consumer.receive(1)[0].header.delivery_count, count);
        rig.restart();
    }
}

/// Ten messages, all of which have been lost with two connections.
fn twice_lost() -> Rig {
    let rig = Rig::with_queue(limited_to(4));
    rig.fill(0..10);
    for _ in 0..2 {
        let mut consumer = rig.consumer(QUEUE);
        consumer.receive(10);
        consumer.leave(Departure::Lost);
    }
    rig
}

#[test]
fn poison_message_does_not_take_its_prefetch_to_the_dead_letters() {
    let (rig, poison) = (twice_lost(), 5);
    let mut consumer = rig.consumer(QUEUE);
    while rig.counts(QUEUE).messages > 0 {
        let (received, _) = consumer.take(want(10));
        assert!(received.len() <= 1, "{:?} came together", ids(&received));
        if ids(&received) == [poison] {
            consumer.leave(Departure::Lost);
            consumer = rig.consumer(QUEUE);
        } else {
            consumer.settle(&received, Verb::Complete);
        }
    }
    assert_eq!(ids(&rig.consumer(DEAD_LETTERS).receive(1)), [poison]);
    assert_eq!(rig.counts(QUEUE).consumed, 9);
}

#[test]
fn trial_stalls_neither_a_drain_nor_a_consumer_that_settles_in_batches() {
    let rig = twice_lost();
    assert_eq!(ids(&rig.consumer(QUEUE).drain()), Vec::from_iter(0..10));
    assert_eq!(ids(&rig.consumer(QUEUE).receive(10)), Vec::from_iter(0..10));
}
