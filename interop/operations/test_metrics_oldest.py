"""The age of the oldest message, which is that of the first one that is ready or locked."""

import time

import pytest

from features import annotated
from metrics_support import AGE, Scrape
from operations_support import Api, eventually
from raw_peer import Client, Composite, message

QUEUE = "orders"
GAP_S = 0.15
HOUR_MS = 3_600_000
# Two of these fill more than a chunk.
BODY = bytes(40_000)


class Rig:
    def __init__(self, node, client):
        self.node, self.client, self.api = node, client, Api(node)

    def send(self, *payloads):
        """Returns the times that they came between, which later ones are after."""
        link, start = self.client.session().sender(QUEUE), time.time()
        link.put(*payloads or [message(BODY)] * 2)
        link.connection.close()
        end = time.time()
        eventually(lambda: time.time() > end + GAP_S, "the clock")
        return start, end

    def take(self, count):
        link = self.client.session().receiver(QUEUE, credit=count)
        return link, link.take(count)

    def consume(self, count):
        link, deliveries = self.take(count)
        for delivery in deliveries:
            link.settle(delivery)
        link.detach()

    def age(self):
        return Scrape(self.node).value(AGE, name=QUEUE)

    def is_since(self, start, end):
        before, age, after = time.time(), self.age(), time.time()
        # A scrape that takes longer than the gap cannot tell one time from the next.
        is_sharp = after - before < GAP_S * 0.9
        return is_sharp and before - end - 0.002 <= age <= after - start + 0.002

    def await_since(self, times):
        eventually(lambda: self.is_since(*times), "the right age")


@pytest.fixture
def start(start_configured):
    clients = []

    def start(settings="", kind="queue"):
        config = f'memory_limit = "64MiB"\n[[{kind}]]\nname = "{QUEUE}"\n{settings}'
        node = start_configured(config)
        clients.append(Client(node))
        return Rig(node, clients[-1])

    yield start
    for client in clients:
        client.__exit__()


def delayed(millis):
    return annotated(BODY, "x-opt-delivery-delay", millis)


def test_age_follows_the_front_over_a_restart_and_ends_with_the_last_message(start):
    rig = start()
    first, second = rig.send(), rig.send()
    rig.await_since(first)
    rig.node.crash_and_restart()
    rig.await_since(first)
    rig.consume(2)
    rig.await_since(second)
    rig.consume(2)
    assert rig.age() == 0
    rig.await_since(rig.send())


def test_message_that_a_consumer_holds_ages_while_others_pass_it(start):
    rig = start()
    first, _, third = rig.send(), rig.send(), rig.send()
    stuck, [held] = rig.take(1)
    rig.consume(3)
    rig.await_since(first)
    stuck.settle(held)
    rig.await_since(third)


@pytest.mark.parametrize("restarts_after", [False, True])
def test_age_is_read_from_disk_after_a_purge(start, restarts_after):
    rig = start()
    _, second = rig.send(), rig.send()
    rig.node.crash_and_restart()
    for sequence in (1, 2):
        rig.api.delete(f"/queues/{QUEUE}/messages/{sequence}")
    if restarts_after:
        rig.node.crash_and_restart()
    rig.await_since(second)
    assert rig.api.post(f"/queues/{QUEUE}/purge", {})["count"] == 2
    assert rig.age() == 0


def test_age_is_read_from_disk_when_expiry_uncovers_an_evicted_backlog(start):
    rig = start()
    # With the cache that one queue may have, these leave no room for the next.
    rig.send(*[message(BODY, header={"ttl": 1500})] * 120)
    lasting = rig.send()
    rig.await_since(lasting)


@pytest.mark.parametrize(
    ("kind", "settings"), [("queue", 'overflow = "drop-oldest"'), ("stream", "")]
)
def test_age_follows_a_length_limit(start, kind, settings):
    rig = start(f"max_length = 4\n{settings}", kind)
    _, second = rig.send(), rig.send()
    rig.node.crash_and_restart()
    rig.send()
    rig.await_since(second)


def test_delayed_messages_have_no_age_and_hide_none_behind_them(start):
    rig = start()
    rig.send(*[delayed(HOUR_MS)] * 100)
    assert rig.age() == 0
    first = rig.send()
    rig.await_since(first)
    rig.send(*[delayed(HOUR_MS)] * 100)
    second = rig.send()
    rig.node.crash_and_restart()
    rig.await_since(first)
    for sequence in (101, 102):
        rig.api.delete(f"/queues/{QUEUE}/messages/{sequence}")
    rig.await_since(second)


def test_delayed_message_ages_from_its_time_and_hides_no_older_one(start):
    rig = start()
    (earliest, latest), plain = rig.send(delayed(1000)), rig.send(message(BODY))
    eventually(
        lambda: not Scrape(rig.node).sum("amqp10_messages", state="scheduled"),
        "its time",
    )
    due = (earliest + 1, latest + 1)
    rig.await_since(min(plain, due))
    rig.api.delete(f"/queues/{QUEUE}/messages/2")
    rig.await_since(due)


def test_message_that_waits_for_a_retry_has_no_age_meanwhile(start):
    rig = start('retry_delay = "1h"')
    _, second = rig.send(message(BODY)), rig.send()
    link, [delivery] = rig.take(1)
    link.settle(delivery, Composite("modified", delivery_failed=True))
    rig.await_since(second)
