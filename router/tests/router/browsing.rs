//! Looking at a queue, which takes and changes nothing.

use std::time::Duration;

use amqp10_router::{QueueSettings, Timestamp, Verb};

use crate::harness::{Letter, QUEUE, Rig, ids, want};

#[test]
fn browser_sees_a_backlog_in_delivery_order_and_leaves_no_trace() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    let priority = |id: u64| [9, 0].get(id as usize % 250).copied().unwrap_or(4);
    rig.publish(QUEUE, (0..1000).map(|id| Letter::new(id).size(1000).priority(priority(id)).colour(id % 3)));
    let (before, mut order) = (rig.counts(QUEUE), Vec::from_iter(0..1000));
    order.sort_by_key(|id| 9 - priority(*id));
    for (selector, every) in [("", 1), ("colour = 0", 3)] {
        let wanted: Vec<_> = order.iter().copied().filter(|id| id % every == 0).collect();
        assert_eq!(ids(&rig.browser(QUEUE, selector).drain()), wanted);
        let mut browser = rig.browser(QUEUE, selector);
        let in_sevens = wanted.chunks(7).flat_map(|some| ids(&browser.receive(some.len())));
        assert_eq!(in_sevens.collect::<Vec<_>>(), wanted);
        assert!(browser.drain().is_empty());
        assert_eq!(rig.counts(QUEUE), before);
        rig.restart();
    }
    let taken = rig.consumer(QUEUE).consume(1000);
    assert_eq!(ids(&taken), order);
    assert!(taken.iter().all(|it| it.header.first_acquirer && it.header.delivery_count == 0));
}

#[test]
fn browser_does_not_see_what_is_held_delayed_or_expired_and_settles_nothing() {
    let rig = Rig::with_queue(QueueSettings::default());
    let later = Timestamp::now() + Duration::from_secs(3600);
    rig.publish(
        QUEUE,
        [Letter::new(0), Letter::new(1).not_before(later), Letter::new(2).expired(), Letter::new(3)],
    );
    let (mut consumer, mut browser) = (rig.consumer(QUEUE), rig.browser(QUEUE, ""));
    consumer.receive(1);
    let seen = browser.drain();
    assert_eq!(ids(&seen), [3]);
    browser.settle(&seen, Verb::Complete);
    assert_eq!(ids(&consumer.drain()), [3]);
}

#[test]
fn browser_follows_new_messages_and_takes_no_consumers_share() {
    let rig = Rig::with_queue(QueueSettings::default());
    let (mut browser, mut consumer) = (rig.browser(QUEUE, "colour = 1"), rig.consumer(QUEUE));
    for waiting in [&mut browser, &mut consumer] {
        assert!(waiting.grant(want(10)).is_empty());
    }
    rig.publish(QUEUE, (0..4).map(|id| Letter::new(id).colour(id % 2).confirmed(false)));
    assert_eq!(ids(&browser.receive(2)), [1, 3]);
    assert_eq!(ids(&consumer.receive(4)), [0, 1, 2, 3]);
}

#[test]
fn browser_sees_again_what_it_could_not_send() {
    let rig = Rig::with_queue(QueueSettings::default());
    rig.publish(QUEUE, (0..6).map(|id| Letter::new(id).priority(4 + id as u8 % 2)));
    let (mut browser, mut sent) = (rig.browser(QUEUE, ""), Vec::new());
    while sent.len() < 6 {
        let (shown, _) = browser.take(want(10));
        if let [first, rest @ ..] = &shown[..] {
            sent.push(first.id);
            browser.restore(rest);
        }
    }
    assert_eq!(sent, [1, 3, 5, 0, 2, 4]);
}

#[test]
fn browser_does_not_make_a_restart_look_like_a_crash() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    rig.fill(0..2);
    let _browser = rig.browser(QUEUE, "");
    assert_eq!(rig.consumer(QUEUE).drain().len(), 2);
    rig.restart();
    assert!(rig.consumer(QUEUE).receive(2).iter().all(|it| it.header.delivery_count == 0));
}
