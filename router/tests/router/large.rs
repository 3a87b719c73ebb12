//! Bodies that are stored apart: they last as long as a message needs them, and no longer.

use std::task::Waker;

use amqp10_router::{Assembly, Death, DeathReason, Lifetime, QueueSettings, Verb};

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Rig, ids};

fn large(id: u64) -> Letter {
    Letter::new(id).size(2_500_000)
}

#[test]
fn body_follows_its_message_to_the_dead_letters_and_goes_with_it() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    rig.publish(QUEUE, [large(7)]);
    assert!(rig.leftovers().contains(&'b'), "the body is stored in pieces");
    let mut consumer = rig.consumer(QUEUE);
    let received = consumer.receive(1);
    consumer.settle(&received, Verb::DeadLetter(Death::new(DeathReason::Rejected, "no")));
    rig.restart();
    assert_eq!(ids(&rig.consumer(DEAD_LETTERS).consume(1)), [7]);
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn body_of_a_refused_or_expired_message_is_released() {
    let mut rig = Rig::with_queue(QueueSettings { max_length: Some(1), ..QueueSettings::default() });
    assert_eq!(rig.offer(QUEUE, [large(0).ttl(50), large(1)]).refused.len(), 1);
    rig.await_counts(QUEUE, |counts| counts.expired == 1);
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn unfinished_body_is_released_when_it_is_dropped_or_by_the_next_run() {
    let mut rig = Rig::new();
    let begin = |rig: &Rig| {
        let mut assembly = Assembly::new(&rig.host);
        large(0).encode().chunks(60_000).take(30).for_each(|part| assembly.feed(part).unwrap());
        assembly
    };
    drop(begin(&rig));
    assert_eq!(rig.leftovers(), [].into());
    let _interrupted = begin(&rig);
    assert!(rig.leftovers().contains(&'b'));
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn bodies_go_with_a_deleted_queue() {
    for evict in [false, true] {
        let mut rig = Rig::new();
        let creator = rig.host.attach_temporary(Lifetime::Creator, Waker::noop());
        rig.publish(creator.destination().name(), [large(0), large(1)]);
        if evict {
            rig.evict();
        }
        drop(creator);
        // Holds that are only on disk are released by the commit after the deletion.
        rig.evict();
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn part_that_overruns_the_memory_for_unfinished_messages_goes_to_disk() {
    let rig = Rig::new();
    let mut assembly = Assembly::new(&rig.host);
    for part in large(0).encode().chunks(500_000) {
        assert_eq!(assembly.feed(part), Ok(()));
    }
    assert!(assembly.finish().is_ok());
}
