"""Which messages of a queue a consumer gets: selectors, browsing, delays and groups."""

import time

import pytest

from features import (
    SELECTOR_CODE,
    SELECTOR_NAME,
    annotated,
    reader,
    refusal,
    selecting,
    tagged,
    take_all,
)
from raw_peer import Client, Raw, assert_works, bodies, message

pytestmark = pytest.mark.node_only("RabbitMQ's queues have none of these")

HOUR_MS = 3_600_000


@pytest.fixture
def session(broker):
    with Client(broker) as client:
        yield client.session()


@pytest.fixture
def queue(broker):
    return broker.queue()


def now_ms():
    return int(time.time() * 1000)


def timestamp(milliseconds):
    return Raw(b"\x83" + milliseconds.to_bytes(8, "big"))


def put_numbers(session, queue, count):
    session.sender(queue).put(*(tagged(b"%d" % n, n=n) for n in range(count)))


@pytest.mark.parametrize("descriptor", [SELECTOR_CODE, SELECTOR_NAME])
def test_a_selector_takes_its_matches_and_leaves_the_rest(session, queue, descriptor):
    put_numbers(session, queue, 5)
    filters = selecting("n = 1 OR n > 3", descriptor)
    link = reader(session, queue, filter=filters)
    assert link.remote.source.filter == filters
    assert take_all(link) == [b"1", b"4"]
    rest = reader(session, queue).drain(10)
    assert bodies(rest) == [b"0", b"2", b"3"]
    assert [delivery.header.delivery_count for delivery in rest] == [0, 0, 0]


def test_a_selector_reaches_behind_a_backlog_of_several_chunks(session, queue):
    put_numbers(session, queue, 3000)
    assert take_all(reader(session, queue, filter=selecting("n = 2999"))) == [b"2999"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("n = = 1", "position 5"),
        ("n = 1 AND kind = 'open", "position 18"),
        (7, "string"),
    ],
)
def test_a_bad_selector_is_refused_with_its_position(session, queue, text, words):
    error = refusal(reader(session, queue, filter=selecting(text)))
    assert error.condition == "amqp:invalid-field"
    assert words in error.description
    assert_works(session, queue)


def test_a_browser_takes_and_changes_nothing(session, queue):
    put_numbers(session, queue, 3)
    browser = reader(session, queue, distribution_mode="copy")
    assert browser.remote.source.distribution_mode == "copy"
    assert take_all(browser) == [b"0", b"1", b"2"]
    session.sender(queue).put(tagged(b"3", n=3))
    assert take_all(browser) == [b"3"]
    choosy = reader(session, queue, distribution_mode="copy", filter=selecting("n > 1"))
    assert take_all(choosy) == [b"2", b"3"]
    kept = reader(session, queue).drain(10)
    assert bodies(kept) == [b"0", b"1", b"2", b"3"]
    assert {delivery.header.delivery_count for delivery in kept} == {0}


@pytest.mark.parametrize(
    ("key", "spell"),
    [
        ("x-opt-delivery-time", lambda delay: timestamp(now_ms() + delay)),
        ("x-opt-delivery-time", lambda delay: now_ms() + delay),
        ("x-opt-delivery-delay", lambda delay: delay),
    ],
    ids=["timestamp", "long", "delay"],
)
def test_a_delayed_message_waits_and_holds_up_nothing(session, queue, key, spell):
    sender, link = session.sender(queue), reader(session, queue)
    sender.put(annotated(b"in an hour", key, spell(HOUR_MS)), message(b"now"))
    assert take_all(link) == [b"now"]
    earliest = now_ms() + 300
    sender.put(annotated(b"soon", key, spell(300)))
    link.flow(10)
    assert link.take_one().body == b"soon"
    assert now_ms() >= earliest
    assert take_all(link) == []


def test_delays_survive_a_crash(start_node):
    node = start_node()
    with Client(node) as client:
        client.session().sender("later").put(
            annotated(b"in an hour", "x-opt-delivery-delay", HOUR_MS),
            annotated(b"soon", "x-opt-delivery-delay", 500),
        )
    node.crash_and_restart()
    with Client(node) as client:
        link = client.session().receiver("later", credit=10)
        assert link.take_one().body == b"soon"
        assert take_all(link) == []


def test_a_group_stays_with_one_consumer_and_moves_when_it_leaves(session, queue):
    def put(*names):
        sender.put(*(message(name.encode(), group_id=name[0]) for name in names))

    sender = session.sender(queue)
    first, second = reader(session, queue), reader(session, queue)
    put("a1", "a2", "b1", "a3", "b2")
    first.settle(first.drain(1)[0])
    assert take_all(second) == [b"b1", b"b2"]
    put("b3", "a4")
    assert bodies(first.drain(2)) == [b"a2", b"a3"]
    first.detach()
    assert take_all(second) == [b"a2", b"a3", b"b3", b"a4"]
