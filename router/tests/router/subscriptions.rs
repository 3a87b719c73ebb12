//! How the subscriptions that consumers make are joined, replaced and ended.

use amqp10_router::{QueueSettings, Refusal};

use crate::harness::{Letter, Rig, TOPIC, Terms, ids};

fn two_colours(first: u64) -> [Letter; 2] {
    [0, 1].map(|colour| Letter::new(first + colour).size(2000).colour(colour))
}

#[test]
fn only_a_durable_subscription_outlives_its_consumer_or_a_restart() {
    for restart in [false, true] {
        let mut rig = Rig::new();
        let terms = Terms { selector: "colour = 1", ..Terms::durable("audit") };
        let subscribers = [terms, Terms::default()].map(|terms| rig.subscribe(TOPIC, terms).unwrap());
        let volatile = subscribers[1].path();
        rig.publish(TOPIC, two_colours(0));
        if restart {
            rig.restart();
        }
        drop(subscribers);
        assert!(!rig.exists(&volatile));
        rig.publish(TOPIC, two_colours(2));
        assert_eq!(ids(&rig.subscribe(TOPIC, terms).unwrap().consume(2)), [1, 3]);
        assert_eq!(rig.leftovers(), [].into());
    }
}

#[test]
fn shared_subscription_divides_its_messages_and_ends_with_its_last_consumer() {
    let rig = Rig::new();
    let terms = Terms { name: Some("workers"), is_shared: true, ..Terms::default() };
    let [mut creator, mut other] = [(); 2].map(|()| rig.subscribe(TOPIC, terms).unwrap());
    rig.publish(TOPIC, two_colours(0));
    assert_eq!([ids(&creator.receive(1)), ids(&other.drain())], [[0], [1]]);
    drop(creator);
    assert_eq!(ids(&other.receive(1)), [0]);
    let path = other.path();
    drop(other);
    assert!(!rig.exists(&path));
}

#[test]
fn new_topic_or_selector_replaces_a_subscription_only_while_it_is_unused() {
    for (old_topic, new_topic, selector) in
        [("a.b", "a.b", "colour = 1"), ("a.b", "a.*", ""), ("a.*", "a.*", "colour = 1")]
    {
        let mut rig = Rig::new();
        rig.declare_topic("a.b");
        let old = Terms { is_shared: true, ..Terms::durable("audit") };
        let (new, consumer) = (Terms { selector, ..old }, rig.subscribe(old_topic, old).unwrap());
        rig.publish("a.b", two_colours(0));
        assert!(matches!(rig.subscribe(new_topic, new), Err(Refusal::InUse(_))));
        drop(consumer);
        rig.subscribe(new_topic, new).unwrap();
        assert_eq!(rig.leftovers(), [].into(), "the old backlog goes");
        rig.publish("a.b", two_colours(2));
        let wanted = if selector.is_empty() { vec![2, 3] } else { vec![3] };
        assert_eq!(ids(&rig.resume("audit").unwrap().drain()), wanted);
    }
}

#[test]
fn claim_that_conflicts_with_a_subscription_is_refused() {
    let rig = Rig::new();
    let _exclusive = rig.subscribe(TOPIC, Terms::durable("one")).unwrap();
    assert!(matches!(rig.subscribe(TOPIC, Terms::durable("one")), Err(Refusal::InUse(_))));
    assert!(matches!(rig.resume("one"), Err(Refusal::InUse(_))));

    let shared = |name| Terms { is_shared: true, ..Terms::durable(name) };
    let _volatile = rig.subscribe(TOPIC, Terms { is_durable: false, ..shared("volatile") }).unwrap();
    rig.declare_subscription("declared", "", QueueSettings::default());
    for name in ["one", "volatile", "declared"] {
        assert!(matches!(rig.subscribe(TOPIC, shared(name)), Err(Refusal::NotAllowed(_))), "{name}");
    }
    assert!(matches!(rig.resume("volatile"), Err(Refusal::NotFound(_))));
}

#[test]
fn unsubscribing_waits_for_other_consumers_and_is_for_good() {
    let mut rig = Rig::new();
    let terms = Terms { is_shared: true, ..Terms::durable("audit") };
    let [leaving, other] = [(); 2].map(|()| rig.subscribe(TOPIC, terms).unwrap());
    assert!(matches!(leaving.unsubscribe(), Err(Refusal::InUse(_))));
    drop(other);
    leaving.unsubscribe().unwrap();
    rig.restart();
    rig.publish(TOPIC, two_colours(0));
    assert!(matches!(rig.resume("audit"), Err(Refusal::NotFound(_))));
    assert_eq!(rig.leftovers(), [].into());
}

#[test]
fn declaring_another_selector_keeps_the_backlog() {
    let mut rig = Rig::new();
    rig.declare_subscription("audit", "colour = 0", QueueSettings::default());
    rig.publish(TOPIC, two_colours(0));
    let path = rig.declare_subscription("audit", "colour = 1", QueueSettings::default());
    rig.restart();
    rig.publish(TOPIC, two_colours(2));
    assert_eq!(ids(&rig.consumer(&path).drain()), [0, 3]);
}
