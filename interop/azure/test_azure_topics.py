"""Topics, subscriptions, rules and forwarding."""

from azure.servicebus import ServiceBusMessage
from azure_support import (
    DEAD,
    bodies,
    correlation_rule,
    queue,
    sql_rule,
    start_bus_fixture,  # noqa: F401
    subscription,
    take_one,
    topic,
)


def message(body, subject=None, **properties):
    return ServiceBusMessage(body, subject=subject, application_properties=properties)


def test_each_subscription_settles_its_own_copy(start_bus):
    bus = start_bus(topic("t", subscription("one"), subscription("two")))
    bus.send("t", "a", "b")
    with bus.receiver(("t", "one")) as receiver:
        receiver.dead_letter_message(take_one(receiver), reason="Unwanted")

    assert bodies(bus.consume(("t", "one"), 1)) == ["b"]
    assert bodies(bus.consume(("t", "one"), 1, **DEAD)) == ["a"]
    copies = bus.consume(("t", "two"), 2)
    assert bodies(copies) == ["a", "b"]
    assert copies[0].dead_letter_reason is None
    assert bus.peek(("t", "two"), **DEAD) == []


def test_sql_filters_select_messages(start_bus):
    cases = {
        "colour = 'red' AND size > 5": ["big red"],
        "colour = 'blue' OR size * 2 = 20": ["big red", "small blue"],
        "user.colour IN ('blue', 'green')": ["small blue"],
        "sys.Label LIKE 'order.%'": ["big red", "bare"],
        "colour IS NULL": ["bare"],
        "EXISTS(size) AND [ship-to] = 'O''Hare'": ["small blue"],
        # A missing property makes a comparison unknown, and NOT keeps it unknown.
        "NOT (colour = 'red')": ["small blue"],
        "colour = 'RED'": [],
    }
    subscriptions = [
        subscription(f"s{n}", sql_rule("r", text)) for n, text in enumerate(cases)
    ]
    bus = start_bus(topic("t", *subscriptions))
    bus.send(
        "t",
        message("big red", "order.new", colour="red", size=10),
        message("small blue", "refund", colour="blue", size=1, **{"ship-to": "O'Hare"}),
        message("bare", "order.paid"),
    )
    found = {text: bodies(bus.peek(("t", f"s{n}"))) for n, text in enumerate(cases)}
    assert found == cases


def test_a_correlation_filter_needs_every_field_to_match(start_bus):
    rule = correlation_rule("r", Label="order", Properties={"region": "eu"})
    bus = start_bus(topic("t", subscription("s", rule)))
    bus.send(
        "t",
        message("other label", "refund", region="eu"),
        message("other region", "order", region="us"),
        message("no region", "order"),
        message("match", "order", region="eu", extra=1),
    )
    assert bodies(bus.consume(("t", "s"), 1)) == ["match"]


def test_rules_without_actions_share_one_copy(start_bus):
    rules = sql_rule("big", "size > 5"), correlation_rule("orders", Label="order")
    bus = start_bus(topic("t", subscription("s", *rules)))
    bus.send(
        "t",
        message("both", "order", size=9),
        message("neither", "refund", size=1),
        message("one", "order", size=1),
    )
    assert bodies(bus.consume(("t", "s"), 2)) == ["both", "one"]


def test_a_rule_action_edits_a_copy_of_its_own(start_bus):
    action = "SET tier = 'gold'; SET sys.Label = 'edited'; REMOVE secret"
    rules = sql_rule("all", "1=1"), sql_rule("promote", "size > 5", action)
    bus = start_bus(topic("t", subscription("s", *rules)))
    bus.send("t", message("a", "order", size=9, secret="x"))

    copies = {m.subject: m.application_properties for m in bus.consume(("t", "s"), 2)}
    assert copies == {
        "order": {b"size": 9, b"secret": b"x"},
        "edited": {b"size": 9, b"tier": b"gold", b"RuleName": b"promote"},
    }


def test_a_subscription_forwards_to_a_queue(start_bus):
    forwarder = subscription("s", sql_rule("r", "size > 5"), ForwardTo="inbox")
    bus = start_bus(queue("inbox"), topic("t", forwarder))
    bus.send("t", message("small", size=1), message("big", size=9))
    assert bodies(bus.consume("inbox", 1)) == ["big"]


def test_a_rule_that_fails_dead_letters_its_copy_unless_told_not_to(start_bus):
    divide = sql_rule("r", "10 / size > 1")
    bus = start_bus(
        topic(
            "t",
            subscription("filter", divide),
            subscription("action", sql_rule("r", "1=1", "SET share = 10 / size")),
            subscription(
                "quiet", divide, DeadLetteringOnFilterEvaluationExceptions=False
            ),
        )
    )
    bus.send("t", message("zero", size=0), message("fine", size=2))

    for name, reasons in [
        ("filter", [("zero", "FilterException")]),
        ("action", [("zero", "RuleActionException")]),
        ("quiet", []),
    ]:
        assert bodies(bus.peek(("t", name))) == ["fine"]
        dead = bus.peek(("t", name), **DEAD)
        assert [(str(m), m.dead_letter_reason) for m in dead] == reasons


def test_a_session_subscription_dead_letters_a_copy_without_a_session(start_bus):
    bus = start_bus(
        topic("t", subscription("grouped", RequiresSession=True), subscription("any"))
    )
    bus.send("t", "loose")
    assert bodies(bus.peek(("t", "any"))) == ["loose"]
    assert bodies(bus.consume(("t", "grouped"), 1, **DEAD)) == ["loose"]
