//! Sends and settlements that take effect together, or not at all.

use amqp10_router::{Departure, Lifetime, QueueSettings, Refusal, Verb};

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Received, Rig, TOPIC, Taker, Work, ids, locks, want};

const OUT: &str = "invoices";

fn counts_of(received: &[Received]) -> Vec<(u64, u32)> {
    received.iter().map(|it| (it.id, it.header.delivery_count)).collect()
}

/// A transaction that has completed two of three messages, and sent a small and a large one to [`OUT`].
fn under_way(out: QueueSettings) -> (Rig, Taker, Work) {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.declare(OUT, out);
    rig.fill(0..3);
    let (mut consumer, mut work) = (rig.consumer(QUEUE), rig.begin());
    let received = consumer.receive(2);
    work.settle(&consumer, &received, Verb::Complete);
    assert_eq!(consumer.try_settle(&locks(&received), &Verb::Release.into()), 0, "the transaction has them");
    work.send(&rig, OUT, [Letter::new(10), Letter::new(11).size(1_500_000)]).unwrap();
    (rig, consumer, work)
}

#[track_caller]
fn assert_rolled_back(mut rig: Rig) {
    assert_eq!(counts_of(&rig.consumer(QUEUE).consume(2)), [(0, 1), (1, 1)]);
    assert_eq!(ids(&rig.consumer(QUEUE).consume(1)), [2]);
    assert_eq!(rig.counts(OUT).published, 0);
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn commit_applies_everything_across_queues_and_topics() {
    let (mut rig, _consumer, mut work) = under_way(QueueSettings::default());
    let paths = ["a", "b"].map(|name| rig.declare_subscription(name, "", QueueSettings::default()));
    work.send(&rig, TOPIC, [Letter::new(20).size(5000)]).unwrap();
    work.send(&rig, OUT, [Letter::new(12)]).unwrap();
    rig.evict();
    assert_eq!(
        [rig.counts(OUT).messages, rig.counts(&paths[0]).messages, rig.counts(QUEUE).messages],
        [0, 0, 3]
    );
    work.commit(&rig).unwrap();
    rig.restart();
    for (path, wanted) in [(QUEUE, &[2][..]), (OUT, &[10, 11, 12]), (&paths[0], &[20]), (&paths[1], &[20])] {
        assert_eq!(ids(&rig.consumer(path).consume(wanted.len())), wanted);
    }
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn rollback_or_loss_returns_messages_with_a_failure_and_sends_nothing() {
    for is_explicit in [false, true] {
        let (rig, _consumer, work) = under_way(QueueSettings::default());
        if is_explicit {
            work.roll_back(&rig)
        } else {
            drop(work)
        }
        assert_rolled_back(rig);
    }
}

#[test]
fn crash_leaves_no_trace_and_ids_are_not_used_again() {
    let (mut rig, _consumer, work) = under_way(QueueSettings::default());
    rig.restart();
    assert!(rig.begin().id() > work.id());
    assert_rolled_back(rig);
}

#[test]
fn full_queue_refuses_the_whole_commit() {
    let (rig, _consumer, work) = under_way(QueueSettings { max_length: Some(1), ..QueueSettings::default() });
    assert!(matches!(work.commit(&rig), Err(Refusal::Full { queue, .. }) if queue == OUT));
    assert_rolled_back(rig);
}

#[test]
fn deleted_queue_refuses_the_whole_commit() {
    let (rig, _consumer, mut work) = under_way(QueueSettings::default());
    let replies = rig.temporary(Lifetime::Creator);
    work.send(&rig, replies.name(), [Letter::new(30)]).unwrap();
    drop(replies);
    assert!(matches!(work.commit(&rig), Err(Refusal::Deleted(_))));
    assert_rolled_back(rig);
}

#[test]
fn transaction_over_the_cap_cannot_commit_and_gives_its_memory_back() {
    let (rig, _consumer, mut work) = under_way(QueueSettings::default());
    let letters = |count| (0..count).map(|id| Letter::new(id).size(50_000));
    let refusal = work.send(&rig, OUT, letters(6)).unwrap_err();
    assert!(matches!(&refusal, Refusal::OverLimit(why) if why.contains("262144 bytes")), "{refusal}");
    assert_eq!(work.send(&rig, OUT, [Letter::new(0)]), Err(refusal.clone()));
    let mut others = [(); 4].map(|()| rig.begin());
    assert_eq!(others.each_mut().map(|it| it.send(&rig, OUT, letters(5)).is_ok()), [true, true, true, false]);
    assert_eq!(work.commit(&rig), Err(refusal));
    assert_rolled_back(rig);
}

#[test]
fn messages_stay_with_the_transaction_when_their_consumer_leaves() {
    for commit in [false, true] {
        let (mut rig, consumer, work) = under_way(QueueSettings::default());
        consumer.leave(Departure::Lost);
        assert_eq!(ids(&rig.consumer(QUEUE).drain()), [2]);
        if commit {
            work.commit(&rig).unwrap()
        } else {
            work.roll_back(&rig)
        }
        // Nothing is out any more, so the restart casts no doubt.
        rig.restart();
        let wanted = if commit { vec![(2, 0)] } else { vec![(0, 1), (1, 1), (2, 0)] };
        assert_eq!(counts_of(&rig.consumer(QUEUE).drain()), wanted);
    }
}

#[test]
fn rollback_wakes_a_waiting_consumer_and_counts_towards_the_delivery_limit() {
    let rig = Rig::with_queue(QueueSettings { max_deliveries: Some(3), ..QueueSettings::default() });
    rig.fill(0..1);
    let mut consumer = rig.consumer(QUEUE);
    for _ in 0..3 {
        let (received, mut work) = (consumer.receive(1), rig.begin());
        work.settle(&consumer, &received, Verb::Complete);
        assert!(consumer.grant(want(1)).is_empty());
        work.roll_back(&rig);
    }
    assert_eq!(rig.consumer(DEAD_LETTERS).receive(1)[0].reason(), "delivery-limit");
}

#[test]
fn withdrawn_message_stays_with_its_consumer_through_a_rollback() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..2);
    let (mut consumer, mut work) = (rig.consumer(QUEUE), rig.begin());
    let received = consumer.receive(2);
    work.settle(&consumer, &received, Verb::Complete);
    work.withdraw(&consumer, &received[..1]);
    work.roll_back(&rig);
    assert_eq!(counts_of(&consumer.drain()), [(1, 1)]);
    consumer.settle(&received[..1], Verb::Complete);
}

#[test]
fn message_that_a_commit_skips_is_left_for_other_consumers() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.publish(QUEUE, [Letter::new(0).group(1)]);
    let (mut picky, mut work) = (rig.consumer(QUEUE), rig.begin());
    let received = picky.receive(1);
    work.settle(&picky, &received, Verb::Skip { failed: false });
    work.commit(&rig).unwrap();
    assert!(picky.drain().is_empty());
    assert_eq!(ids(&rig.consumer(QUEUE).drain()), [0]);
}
