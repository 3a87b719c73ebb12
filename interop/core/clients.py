"""Proton clients that a check drives step by step, from one thread."""

import time
from collections import namedtuple

from proton import Delivery, Endpoint, Handler, Message
from proton.reactor import Container

from harness import unique

PATIENCE_S = 15
QUIET_S = 0.3
END = "end of queue"

Received = namedtuple("Received", "message delivery payload")


class Network:
    """Drives every client of one check from a single thread."""

    def __init__(self, url):
        self.url = url
        self.clients = []
        self.stalled = []

    def connect(self, **options):
        return Client(self, **options)

    def close(self):
        for client in self.clients + self.stalled:
            client.die()

    def step(self):
        for client in self.clients:
            client.container.process()

    def wait(self, condition, what):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, f"timed out waiting for {what}"
            for client in self.clients:
                assert not client.failure, f"{client.failure} while waiting for {what}"
            self.step()

    def idle(self, seconds=QUIET_S):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.step()


class Client(Handler):
    def __init__(self, network, **options):
        self.network = network
        self.failure = None
        self.senders = {}
        self.container = Container()
        self.container.timeout = 0.002
        self.container.start()
        self.connection = self.container.connect(
            network.url,
            handler=self,
            reconnect=False,
            allowed_mechs="ANONYMOUS",
            **options,
        )
        network.clients.append(self)
        network.wait(lambda: self.connection.state & Endpoint.REMOTE_ACTIVE, "open")

    def on_transport_error(self, event):
        self.failure = event.transport.condition

    def on_connection_remote_close(self, event):
        self.failure = event.connection.remote_condition

    def on_session_remote_close(self, event):
        self.failure = event.session.remote_condition

    def attached(self, link):
        self.network.wait(lambda: not link.state & Endpoint.REMOTE_UNINIT, "attach")
        assert not link.remote_condition
        return link

    def post(self, address, *messages):
        """Pipelines messages, each a Message, encoded sections or a bare body."""
        if address not in self.senders:
            link = self.container.create_sender(
                self.connection, address, name=unique("out")
            )
            self.senders[address] = self.attached(link)
        sender, deliveries = self.senders[address], []
        for message in messages:
            if not isinstance(message, (Message, bytes)):
                message = Message(body=message, durable=True)
            deliveries.append(sender.delivery(sender.delivery_tag()))
            sender.stream(message if isinstance(message, bytes) else message.encode())
            sender.advance()
        return deliveries

    def confirm(self, deliveries):
        for delivery in deliveries:
            self.network.wait(lambda d=delivery: d.settled, "the broker's outcome")
            assert delivery.remote_state == Delivery.ACCEPTED
            delivery.settle()

    def send(self, address, *messages):
        self.confirm(self.post(address, *messages))

    def consume(self, address, credit=0, **options):
        return Consumer(self, address, credit, **options)

    def remaining(self, address):
        """Empties a queue and gives the bodies that were in it, in order."""
        self.send(address, END)
        consumer = self.consume(address, credit=100, work=True)
        self.network.wait(lambda: END in consumer.bodies[-1:], "the end of the queue")
        consumer.close()
        return consumer.bodies[:-1]

    def stall(self):
        """Stops reading the socket, like a process that has frozen."""
        self.network.clients.remove(self)
        self.network.stalled.append(self)

    def die(self):
        """Drops the socket without a detach, end or close."""
        for clients in (self.network.clients, self.network.stalled):
            if self in clients:
                clients.remove(self)
        transport = self.connection.transport
        if transport:
            transport.close_head()
            transport.close_tail()
            self.container.process()
            self.container.process()


class Consumer(Handler):
    """Grants credit only when told; with `work` it accepts and asks for the next."""

    def __init__(self, client, address, credit, work=False, **options):
        self.network = client.network
        self.work = work
        self.received = []
        self.bodies = []
        self.taken = 0
        self.link = client.container.create_receiver(
            client.connection, address, name=unique("in"), handler=self, **options
        )
        client.attached(self.link)
        if credit:
            self.link.flow(credit)

    def on_delivery(self, event):
        delivery = event.delivery
        if not delivery.readable or delivery.partial:
            return
        payload = self.link.recv(delivery.pending)
        self.link.advance()
        message = Message()
        message.decode(payload)
        self.received.append(Received(message, delivery, payload))
        self.bodies.append(message.body)
        if self.work:
            settle(self.received[-1], Delivery.ACCEPTED)
            self.link.flow(1)

    def expect(self, count):
        self.network.wait(lambda: len(self.received) >= count, f"{count} messages")
        return self.received

    def take(self):
        """Asks for exactly one more message."""
        self.link.flow(1)
        self.taken += 1
        return self.expect(self.taken)[self.taken - 1]

    def close(self):
        self.link.close()
        self.network.wait(lambda: self.link.state & Endpoint.REMOTE_CLOSED, "detach")


def settle(received, outcome, **fields):
    for name, value in fields.items():
        setattr(received.delivery.local, name, value)
    received.delivery.update(outcome)
    received.delivery.settle()
