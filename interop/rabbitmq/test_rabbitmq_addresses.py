"""Version 1 addresses, and messages that cross between RabbitMQ's addresses and plain ones."""

import pytest
from proton import Delivery, Endpoint, Message
from rabbitmq_amqp_python_client import ExchangeSpecification, ExchangeType

from clients import settle
from harness import unique
from rabbitmq_support import Classic, Stream, deaths, exchange_address, queue_address

NODE_FLAGS = ("--identify-as", "rabbitmq")


@pytest.fixture
def client(network):
    return network.connect()


def route(message):
    return message.annotations["x-exchange"], message.annotations["x-routing-key"]


def refusal(client, link):
    client.network.wait(lambda: link.state & Endpoint.REMOTE_CLOSED, "the refusal")
    return link.remote_condition.name


class TestVersion1:
    def test_an_exchange_takes_its_key_from_the_address_or_the_subject(
        self, app, client
    ):
        exchange = app.exchange(ExchangeType.direct)
        queue = app.bound_queue(exchange, "a/b")
        client.send(
            f"/exchange/{exchange}/a%2Fb", Message(body="address", subject="other")
        )
        client.send(f"/exchange/{exchange}", Message(body="subject", subject="a/b"))
        (stray,) = client.post(
            f"/exchange/{exchange}", Message(body="stray", subject="other")
        )
        client.network.wait(lambda: stray.settled, "the outcome")
        assert stray.remote_state == Delivery.RELEASED
        assert client.remaining(f"/amq/queue/{queue}") == ["address", "subject"]

    def test_each_receiver_on_an_exchange_has_a_queue_of_its_own(self, app, client):
        exchange = app.exchange(ExchangeType.direct)
        receivers = [client.consume(f"/exchange/{exchange}/{key}", 5) for key in "aa*"]
        for key in "a*":
            client.send(f"/exchange/{exchange}/{key}", key)
        assert [r.expect(1)[0].message.body for r in receivers] == list("aa*")
        assert route(receivers[0].received[0].message) == (exchange, "a")

    def test_topic_means_the_built_in_topic_exchange(self, client):
        word = unique("os")
        receiver = client.consume(f"/topic/{word}.*", 5)
        client.send(f"/topic/{word}.created", "1")
        client.send(exchange_address("amq.topic", f"{word}.closed"), "2")
        assert [route(r.message) for r in receiver.expect(2)] == [
            ("amq.topic", f"{word}.created"),
            ("amq.topic", f"{word}.closed"),
        ]

    def test_queue_creates_and_the_subject_may_name_one(self, app, client):
        name = unique("q")
        client.send(f"/queue/{name}", "created")
        client.send("/queue", Message(body="by subject", subject=name))
        assert not app.is_missing(name)
        assert client.remaining(queue_address(name)) == ["created", "by subject"]

    @pytest.mark.parametrize(
        ("address", "condition"),
        [
            ("/amq/queue/missing", "amqp:not-found"),
            ("/exchange/missing/key", "amqp:not-found"),
            ("/queues/a/b", "amqp:invalid-field"),
            ("/exchanges//key", "amqp:invalid-field"),
        ],
    )
    def test_a_bad_address_is_refused_in_either_role(self, client, address, condition):
        for create in (
            client.container.create_sender,
            client.container.create_receiver,
        ):
            link = create(client.connection, address, name=unique("link"))
            assert refusal(client, link) == condition


@pytest.mark.node_only("RabbitMQ has one dialect")
class TestAcrossDialects:
    def test_a_plain_send_to_an_exchange_is_routed_by_its_subject(self, app, client):
        exchange = app.exchange(ExchangeType.topic)
        queue = app.bound_queue(exchange, "os.*")
        client.send(
            exchange, *(Message(body=key, subject=key) for key in ("pay.ok", "os.new"))
        )
        message = client.consume(queue_address(queue)).take().message
        assert (message.body, route(message)) == ("os.new", (exchange, "os.new"))

    @pytest.mark.parametrize("to_rabbitmq", [True, False])
    def test_the_bare_message_crosses_unchanged(self, app, client, to_rabbitmq):
        name = app.queue()
        target, source = (name, queue_address(name))[:: 1 if to_rabbitmq else -1]
        sent = Message(
            body={"total": 5}, id="os-7", subject="new", properties={"n": 1}
        ).encode()
        bare = sent[sent.index(b"\x00\x53\x73") :]
        client.send(target, sent)
        assert client.consume(source).take().payload.endswith(bare)

    def test_a_queue_that_a_plain_client_made_can_be_bound(self, app, client):
        name, exchange = unique("q"), app.exchange(ExchangeType.fanout)
        consumer = client.consume(name)
        app.bind(exchange, name, "")
        app.publish(exchange_address(exchange), "routed")
        assert bytes(consumer.take().message.body) == b"routed"

    def test_a_plain_consumers_rejection_goes_to_the_dead_letter_exchange(
        self, app, client
    ):
        dead, settings = app.dead_letters()
        work = app.queue(Classic, **settings)
        app.send(work, "malformed")
        settle(client.consume(work).take(), Delivery.REJECTED)
        client.send(dead, "flushes the outcome")
        inbox = client.consume(queue_address(dead), 2)
        (message,) = (
            r.message for r in inbox.expect(2) if not isinstance(r.message.body, str)
        )
        assert deaths(message)[0]["queue"] == work

    def test_a_stream_has_both_addresses(self, app, client):
        stream = app.queue(Stream)
        readers = [
            client.consume(address, 5) for address in (stream, queue_address(stream))
        ]
        client.send(stream, "plain")
        client.send(queue_address(stream), "rabbitmq")
        for reader in readers:
            offsets = [
                r.message.annotations["x-stream-offset"] for r in reader.expect(2)
            ]
            assert (reader.bodies, offsets) == (["plain", "rabbitmq"], [0, 1])

    def test_a_wildcard_subscriber_does_not_rob_the_alternate_exchange(
        self, app, client
    ):
        spare, word = app.exchange(ExchangeType.fanout), unique("x")
        strays, arguments = app.bound_queue(spare, ""), {"alternate-exchange": spare}
        app.management.declare_exchange(
            ExchangeSpecification(f"{word}.in", arguments=arguments)
        )
        watcher = client.consume(f"topic://{word}.*", 5)
        app.publish(exchange_address(f"{word}.in", "unknown"), "stray")
        watcher.expect(1)
        assert app.remaining(strays) == ["stray"]
