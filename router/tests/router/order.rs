//! Who gets which message, and when.

use amqp10_router::{QueueSettings, Supply, Verb, Want};

use crate::harness::{Letter, QUEUE, Rig, ids, want};

#[test]
fn backlog_comes_back_in_order_after_a_restart() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..3000);
    assert_eq!(ids(&rig.consumer(QUEUE).consume(1000)), Vec::from_iter(0..1000));
    rig.restart();
    let rest = rig.consumer(QUEUE).consume(2000);
    assert_eq!(ids(&rest), Vec::from_iter(1000..3000));
    assert!(rest.iter().all(|it| it.header.delivery_count == 0));
}

#[test]
fn higher_priority_overtakes_a_backlog_on_disk() {
    for restart in [false, true] {
        let mut rig = Rig::with_queue(QueueSettings::default());
        let priority = |id: u64| match id % 500 {
            499 => 9,
            250 => 5,
            0 => 0,
            _ => 4,
        };
        rig.publish(QUEUE, (0..2000).map(|id| Letter::new(id).size(1000).priority(priority(id))));
        if restart {
            rig.restart();
        }
        let mut expected = Vec::from_iter(0..2000);
        expected.sort_by_key(|id| 9 - priority(*id));
        assert_eq!(ids(&rig.consumer(QUEUE).consume(2000)), expected);
    }
}

#[test]
fn waiting_consumers_get_equal_shares_however_quick_the_first_is() {
    // Any priority but the usual one makes its first consumers wait for a second commit.
    for priority in [4, 7] {
        let rig = Rig::with_queue(QueueSettings::default());
        let mut consumers = [(); 3].map(|()| rig.consumer(QUEUE));
        consumers.iter_mut().for_each(|it| assert!(it.grant(want(100)).is_empty()));
        rig.publish(QUEUE, (0..30).map(|id| Letter::new(id).priority(priority)));
        let mut shares = consumers.each_mut().map(|it| it.take(want(100)).0.len());
        for (consumer, share) in consumers.iter_mut().zip(&mut shares) {
            *share += consumer.grant(want(100)).len();
        }
        assert_eq!(shares, [10; 3], "priority {priority}");
    }
}

#[test]
fn single_messages_go_round_the_waiting_consumers() {
    let rig = Rig::with_queue(QueueSettings::default());
    let mut consumers = [(); 3].map(|()| rig.consumer(QUEUE));
    consumers.iter_mut().for_each(|it| assert!(it.grant(want(100)).is_empty()));
    for id in 0..9 {
        rig.publish(QUEUE, [Letter::new(id)]);
        let got = consumers.each_mut().map(|it| it.grant(want(100)).len());
        assert_eq!(got, [0, 1, 2].map(|index| usize::from(index == id % 3)), "message {id}");
    }
}

#[test]
fn share_of_a_consumer_that_leaves_or_has_no_room_goes_to_the_next() {
    let rig = Rig::with_queue(QueueSettings::default());
    let [mut leaving, mut full, mut last] = [(); 3].map(|()| rig.consumer(QUEUE));
    for consumer in [&mut leaving, &mut full, &mut last] {
        assert!(consumer.grant(want(10)).is_empty());
    }
    rig.fill(0..1);
    drop(leaving);
    assert_eq!(full.take(Want { messages: 0, ..want(10) }).1, Supply::Satisfied);
    assert_eq!(ids(&last.receive(1)), [0]);
}

#[test]
fn skipped_message_is_left_for_other_consumers() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..3);
    let mut picky = rig.consumer(QUEUE);
    let first = picky.receive(1);
    picky.settle(&first, Verb::Skip { failed: false });
    assert_eq!(ids(&picky.drain()), [1, 2]);
    assert_eq!(ids(&rig.consumer(QUEUE).drain()), [0]);
}

#[test]
fn queues_that_share_a_small_cache_all_advance() {
    let mut rig = Rig::new();
    for name in ["one", "two"] {
        rig.declare(name, QueueSettings::default());
        rig.publish(name, (0..2000).map(|id| Letter::new(id).size(1000)));
    }
    rig.restart();
    let mut consumers = ["one", "two"].map(|name| rig.consumer(name));
    let mut got = [0; 2];
    // Each load is over before the other consumer asks, and must not evict what that one was woken for.
    for turn in (0..2).cycle().take(20) {
        got[turn] += consumers[turn].take(want(1)).0.len();
        crate::harness::Signal::wait_until("a load", || consumers[turn].is_awake());
    }
    assert!(got.iter().all(|count| *count > 0), "{got:?}");
}
