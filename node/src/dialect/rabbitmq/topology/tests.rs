use std::time::Duration;

use amqp10_router::{EntityKind, Host, Options, Overflow, Router};

use super::settings::queue_settings;
use super::*;

fn fields(entries: &[(&str, Value)]) -> Fields {
    entries.iter().cloned().collect()
}

fn queue(name: &str, kind: &str, arguments: &[(&str, Value)]) -> QueueSpec {
    let mut arguments = fields(arguments);
    arguments.insert("x-queue-type", kind);
    QueueSpec { name: name.into(), durable: true, auto_delete: false, arguments }
}

fn with_host(test: impl FnOnce(&Host)) {
    let directory = tempfile::tempdir().unwrap();
    let router = Router::open(directory.path(), Options::default()).unwrap();
    test(&router.host("/"));
    router.close().unwrap();
}

#[test]
fn an_argument_must_suit_its_queue_and_have_a_valid_value() {
    for (kind, key, value) in [
        ("classic", "x-message-ttl", Value::Int(-1)),
        ("classic", "x-expires", Value::Int(0)),
        ("classic", "x-max-priority", Value::Int(256)),
        ("classic", "x-overflow", "spill".into()),
        ("classic", "x-delivery-limit", Value::Int(1)),
        ("classic", "x-dead-letter-routing-key", "alone".into()),
        ("quorum", "x-max-length", "3".into()),
        ("stream", "x-max-length", Value::Int(3)),
        ("stream", "x-max-age", "7 days".into()),
    ] {
        let failure = queue("q", kind, &[(key, value)]).validate().unwrap_err();
        assert!(failure.status == 409 && failure.reason.contains(key), "{failure}");
    }
    let hinted = queue("q", "quorum", &[("x-queue-mode", "lazy".into()), ("x-expires", Value::Ubyte(1))]);
    assert_eq!(hinted.validate().unwrap(), ["x-queue-mode"]);
    assert_eq!(queue("amq.q", "classic", &[]).validate().unwrap_err().status, 403);
    assert_eq!(queue("a\nb", "classic", &[]).validate().unwrap_err().status, 400);
}

#[test]
fn the_delivery_limit_is_the_lower_of_those_that_are_not_negative() {
    let deliveries = |own: Option<i32>, policy: Option<i32>| {
        let own = own.map(|limit| ("x-deliver-limit", limit)).into_iter().collect();
        let policy = policy.map(|limit| ("delivery-limit", limit)).into_iter().collect();
        queue_settings(QueueType::Quorum, &own, &policy).max_deliveries
    };
    assert_eq!(deliveries(None, None), Some(21));
    assert_eq!(deliveries(Some(-1), None), None);
    assert_eq!(deliveries(Some(-1), Some(50)), Some(51));
    assert_eq!(deliveries(Some(0), Some(50)), Some(1));
}

#[test]
fn a_redeclaration_compares_only_what_has_an_effect() {
    with_host(|host| {
        queue("q", "quorum", &[("x-max-length", Value::Ubyte(3))]).declare(host).unwrap();
        let check = |kind, length| {
            let spec = queue("q", kind, &[("x-max-length", Value::Long(length)), ("note", "new".into())]);
            spec.check(host).map_err(|failure| failure.status)
        };
        assert_eq!(
            [check("quorum", 3), check("quorum", 4), check("classic", 3)],
            [Ok(true), Err(409), Err(409)]
        );
        host.declare(EntityKind::Queue, "foreign", QueueSettings::default()).unwrap();
        assert_eq!(queue("foreign", "quorum", &[]).check(host), Ok(true));
        assert_eq!(queue("foreign", "stream", &[]).check(host).unwrap_err().status, 409);
    });
}

#[test]
fn the_highest_policy_applies_to_earlier_and_later_queues_until_it_is_replaced() {
    let policy = |name: &str, priority, definition: &[(&str, Value)]| Policy {
        name: name.into(),
        pattern: "^q".into(),
        apply_to: "queues".into(),
        priority,
        definition: fields(definition),
    };
    with_host(|host| {
        let settings = |name| find_queue(name, |address| host.describe(address)).unwrap().settings;
        let own = [("x-max-length", Value::Int(9)), ("x-overflow", "reject-publish".into())];
        queue("q1", "classic", &own).declare(host).unwrap();
        host.declare(EntityKind::Queue, "q-foreign", QueueSettings::default()).unwrap();
        let low = policy("low", 0, &[("message-ttl", Value::Int(1000))]);
        let high = policy("high", 1, &[("max-length", Value::Int(5)), ("overflow", "drop-head".into())]);
        set_policies(host, &[low, high]).unwrap();
        queue("q2", "classic", &own).declare(host).unwrap();
        for held in ["q1", "q2"].map(settings) {
            assert_eq!((held.max_length, held.overflow, held.ttl), (Some(5), Overflow::Reject, None));
        }
        assert_eq!(*settings("q-foreign"), QueueSettings::default());
        set_policies(host, &[policy("high", -1, &[])]).unwrap();
        assert_eq!((settings("q1").max_length, settings("q1").ttl), (Some(9), Some(Duration::from_secs(1))));
    });
}

#[test]
fn a_binding_is_the_same_whatever_the_order_and_width_of_its_arguments() {
    with_host(|host| {
        queue("s", "stream", &[]).declare(host).unwrap();
        let (source, destination, key) = ("amq.match".to_owned(), "s".to_owned(), "k;".to_owned());
        let route = Route { source, destination, is_to_exchange: false, key };
        let bind = |arguments: &[(&str, Value)]| {
            let Route { source, destination, is_to_exchange, key } = route.clone();
            BindingSpec { source, destination, is_to_exchange, key, arguments: fields(arguments) }
                .declare(host)
        };
        bind(&[("a", Value::Int(1)), ("b", "x".into())]).unwrap();
        bind(&[("b", "x".into()), ("a", Value::Ulong(1))]).unwrap();
        bind(&[]).unwrap();
        let bindings = route.bindings(host);
        assert_eq!(bindings.len(), 2);
        route.unbind(host, &bindings[0].0).unwrap();
        assert_eq!(route.bindings(host), [(String::new(), Fields::new())]);
    });
}
