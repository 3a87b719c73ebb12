"""Bad input gets a prompt, clear error, and harms nobody else."""

import re
import struct
from pathlib import Path

import pytest

from raw_peer import (
    DATA,
    MESSAGE_ANNOTATIONS,
    UINT_MAX,
    Client,
    Composite,
    Described,
    Raw,
    Symbol,
    ULong,
    assert_works,
    encode,
    frame,
    message,
    section,
)

FRAMING_ERROR = "amqp:connection:framing-error"
VAGUE = "amqp:internal-error"
KEY = Symbol("x-opt-example")


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


@pytest.fixture(autouse=True)
def bystander(client, broker):
    """A session on another connection, which has to work after every check."""
    session = client.session()
    yield
    assert_works(session, broker.queue())


def attach(**fields):
    usual = {"name": "link", "handle": 0, "role": False, "initial_delivery_count": 0}
    termini = {"source": Composite("source"), "target": Composite("target")}
    return encode(Composite("attach", **usual | termini | fields))


def compound(code, count, content=b""):
    """A list32, map32 or array32 with a true size and any count."""
    return Raw(struct.pack(">BII", code, 4 + len(content), count) + content)


def nested(depth):
    """Lists within lists, nine bytes a level."""
    levels = (struct.pack(">BII", 0xD0, 9 * n - 4, 1) for n in range(depth, 0, -1))
    return Raw(b"".join(levels) + b"\x45")


BAD_HEADERS = {
    "doff-below-two": struct.pack(">IBBH", 8, 1, 0, 0),
    "doff-beyond-the-frame": struct.pack(">IBBH", 12, 200, 0, 0) + bytes(4),
    "size-below-eight": struct.pack(">IBBH", 4, 2, 0, 0),
    "unknown-frame-type": struct.pack(">IBBH", 12, 2, 9, 0) + b"\x00\x53\x17\x45",
}
BAD_BODIES = {
    "truncated": attach()[:-6],
    "not-a-performative": encode(Described(ULong(0x6F), [])),
    "undefined-type-code": attach(name=Raw(b"\x3f")),
    "wrong-field-type": attach(handle=Raw(encode("zero"))),
    "mandatory-field-missing": attach(name=None),
    "huge-string-length": attach(name=Raw(b"\xb1\xff\xff\xff\xf0x")),
    "huge-list-count": b"\x00\x53\x12" + compound(0xD0, UINT_MAX, b"\x40"),
    "invalid-utf-8": attach(name=Raw(b"\xa1\x02\xc3\x28")),
}
BAD_MESSAGES = {
    "not-sections": b"plain text",
    "truncated-header": message(b"x")[:5],
}


@pytest.mark.parametrize("name", BAD_HEADERS)
@pytest.mark.node_only("RabbitMQ hangs up without a close frame")
def test_bad_frame_header_closes_the_connection(client, name):
    """2.3.1, 2.8.16: with an error that says why."""
    connection = client.session().connection
    connection.write(BAD_HEADERS[name])
    scope, condition = connection.wait_error()
    assert scope == "close"
    assert condition in (FRAMING_ERROR, "amqp:decode-error")


def test_oversize_frame_is_refused_from_its_header(client):
    """2.7.1: the broker does not wait for a body that it will not take."""
    connection = client.session().connection
    limit = connection.remote.max_frame_size
    assert limit < UINT_MAX, (
        "without a limit, any client can make the broker buffer 4 GiB"
    )
    connection.write(struct.pack(">IBBH", limit + 1, 2, 0, 0))
    assert connection.wait_error() == ("close", FRAMING_ERROR)


@pytest.mark.parametrize("name", BAD_BODIES)
@pytest.mark.node_only("RabbitMQ says internal-error, or echoes the bad UTF-8")
def test_bad_performative_ends_the_connection_or_session(client, name):
    """1.2, 1.4, 1.6.20, 2.8.15: the error blames the input, not the broker."""
    session = client.session()
    session.connection.write(frame(BAD_BODIES[name]))
    scope, condition = session.connection.wait_error()
    assert scope in ("close", "end")
    assert condition != VAGUE


