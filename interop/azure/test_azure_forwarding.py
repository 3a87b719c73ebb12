"""Forwarding: chains, the hop limit, dead letters and targets that refuse."""

import pytest
from azure.servicebus import ServiceBusMessage
from azure_support import (
    DEAD,
    bodies,
    queue,
    start_bus_fixture,  # noqa: F401
    subscription,
    take_one,
    topic,
)


def chain(hops):
    """q0 forwards to q1, and so on. Each is declared before its target."""
    links = [queue(f"q{n}", ForwardTo=f"q{n + 1}") for n in range(hops)]
    return *links, queue(f"q{hops}")


def test_four_hops_keep_order_and_properties(start_bus):
    bus = start_bus(*chain(4))
    names = [f"m{n}" for n in range(20)]
    with bus.sender("q0") as sender:
        sender.send_messages([ServiceBusMessage(n, message_id=n) for n in names])

    messages = bus.consume("q4", len(names))
    assert bodies(messages) == [m.message_id for m in messages] == names
    assert {m.delivery_count for m in messages} == {0}


def test_a_fifth_hop_dead_letters(start_bus):
    bus = start_bus(*chain(5))
    bus.send("q0", "far")
    (dead,) = bus.consume("q4", 1, **DEAD)
    assert (str(dead), dead.dead_letter_reason) == (
        "far",
        "MaxTransferHopCountExceeded",
    )
    assert bus.peek("q5") == []


def test_a_queue_forwards_to_a_topic(start_bus):
    bus = start_bus(
        queue("q", ForwardTo="T"), topic("t", subscription("one"), subscription("two"))
    )
    bus.send("q", "news")
    for name in ("one", "two"):
        assert bodies(bus.consume(("t", name), 1)) == ["news"]


@pytest.mark.parametrize(
    ("entity", "source"), [("q", "q"), (("t", "s"), "t/Subscriptions/s")]
)
def test_forwarded_dead_letters_say_where_and_why_they_died(start_bus, entity, source):
    onward = {"ForwardDeadLetteredMessagesTo": "morgue", "MaxDeliveryCount": 1}
    bus = start_bus(
        queue("q", **onward), topic("t", subscription("s", **onward)), queue("morgue")
    )
    bus.send(entity[0], "refused", "poison")
    with bus.receiver(entity) as receiver:
        receiver.dead_letter_message(take_one(receiver), reason="Unwanted")
        receiver.abandon_message(take_one(receiver))

    dead = bus.consume("morgue", 2)
    assert [(str(m), m.dead_letter_reason, m.dead_letter_source) for m in dead] == [
        ("refused", "Unwanted", source),
        ("poison", "MaxDeliveryCountExceeded", source),
    ]


def test_a_message_that_the_target_refuses_is_dead_lettered_at_the_source(start_bus):
    bus = start_bus(queue("q", ForwardTo="next"), queue("next", RequiresSession=True))
    bus.send("q", "loose", ServiceBusMessage("grouped", session_id="a"))
    assert bodies(bus.consume("next", 1, session_id="a")) == ["grouped"]
    (dead,) = bus.consume("q", 1, **DEAD)
    assert (str(dead), dead.dead_letter_reason) == ("loose", "ForwardingFailed")
