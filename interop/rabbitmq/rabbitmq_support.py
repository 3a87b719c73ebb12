"""Drives a broker through RabbitMQ's unmodified Python client.

The client names a link after its address, so each consumer gets its own
connection. It cannot set binding arguments or x-delivery-limit, so those go
through its public `Management.request`.
"""

import time
from collections import namedtuple
from datetime import timedelta

import pytest
from rabbitmq_amqp_python_client import (
    AddressHelper,
    AMQPMessagingHandler,
    ClassicQueueSpecification,
    Environment,
    ExchangeSpecification,
    ExchangeToQueueBindingSpecification,
    ExchangeType,
    Message,
    OutcomeState,
    QuorumQueueSpecification,
    RecoveryConfiguration,
    StreamSpecification,
)
from rabbitmq_amqp_python_client.qpid.proton.utils import SendException

from harness import unique

PATIENCE_S = 10
QUIET_S = 0.3
END = "end of queue"

Classic, Quorum, Stream = (
    ClassicQueueSpecification,
    QuorumQueueSpecification,
    StreamSpecification,
)
queue_address = AddressHelper.queue_address
exchange_address = AddressHelper.exchange_address
both_kinds = pytest.mark.parametrize(
    "kind", [Classic, Quorum], ids=["classic", "quorum"]
)

# Stands in for the client's event, which is only valid inside the callback.
Received = namedtuple("Received", "message delivery")


def ms(count):
    return timedelta(milliseconds=count)


def text(message):
    return bytes(message.body).decode()


def deaths(message):
    """The x-opt-deaths entries, newest first."""
    return list(message.annotations["x-opt-deaths"].elements)


class Inbox(AMQPMessagingHandler):
    def __init__(self, app, action):
        super().__init__()
        self.app = app
        self.action = action
        self.received = []
        self.bodies = []
        self.error = None

    def on_link_error(self, event):
        # The inherited handler would close the whole connection.
        self.error = event.link.remote_condition.name

    def on_amqp_message(self, event):
        self.received.append(Received(event.message, event.delivery))
        self.bodies.append(text(event.message))
        if self.action:
            getattr(self.delivery_context, self.action)(event)

    def expect(self, count):
        self.app.wait(lambda: len(self.received) >= count, f"{count} messages")
        return [received.message for received in self.received]

    def close(self):
        self.app.disconnect(self.connection)


class App:
    """One application: a management link, an anonymous publisher, and consumers."""

    def __init__(self, broker, virtual_host=""):
        self.environment = Environment(
            f"amqp://guest:guest@{broker.host}:{broker.port}/{virtual_host}",
            recovery_configuration=RecoveryConfiguration(active_recovery=False),
        )
        self.connections = []
        self.connection = self.connect()
        self.management = self.connection.management()
        self.publisher = self.connection.publisher()

    def connect(self):
        connection = self.environment.connection()
        connection.dial()
        self.connections.append(connection)
        return connection

    def disconnect(self, connection):
        self.connections.remove(connection)
        connection.close()

    def close(self):
        for connection in self.connections:
            connection._conn.close()

    def step(self):
        # The public Consumer.run() never returns, so drive its event loop directly.
        for connection in self.connections:
            container = connection._conn.container
            container.timeout = 0.002
            container.process()

    def wait(self, condition, what):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, f"timed out waiting for {what}"
            self.step()

    def idle(self, seconds=QUIET_S):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.step()

    def queue(self, kind=Quorum, **settings):
        return self.management.declare_queue(kind(unique("q"), **settings)).name

    def declare(self, arguments, name=None):
        """A queue with arguments that the client has no names for."""
        name = name or unique("q")
        self.management.request(
            {"arguments": arguments}, queue_address(name), "PUT", [201]
        )
        return name

    def exchange(self, kind, **settings):
        specification = ExchangeSpecification(
            unique("x"), exchange_type=kind, **settings
        )
        return self.management.declare_exchange(specification).name

    def bind(self, exchange, queue, key=None):
        binding = ExchangeToQueueBindingSpecification(exchange, queue, key)
        return self.management.bind(binding)

    def bound_queue(self, exchange, *keys):
        queue = self.queue(Classic)
        for key in keys:
            self.bind(exchange, queue, key)
        return queue

    def dead_letters(self):
        """A dead-letter queue, and the settings that lead to it."""
        exchange = self.exchange(ExchangeType.direct)
        settings = {"dead_letter_exchange": exchange, "dead_letter_routing_key": "dead"}
        return self.bound_queue(exchange, "dead"), settings

    def publish(self, address, body, **fields):
        message = Message(body=body.encode(), address=address, **fields)
        assert self.publisher.publish(message).remote_state == OutcomeState.ACCEPTED

    def routes(self, address, body, **fields):
        """Publishes, and says whether any queue took the message."""
        try:
            self.publish(address, body, **fields)
        except SendException as outcome:
            assert outcome.state == OutcomeState.RELEASED
            return False
        return True

    def send(self, queue, *bodies, **fields):
        for body in bodies:
            self.publish(queue_address(queue), body, **fields)

    def consume(self, queue, action="accept", options=None):
        inbox = Inbox(self, action)
        inbox.connection = self.connect()
        inbox.consumer = inbox.connection.consumer(
            queue and queue_address(queue),
            message_handler=inbox,
            consumer_options=options,
        )
        return inbox

    def remaining(self, queue):
        """Empties a queue and gives the bodies that were in it, in order."""
        self.send(queue, END)
        inbox = self.consume(queue)
        self.wait(lambda: END in inbox.bodies, "the end of the queue")
        inbox.close()
        return inbox.bodies[:-1]

    def wait_for_counts(self, queue, messages, consumers):
        def reached():
            info = self.management.queue_info(queue)
            return (info.message_count, info.consumer_count) == (messages, consumers)

        self.wait(reached, f"{messages} ready messages and {consumers} consumers")

    def is_missing(self, queue):
        reply = self.management.request(None, queue_address(queue), "GET", [200, 404])
        return reply.subject == "404"
