"""Streams as a Proton client reads them: offsets, starts, retention and compaction."""

import re
import time

import pytest
from proton import Delivery, Described, Message, symbol, timestamp, ulong
from proton.reactor import AtMostOnce, Filter, Selector

from clients import END, settle
from test_queue_settings import Rig

STREAM = "clicks"
START = symbol("rabbitmq:stream-offset-spec")


@pytest.fixture
def start(start_node, tmp_path):
    """`start(settings)` gives a private node whose stream has these settings."""
    rigs = []

    def start(settings=""):
        config = tmp_path / "amqp10.toml"
        config.write_text(f'[[stream]]\nname = "{STREAM}"\n{settings}\n')
        rigs.append(Rig(start_node("--config", config)))
        return rigs[-1]

    yield start
    for rig in rigs:
        rig.network.close()


def at(place):
    return Filter({START: Described(START, place)})


def keyed(key, body, **fields):
    return Message(body=body, group_id=key, durable=True, **fields)


def offset(received):
    return received.message.annotations["x-stream-offset"]


def entries(consumer):
    return [(offset(it), it.message.body) for it in consumer.received]


def drain(consumer, credit=5000):
    """Takes all that there is now, and gives all that the consumer has had."""
    link = consumer.link
    link.drain(credit)
    consumer.network.wait(lambda: not link.draining() and not link.queued, "a drain")
    link.drain_mode = False
    return entries(consumer)


def replay(client, *options, address=STREAM):
    reader = client.consume(address, options=[at("first"), *options])
    found = drain(reader)
    reader.close()
    return found


def numbered(numbers):
    """The entries of a stream in which each body is its own offset."""
    return [(number, number) for number in numbers]


def logged_gap(rig, name):
    """How many messages the node's log says that `name` has lost to retention."""

    def counts():
        line = rf'fell behind retention.*name="?{name}"? .*in_all=(\d+)'
        return re.findall(line, rig.node.log.read_text())

    rig.network.wait(counts, "the warning")
    return int(counts()[-1])


def test_offsets_count_from_zero_and_are_the_same_for_every_reader(start):
    rig = start()
    live = rig.client.consume(STREAM, credit=1000)
    producers = [rig.network.connect() for _ in range(3)]
    posts = [it.post(STREAM, *range(n, 600, 3)) for n, it in enumerate(producers)]
    for producer, deliveries in zip(producers, posts, strict=True):
        producer.confirm(deliveries)
    live.expect(600)
    assert [offset(it) for it in live.received] == list(range(600))
    assert sorted(live.bodies) == list(range(600))
    assert replay(rig.client, AtMostOnce()) == entries(live)

    rig.crash_and_restart()
    rig.client.send(STREAM, END)
    assert replay(rig.client) == [*entries(live), (600, END)]


def test_no_outcome_of_a_reader_removes_or_repeats_a_message(start):
    rig = start()
    outcomes = [Delivery.ACCEPTED, Delivery.REJECTED, Delivery.RELEASED]
    rig.client.send(STREAM, *range(3))
    reader = rig.client.consume(STREAM, options=at("first"))
    for outcome in outcomes:
        settle(reader.take(), outcome)
    rig.client.send(STREAM, 3)
    assert drain(reader) == replay(rig.client) == numbered(range(4))


@pytest.mark.parametrize("crash", [False, True], ids=["memory", "disk"])
def test_reader_starts_where_it_asks(start, crash):
    rig = start()
    rig.client.send(STREAM, *range(100))
    between = int(time.time() * 1000) + 1
    rig.network.wait(lambda: time.time() * 1000 > between, "the next millisecond")
    rig.client.send(STREAM, *range(100, 200))
    if crash:
        rig.crash_and_restart()
    starts = [
        (None, 200),
        ("first", 0),
        (symbol("first"), 0),
        ("last", 199),
        ("next", 200),
        (ulong(0), 0),
        (137, 137),
        (ulong(2**64 - 1), 200),
        (timestamp(0), 0),
        (timestamp(between), 100),
        ("1h", 0),
    ]
    readers = [
        rig.client.consume(STREAM, options=None if place is None else at(place))
        for place, _ in starts
    ]
    rig.client.send(STREAM, 200)
    for reader, (place, first) in zip(readers, starts, strict=True):
        assert drain(reader) == numbered(range(first, 201)), repr(place)


