"""--azure-config: bad files, and files that change between starts."""

import os
import subprocess

import pytest
from azure.servicebus import ServiceBusMessage
from azure_support import (
    PATIENCE_S,
    bodies,
    config_text,
    correlation_rule,
    queue,
    sql_rule,
    start_bus_fixture,  # noqa: F401
    subscription,
    topic,
)

RULE = 'rule "r" of subscription "s" of topic "t"'


def with_rule(rule):
    return topic("t", subscription("s", rule))


@pytest.mark.parametrize(
    ("entity", "fault", "named"),
    [
        (with_rule({"Name": "r", "Properties": {"FilterType": "Sq1"}}), "Sq1", RULE),
        (with_rule(sql_rule("r", "size >")), "size >", RULE),
        (with_rule(sql_rule("r", "1=1", "SET")), "SET", RULE),
        (queue("q", ForwardTo="nowhere"), "nowhere", 'queue "q"'),
        (queue("q", LockDuration="30s"), "30s", 'queue "q"'),
    ],
)
def test_a_bad_file_stops_the_start_and_changes_nothing(tmp_path, entity, fault, named):
    text = config_text(queue("good"), entity)
    path, data = tmp_path / "Config.json", tmp_path / "data"
    path.write_text(text, encoding="utf-16", newline="\r\n")
    flags = ["--data-dir", data, "--listen", "127.0.0.1:0", "--http", "off"]
    result = subprocess.run(
        [os.environ["AMQP10_BIN"], "serve", *flags, "--azure-config", path],
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    line = text[: text.index(f'"{fault}"')].count("\n") + 1
    assert result.returncode == 1
    assert f"{path}:{line}: {named}: " in result.stderr
    assert not data.exists()


def test_an_unknown_key_is_logged(start_bus):
    bus = start_bus(queue("q", MaxDelivryCount=5))
    warning = 'queue "q": the unknown key `MaxDelivryCount` is ignored'
    assert f"{warning}; did you mean `MaxDeliveryCount`?" in bus.node.log.read_text()


def test_a_restart_applies_changes_and_deletes_nothing(start_bus):
    old, other = (
        correlation_rule("r", Label="old"),
        correlation_rule("x", Label="other"),
    )
    bus = start_bus(queue("dropped"), topic("t", subscription("s", old, other)))
    bus.send("dropped", "kept")
    bus.send("t", ServiceBusMessage("backlog", subject="old"))

    bus.restart_with(topic("T", subscription("S", correlation_rule("R", Label="new"))))
    bus.send("t", *(ServiceBusMessage(s, subject=s) for s in ("old", "new", "other")))
    assert bodies(bus.peek(("t", "s"))) == ["backlog", "new", "other"]
    assert bodies(bus.peek("dropped")) == ["kept"]
    assert 'also has the rule "x"' in bus.node.log.read_text()


def test_a_backlog_follows_a_new_forward_to_a_new_topic(start_bus):
    bus = start_bus(queue("q"))
    bus.send("q", "a", "b")
    bus.restart_with(queue("q", ForwardTo="t"), topic("t", subscription("s")))
    assert bodies(bus.consume(("t", "s"), 2)) == ["a", "b"]
