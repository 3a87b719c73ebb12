//! Bodies that are stored apart: they last as long as a message needs them, and no longer.

use amqp10_router::{Death, DeathReason, Lifetime, QueueSettings, Verb};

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
    let begin = |rig: &Rig| rig.assemble(large(0).encode().chunks(60_000).take(30));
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
        let creator = rig.temporary(Lifetime::Creator);
        rig.publish(creator.name(), [large(0), large(1)]);
        if evict {
            rig.evict();
        }
        drop(creator);
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn part_that_overruns_the_memory_for_unfinished_messages_goes_to_disk() {
    let rig = Rig::new();
    assert!(rig.assemble(large(0).encode().chunks(500_000)).finish().is_ok());
}