@pytest.mark.parametrize("name", BAD_MESSAGES)
@pytest.mark.node_only("RabbitMQ says internal-error")
def test_bad_message_is_refused_and_the_connection_lives(client, queue, name):
    """3.2, 3.4.3: once queued, it would break every consumer."""
    connection = client.connect()
    delivery = connection.begin().sender(queue).send(BAD_MESSAGES[name])
    connection.wait(lambda: delivery.outcome or connection.errors, "a refusal")
    if connection.errors:
        assert connection.errors[0][1] != VAGUE
    else:
        assert delivery.outcome == "rejected"
    assert_works(connection.begin(), queue)


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(compound(0xD0, UINT_MAX, b"\x40"), id="list"),
        pytest.param(compound(0xD1, UINT_MAX - 1, b"\xa3\x01k\x40"), id="map"),
        pytest.param(compound(0xF0, UINT_MAX, b"\xa3\x01x"), id="array"),
    ],
)
def test_huge_count_in_a_property_is_answered(client, queue, value):
    """1.2.3, 1.2.4: the broker may skip the value or refuse it, but not believe it."""
    link = client.session().sender(queue, properties={KEY: value}, wait=False)
    link.connection.wait(lambda: link.credit or link.connection.errors, "an answer")


def test_deep_nesting_in_a_performative_is_answered(client, queue):
    """1.2: the spec sets no depth, so the broker may take it or refuse it."""
    session = client.session()
    connection = session.connection
    depth = (min(connection.remote.max_frame_size, 1 << 20) - 300) // 9
    link = session.sender(queue, properties={KEY: nested(depth)}, wait=False)
    connection.wait(lambda: link.credit or connection.errors, "credit or an error")


def test_deep_nesting_in_annotations_is_answered(client, queue):
    """1.2, 3.2.3: likewise in the part of a message that a broker reads."""
    link = client.session().sender(queue)
    annotations = section(MESSAGE_ANNOTATIONS, {KEY: nested(50_000)})
    delivery = link.send(annotations + section(DATA, b"x"))
    link.connection.wait(
        lambda: delivery.outcome or link.connection.errors, "an answer"
    )


def test_array_of_many_nulls_costs_no_memory(start_node):
    """1.2.4: nulls take no bytes, so a count cannot be checked against the size."""
    node = start_node()

    def peak_kib():
        status = Path(f"/proc/{node.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    with Client(node) as client:
        session = client.session()
        assert_works(session, queue := node.queue())
        before = peak_kib()
        nulls = compound(0xF0, 20_000_000, b"\x40")
        link = session.sender(queue, properties={KEY: nulls}, wait=False)
        link.connection.wait(lambda: link.credit or link.connection.errors, "an answer")
        assert peak_kib() - before < 100_000


@pytest.mark.node_only("RabbitMQ says nothing")
def test_frame_on_a_channel_without_a_session(client):
    """2.5.1, 2.5.5: there is no session to end, so the connection is closed."""
    connection = client.session().connection
    connection.write(frame(attach(), channel=1))
    scope, condition = connection.wait_error()
    assert scope == "close"
    assert condition != VAGUE


@pytest.mark.node_only("RabbitMQ says internal-error")
def test_first_transfer_without_a_delivery_id(client, queue):
    """2.7.5: the id is required there, and the message is not queued."""
    link = client.session().sender(queue)
    link.wait(lambda: link.credit, "credit")
    link.transfer(message(b"x"), delivery_tag=b"t", message_format=0)
    assert link.connection.wait_error()[1] != VAGUE
    client.consume(queue, 0)


def test_half_a_frame_then_silence_holds_up_nobody(client, queue):
    """2.3.1: other connections are served while the rest is awaited."""
    for _ in range(20):
        client.connect().write(frame(attach())[:20])
    assert_works(client.session(), queue)