@pytest.mark.parametrize("place", ["soon", -1, 1.5])
def test_start_that_names_no_place_is_refused(start, place):
    rig = start()
    client = rig.client
    link = client.container.create_receiver(
        client.connection, STREAM, options=at(place)
    )
    rig.network.wait(lambda: link.remote_condition, "the refusal")
    assert link.remote_condition.name == "amqp:invalid-field"
    assert START in link.remote_condition.description


def test_address_creates_a_stream_that_its_bare_name_then_finds(start):
    client = start().client
    early = client.consume("stream://views", options=at("last"))
    client.send("views", *range(3))
    assert drain(early) == numbered(range(3))
    for address in ("views", "stream://views", "stream://views/groups/a"):
        assert replay(client, address=address) == numbered(range(3))


def test_selector_passes_over_messages_and_leaves_offsets_alone(start):
    rig = start()
    rig.client.send(STREAM, *(Message(n, properties={"n": n % 7}) for n in range(300)))
    both = at(50)
    both.filter_set.update(Selector("n = 3").filter_set)
    reader = rig.client.consume(STREAM, options=both)
    assert drain(reader) == numbered(range(52, 300, 7))


def test_reader_behind_retention_goes_on_from_the_oldest_and_is_logged(start):
    rig = start("max_length = 10")
    rig.client.send(STREAM, *range(5))
    reader = rig.client.consume(STREAM, options=at("first"))
    reader.take()
    rig.client.send(STREAM, *range(5, 50))
    assert drain(reader) == numbered([0, *range(40, 50)])
    assert logged_gap(rig, STREAM) == 39
    rig.crash_and_restart()
    assert replay(rig.client) == numbered(range(40, 50))


def test_retention_by_size_keeps_the_newest_that_fit(start):
    rig = start('max_bytes = "100KiB"')
    rig.client.send(STREAM, *[bytes(10_000).hex()] * 20)
    assert [number for number, _ in replay(rig.client)] == list(range(15, 20))


def test_offsets_go_on_after_age_has_emptied_the_stream(start):
    rig = start('max_age = "300ms"')
    before = time.time() - 0.001
    rig.client.send(STREAM, *range(5))
    rig.network.wait(lambda: not replay(rig.client), "retention")
    assert time.time() - before >= 0.3
    rig.crash_and_restart()
    reader = rig.client.consume(STREAM, credit=1, options=at("next"))
    rig.client.send(STREAM, 5)
    assert offset(reader.expect(1)[0]) == 5


def test_compaction_keeps_the_newest_of_each_key_at_its_offset(start):
    rig = start('compact = true\ncompact_grace = "1h"')
    updates = [keyed(f"k{n % 3}", n) for n in range(1, 100)]
    rig.client.send(STREAM, keyed(None, "no key"), *updates, keyed("k1", None))
    kept = [(0, "no key"), (98, 98), (99, 99), (100, None)]
    rig.network.wait(lambda: replay(rig.client) == kept, "compaction")
    rig.crash_and_restart()
    assert replay(rig.client) == kept
    assert replay(rig.client, address=f"{STREAM}/groups/late") == kept
    assert drain(rig.client.consume(STREAM, options=at(50))) == kept[1:]


def test_message_with_no_body_deletes_its_key_after_the_grace(start):
    rig = start('compact = true\ncompact_grace = "200ms"')
    rig.client.send(STREAM, keyed("a", 0), keyed("b", 1), keyed("a", None))
    rig.network.wait(lambda: replay(rig.client) == [(1, 1)], "the deletion")
    rig.crash_and_restart()
    rig.client.send(STREAM, keyed("a", 3))
    assert replay(rig.client) == numbered([1, 3])


def test_topic_feeds_a_stream_with_no_gaps_in_its_offsets(start):
    rig = start(
        'from = [{ topic = "events", selector = "n = 0" }]\n[[topic]]\nname = "events"'
    )
    events = [Message(n, properties={"n": n % 3}, durable=True) for n in range(90)]
    rig.client.send("events", *events[:45])
    rig.crash_and_restart()
    rig.client.send("events", *events[45:])
    chosen = list(enumerate(range(0, 90, 3)))
    assert replay(rig.client) == chosen
    assert replay(rig.client, address=f"{STREAM}/groups/a") == chosen


def test_producers_retry_takes_no_offset_even_after_a_crash(start):
    rig = start('dedupe_window = "10m"')
    rig.client.send(STREAM, *(Message(n, id=str(n)) for n in (0, 1, 0, 2, 1, 3)))
    rig.crash_and_restart()
    rig.client.send(STREAM, *(Message(n, id=str(n)) for n in (2, 4, 3, 5)))
    assert replay(rig.client) == numbered(range(6))
