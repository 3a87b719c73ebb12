"""Scheduled messages and time to live."""

import time
from datetime import timedelta

from azure.servicebus import ServiceBusMessage, ServiceBusMessageState
from azure_support import (
    DEAD,
    after,
    bodies,
    now,
    queue,
    start_bus_fixture,  # noqa: F401
    subscription,
    take_one,
    topic,
    wait_for,
)


def test_a_scheduled_message_waits_for_its_time(start_bus):
    bus = start_bus(queue("q"))
    with bus.sender("q") as sender, bus.receiver("q") as receiver:
        due = after(4).replace(microsecond=0)
        sender.schedule_messages(ServiceBusMessage("a"), due)
        message = take_one(receiver)
        assert now() >= due
        assert (str(message), message.scheduled_enqueue_time_utc) == ("a", due)


def test_an_ordinary_send_can_schedule_without_blocking_the_queue(start_bus):
    bus = start_bus(queue("q"))
    bus.send(
        "q",
        ServiceBusMessage("future", scheduled_enqueue_time_utc=after(600)),
        ServiceBusMessage("past", scheduled_enqueue_time_utc=after(-600)),
    )
    assert bodies(bus.consume("q", 1)) == ["past"]
    left = [(str(m), m.state) for m in bus.peek("q")]
    assert left == [("future", ServiceBusMessageState.SCHEDULED)]


def test_a_cancelled_message_never_arrives(start_bus):
    bus = start_bus(queue("q"))
    with bus.sender("q") as sender:
        messages = [ServiceBusMessage("cancelled"), ServiceBusMessage("kept")]
        cancelled, kept = sender.schedule_messages(messages, after(6))
        assert cancelled != kept
        sender.cancel_scheduled_messages(cancelled)

    assert bodies(bus.consume("q", 1)) == ["kept"]
    assert bus.peek("q") == []


def test_an_expired_message_is_dropped(start_bus):
    bus = start_bus(queue("q", DeadLetteringOnMessageExpiration=False))
    bus.send(
        "q",
        ServiceBusMessage("brief", time_to_live=timedelta(seconds=1)),
        ServiceBusMessage("lasting", time_to_live=timedelta(minutes=5)),
    )
    time.sleep(2)
    (message,) = bus.consume("q", 1)
    assert (str(message), message.time_to_live) == ("lasting", timedelta(minutes=5))
    bus.expect_nothing("q", **DEAD)


def test_an_expired_message_is_dead_lettered_when_configured(start_bus):
    bus = start_bus(queue("q", DeadLetteringOnMessageExpiration=True))
    bus.send("q", ServiceBusMessage("brief", time_to_live=timedelta(seconds=1)))
    time.sleep(2)
    bus.expect_nothing("q")  # expiry may be lazy, so ask the queue first

    (dead,) = bus.consume("q", 1, **DEAD)
    assert (str(dead), dead.dead_letter_reason) == ("brief", "TTLExpiredException")


def test_the_queue_default_caps_time_to_live(start_bus):
    bus = start_bus(queue("q", DefaultMessageTimeToLive="PT10M"))
    bus.send("q", "unset", ServiceBusMessage("long", time_to_live=timedelta(days=1)))
    lives = [m.time_to_live for m in bus.consume("q", 2)]
    assert lives == [timedelta(minutes=10)] * 2


def test_a_due_message_joins_the_tail(start_bus):
    bus = start_bus(queue("q"))
    with bus.sender("q") as sender:
        sender.schedule_messages(ServiceBusMessage("scheduled"), due := after(3))
        sender.send_messages(ServiceBusMessage("waiting"))
    wait_for(
        lambda: {m.state for m in bus.peek("q")} == {ServiceBusMessageState.ACTIVE}
    )
    bus.send("q", "later")

    messages = bus.consume("q", 3)
    assert bodies(messages) == ["waiting", "scheduled", "later"]
    numbers = [m.sequence_number for m in messages]
    assert numbers == sorted(numbers)
    assert messages[1].enqueued_time_utc >= due.replace(microsecond=0)


def test_a_topic_holds_a_scheduled_message_and_fans_it_out_when_due(start_bus):
    bus = start_bus(topic("t", subscription("one"), subscription("two")))
    with bus.sender("t") as sender:
        sender.schedule_messages(ServiceBusMessage("distant"), after(600))
        messages = [ServiceBusMessage("cancelled"), ServiceBusMessage("kept")]
        cancelled, _ = sender.schedule_messages(messages, due := after(3))
        sender.cancel_scheduled_messages(cancelled)

    for name in ("one", "two"):
        (message,) = bus.consume(("t", name), 1)
        assert str(message) == "kept"
        assert message.enqueued_time_utc >= due.replace(microsecond=0)
    assert bus.peek(("t", "one")) == []


def test_the_topic_default_caps_time_to_live(start_bus):
    bus = start_bus(topic("t", subscription("s"), DefaultMessageTimeToLive="PT10M"))
    bus.send("t", "unset")
    assert bus.consume(("t", "s"), 1)[0].time_to_live == timedelta(minutes=10)
