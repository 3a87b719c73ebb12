//! Creating, changing, listing and deleting entities and rules.

use amqp10_router::{EntityKind, QueueSettings, Refusal};

use crate::harness::{DEAD_LETTERS, Letter, QUEUE, Rig, TOPIC, ids, rule};

const AUDIT: &str = "prices/Subscriptions/audit";

#[test]
fn entities_are_listed_by_name_and_keep_their_spelling() {
    let mut rig = Rig::new();
    let create = |path| rig.create(path, QueueSettings::default(), Vec::new()).map(drop);
    assert!(matches!(create(AUDIT), Err(Refusal::NotFound(_))));
    rig.declare_topic(TOPIC);
    ["c", "A", "b", AUDIT].into_iter().try_for_each(create).unwrap();
    assert!(
        ["a", "PRICES/subscriptions/AUDIT"]
            .map(create)
            .iter()
            .all(|it| matches!(it, Err(Refusal::Exists(_))))
    );
    assert!(matches!(create("$x"), Err(Refusal::BadName { .. })));
    assert!(matches!(create("b/$DeadLetterQueue"), Err(Refusal::NotAllowed(_))));
    rig.restart();
    assert_eq!(rig.list(EntityKind::Queue, 0, 2), ["A", "b"]);
    assert_eq!(rig.list(EntityKind::Queue, 2, 2), ["c"]);
    assert_eq!(rig.list(EntityKind::Topic, 0, 9), [TOPIC]);
    assert_eq!(rig.list_subscriptions(TOPIC), [AUDIT]);
}

#[test]
fn update_is_stored_but_for_what_is_fixed_at_creation() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    let disabled =
        QueueSettings { is_send_disabled: true, is_receive_disabled: true, ..QueueSettings::default() };
    rig.update(QUEUE, QueueSettings { requires_group: true, max_priority: 1, ..disabled.clone() }).unwrap();
    assert!(matches!(rig.update(DEAD_LETTERS, disabled.clone()), Err(Refusal::NotAllowed(_))));
    rig.restart();
    assert_eq!(*rig.describe(QUEUE).settings, disabled);
    let refusal = Some(Refusal::Disabled(QUEUE.to_owned()));
    assert_eq!(rig.begin().send(&rig, QUEUE, [Letter::new(0)]).err(), refusal);
    assert_eq!(rig.refusal_of_consumer(QUEUE), refusal);
}

#[test]
fn removal_takes_children_and_backlogs_and_wakes_links() {
    let mut rig = Rig::new();
    rig.declare_subscription("audit", "", QueueSettings::default());
    rig.declare_subscription("other", "", QueueSettings::default());
    rig.publish(TOPIC, (0..300).map(|id| Letter::new(id).size(1000)));
    rig.restart();
    let link = rig.attach(AUDIT).unwrap();
    assert_eq!(rig.describe(AUDIT).counts.messages, 300);
    assert_eq!(rig.remove(TOPIC).unwrap().subscriptions, 2);
    assert!(link.was_woken() && !rig.exists(AUDIT));
    assert!(matches!(rig.remove(TOPIC), Err(Refusal::NotFound(_))));
    assert_eq!(Vec::from_iter(rig.stored().into_keys()), ['B', 'J']);
}

#[test]
fn rules_change_at_run_time_and_a_message_that_matches_several_comes_once() {
    let mut rig = Rig::with_queue(QueueSettings::default());
    rig.declare_topic(TOPIC);
    rig.create(AUDIT, QueueSettings::default(), vec![rule("low", "colour < 2")]).unwrap();
    let passed = |rig: &Rig| {
        rig.publish(TOPIC, (0..4).map(|id| Letter::new(id).colour(id)));
        ids(&rig.consumer(AUDIT).consume(rig.counts(AUDIT).messages as usize))
    };
    rig.add_rule(AUDIT, rule("odd", "colour = 1 OR colour = 3")).unwrap();
    assert!(matches!(rig.add_rule(AUDIT, rule("ODD", "")), Err(Refusal::Exists(_))));
    assert!(matches!(rig.add_rule(QUEUE, rule("any", "")), Err(Refusal::NotAllowed(_))));
    assert_eq!(passed(&rig), [0, 1, 3]);
    rig.set_rule(AUDIT, rule("low", "colour = 2")).unwrap();
    for _ in 0..2 {
        assert_eq!(rig.rules(AUDIT), [rule("low", "colour = 2"), rule("odd", "colour = 1 OR colour = 3")]);
        assert_eq!(passed(&rig), [1, 2, 3]);
        rig.restart();
    }
    ["LOW", "odd"].into_iter().for_each(|name| rig.remove_rule(AUDIT, name).unwrap());
    assert!(matches!(rig.remove_rule(AUDIT, "odd"), Err(Refusal::NotFound(_))));
    rig.restart();
    assert!(passed(&rig).is_empty());
}
