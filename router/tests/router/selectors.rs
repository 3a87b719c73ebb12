//! Consumers that want only some of a queue's messages.

use amqp10_router::{Edits, QueueSettings, Verb, Verdict};

use crate::harness::{Letter, QUEUE, Rig, Signal, ids, locks, want};

fn queue_of(letters: impl IntoIterator<Item = Letter>) -> Rig {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.publish(QUEUE, letters);
    rig
}

#[test]
fn drain_finds_the_last_message_of_a_backlog_on_disk_and_leaves_the_rest_in_order() {
    for restart in [false, true] {
        let mut rig = queue_of((0..2000).map(|id| Letter::new(id).size(1000).colour(id / 1999)));
        if restart {
            rig.restart();
        }
        assert!(rig.selector(QUEUE, "colour = 2").drain().is_empty());
        let mut picky = rig.selector(QUEUE, "colour = 1");
        let found = picky.drain();
        assert_eq!(ids(&found), [1999]);
        picky.settle(&found, Verb::Complete);
        let rest = rig.consumer(QUEUE).consume(1999);
        assert_eq!(ids(&rest), Vec::from_iter(0..1999));
        assert!(rest.iter().all(|it| it.header.first_acquirer));
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn selectors_divide_a_backlog_by_priority_and_then_by_age() {
    let priority = |id: u64| if id.is_multiple_of(100) { 9 } else { 4 };
    let rig = queue_of((0..1500).map(|id| Letter::new(id).size(1000).colour(id % 3).priority(priority(id))));
    let mut consumers = [0, 1, 2].map(|colour| (colour, rig.selector(QUEUE, &format!("colour = {colour}"))));
    for (colour, consumer) in &mut consumers {
        let mut wanted: Vec<_> = (0..1500).filter(|id| id % 3 == *colour).collect();
        wanted.sort_by_key(|id| 9 - priority(*id));
        assert_eq!(ids(&consumer.consume(500)), wanted);
    }
}

#[test]
fn selector_passes_the_holes_that_another_has_left() {
    // Each message has a chunk to itself, and there are more holes than a queue keeps track of.
    let mut rig = Rig::with_queue(QueueSettings::default());
    (0..1200).for_each(|id| drop(rig.offer(QUEUE, [Letter::new(id).colour(id % 2 + id / 1199)])));
    rig.selector(QUEUE, "colour = 0").consume(600);
    for _ in 0..2 {
        rig.evict();
        assert_eq!(ids(&rig.selector(QUEUE, "colour = 2").drain()), [1199]);
        assert_eq!(ids(&rig.browser(QUEUE, "").drain()), Vec::from_iter((1..1200).step_by(2)));
        rig.restart();
    }
}

#[test]
fn message_reaches_the_one_waiting_consumer_that_wants_it() {
    let rig = queue_of([Letter::new(100)]);
    let mut consumers = [0, 1, 2].map(|colour| rig.selector(QUEUE, &format!("colour = {colour}")));
    consumers.iter_mut().for_each(|it| assert!(it.grant(want(10)).is_empty()));
    for colour in [2, 2, 0, 1] {
        rig.publish(QUEUE, [Letter::new(colour).colour(colour)]);
        let mut got = Vec::new();
        while got.is_empty() {
            Signal::wait_until("a turn", || consumers.iter().any(|it| it.is_awake()));
            for (owner, consumer) in (0..).zip(&mut consumers).filter(|(_, it)| it.is_awake()) {
                got.extend(consumer.grant(want(10)).iter().map(|it| (owner, it.id)));
            }
        }
        assert_eq!(got, [(colour, colour)]);
    }
}

#[test]
fn message_that_comes_back_behind_a_selector_is_found() {
    let rig = queue_of([1, 0].map(|colour| Letter::new(colour).colour(colour)));
    let (mut plain, mut picky) = (rig.consumer(QUEUE), rig.selector(QUEUE, "colour = 1"));
    let held = plain.receive(1);
    assert!(picky.grant(want(10)).is_empty());
    rig.evict();
    plain.settle(&held, Verb::Release);
    assert_eq!(ids(&picky.receive(1)), [1]);
}

#[test]
fn message_that_another_consumer_has_changed_is_judged_again() {
    let recolour = |colour: i32| Verdict {
        retry_at: None,
        verb: Verb::Release,
        edits: Edits { properties: [("colour", colour)].into_iter().collect(), ..Edits::default() },
    };
    let rig = queue_of((0..5).map(|id| Letter::new(id).colour(u64::from(id != 3))));
    let (mut plain, mut picky) =
        (rig.consumer(QUEUE), rig.selector(QUEUE, "colour = 1 AND JMSXDeliveryCount = 1"));
    // It has judged all five by now.
    let _first = picky.receive(1);
    let held = locks(&plain.receive(4));
    for (lock, verdict) in
        held.into_iter().zip([Verb::Release.into(), recolour(0), recolour(1), Verb::Fail.into()])
    {
        assert_eq!(plain.try_settle(&[lock], &verdict), 1);
    }
    assert_eq!(ids(&picky.drain()), [1, 3]);
}
