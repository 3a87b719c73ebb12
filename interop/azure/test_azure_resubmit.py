"""Received messages that are sent again, and deferred ones that are taken up again."""

import pytest
from azure.servicebus import ServiceBusMessage
from azure_support import (
    after,
    bodies,
    queue,
    start_bus_fixture,  # noqa: F401
    take_one,
)


@pytest.mark.parametrize("size", [10, 1_500_000])
def test_a_locked_message_can_be_sent_again(start_bus, size):
    """The SDK puts the delivery annotations that it got after the body."""
    bus = start_bus(queue("q"), queue("again"))
    bus.send("q", "x" * size)
    with bus.receiver("q") as receiver, bus.sender("again") as sender:
        message = take_one(receiver)
        sender.send_messages(message)
        sender.schedule_messages(message, after(-1))
    assert bodies(bus.peek("again")) == ["x" * size] * 2


def test_a_deferred_message_is_freed_with_its_session(start_bus):
    bus = start_bus(queue("q", RequiresSession=True, LockDuration="PT5M"))
    bus.send("q", ServiceBusMessage("a1", session_id="a"))
    with bus.receiver("q", session_id="a") as receiver:
        message = take_one(receiver)
        receiver.defer_message(message)
        receiver.receive_deferred_messages(message.sequence_number)
    with bus.receiver("q", session_id="a") as receiver:
        (again,) = receiver.receive_deferred_messages(message.sequence_number)
        receiver.complete_message(again)
    assert bus.peek("q", session_id="a") == []
