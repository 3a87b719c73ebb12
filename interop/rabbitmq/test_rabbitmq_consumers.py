"""Which consumer gets a message, and when: priority, one active consumer, delays and filters."""

import time

import pytest
from proton import Delivery, Described, Message, int32, symbol, timestamp, ulong
from proton.reactor import Filter, LinkOption

from clients import settle
from rabbitmq_support import queue_address

NODE_FLAGS = ("--identify-as", "rabbitmq")
QUORUM = {"x-queue-type": "quorum"}
SQL = {symbol("sql-filter"): Described(ulong(0x120), "region = 'eu'")}
PROPERTIES = {symbol("any name"): Described(ulong(0x174), {"region": "&p:e"})}


class Priority(LinkOption):
    def __init__(self, priority):
        self.priority = priority

    def apply(self, link):
        link.properties = {symbol("rabbitmq:priority"): int32(self.priority)}


@pytest.fixture
def client(network):
    return network.connect()


@pytest.fixture
def consume(app, client):
    """Attaches a consumer, and returns once the broker has seen its credit."""

    def consume(queue, credit, priority=0):
        consumer = client.consume(queue, credit, options=Priority(priority))
        client.send(queue_address(app.declare({})), "follows the flow frame")
        return consumer

    return consume


class TestPriority:
    @pytest.fixture
    def queue(self, app):
        return queue_address(app.declare(QUORUM))

    def test_the_higher_is_preferred_while_it_has_credit(self, queue, client, consume):
        low, high = consume(queue, 10, priority=-1), consume(queue, 3, priority=5)
        client.send(queue, *"12345")
        low.expect(2), high.expect(3)
        assert (len(high.bodies), sorted(high.bodies + low.bodies)) == (
            3,
            list("12345"),
        )
        high.link.flow(1)
        consume(queue, 0)
        client.send(queue, "6")
        assert high.expect(4)[3].message.body == "6"

    def test_one_at_a_time_all_go_to_the_higher(self, queue, client, consume):
        low, high = consume(queue, 10), consume(queue, 10, priority=1)
        for body in "1234":
            client.send(queue, body)
        high.expect(4)
        assert low.bodies == []

    @pytest.mark.parametrize("how", ["pauses", "drains", "leaves"])
    def test_the_lower_is_served_once_the_higher(self, queue, client, consume, how):
        low, high = consume(queue, 10), consume(queue, 10, priority=1)
        {
            "pauses": lambda: high.link.flow(-10),
            "drains": lambda: high.link.drain(0),
            "leaves": high.close,
        }[how]()
        consume(queue, 0)
        client.send(queue, *"12")
        low.expect(2)
        assert high.bodies == []


class TestSingleActiveConsumer:
    @pytest.fixture
    def queue(self, app):
        return queue_address(app.declare(QUORUM | {"x-single-active-consumer": True}))

    def test_a_higher_priority_takes_over_once_all_is_settled(
        self, queue, client, consume
    ):
        first = consume(queue, 10)
        client.send(queue, "1")
        (held,) = first.expect(1)
        higher = consume(queue, 10, priority=1)
        client.send(queue, *"23")
        client.network.idle()
        assert (first.bodies, higher.bodies) == (["1"], [])
        settle(held, Delivery.ACCEPTED)
        higher.expect(2)
        assert (first.bodies, higher.bodies) == (["1"], ["2", "3"])

    @pytest.mark.node_only("RabbitMQ does not resume it while it holds a message")
    def test_the_active_one_goes_on_if_its_successor_leaves(
        self, queue, client, consume
    ):
        first = consume(queue, 10)
        client.send(queue, "1")
        first.expect(1)
        higher = consume(queue, 10, priority=1)
        client.send(queue, "2")
        client.network.idle()
        higher.close()
        first.expect(2)
        client.send(queue, "3")
        first.expect(3)

    def test_the_standby_gets_nothing_when_the_active_one_lacks_credit(
        self, queue, client, consume
    ):
        active, standby = consume(queue, 0), consume(queue, 0)
        client.send(queue, "1")
        standby.link.drain(5)
        client.network.wait(lambda: not standby.link.draining(), "the drain")
        assert (active.take().message.body, standby.bodies) == ("1", [])


@pytest.mark.node_only("RabbitMQ has delayed retry from 4.3")
class TestDelayedRetry:
    HOUR = 3_600_000

    @staticmethod
    def queue(app, kind, delay):
        arguments = {"x-delayed-retry-type": kind, "x-delayed-retry-min": delay}
        return queue_address(app.declare(QUORUM | arguments))

    @pytest.mark.parametrize(
        ("kind", "returning"),
        [
            ("disabled", ["failed", "returned"]),
            ("failed", ["returned"]),
            ("returned", ["failed"]),
            ("all", []),
        ],
    )
    def test_the_type_says_which_messages_wait(self, app, client, kind, returning):
        queue = self.queue(app, kind, self.HOUR)
        client.send(queue, "failed", "returned")
        consumer = client.consume(queue, 2)
        failed, returned = consumer.expect(2)
        settle(failed, Delivery.MODIFIED, failed=True)
        settle(returned, Delivery.RELEASED)
        consumer.close()
        assert client.remaining(queue) == returning

    def test_a_message_comes_back_after_its_delay(self, app, client):
        queue = self.queue(app, "all", 100)
        client.send(queue, "charge")
        consumer = client.consume(queue)
        settle(consumer.take(), Delivery.MODIFIED, failed=True)
        assert consumer.take().message.delivery_count == 1

    def test_the_consumer_may_name_the_time(self, app, client):
        queue = self.queue(app, "all", self.HOUR)
        client.send(queue, "charge")
        consumer = client.consume(queue)
        soon = {symbol("x-opt-delivery-time"): timestamp(time.time() * 1000 + 100)}
        settle(consumer.take(), Delivery.MODIFIED, failed=True, annotations=soon)
        assert consumer.take().message.body == "charge"


@pytest.mark.node_only("RabbitMQ filters only streams")
@pytest.mark.parametrize("filters", [SQL, PROPERTIES], ids=["sql", "properties"])
def test_a_filter_on_a_queue_leaves_the_rest_for_others(app, client, filters):
    queue = queue_address(app.declare(QUORUM))
    regions = enumerate(["br", "eu", "us", "eu"])
    client.send(queue, *(Message(body=n, properties={"region": r}) for n, r in regions))
    consumer = client.consume(
        queue, 10, work=True, options=[Filter(filters), Priority(1)]
    )
    consumer.expect(2)
    assert (consumer.bodies, client.remaining(queue)) == ([1, 3], [0, 2])
