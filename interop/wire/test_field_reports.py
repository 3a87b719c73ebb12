"""Ordinary client behaviour that other brokers have been reported to mishandle."""

import pytest

from raw_peer import (
    MESSAGE_ANNOTATIONS,
    UNSETTLED,
    Client,
    Composite,
    Symbol,
    assert_works,
    bodies,
    encode,
    message,
    numbered,
    pattern,
)


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


@pytest.mark.node_only("RabbitMQ ends the session")
def test_settling_without_a_state(client, broker, queue):
    """2.7.6, 3.5.3: state is optional. Proton has left it out (rabbitmq-amqp1.0 #8)."""
    client.fill(queue, [b"no verdict"])
    session = client.session()
    link = session.receiver(queue, credit=1)
    link.settle(link.take_one(), state=None)
    assert link.detach().error is None
    assert_works(session, broker.queue())


@pytest.mark.parametrize("role", ["sender", "receiver"])
def test_closing_detach_is_answered_by_a_closing_detach(client, queue, role):
    """2.6.6: a client waits for closed=true, for ever if need be (go-amqp #310)."""
    answer = getattr(client.session(), role)(queue).detach(closed=True)
    assert answer.closed
    assert answer.error is None


def test_continuation_frames_with_nothing_but_a_handle(client, queue):
    """2.7.5: only the first frame needs id, tag and format (amqpnetlite #231)."""
    link = client.session().sender(queue)
    link.put(*[message(pattern(60_000))] * 2, chunk=min(32_000, link.largest_chunk))
    assert bodies(client.consume(queue, 2)) == [pattern(60_000)] * 2


def test_producer_that_lists_all_four_outcomes(client, queue):
    """3.5.3: how Qpid JMS attaches, with a source of its own (rabbitmq-amqp1.0 #61)."""
    kinds = ("accepted", "rejected", "released", "modified")
    source = Composite(
        "source",
        address="ID:producer:1:1:1",
        expiry_policy="session-end",
        outcomes=tuple(f"amqp:{kind}:list" for kind in kinds),
    )
    target = Composite("target", address=queue, capabilities=("queue",))
    fields = {"source": source, "target": target, "snd_settle_mode": UNSETTLED}
    client.session().sender(queue, **fields).put(message(b"from JMS"))
    assert bodies(client.consume(queue, 1)) == [b"from JMS"]


def test_modified_with_compound_annotation_values(client, queue):
    """3.4.5: an annotation may be a list, map or array (rabbitmq-server #12506)."""
    client.fill(queue, [b"x"])
    link = client.session().receiver(queue, credit=2)
    notes = {
        Symbol("x-opt-list"): [1, "two"],
        Symbol("x-opt-map"): {Symbol("reason"): "busy"},
        Symbol("x-opt-array"): ("a", "b"),
    }
    link.settle(link.take_one(), Composite("modified", message_annotations=notes))
    assert link.take_one().section(MESSAGE_ANNOTATIONS).items() >= notes.items()


def test_fetch_that_times_out_and_drains_its_one_credit(client, queue):
    """2.6.8: how Qpid C++ polls an empty queue (rabbitmq-amqp1.0 #91)."""
    link = client.session().receiver(queue)
    for body in numbered(3):
        link.echo(1)
        assert link.drain(1) == []
        client.fill(queue, [body])
        link.flow(1)
        delivery = link.take_one()
        link.settle(delivery)
        assert delivery.body == body


def test_message_without_a_body(client, queue):
    """3.2 wants a body, yet clients omit it: pass or refuse (rabbitmq-server #15048)."""
    bare = encode(Composite("properties", subject="only properties"))
    connection = client.connect()
    delivery = connection.begin().sender(queue).send(bare)
    connection.wait(lambda: delivery.outcome or connection.errors, "an answer")
    if connection.errors:
        assert connection.errors[0][1] != "amqp:internal-error"
    elif delivery.outcome == "accepted":
        assert client.consume(queue, 1)[0].bare == bare
    else:
        assert delivery.outcome == "rejected"
