//! Fan-out: which subscriptions get a message, and what that takes on disk.

use std::ops::Range;
use std::time::Duration;

use amqp10_router::{Death, DeathReason, QueueSettings, Refusal, Verb};

use crate::harness::{Letter, Rig, TOPIC, Terms, ids, rule};

const COLOURS: u64 = 10;

fn coloured(id: u64) -> Letter {
    Letter::new(id).size(1000).colour(id % COLOURS)
}

fn subscriptions(rig: &Rig, count: u64, selector: impl Fn(u64) -> String) -> Vec<String> {
    let declare =
        |at: u64| rig.declare_subscription(&at.to_string(), &selector(at), QueueSettings::default());
    (0..count).map(declare).collect()
}

/// The bytes of chunks and blobs.
fn bodies(rig: &mut Rig) -> usize {
    rig.stored().iter().filter(|(kind, _)| "bc".contains(**kind)).map(|(_, bytes)| bytes).sum()
}

#[test]
fn subscription_gets_what_is_sent_after_it_was_made() {
    let mut rig = Rig::new();
    rig.declare_topic(TOPIC);
    rig.publish(TOPIC, [Letter::new(0), Letter::new(1).size(2_000_000)]);
    assert_eq!(rig.leftovers(), [].into(), "nobody wanted them");
    let mut first = rig.subscribe(TOPIC, Terms::default()).unwrap();
    rig.publish(TOPIC, [Letter::new(2)]);
    let mut second = rig.subscribe(TOPIC, Terms::default()).unwrap();
    rig.publish(TOPIC, [Letter::new(3)]);
    assert_eq!([ids(&first.drain()), ids(&second.drain())], [vec![2, 3], vec![3]]);
}

/// A publication remembers a route that no message could change.
#[test]
fn each_message_of_a_publication_meets_the_subscriptions_and_rules_of_its_moment() {
    let rig = Rig::new();
    let early = rig.declare_subscription("early", "", QueueSettings::default());
    let mut work = rig.begin();
    let mut send = |ids: Range<u64>| work.send(&rig, TOPIC, ids.map(coloured)).unwrap();
    send(0..3);
    let late = rig.declare_subscription("late", "", QueueSettings::default());
    send(3..6);
    let name = rig.rules(&early).remove(0).name;
    rig.remove_rule(&early, &name).unwrap();
    send(6..9);
    rig.add_rule(&early, rule("even", "colour / 2 * 2 = colour")).unwrap();
    send(9..13);
    rig.set_rule(&early, rule("even", "colour = 6")).unwrap();
    send(13..18);
    work.commit(&rig).unwrap();
    assert_eq!(ids(&rig.consumer(&early).drain()), [0, 1, 2, 3, 4, 5, 10, 12, 16]);
    assert_eq!(ids(&rig.consumer(&late).drain()), Vec::from_iter(3..18));
}

#[test]
fn queue_that_many_rules_choose_costs_a_transaction_no_more_than_one() {
    let rig = Rig::new();
    let path = rig.declare_subscription("eager", "", QueueSettings::default());
    (0..200).for_each(|index| rig.add_rule(&path, rule(&format!("r{index}"), "")).unwrap());
    let mut work = rig.begin();
    work.send(&rig, TOPIC, (0..300).map(Letter::new)).unwrap();
    work.commit(&rig).unwrap();
    assert_eq!(ids(&rig.consumer(&path).drain()), Vec::from_iter(0..300));
}

#[test]
fn subscription_with_no_filter_still_judges_each_message_of_a_publication() {
    let unique = QueueSettings { dedupe_window: Some(Duration::from_secs(60)), ..QueueSettings::default() };
    let grouped = QueueSettings { requires_group: true, ..QueueSettings::default() };
    for (settings, kept) in [(unique, [0, 1]), (grouped, [0, 2])] {
        let rig = Rig::new();
        let path = rig.declare_subscription("strict", "", settings);
        let letter = |id, message_id| Letter::new(id).message_id(message_id);
        rig.publish(TOPIC, [letter(0, 7).group(1), letter(1, 8), letter(2, 7).group(1)]);
        assert_eq!(ids(&rig.peek_all(&path)), kept);
    }
}

