"""What any AMQP 1.0 client may expect of a plain queue, checked with Qpid Proton."""

import random
import time
import uuid

import pytest
from proton import (
    UNDESCRIBED,
    Array,
    Data,
    Delivery,
    Described,
    Link,
    Message,
    byte,
    char,
    decimal32,
    decimal64,
    decimal128,
    float32,
    int32,
    short,
    symbol,
    timestamp,
    ubyte,
    uint,
    ulong,
    ushort,
)
from proton.reactor import AtMostOnce, LinkOption

from clients import (
    Network,
    settle,
)

PROPERTIES, APPLICATION_PROPERTIES, DATA, SEQUENCE, VALUE, FOOTER = range(0x73, 0x79)


class Configure(LinkOption):
    def __init__(self, change):
        self.apply = change


def section(code, value):
    data = Data()
    data.put_object(Described(ulong(code), value))
    return bytes(data.encode())


@pytest.fixture
def network(broker):
    network = Network(broker.url)
    yield network
    network.close()


@pytest.fixture
def client(network):
    return network.connect()


@pytest.fixture
def queue(broker):
    return broker.queue()


SCALARS = {
    "null": None,
    "true": True,
    "false": False,
    "ubyte": ubyte(255),
    "ushort": ushort(65535),
    "uint0": uint(0),
    "smalluint": uint(7),
    "uint": uint(2**32 - 1),
    "ulong0": ulong(0),
    "smallulong": ulong(7),
    "ulong": ulong(2**64 - 1),
    "byte": byte(-128),
    "short": short(-32768),
    "smallint": int32(-1),
    "int": int32(-(2**31)),
    "smalllong": -1,
    "long": -(2**63),
    "float": float32(1.5),
    "double": 149.9,
    "infinity": float("inf"),
    "decimal32": decimal32(0x31803A8E),
    "decimal64": decimal64(0x3180000000003A8E),
    "decimal128": decimal128(bytes(range(16))),
    "char": char("ç"),
    "timestamp": timestamp(1_784_201_400_123),
    "uuid": uuid.UUID(int=0x7F8D2A),
    "binary": b"\x00\xff",
    "long binary": bytes(range(256)) * 2,
    "empty string": "",
    "string": "manutenção ✓ 𝄞",
    "long string": "ñ" * 300,
    "symbol": symbol("pagamento.autorizado"),
    "long symbol": symbol("s" * 300),
}
COMPOUNDS = {
    "empty list": [],
    "list": [1, "two", [3.0, None]],
    "long list": list(range(300)),
    "empty map": {},
    "map": {symbol("k"): {ulong(1): [True]}, "k2": b"v"},
    "array": Array(UNDESCRIBED, Data.INT, *map(int32, range(300))),
    "symbol array": Array(UNDESCRIBED, Data.SYMBOL, symbol("a"), symbol("b")),
    "described": Described(symbol("example:money"), [14990, "BRL"]),
}


def test_every_amqp_type_round_trips_as_a_body(client, queue):
    bodies = {name: section(VALUE, v) for name, v in (SCALARS | COMPOUNDS).items()}
    client.send(queue, *bodies.values())
    received = client.consume(queue, credit=len(bodies)).expect(len(bodies))
    for (name, body), got in zip(bodies.items(), received, strict=True):
        assert got.payload.endswith(body), name


def test_the_bare_message_and_footer_arrive_byte_for_byte(client, queue):
    """A signature over the bare message must still verify at the consumer."""
    head = section(PROPERTIES, [ulong(981), None, None, "order.created"])
    head += section(APPLICATION_PROPERTIES, SCALARS)
    footer = section(FOOTER, {symbol("x-opt-signature"): b"\x01\x02"})
    messages = [
        head + section(DATA, b"first") + section(DATA, b"") + section(DATA, b"last"),
        head + section(SEQUENCE, [1, "a"]) + section(SEQUENCE, [2, "b"]),
        head + section(VALUE, "signed") + footer,
    ]
    client.send(queue, *messages)
    for sent, got in zip(
        messages, client.consume(queue, credit=3).expect(3), strict=True
    ):
        assert got.payload.endswith(sent)


def test_header_properties_and_annotations_reach_the_consumer(client, queue):
    fields = {
        "durable": True,
        "priority": 7,
        "id": uuid.uuid4(),
        "correlation_id": "order-981",
        "subject": "payment.authorized.v1",
        "reply_to": "/queues/replies",
        "content_type": "application/json",
        "content_encoding": "identity",
        "creation_time": 1_784_201_400.0,
        "group_id": "customer-12",
        "group_sequence": 3,
        "reply_to_group_id": "checkout",
        "properties": {"tenant": "eu-west", "schemaVersion": 2},
    }
    trace = symbol("x-opt-trace")
    client.send(queue, Message(body="{}", annotations={trace: "00-ab"}, **fields))
    got = client.consume(queue).take().message
    assert {name: getattr(got, name) for name in fields} == fields
    assert got.annotations[trace] == "00-ab"
    assert got.delivery_count == 0


