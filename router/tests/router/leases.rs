//! Locks that run out.

use std::time::Duration;

use amqp10_router::{Departure, QueueSettings, Refusal, Timestamp, Verb};

use crate::harness::{DEAD_LETTERS, HOUR, Letter, QUEUE, Rig, await_time, ids, locks, millis};

fn leased(time: Duration) -> QueueSettings {
    QueueSettings { lock_duration: Some(time), ..QueueSettings::default() }
}

#[test]
fn locks_outlive_their_consumer_and_then_run_out_even_if_their_chunks_are_evicted() {
    let rig = Rig::with_queue(leased(millis(300)));
    rig.fill(0..200);
    let mut first = rig.lessee(QUEUE);
    let held = first.receive(200);
    first.leave(Departure::Keep);
    rig.evict();
    let mut second = rig.consumer(QUEUE);
    for _ in 0..200 {
        let again = second.consume(1).remove(0);
        assert!(Timestamp::now() >= held[again.id as usize].locked_until.unwrap());
        assert_eq!((again.header.delivery_count, again.locked_until), (1, None));
    }
    assert_eq!(rig.settle(QUEUE, &held[..1], Verb::Complete), Err(Refusal::LockLost));
}

#[test]
fn renewal_keeps_a_lock_while_its_neighbour_runs_out() {
    let rig = Rig::with_queue(leased(millis(1000)));
    rig.fill(0..2);
    let held = rig.lessee(QUEUE).keep(2);
    rig.declare(QUEUE, leased(HOUR));
    assert!(rig.renew(QUEUE, &held[..1]).unwrap() > held[0].locked_until.unwrap());
    assert_eq!(ids(&rig.consumer(QUEUE).consume(1)), [1]);
    assert_eq!(rig.renew(QUEUE, &held), Err(Refusal::LockLost));
    assert_eq!(rig.settle(QUEUE, &held, Verb::Complete), Err(Refusal::LockLost));
    assert_eq!(rig.settle(QUEUE, &held[..1], Verb::Complete), Ok(()));
}

#[test]
fn locks_that_keep_running_out_end_in_the_dead_letters() {
    let mut rig = Rig::with_queue(QueueSettings { max_deliveries: Some(3), ..leased(millis(20)) });
    rig.fill(0..1);
    let mut consumer = rig.lessee(QUEUE);
    assert_eq!([(); 3].map(|()| consumer.receive(1)[0].header.delivery_count), [0, 1, 2]);
    rig.await_counts(QUEUE, |counts| counts.dead_lettered == 1);
    assert_eq!(rig.consumer(DEAD_LETTERS).consume(1)[0].reason(), "delivery-limit");
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn restart_frees_every_lease() {
    let mut rig = Rig::with_queue(leased(HOUR));
    rig.fill(0..200);
    rig.lessee(QUEUE).keep(100);
    rig.restart();
    let again = rig.lessee(QUEUE).consume(200);
    assert_eq!(ids(&again), Vec::from_iter(0..200));
    assert!(again[..100].iter().all(|it| it.header.delivery_count == 1));
}

#[test]
fn stuck_consumer_loses_its_messages_and_its_group_to_another() {
    let rig = Rig::with_queue(QueueSettings { lock_timeout: Some(millis(100)), ..QueueSettings::default() });
    rig.publish(QUEUE, (0..3).map(|id| Letter::new(id).group(0)));
    let (mut stuck, mut other) = (rig.consumer(QUEUE), rig.consumer(QUEUE));
    let held = stuck.receive(2);
    rig.declare(QUEUE, QueueSettings { lock_timeout: Some(HOUR), ..QueueSettings::default() });
    rig.await_counts(QUEUE, |counts| counts.locked == 0);
    assert!(stuck.drain().is_empty());
    let taken_over = other.receive(3);
    assert_eq!(ids(&taken_over), [0, 1, 2]);
    assert_eq!(stuck.try_settle(&locks(&held), &Verb::Complete.into()), 0);
    other.settle(&taken_over, Verb::Complete);

    rig.fill(3..4);
    assert!(stuck.drain().is_empty());
    drop(other);
    assert_eq!(ids(&stuck.consume(1)), [3], "with no rival it need not stand back");
}

#[test]
fn late_acceptance_counts_while_no_other_consumer_has_had_the_message() {
    let rig = Rig::with_queue(QueueSettings { lock_timeout: Some(millis(100)), ..QueueSettings::default() });
    rig.fill(0..2);
    let mut slow = rig.consumer(QUEUE);
    let held = slow.receive(2);
    rig.declare(QUEUE, QueueSettings { lock_timeout: Some(HOUR), ..QueueSettings::default() });
    rig.await_counts(QUEUE, |counts| counts.locked == 0);
    assert_eq!(ids(&slow.receive(1)), [0]);
    assert_eq!(slow.try_settle(&locks(&held), &Verb::Complete.into()), 2);
    rig.await_counts(QUEUE, |counts| (counts.messages, counts.consumed) == (0, 2));
}

#[test]
fn lease_waits_for_a_transaction_and_runs_on_after_a_rollback() {
    for commit in [false, true] {
        let rig = Rig::with_queue(leased(millis(500)));
        rig.fill(0..2);
        let (mut consumer, mut work) = (rig.lessee(QUEUE), rig.begin());
        let held = consumer.receive(2);
        work.settle_keeping_locks(&consumer, &held[..1], Verb::Complete);
        await_time(held[1].locked_until.unwrap());
        assert_eq!(ids(&consumer.consume(1)), [1]);
        if commit {
            work.commit(&rig).unwrap();
        } else {
            work.roll_back(&rig);
            assert_eq!(consumer.consume(1)[0].header.delivery_count, 1);
        }
        assert_eq!(rig.counts(QUEUE).consumed, 2);
    }
}

#[test]
fn lock_that_would_never_run_out_does_not_outlive_its_consumer() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..1);
    rig.consumer(QUEUE).keep(1);
    assert_eq!(ids(&rig.consumer(QUEUE).drain()), [0]);
}
