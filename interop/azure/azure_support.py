"""Drives a private node through the unmodified azure-servicebus 7.15 SDK.

Keep this folder free of __init__.py, or it would hide the SDK's `azure` package.
"""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from azure.servicebus import ServiceBusClient, ServiceBusMessage

PATIENCE_S = 15  # how long a message that is due may take to arrive
QUIET_S = 1  # how long to watch for a message that must not arrive
SHORT_LOCK = "PT5S"  # the shortest lock that the official emulator allows
DEAD = {"sub_queue": "deadletter"}


def queue(name, **properties):
    return "Queues", {"Name": name, "Properties": properties}


def topic(name, *subscriptions, **properties):
    return "Topics", {
        "Name": name,
        "Properties": properties,
        "Subscriptions": list(subscriptions),
    }


def subscription(name, *rules, **properties):
    entry = {"Name": name, "Properties": properties}
    if rules:
        entry["Rules"] = list(rules)
    return entry


def sql_rule(name, expression, action=None):
    properties = {"FilterType": "Sql", "SqlFilter": {"SqlExpression": expression}}
    if action:
        properties["Action"] = {"SqlExpression": action}
    return {"Name": name, "Properties": properties}


def correlation_rule(name, **fields):
    properties = {"FilterType": "Correlation", "CorrelationFilter": fields}
    return {"Name": name, "Properties": properties}


def config_text(*entities):
    namespace = {"Name": "sbemulatorns", "Queues": [], "Topics": []}
    for kind, entry in entities:
        namespace[kind].append(entry)
    config = {"Namespaces": [namespace], "Logging": {"Type": "Console"}}
    return json.dumps({"UserConfig": config}, indent=2)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)


def now():
    return datetime.now(UTC)


def after(seconds):
    return now() + timedelta(seconds=seconds)


def sleep_until(moment, plus_s=0):
    time.sleep(max(0, (moment - now()).total_seconds() + plus_s))


def bodies(messages):
    return [str(message) for message in messages]


def take(receiver, count):
    """Exactly `count` messages, leaving no spare credit on the link."""
    messages = []
    deadline = time.monotonic() + PATIENCE_S
    while len(messages) < count and (left := deadline - time.monotonic()) > 0:
        messages += receiver.receive_messages(count - len(messages), left)
    assert len(messages) == count, f"wanted {count}, got {bodies(messages)[:10]}"
    return messages


def take_one(receiver):
    return take(receiver, 1)[0]


def connect(node, **options):
    return ServiceBusClient.from_connection_string(
        f"Endpoint=sb://{node.host}:{node.port};"
        "SharedAccessKeyName=RootManageSharedAccessKey;"
        "SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=true;",
        **options,
    )


class Bus:
    """A node and an SDK client. An entity is "queue" or ("topic", "subscription")."""

    def __init__(self, node, config):
        self.node = node
        self.config = config
        # Without retries, a dropped link fails the check instead of being hidden.
        self.client = connect(node, retry_total=0)

    def restart_with(self, *entities):
        self.config.write_text(config_text(*entities))
        self.node.crash_and_restart()

    def sender(self, name):
        """Queue senders and topic senders are the same on the wire."""
        return self.client.get_queue_sender(name)

    def receiver(self, entity, **options):
        if isinstance(entity, tuple):
            return self.client.get_subscription_receiver(*entity, **options)
        return self.client.get_queue_receiver(entity, **options)

    def send(self, name, *messages):
        """One transfer for each message; a string stands for a bare message."""
        with self.sender(name) as sender:
            for message in messages:
                if isinstance(message, str):
                    message = ServiceBusMessage(message)
                sender.send_messages(message, timeout=PATIENCE_S)

    def peek(self, entity, **options):
        """Everything the entity holds, whether locked, deferred or scheduled."""
        messages = []
        with self.receiver(entity, **options) as receiver:
            while page := receiver.peek_messages(50, timeout=PATIENCE_S):
                messages += page
                assert len(messages) < 1000, "peeking does not advance"
        return messages

    def consume(self, entity, count, **options):
        """Receives and completes `count` messages, and checks that no more follow."""
        with self.receiver(entity, **options) as receiver:
            messages = take(receiver, count)
            for message in messages:
                receiver.complete_message(message)
            extra = receiver.receive_messages(1, QUIET_S)
        assert not extra, f"unexpected message: {bodies(extra)}"
        return messages

    def expect_nothing(self, entity, **options):
        self.consume(entity, 0, **options)


@pytest.fixture(name="start_bus")
def start_bus_fixture(start_node, tmp_path):
    """`start_bus(queue(...), topic(...))` gives a node with just those entities."""
    buses = []

    def start(*entities):
        path = tmp_path / f"Config{len(buses)}.json"
        path.write_text(config_text(*entities))
        buses.append(Bus(start_node("--azure-config", path), path))
        return buses[-1]

    yield start
    for bus in buses:
        bus.client.close()
        assert bus.node.alive(), f"the node exited:\n{bus.node.log.read_text()[-2000:]}"