def test_a_large_message_crosses_small_frames_intact(network, queue):
    body = random.Random(1).randbytes(8 * 1024 * 1024)
    network.connect().send(queue, "before", section(DATA, body), "after")
    consumer = network.connect(max_frame_size=4096).consume(queue, credit=3)
    before, large, after = consumer.expect(3)
    assert (before.message.body, after.message.body) == ("before", "after")
    assert large.payload.endswith(section(DATA, body))


def test_a_backlog_waits_for_a_later_consumer_and_keeps_its_order(network, queue):
    producer = network.connect()
    producer.send(queue, *range(2000))
    producer.die()
    assert network.connect().remaining(queue) == list(range(2000))


def test_each_of_several_producers_keeps_its_own_order(network, queue):
    producers = [network.connect() for _ in range(3)]
    posted = [
        producer.post(queue, *([name, n] for n in range(300)))
        for name, producer in enumerate(producers)
    ]
    for producer, deliveries in zip(producers, posted, strict=True):
        producer.confirm(deliveries)
    bodies = producers[0].remaining(queue)
    for name in range(3):
        assert [n for who, n in bodies if who == name] == list(range(300))


def test_competing_consumers_share_the_work_and_none_is_done_twice(network, queue):
    workers = [network.connect().consume(queue, 5, work=True) for _ in range(3)]
    network.idle()
    network.connect().send(queue, *range(600))
    network.wait(lambda: sum(len(w.bodies) for w in workers) >= 600, "all the work")
    network.idle()
    assert sorted(n for w in workers for n in w.bodies) == list(range(600))
    assert min(len(w.bodies) for w in workers) >= 60


def test_a_consumer_gets_no_more_than_its_prefetch(network, client, queue):
    client.send(queue, *range(20))
    consumer = client.consume(queue, credit=5)
    settle(consumer.expect(5)[0], Delivery.ACCEPTED)
    network.idle()
    assert consumer.bodies == list(range(5)), "settling must not grant credit"
    consumer.link.flow(3)
    consumer.expect(8)
    network.idle()
    assert consumer.bodies == list(range(8))


def test_drain_gives_what_is_there_and_uses_up_the_credit(network, client, queue):
    client.send(queue, "a", "b")
    consumer = client.consume(queue)
    consumer.link.drain(10)
    network.wait(lambda: consumer.link.credit == 0, "the drain to finish")
    assert consumer.bodies == ["a", "b"]
    client.send(queue, "c")
    network.idle()
    assert consumer.bodies == ["a", "b"]


def test_only_unsettled_messages_return_when_a_consumer_detaches(client, queue):
    client.send(queue, *range(6))
    consumer = client.consume(queue, credit=5)
    for index in (3, 0):
        settle(consumer.expect(5)[index], Delivery.ACCEPTED)
    client.network.idle(0.05)
    consumer.close()
    assert client.remaining(queue) == [1, 2, 4, 5]


def test_a_released_message_keeps_its_place_and_is_not_a_failure(client, queue):
    client.send(queue, "first", "second")
    consumer = client.consume(queue)
    settle(consumer.take(), Delivery.RELEASED)
    client.network.idle()
    again = consumer.take().message
    assert (again.body, again.delivery_count) == ("first", 0)
    assert not again.first_acquirer


def test_a_rejected_message_does_not_block_the_queue(client, queue):
    client.send(queue, "poison", "good")
    consumer = client.consume(queue)
    settle(consumer.take(), Delivery.REJECTED)
    client.network.idle()
    consumer.close()
    assert client.remaining(queue) == ["good"]


def test_a_failed_delivery_is_counted_and_carries_the_consumers_note(client, queue):
    client.send(queue, "charge")
    consumer = client.consume(queue)
    note = symbol("x-opt-last-error")
    got = consumer.take()
    for attempt in (1, 2, 3):
        settle(got, Delivery.MODIFIED, failed=True, annotations={note: f"e{attempt}"})
        got = consumer.take()
        assert got.message.delivery_count == attempt
        assert got.message.annotations[note] == f"e{attempt}"


def test_undeliverable_here_never_returns_to_that_consumer(network, client, queue):
    client.send(queue, "not mine", "mine")
    consumer = client.consume(queue)
    settle(consumer.take(), Delivery.MODIFIED, undeliverable=True)
    consumer.link.flow(5)
    consumer.expect(2)
    network.idle()
    assert consumer.bodies == ["not mine", "mine"]


def test_an_at_most_once_consumer_takes_messages_for_good(client, queue):
    client.send(queue, *range(5))
    consumer = client.consume(queue, credit=3, options=AtMostOnce())
    assert all(got.delivery.settled for got in consumer.expect(3))
    consumer.close()
    assert client.remaining(queue) == [3, 4]


