"""Bodies over a megabyte, which the node stores and moves in pieces."""

import random

import pytest
from azure.servicebus import ServiceBusMessage
from azure.servicebus.exceptions import MessageSizeExceededError
from azure_support import (
    DEAD,
    after,
    connect,
    queue,
    sql_rule,
    start_bus_fixture,  # noqa: F401
    subscription,
    take_one,
    topic,
)

BODY = random.Random(4).randbytes(3 << 20)


def is_whole(message):
    """A bare comparison that failed would print megabytes."""
    return b"".join(message.body) == BODY


def test_a_message_over_the_limit_fails_as_too_large(start_bus):
    """It ends the link too, which the SDK's default retries make up for."""
    bus = start_bus(queue("q"))
    with connect(bus.node) as client, client.get_queue_sender("q") as sender:
        with pytest.raises(MessageSizeExceededError, match="8388608"):
            sender.send_messages(ServiceBusMessage(BODY * 3))
        sender.send_messages(ServiceBusMessage(BODY))
    assert [is_whole(m) for m in bus.peek("q")] == [True]


def test_a_large_message_is_peeked_deferred_and_dead_lettered_whole(start_bus):
    bus = start_bus(queue("q"))
    bus.send("q", ServiceBusMessage(BODY))
    assert [is_whole(m) for m in bus.peek("q")] == [True]
    with bus.receiver("q") as receiver:
        message = take_one(receiver)
        assert is_whole(message)
        receiver.defer_message(message)
        (deferred,) = receiver.receive_deferred_messages(message.sequence_number)
        assert is_whole(deferred)
        receiver.dead_letter_message(deferred, reason="Heavy")

    bus.node.crash_and_restart()
    (dead,) = bus.consume("q", 1, **DEAD)
    assert (is_whole(dead), dead.dead_letter_reason) == (True, "Heavy")


def test_a_large_message_is_scheduled_edited_and_forwarded_whole(start_bus):
    edit = sql_rule("r", "1=1", "SET seen = TRUE")
    bus = start_bus(
        queue("inbox"),
        topic(
            "t", subscription("plain"), subscription("edit", edit, ForwardTo="inbox")
        ),
    )
    with bus.sender("t") as sender:
        sender.send_messages(
            ServiceBusMessage(BODY, scheduled_enqueue_time_utc=after(2))
        )
        sender.schedule_messages(ServiceBusMessage(BODY), after(2))

    assert [is_whole(m) for m in bus.consume(("t", "plain"), 2)] == [True, True]
    for edited in bus.consume("inbox", 2):
        assert (is_whole(edited), edited.application_properties[b"seen"]) == (
            True,
            True,
        )
