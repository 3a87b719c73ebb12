//! A group's messages stay in order, with one consumer at a time.

use amqp10_router::{Departure, QueueSettings, Verb};

use crate::harness::{Letter, QUEUE, Rig, Taker, ids, want};

/// Even ids are one group, and odd ids another.
fn two_groups(count: u64) -> (Rig, [Taker; 2]) {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.publish(QUEUE, (0..count).map(|id| Letter::new(id).size(1000).group(id % 2)));
    let consumers = [(); 2].map(|()| rig.consumer(QUEUE));
    (rig, consumers)
}

#[test]
fn group_stays_with_its_consumer_through_a_backlog_and_while_it_is_idle() {
    let (rig, [mut even, mut odd]) = two_groups(1000);
    assert_eq!(ids(&even.consume(1)), [0]);
    assert_eq!(ids(&odd.consume(500)), Vec::from_iter((1..1000).step_by(2)));
    assert_eq!(ids(&even.consume(499)), Vec::from_iter((2..1000).step_by(2)));
    rig.publish(QUEUE, [Letter::new(0).group(0), Letter::new(1).group(1), Letter::new(2)]);
    assert_eq!([ids(&odd.drain()), ids(&even.drain())], [vec![1, 2], vec![0]]);
}

#[test]
fn failed_message_comes_back_to_its_consumer_ahead_of_its_group() {
    let (_rig, [mut even, mut odd]) = two_groups(4);
    let first = even.receive(1);
    even.settle(&first, Verb::Fail);
    assert_eq!([ids(&odd.drain()), ids(&even.drain())], [[1, 3], [0, 2]]);
}

#[test]
fn group_moves_whole_to_a_waiting_consumer_that_had_passed_it_over() {
    for (departure, is_settled) in
        [(Departure::Release, true), (Departure::Release, false), (Departure::Lost, false)]
    {
        let (rig, [mut even, mut odd]) = two_groups(400);
        let first = even.receive(1);
        assert_eq!(odd.grant(want(1000)).len(), 200);
        if is_settled {
            even.settle(&first, Verb::Complete);
        }
        rig.evict();
        even.leave(departure);
        let wanted = Vec::from_iter((0..400).step_by(2).skip(is_settled.into()));
        assert_eq!(ids(&odd.receive(wanted.len())), wanted);
    }
}

#[test]
fn group_does_not_move_while_a_transaction_holds_some_of_it() {
    for commit in [false, true] {
        let (rig, [mut even, mut odd]) = two_groups(4);
        let (first, mut work) = (even.receive(1), rig.begin());
        work.settle(&even, &first, Verb::Complete);
        drop(even);
        assert_eq!(ids(&odd.grant(want(10))), [1, 3]);
        if commit {
            work.commit(&rig).unwrap()
        } else {
            work.roll_back(&rig)
        }
        let wanted = if commit { vec![2] } else { vec![0, 2] };
        assert_eq!(ids(&odd.receive(wanted.len())), wanted);
    }
}

#[test]
fn message_that_its_groups_consumer_skips_goes_to_another_even_from_disk() {
    for evict in [false, true] {
        let (rig, [mut even, mut odd]) = two_groups(4);
        let first = even.receive(1);
        even.settle(&first, Verb::Skip { failed: false });
        if evict {
            rig.evict();
        }
        assert_eq!([ids(&odd.drain()), ids(&even.drain())], [vec![0, 1, 3], vec![2]]);
    }
}