#[test]
fn messages_are_stored_once_until_their_last_subscription_has_had_them() {
    for (count, size) in [(300, 1000), (5, 60_000), (2, 1_500_000)] {
        let mut rig = Rig::new();
        let paths = subscriptions(&rig, 4, |_| String::new());
        rig.publish(TOPIC, (0..count).map(|id| Letter::new(id).size(size)));
        let sent = count as usize * size;
        for path in &paths {
            let stored = bodies(&mut rig);
            assert!((sent..sent + sent / 10).contains(&stored), "{stored} bytes for {sent}");
            assert_eq!(ids(&rig.consumer(path).consume(count as usize)), Vec::from_iter(0..count));
        }
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn each_selector_gets_its_own_part_of_a_chunk() {
    // Small parts are copied. Parts that overlap are too many to copy, so some share the whole chunk.
    for (operator, most_copies, restart) in [("=", 1, true), ("<>", 5, false), ("<>", 5, true)] {
        let mut rig = Rig::new();
        let paths = subscriptions(&rig, COLOURS, |colour| format!("colour {operator} {colour}"));
        rig.publish(TOPIC, (0..300).map(|id| coloured(id).priority(if id % 7 == 0 { 9 } else { 4 })));
        if restart {
            assert!(bodies(&mut rig) < most_copies * 300 * 1100);
        }
        for (colour, path) in (0..).zip(&paths) {
            let mut wanted: Vec<_> =
                (0..300).filter(|id| (id % COLOURS == colour) == (operator == "=")).collect();
            wanted.sort_by_key(|id| id % 7 != 0);
            assert_eq!(rig.counts(path).messages, wanted.len() as u64);
            assert_eq!(ids(&rig.browser(path, "").drain()), wanted);
            assert_eq!(ids(&rig.consumer(path).consume(wanted.len())), wanted);
            assert_eq!((rig.counts(path).messages, rig.counts(path).bytes), (0, 0));
        }
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn failure_in_one_subscription_does_not_show_in_another() {
    for size in [5000, 1_500_000] {
        let mut rig = Rig::new();
        let paths = subscriptions(&rig, 2, |_| String::new());
        rig.publish(TOPIC, [Letter::new(0).size(size)]);
        let mut failing = rig.consumer(&paths[0]);
        for verb in [Verb::Fail, Verb::DeadLetter(Death::new(DeathReason::Rejected, "no"))] {
            let received = failing.receive(1);
            failing.settle(&received, verb);
        }
        drop(failing);
        rig.restart();
        let header = rig.consumer(&paths[1]).consume(1).remove(0).header;
        assert_eq!((header.delivery_count, header.first_acquirer), (0, true));
        rig.restart();
        let dead = rig.consumer(&format!("{}/$DeadLetterQueue", paths[0])).consume(1);
        assert_eq!(dead[0].header.delivery_count, 1);
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn deleted_subscription_lets_go_of_its_backlog_and_of_nobody_elses() {
    for (is_evicted, is_last) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut rig = Rig::new();
        let paths = subscriptions(&rig, 2, |_| String::new());
        rig.publish(TOPIC, (0..300).map(coloured).chain([Letter::new(300).size(1_500_000)]));
        let mut leaving = rig.consumer(&paths[0]);
        let held = leaving.receive(10);
        leaving.settle(&held[..1], Verb::DeadLetter(Death::new(DeathReason::Rejected, "no")));
        if is_evicted {
            rig.evict();
        }
        if !is_last {
            leaving.unsubscribe().unwrap();
            rig.restart();
        }
        assert_eq!(ids(&rig.consumer(&paths[1]).consume(301)), Vec::from_iter(0..301));
        if is_last {
            leaving.unsubscribe().unwrap();
        }
        assert_eq!(rig.leftovers(), [].into());
        assert!(!rig.exists(&paths[0]));
    }
}

#[test]
fn full_subscription_refuses_alone_and_names_the_message() {
    let mut rig = Rig::new();
    let settings = QueueSettings { max_length: Some(1), ..QueueSettings::default() };
    let small = rig.declare_subscription("small", "colour > 1", settings);
    let roomy = rig.declare_subscription("roomy", "colour > 0", QueueSettings::default());
    let receipt = rig.offer(TOPIC, (0..5).map(coloured));
    assert!(matches!(receipt.refused[..], [(3, Refusal::Full { .. }), (4, Refusal::Full { .. })]));
    rig.restart();
    assert_eq!(ids(&rig.consumer(&small).consume(1)), [2]);
    assert_eq!(ids(&rig.consumer(&roomy).consume(4)), [1, 2, 3, 4]);
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn subscriber_may_leave_out_its_own_connection() {
    let rig = Rig::new();
    let mut own = rig.subscribe(TOPIC, Terms { not_from_connection: Some(1), ..Terms::default() }).unwrap();
    rig.publish(TOPIC, (0..3).map(|id| Letter::new(id).connection(id)));
    assert_eq!(ids(&own.drain()), [0, 2]);
}

#[test]
fn wildcards_match_later_topics_and_outlive_a_restart() {
    let mut rig = Rig::new();
    let patterns = [("a.*", &[1][..]), ("a.#", &[0, 1, 2]), ("*.b", &[1, 3]), ("a.b", &[1])];
    for (pattern, _) in patterns {
        rig.subscribe(pattern, Terms::durable(pattern)).unwrap();
    }
    rig.restart();
    for (id, topic) in (0..).zip(["a", "a.b", "a.b.c", "z.b"]) {
        rig.declare_topic(topic);
        rig.publish(topic, [Letter::new(id)]);
    }
    for (pattern, wanted) in patterns {
        let mut subscriber = rig.resume(pattern).unwrap();
        assert_eq!(ids(&subscriber.drain()), wanted, "{pattern}");
        subscriber.unsubscribe().unwrap();
        assert_eq!(rig.exists(pattern), pattern == "a.b", "a wildcard goes with its last subscription");
    }
}
