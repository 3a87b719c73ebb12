"""Topics and subscriptions, for a client that knows nothing of JMS."""

import pytest

from features import reader, refusal, selecting, tagged, take_all
from harness import unique
from raw_peer import REJECTED, Client, message

pytestmark = pytest.mark.node_only("RabbitMQ has exchanges instead")

CONFIG = """
auto_create = false

[[topic]]
name = "events"
subscription = [{{ name = "all" }}, {{ name = "audit", selector = "{selector}" }}]
"""


@pytest.fixture
def session(broker):
    with Client(broker) as client:
        yield client.session()


@pytest.fixture
def topic():
    return unique("t")


def test_each_subscriber_gets_what_is_sent_while_it_is_attached(session, topic):
    sender = session.sender(f"topic://{topic}")
    sender.put(message(b"for nobody"))
    early = reader(session, f"topic://{topic}")
    sender.put(message(b"first"))
    late = reader(session, topic)
    sender.put(message(b"second"))
    assert take_all(early) == [b"first", b"second"]
    assert take_all(late) == [b"second"]


def test_a_queue_and_a_topic_may_share_a_name(session, topic):
    subscriber = reader(session, topic, capabilities="topic")
    consumer = reader(session, f"queue://{topic}")
    relay = session.sender(None)
    for scheme in ("topic://", "queue://", ""):
        relay.put(message(f"to {scheme}".encode(), to=scheme + topic))
    assert take_all(subscriber) == [b"to topic://"]
    assert take_all(consumer) == [b"to queue://", b"to "]


def test_a_subscription_by_path_collects_while_nobody_is_attached(session, topic):
    path = f"{topic}/Subscriptions/audit"
    reader(session, path).detach()
    session.sender(topic).put(message(b"one"), message(b"two"))
    first, second = reader(session, path), reader(session, path)
    assert [delivery.body for delivery in first.drain(1)] == [b"one"]
    assert take_all(second) == [b"two"]


def test_each_subscription_has_its_own_dead_letters(session, topic):
    fussy, easy = (reader(session, f"{topic}/Subscriptions/{it}") for it in "ab")
    session.sender(topic).put(message(b"odd"))
    fussy.settle(fussy.drain(1)[0], REJECTED)
    fussy.detach()
    assert take_all(easy) == [b"odd"]
    for name, expected in [("a", [b"odd"]), ("b", [])]:
        dead = reader(session, f"{topic}/Subscriptions/{name}/$DeadLetterQueue")
        assert take_all(dead) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (".*", [".eu", ".us"]),
        (".#", ["", ".eu", ".us", ".eu.gold"]),
        (".*.gold", [".eu.gold"]),
        (".#.eu", [".eu"]),
        (".e*", []),
    ],
)
def test_a_wildcard_matches_topics_made_later(session, topic, pattern, expected):
    subscriber = reader(session, f"topic://{topic}{pattern}")
    for suffix in ["", ".eu", ".us", ".eu.gold", "x.eu"]:
        session.sender(f"topic://{topic}{suffix}").put(message(suffix.encode()))
    assert [body.decode() for body in take_all(subscriber)] == expected


def test_a_subscriber_gets_only_what_its_selector_matches(session, topic):
    cheap, dear = (
        reader(session, f"topic://{topic}", filter=selecting(text))
        for text in ("price < 10", "NOT price < 10")
    )
    session.sender(topic).put(
        tagged(b"5", price=5), tagged(b"50", price=50), tagged(b"?")
    )
    assert (take_all(cheap), take_all(dear)) == ([b"5"], [b"50"])


def test_a_declared_topic_keeps_its_backlog_and_takes_a_new_selector(
    start_node, tmp_path
):
    def publish(round_name):
        regions = [
            tagged(f"{round_name} {it}".encode(), region=it) for it in ("eu", "us")
        ]
        with Client(node) as client:
            client.session().sender("events").put(*regions)

    config = tmp_path / "amqp10.toml"
    config.write_text(CONFIG.format(selector="region = 'eu'"))
    node = start_node("--config", config)
    publish("old")
    config.write_text(CONFIG.format(selector="region = 'us'"))
    node.crash_and_restart()
    publish("new")
    with Client(node) as client:
        session = client.session()
        everything = take_all(reader(session, "events/Subscriptions/all"))
        assert everything == [b"old eu", b"old us", b"new eu", b"new us"]
        audited = take_all(reader(session, "events/Subscriptions/audit"))
        assert audited == [b"old eu", b"new us"]
        for address in ("events/Subscriptions/other", "topic://other"):
            assert refusal(reader(session, address)).condition == "amqp:not-found"


def test_a_bad_selector_in_the_config_stops_the_node(start_node, tmp_path):
    config = tmp_path / "amqp10.toml"
    config.write_text(CONFIG.format(selector="region = = 'eu'"))
    with pytest.raises(RuntimeError, match=r"amqp10.toml:6: `selector`: .*position 10"):
        start_node("--config", config)
