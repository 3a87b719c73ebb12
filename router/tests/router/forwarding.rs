//! Queues whose messages, or dead letters, move on to another entity.

use amqp10_router::{Death, DeathReason, QueueSettings, Refusal, Standing, Verb};

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Rig, TOPIC, after, ids};

const TARGET: &str = "target";

fn forwarding(to: &str) -> QueueSettings {
    QueueSettings { forward_to: Some(to.to_owned()), ..QueueSettings::default() }
}

#[test]
fn backlog_moves_in_order_and_once_through_restarts() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    let paths = ["a", "b"].map(|name| rig.declare_subscription(name, "", forwarding(name)));
    ["a", "b"].into_iter().for_each(|name| rig.declare(name, QueueSettings::default()));
    rig.publish(QUEUE, (0..1500).map(|id| Letter::new(id).size(if id % 700 == 9 { 1 << 20 } else { 1000 })));
    rig.declare(QUEUE, forwarding(&TOPIC.to_uppercase()));
    assert!(matches!(rig.refusal_of_consumer(QUEUE), Some(Refusal::NotAllowed(_))));
    (0..3).for_each(|_| rig.restart());
    for name in ["a", "b"] {
        let got = rig.consumer(name).consume(1500);
        assert_eq!(ids(&got), Vec::from_iter(0..1500));
        assert!(got.iter().all(|it| it.header.delivery_count == 0));
    }
    assert_eq!([QUEUE, &paths[0], &paths[1]].map(|path| rig.counts(path).consumed), [1500; 3]);
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn delayed_and_scheduled_messages_move_when_they_are_due() {
    let rig = Rig::with_queue(forwarding(TARGET));
    rig.declare(TARGET, QueueSettings::default());
    let never = after(3_600_000);
    rig.publish(QUEUE, [Letter::new(0).scheduled(never), Letter::new(1).not_before(never)]);
    let mut consumer = rig.consumer(TARGET);
    for letter in [Letter::new(2).scheduled(after(50)), Letter::new(3).not_before(after(150))] {
        rig.publish(QUEUE, [letter]);
        assert_eq!(ids(&consumer.consume(1)), [letter.id]);
    }
    assert_eq!((rig.counts(QUEUE).delayed, rig.counts(TARGET).messages), (2, 0));
}

#[test]
fn message_that_cannot_move_on_is_dead_lettered() {
    let plain = QueueSettings::default;
    for (target, reason) in [
        (None, "undeliverable"),
        (Some(QueueSettings { max_length: Some(0), ..plain() }), "undeliverable"),
        (Some(QueueSettings { is_send_disabled: true, ..plain() }), "undeliverable"),
        (Some(QueueSettings { requires_group: true, ..plain() }), "undeliverable"),
        (Some(forwarding(QUEUE)), "hop-limit"),
    ] {
        let mut rig = Rig::with_queue(forwarding(TARGET));
        target.into_iter().for_each(|settings| rig.declare(TARGET, settings));
        rig.fill(0..200);
        rig.await_counts(QUEUE, |counts| counts.dead_lettered == 200);
        assert!(rig.consumer(DEAD_LETTERS).consume(200).iter().all(|it| it.reason() == reason));
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn dead_letters_wait_until_their_target_takes_them() {
    let forward_dead_letters_to = Some(TARGET.to_owned());
    let mut rig = Rig::with_queue(QueueSettings { forward_dead_letters_to, ..QueueSettings::default() });
    rig.fill(0..200);
    let mut consumer = rig.consumer(QUEUE);
    let held = consumer.receive(200);
    consumer.settle(&held, Verb::DeadLetter(Death::new(DeathReason::Rejected, "no")));
    rig.await_counts(QUEUE, |counts| counts.dead_lettered == 200);
    rig.restart();
    rig.declare(TARGET, QueueSettings { max_length: Some(150), ..QueueSettings::default() });
    let mut got = rig.consumer(TARGET).consume(200);
    got.sort_by_key(|it| it.id);
    assert_eq!(ids(&got), Vec::from_iter(0..200));
    assert!(got.iter().all(|it| it.reason() == "rejected"));
}

#[test]
fn circle_through_the_dead_letters_comes_to_rest() {
    let rig = Rig::with_queue(QueueSettings {
        forward_dead_letters_to: Some(QUEUE.to_owned()),
        ..forwarding("nowhere")
    });
    rig.fill(0..1);
    rig.await_counts(QUEUE, |counts| counts.deferred == 1);
    assert_eq!(rig.peek_all(QUEUE)[0].standing, Standing::Deferred);
}