@pytest.mark.node_only("RabbitMQ refuses rcv-settle-mode second")
def test_a_consumer_can_learn_that_its_acceptance_was_recorded(network, queue):
    def second(link):
        link.snd_settle_mode = Link.SND_UNSETTLED
        link.rcv_settle_mode = Link.RCV_SECOND

    client = network.connect()
    client.send(queue, "charge", "ship")
    delivery = client.consume(queue, options=Configure(second)).take().delivery
    delivery.update(Delivery.ACCEPTED)
    network.wait(lambda: delivery.settled, "the broker to settle")
    client.die()
    assert network.connect().remaining(queue) == ["ship"]


def test_a_dead_consumers_messages_go_to_another_marked_as_retried(network, queue):
    survivor, victim = network.connect(), network.connect()
    survivor.send(queue, *range(4))
    victim.consume(queue, credit=4).expect(4)
    heir = survivor.consume(queue, credit=10)
    network.idle()
    assert heir.bodies == []
    victim.die()
    counts = [got.message.delivery_count for got in heir.expect(4)]
    assert (heir.bodies, counts) == ([0, 1, 2, 3], [1, 1, 1, 1])


def test_a_slow_consumer_does_not_starve_the_others(network, queue):
    client = network.connect()
    slow = client.consume(queue, credit=2)
    client.send(queue, 0, 1)
    slow.expect(2)
    fast = client.consume(queue, credit=10, work=True)
    network.connect().send(queue, *range(2, 300))
    fast.expect(298)
    assert (slow.bodies, fast.bodies) == ([0, 1], list(range(2, 300)))


def test_a_frozen_consumer_does_not_hold_up_other_connections(network, broker, queue):
    frozen = network.connect()
    frozen.consume(queue, credit=100)
    network.idle()
    frozen.stall()
    client = network.connect()
    client.send(queue, *[section(DATA, bytes(256 * 1024))] * 100)
    client.send(queue, *range(50))
    worker = client.consume(queue, credit=10, work=True)
    network.wait(lambda: 49 in worker.bodies, "the messages behind the frozen ones")
    other = broker.queue()
    client.send(other, *range(50))
    assert client.remaining(other) == list(range(50))


def test_a_message_past_its_ttl_is_never_delivered(network, client, queue):
    client.send(
        queue,
        Message(body="stale", durable=True, ttl=0.2),
        Message(body="fresh", durable=True, ttl=60),
        Message(body="stale behind fresh", durable=True, ttl=0.2),
        "forever",
    )
    network.idle(0.6)
    assert client.remaining(queue) == ["fresh", "forever"]


@pytest.mark.node_only("RabbitMQ ignores absolute-expiry-time")
def test_a_message_past_its_absolute_expiry_is_never_delivered(network, client, queue):
    now = time.time()
    client.send(
        queue,
        Message(body="stale", durable=True, expiry_time=now + 0.3),
        Message(body="fresh", durable=True, expiry_time=now + 60),
    )
    network.idle(0.7)
    assert client.remaining(queue) == ["fresh"]


def test_an_urgent_message_overtakes_the_backlog(client, queue):
    client.send(queue, *range(30), Message(body="urgent", durable=True, priority=9))
    bodies = client.remaining(queue)
    assert bodies.index("urgent") <= 2
    assert [body for body in bodies if body != "urgent"] == list(range(30))


@pytest.mark.node_only("RabbitMQ 4.2 quorum queues mix two priority levels 2:1")
def test_priorities_are_strict_and_each_keeps_its_order(client, queue):
    sent = [[priority, n] for n in range(3) for priority in (4, 9, 0, 6)]
    client.send(queue, *(Message(body=b, durable=True, priority=b[0]) for b in sent))
    consumer = client.consume(queue, credit=len(sent))
    consumer.expect(len(sent))
    assert consumer.bodies == sorted(sent, key=lambda body: -body[0])


def temporary_queue(link):
    link.source.capabilities.put_object(
        Array(UNDESCRIBED, Data.SYMBOL, symbol("temporary-queue"))
    )


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(Configure(temporary_queue), id="temporary-queue"),
        pytest.param(
            None,
            id="no-capability",
            marks=pytest.mark.node_only(
                "RabbitMQ refuses a dynamic source that names no capability"
            ),
        ),
    ],
)
def test_request_reply_over_dynamic_reply_queues(network, queue, options):
    server, inboxes = network.connect(), {}
    for name in ("ana", "rui"):
        caller = network.connect()
        inboxes[name] = caller.consume(None, credit=5, dynamic=True, options=options)
        reply_to = inboxes[name].link.remote_source.address
        caller.send(queue, Message(id=name, body=name, reply_to=reply_to))
    for request, _, _ in server.consume(queue, credit=2).expect(2):
        reply = Message(
            address=request.reply_to,
            correlation_id=request.id,
            body=request.body.upper(),
        )
        server.send(None, reply)
    for name, inbox in inboxes.items():
        reply = inbox.expect(1)[0].message
        assert (reply.correlation_id, reply.body) == (name, name.upper())


def test_heartbeats_keep_an_idle_connection_open(network, queue):
    client = network.connect(heartbeat=2)
    consumer = client.consume(queue, credit=1)
    network.idle(3.5)
    client.send(queue, "still here")
    assert consumer.expect(1)[0].message.body == "still here"
