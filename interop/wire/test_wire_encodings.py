"""Every legal encoding is understood, and a message's own bytes are left alone."""

import pytest

from raw_peer import (
    APPLICATION_PROPERTIES,
    DATA,
    DELIVERY_ANNOTATIONS,
    FOOTER,
    MESSAGE_ANNOTATIONS,
    SEQUENCE,
    VALUE,
    Client,
    Composite,
    Described,
    Encoder,
    Raw,
    Symbol,
    UInt,
    ULong,
    assert_works,
    encode,
    message,
    section,
)

WIDE, SYMBOLIC = Encoder(wide=True), Encoder(symbolic=True)
DURABLE = encode(Composite("header", durable=True))
BODY = section(DATA, b"body")
# One value for each scalar format code of 1.6, with a NaN and a negative zero.
SCALARS_IN_HEX = """
    40 41 42 5601 5600 50ff 51ff 60ffff 61ffff 43 5201 7000000001 44 5301
    800000000000000001 54ff 71ffffffff 55ff 81ffffffffffffffff 727fc00001
    828000000000000000 7422500001 842238000000000001
    9422080000000000000000000000000001 730001f600 83ffffffffffffffff
    98000102030405060708090a0b0c0d0e0f a000 b00000000100 a102c3a9 b10000000161
    a30161 b30000000161
"""
SCALARS = [Raw(bytes.fromhex(text)) for text in SCALARS_IN_HEX.split()]
ARRAY_OF_DESCRIBED = Raw(bytes.fromhex("e0 08 02 00a30178 52 01 02"))
BARE_MESSAGES = {
    "data-sections": section(DATA, b"one") + section(DATA, b"") + section(DATA, b"3"),
    "sequence-sections": section(SEQUENCE, [1, "two"]) + section(SEQUENCE, []),
    "null-value": section(VALUE, None),
    "value-of-every-type": section(
        VALUE,
        [
            *SCALARS,
            {"k": [{}]},
            ("a", "b"),
            ARRAY_OF_DESCRIBED,
            Described(ULong(1 << 40), 1),
        ],
    ),
    "wide-encodings": (
        WIDE(Composite("properties", message_id=ULong(1), group_sequence=0))
        + WIDE(Described(ULong(APPLICATION_PROPERTIES), {"z": UInt(0), "a": True}))
        + WIDE(Described(ULong(DATA), b"x"))
    ),
    "trailing-nulls": Encoder(padded=True)(Composite("properties", subject="s")) + BODY,
    "symbolic-descriptors": (
        SYMBOLIC(Composite("properties", subject="s"))
        + encode(Described(Symbol("amqp:application-properties:map"), {"k": "v"}))
        + encode(Described(Symbol("amqp:amqp-value:*"), "text"))
    ),
    "every-scalar-as-a-property": (
        section(
            APPLICATION_PROPERTIES, {f"k{99 - n}": v for n, v in enumerate(SCALARS)}
        )
        + BODY
    ),
}


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


@pytest.mark.parametrize("name", BARE_MESSAGES)
def test_bare_message_is_preserved_byte_for_byte(client, queue, name):
    """3.2: nobody on the way may change it, not even to an equal encoding."""
    bare = BARE_MESSAGES[name]
    assert client.round_trip(queue, DURABLE + bare).bare == bare


def test_annotations_and_footer_travel_but_delivery_annotations_do_not(client, queue):
    """3.2.2, 3.2.3, 3.2.9: delivery annotations are for one hop."""
    hop, route, digest = map(Symbol, ["x-opt-hop", "x-opt-route", "x-opt-digest"])
    delivery = client.round_trip(
        queue,
        DURABLE
        + section(DELIVERY_ANNOTATIONS, {hop: 1})
        + section(MESSAGE_ANNOTATIONS, {route: "north"})
        + BODY
        + section(FOOTER, {digest: b"\x01\x02"}),
    )
    assert hop not in delivery.section(DELIVERY_ANNOTATIONS, {})
    assert delivery.section(MESSAGE_ANNOTATIONS)[route] == "north"
    assert delivery.section(FOOTER) == {digest: b"\x01\x02"}
    assert delivery.bare == BODY


def test_header_fields_travel(client, queue):
    """3.2.1: ttl may only go down."""
    sent = message(b"x", header={"priority": 7, "ttl": 600_000})
    header = client.round_trip(queue, sent).header
    assert (header.durable, header.priority) == (True, 7)
    assert 500_000 < header.ttl <= 600_000


@pytest.mark.parametrize(
    "encoder",
    [WIDE, SYMBOLIC, Encoder(padded=True)],
    ids=["list32", "symbolic-descriptors", "trailing-nulls"],
)
def test_performatives_in_every_legal_form(client, queue, encoder):
    """1.2, 1.4, 1.5: from sasl-init to close, termini and outcomes included."""
    connection = client.connect(encoder)
    session = connection.begin()
    assert_works(session, queue)
    assert session.end().error is None
    assert connection.close().error is None
    client.consume(queue, 0)


@pytest.mark.parametrize(
    "value",
    ["example:one", ("example:one", "example:two"), (), Raw(b"\xe0\x04\x01\xa3\x01x")],
    ids=["one-symbol", "array-of-sym32", "empty-array", "array-of-sym8"],
)
def test_fields_marked_multiple_take_one_symbol_or_an_array(client, queue, value):
    """1.4: and capabilities that the broker has never heard of do no harm."""
    both = {"offered_capabilities": value, "desired_capabilities": value}
    session = client.connect(**both).begin(**both)
    target = Composite("target", address=queue, capabilities=value)
    session.sender(queue, target=target, **both).put(message(b"x"))
    source = Composite("source", address=queue, capabilities=value)
    assert session.receiver(queue, 1, source=source, **both).take_one().body == b"x"


def test_unknown_properties_are_ignored(client, queue):
    """2.7.1 to 2.7.4: on open, begin, attach and flow."""
    extra = {Symbol("example:text"): "x", Symbol("example:list"): [1, True]}
    session = client.connect(properties=extra).begin(properties=extra)
    session.sender(queue, properties=extra).put(message(b"x"))
    link = session.receiver(queue, properties=extra)
    link.flow(1, properties=extra)
    assert link.take_one().body == b"x"
