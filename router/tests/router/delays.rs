//! Messages that no consumer gets before their time.

use amqp10_router::{QueueSettings, Timestamp};

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Rig, TOPIC, after, ids, want};

const NEVER: u64 = 3_600_000;

#[test]
fn each_message_comes_once_it_is_due_and_a_restart_casts_no_doubt_on_it() {
    for restart in [false, true] {
        let mut rig = Rig::with_queue(QueueSettings::default());
        let times = [after(300), after(100), after(200)];
        let due = |id: u64| times[id as usize % 3];
        let letter = |id| Letter::new(id).size(1000).priority(id as u8 % 7).not_before(due(id));
        rig.publish(QUEUE, (0..300).map(letter));
        if restart {
            rig.restart();
        }
        let (mut consumer, mut got) = (rig.consumer(QUEUE), Vec::new());
        for _ in 0..300 {
            let message = consumer.consume(1).remove(0);
            assert!(Timestamp::now() >= due(message.id), "{} came early", message.id);
            assert_eq!(message.header.delivery_count, 0);
            got.push(message.id);
        }
        got.sort_unstable();
        assert_eq!(got, Vec::from_iter(0..300));
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn delayed_backlog_holds_up_nothing() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    let due = |id: u64| if id % 500 == 499 { Timestamp(1) } else { after(NEVER) };
    rig.publish(QUEUE, (0..1000).map(|id| Letter::new(id).size(1000).not_before(due(id))));
    for _ in 0..2 {
        assert_eq!(ids(&rig.consumer(QUEUE).drain()), [499, 999]);
        assert_eq!(rig.counts(QUEUE).delayed, 998);
        rig.restart();
    }
}

#[test]
fn message_is_offered_while_delayed_ones_wait_for_the_disk() {
    let rig = Rig::with_queue(QueueSettings::default());
    let mut consumer = rig.consumer(QUEUE);
    for id in 0..20 {
        assert!(consumer.grant(want(1)).is_empty());
        let ticket = rig.offer(QUEUE, [Letter::new(id)]).ticket;
        (0..20).for_each(|_| drop(rig.offer(QUEUE, [Letter::new(99).not_before(after(NEVER))])));
        rig.wait_for(ticket);
        assert!(consumer.is_awake());
        assert_eq!(ids(&consumer.consume(1)), [id]);
    }
}

#[test]
fn message_that_expires_before_it_is_due_leaves_then() {
    for (dead_letter_expired, restart) in [(false, false), (true, false), (true, true)] {
        let mut rig = Rig::with_queue(QueueSettings { dead_letter_expired, ..QueueSettings::default() });
        rig.publish(QUEUE, [Letter::new(0).ttl(50).not_before(after(NEVER))]);
        if restart {
            rig.restart();
        }
        rig.await_counts(QUEUE, |counts| (counts.messages, counts.delayed) == (0, 0));
        if dead_letter_expired {
            assert_eq!(rig.consumer(DEAD_LETTERS).consume(1)[0].reason(), "expired");
        }
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn delay_holds_in_every_subscription_and_through_a_transaction() {
    let rig = Rig::new();
    let paths = ["a", "b"].map(|name| rig.declare_subscription(name, "", QueueSettings::default()));
    let (due, mut work) = (after(100), rig.begin());
    work.send(
        &rig,
        TOPIC,
        [(0, after(NEVER)), (1, due)].map(|(id, at)| Letter::new(id).size(2000).not_before(at)),
    )
    .unwrap();
    work.commit(&rig).unwrap();
    for path in &paths {
        assert_eq!(ids(&rig.selector(path, "colour IS NULL").consume(1)), [1]);
        assert!(Timestamp::now() >= due);
        assert_eq!(rig.counts(path).delayed, 1);
    }
}

#[test]
fn delayed_messages_count_towards_a_length_limit() {
    let rig = Rig::with_queue(QueueSettings { max_length: Some(1), ..QueueSettings::default() });
    assert_eq!(rig.offer(QUEUE, [0, 1].map(|id| Letter::new(id).not_before(after(NEVER)))).refused.len(), 1);
}
