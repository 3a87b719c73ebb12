//! Length limits, by count and by size, with each kind of overflow.

use amqp10_router::{Death, DeathReason, Overflow, QueueSettings, Refusal, Verb};

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Rig, ids};

/// Both ways to leave room for this many of the messages that `Rig::fill` publishes.
fn room_for(messages: u64, overflow: Overflow) -> [QueueSettings; 2] {
    let settings = QueueSettings { overflow, ..QueueSettings::default() };
    let size = Letter::new(0).size(1000).encode().len() as u64;
    [
        QueueSettings { max_length: Some(messages), ..settings.clone() },
        QueueSettings { max_bytes: Some(messages * size), ..settings },
    ]
}

#[test]
fn full_queue_refuses_only_what_does_not_fit() {
    for settings in room_for(3, Overflow::Reject) {
        let rig = Rig::with_queue(settings);
        let receipt = rig.offer(QUEUE, (0..5).map(|id| Letter::new(id).size(1000)));
        assert!(matches!(receipt.refused[..], [(3, Refusal::Full { .. }), (4, Refusal::Full { .. })]));
        let mut consumer = rig.consumer(QUEUE);
        assert_eq!(ids(&consumer.receive(2)), [0, 1]);
        // Messages that a consumer holds do not count.
        rig.fill(5..7);
        assert_eq!(ids(&consumer.drain()), [2, 5, 6]);
    }
}

#[test]
fn oldest_messages_make_room_even_from_disk() {
    for settings in room_for(500, Overflow::DropOldest) {
        for dead_letter_dropped in [false, true] {
            let mut rig = Rig::with_queue(QueueSettings { dead_letter_dropped, ..settings.clone() });
            rig.fill(0..500);
            rig.restart();
            rig.fill(500..800);
            // A consumer's credit would make room for some that are still to be dropped.
            rig.await_counts(QUEUE, |counts| counts.messages == 500);
            assert_eq!(ids(&rig.consumer(QUEUE).consume(500)), Vec::from_iter(300..800));
            if dead_letter_dropped {
                let dead = rig.consumer(DEAD_LETTERS).consume(300);
                assert_eq!(ids(&dead), Vec::from_iter(0..300));
                assert!(dead.iter().all(|it| it.reason() == "length-limit"));
            } else {
                assert_eq!(rig.counts(QUEUE).dropped, 300);
            }
        }
    }
}

#[test]
fn lowering_a_limit_trims_the_queue_with_no_consumer() {
    for settings in room_for(10, Overflow::DropOldest) {
        let rig = Rig::with_queue(QueueSettings::default());
        rig.fill(0..1000);
        rig.declare(QUEUE, settings);
        rig.await_counts(QUEUE, |counts| counts.dropped == 990);
        assert_eq!(ids(&rig.consumer(QUEUE).drain()), Vec::from_iter(990..1000));
    }
}

#[test]
fn message_on_its_way_to_the_dead_letters_takes_no_room() {
    for settings in room_for(10, Overflow::DropOldest) {
        for restart in [false, true] {
            let mut rig = Rig::with_queue(QueueSettings { dead_letter_dropped: true, ..settings.clone() });
            rig.fill(0..10);
            let mut consumer = rig.consumer(QUEUE);
            let held = consumer.receive(2);
            rig.fill(10..12);
            // Without its chunk, a message cannot move until that has been read back.
            rig.evict();
            consumer.settle(&held[..1], Verb::DeadLetter(Death::new(DeathReason::Rejected, "no")));
            consumer.settle(&held[1..], Verb::Release);
            if restart {
                rig.restart();
            }
            assert_eq!(ids(&rig.consumer(DEAD_LETTERS).consume(2)), [0, 1]);
            assert_eq!(ids(&rig.consumer(QUEUE).drain()), Vec::from_iter(2..12));
        }
    }
}

#[test]
fn burst_that_a_consumer_has_asked_for_does_not_count_towards_the_limit() {
    for overflow in [Overflow::Reject, Overflow::DropOldest] {
        let rig =
            Rig::with_queue(QueueSettings { max_length: Some(2), overflow, ..QueueSettings::default() });
        let mut consumer = rig.consumer(QUEUE);
        assert!(consumer.take(crate::harness::want(20)).0.is_empty());
        rig.fill(0..22);
        assert_eq!(ids(&consumer.consume(22)), Vec::from_iter(0..22));
    }
}
