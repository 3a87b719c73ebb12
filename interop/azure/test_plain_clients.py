"""Service Bus features for a plain AMQP client, Qpid Proton, through keys of --config."""

import time

import pytest
from azure_support import PATIENCE_S
from proton import Delivery, Message
from proton.utils import BlockingConnection, LinkDetached, SendException


@pytest.fixture
def connect(start_node, tmp_path):
    """`connect(toml)` gives a connection to a node with that config file."""
    connections = []

    def start(toml):
        path = tmp_path / "node.toml"
        path.write_text(toml)
        node = start_node("--config", path)
        connections.append(BlockingConnection(node.url, timeout=PATIENCE_S))
        return connections[-1]

    yield start
    for connection in connections:
        connection.close()


def fail(receiver):
    delivery = receiver.fetcher.unsettled.popleft()
    delivery.local.failed = True
    delivery.update(Delivery.MODIFIED)
    delivery.settle()


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_dedupe_window_stores_a_repeated_id_once(connect, kind):
    connection = connect(f"{kind} = [{{ name = 'e', dedupe_window = '5m' }}]")
    receiver, sender = connection.create_receiver("e"), connection.create_sender("e")
    for id_, body in [(1, "first"), (1, "repeat"), (2, "other")]:
        sender.send(Message(body, id=id_))
    assert [receiver.receive().body for _ in range(2)] == ["first", "other"]


def test_a_topics_ttl_reaches_its_subscriptions(connect):
    connection = connect(
        "[[topic]]\nname = 't'\nttl = '50ms'\n"
        "subscription = [{ name = 's', dead_letter_expired = true }]"
    )
    connection.create_sender("t").send(Message("brief"))
    dead = connection.create_receiver("t/Subscriptions/s/$DeadLetterQueue").receive()
    assert dead.annotations["x-opt-dead-letter-reason"] == "expired"


def test_lock_timeout_takes_a_message_from_a_stuck_consumer(connect):
    connection = connect("queue = [{ name = 'q', lock_timeout = '500ms' }]")
    connection.create_sender("q").send(Message("a"))
    stuck = connection.create_receiver("q", name="stuck")
    assert stuck.receive().delivery_count == 0
    again = connection.create_receiver("q", name="other").receive()
    assert (again.body, again.delivery_count) == ("a", 1)


def test_retry_delay_lets_later_messages_pass(connect):
    connection = connect(
        "queue = [{ name = 'q', retry_delay = { first = '2s', max = '1m' } }]"
    )
    sender, receiver = connection.create_sender("q"), connection.create_receiver("q")
    sender.send(Message("flaky"))
    receiver.receive()
    fail(receiver)
    sender.send(Message("next"))
    received = [receiver.receive() for _ in range(2)]
    assert [(m.body, m.delivery_count) for m in received] == [("next", 0), ("flaky", 1)]


def test_requires_group_refuses_a_message_without_one(connect):
    connection = connect("queue = [{ name = 'q', requires_group = true }]")
    sender = connection.create_sender("q")
    with pytest.raises(SendException):
        sender.send(Message("loose"))
    sender.send(Message("grouped", group_id="a"))
    assert connection.create_receiver("q").receive().body == "grouped"


def test_messages_and_dead_letters_are_forwarded(connect):
    connection = connect(
        "queue = [{ name = 'in', forward_to = 'work' }, { name = 'morgue' },"
        " { name = 'work', forward_dead_letters_to = 'morgue' }]"
    )
    connection.create_sender("in").send(Message("a"))
    worker = connection.create_receiver("work")
    worker.receive()
    worker.reject()
    dead = connection.create_receiver("morgue").receive()
    assert (dead.body, dead.annotations["x-opt-dead-letter-source"]) == ("a", "work")


def test_delete_when_idle_removes_an_unused_queue(connect):
    connection = connect(
        "auto_create = false\nqueue = [{ name = 'q', delete_when_idle = '1s' }]"
    )
    deadline = time.monotonic() + PATIENCE_S
    with pytest.raises(LinkDetached, match="amqp:not-found|amqp:resource-deleted"):
        connection.create_sender("q")
        connection.wait(lambda: time.monotonic() > deadline)
