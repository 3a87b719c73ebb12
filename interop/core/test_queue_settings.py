"""Duplicate detection, lock timeouts and retry delays, as a plain Proton client meets them.

A wait is checked only for not ending early, which no load on the machine can cause.
"""

import time
import uuid

import pytest
from proton import Delivery, Message, ulong

from clients import Network, settle

QUEUE = "orders"
# The node's clock counts whole milliseconds.
CLOCK_GRAIN_S = 0.001


class Rig:
    """A private node with one configured queue, and a client of it."""

    def __init__(self, node):
        self.node = node
        self.network = Network(node.url)
        self.client = self.network.connect()

    def crash_and_restart(self):
        self.node.kill()
        self.network.close()
        self.node.start()
        self.client = self.network.connect()


@pytest.fixture
def start(start_node, tmp_path):
    rigs = []

    def start(settings):
        config = tmp_path / "amqp10.toml"
        config.write_text(f'[[queue]]\nname = "{QUEUE}"\n{settings}\n')
        rigs.append(Rig(start_node("--config", config)))
        return rigs[-1]

    yield start
    for rig in rigs:
        rig.network.close()


def fail(received):
    """Gives a time before the node heard of it."""
    before = time.time() - CLOCK_GRAIN_S
    settle(received, Delivery.MODIFIED, failed=True)
    return before


def test_repeat_is_accepted_and_not_stored_even_after_a_crash(start):
    rig = start('dedupe_window = "10m"')
    ids = ["1", b"1", ulong(1), uuid.UUID(int=1)]

    def copies(label):
        return [Message(id=it, body=f"{label} {n}") for n, it in enumerate(ids)]

    rig.client.send(QUEUE, *copies("first"), *copies("second"), "no id", "no id")
    rig.crash_and_restart()
    rig.client.send(QUEUE, *copies("third"))
    firsts = [message.body for message in copies("first")]
    assert rig.client.remaining(QUEUE) == [*firsts, "no id", "no id"]
    rig.client.send(QUEUE, *copies("after consumption"))
    assert rig.client.remaining(QUEUE) == []


def test_id_may_be_used_again_after_the_window(start):
    rig = start('dedupe_window = "300ms"')
    consumer = rig.client.consume(QUEUE, credit=10)
    before = time.time() - CLOCK_GRAIN_S

    def resend():
        rig.client.send(QUEUE, Message(id="same"))
        return len(consumer.received) >= 2

    rig.network.wait(resend, "a second copy")
    assert time.time() - before >= 0.3


def test_stuck_consumers_message_goes_to_another_and_its_late_outcome_is_void(start):
    rig = start('lock_timeout = "1s"')
    rig.client.send(QUEUE, "job")
    before = time.time() - CLOCK_GRAIN_S
    stuck = rig.client.consume(QUEUE)
    held = stuck.take()
    other = rig.network.connect().consume(QUEUE)
    stuck.link.flow(10)

    again = other.take()
    assert time.time() - before >= 1
    assert (again.message.body, again.message.delivery_count) == ("job", 1)
    assert stuck.bodies == ["job"]

    settle(held, Delivery.ACCEPTED)
    stuck.close()
    other.close()
    assert rig.client.remaining(QUEUE) == ["job"]


def test_retry_delay_doubles_up_to_its_cap_and_ends_in_the_dead_letters(start):
    rig = start('max_deliveries = 12\nretry_delay = { first = "25ms", max = "100ms" }')
    rig.client.send(QUEUE, "job")
    consumer = rig.client.consume(QUEUE)
    received = consumer.take()
    # With no cap, the last would be longer than the check's patience.
    for failures, delay in enumerate([0.025, 0.05] + [0.1] * 9, start=1):
        before = fail(received)
        received = consumer.take()
        assert time.time() - before >= delay
        assert received.message.delivery_count == failures
    fail(received)
    assert rig.client.consume(f"{QUEUE}/$DeadLetterQueue").take().message.body == "job"


@pytest.mark.parametrize("crash", [False, True], ids=["running", "kill -9"])
def test_only_a_failed_message_and_its_group_wait(start, crash):
    rig = start('retry_delay = { first = "1h", max = "1h" }')
    groups = {"lone": None, "a1": "a", "a2": "a", "b1": "b", "free": None}
    rig.client.send(QUEUE, *(Message(body=it, group_id=groups[it]) for it in groups))
    consumer = rig.client.consume(QUEUE)
    for _ in ("lone", "a1"):
        fail(consumer.take())
    consumer.close()
    if crash:
        rig.crash_and_restart()
    assert rig.client.remaining(QUEUE) == ["b1", "free"]


@pytest.mark.parametrize("group", [None, "a"])
def test_retry_comes_on_time_after_a_crash_with_its_group_in_order(start, group):
    rig = start('retry_delay = { first = "1500ms", max = "1h" }')
    rig.client.send(QUEUE, *(Message(body=n, group_id=group) for n in range(5)))
    consumer = rig.client.consume(QUEUE)
    before = fail(consumer.take())
    consumer.close()
    rig.crash_and_restart()

    consumer = rig.client.consume(QUEUE, credit=1, work=True)
    rig.network.wait(lambda: 0 in consumer.bodies, "the retry")
    assert time.time() - before >= 1.5
    consumer.expect(5)
    assert (consumer.bodies if group else sorted(consumer.bodies)) == [0, 1, 2, 3, 4]
