"""What the node has confirmed survives its death.

SIGKILL leaves the page cache alone, so these checks catch a confirmation sent
before the write, but not a missing fsync. CRASH_SEED repeats a run's delays.
"""

import hashlib
import os
import random
import signal
import threading
import time

import pytest
from proton import Delivery, Endpoint, Handler, Link, Message
from proton.reactor import Container, LinkOption

from harness import unique

ROUNDS = 6
WINDOW = 200
MOST_PER_ROUND = 20_000
PATIENCE_S = 20
SIZES = [0, 40, 40, 300, 300, 300, 2_000, 5_000]
END = "end of queue"


def body_of(number):
    size = 200_000 if number % 211 == 7 else SIZES[number % len(SIZES)]
    return hashlib.shake_128(str(number).encode()).digest(size + 8)


class SettleSecond(LinkOption):
    def apply(self, link):
        link.snd_settle_mode = Link.SND_UNSETTLED
        link.rcv_settle_mode = Link.RCV_SECOND


class Ledger:
    """What the clients of one queue have been told, over all the node's lives."""

    def __init__(self, address):
        self.address = address
        self.sent = 0
        self.stored = set()  # the node accepted these from the producer
        self.acked = set()  # a consumer accepted these, perhaps unheard
        self.done = set()  # the node confirmed a consumer's acceptance
        self.problems = []

    def audit(self, found):
        """`found` is all that the queue held at the end, in delivery order."""
        assert not self.problems, self.problems[:10]
        lost = sorted(self.stored - self.acked - set(found))
        assert not lost, f"{len(lost)} accepted messages were lost: {lost[:10]}"


class Producer(Handler):
    """Keeps WINDOW numbered, durable messages in flight and never resends one."""

    def __init__(self, client, ledger, count):
        self.ledger = ledger
        self.stop_at = ledger.sent + count
        self.in_flight = 0
        self.link = client.container.create_sender(
            client.connection, ledger.address, name=unique("out"), handler=self
        )

    def finished(self):
        return self.ledger.sent == self.stop_at and not self.in_flight

    def on_link_flow(self, _event):
        ledger = self.ledger
        room = min(self.link.credit, WINDOW - self.in_flight)
        for number in range(ledger.sent, min(ledger.sent + room, self.stop_at)):
            message = Message(
                id=str(number), body=body_of(number), inferred=True, durable=True
            )
            self.link.send(message, tag=str(number))
            ledger.sent += 1
            self.in_flight += 1

    def on_delivery(self, event):
        delivery = event.delivery
        if delivery.settled:
            if delivery.remote_state == Delivery.ACCEPTED:
                self.ledger.stored.add(int(delivery.tag))
            delivery.settle()
            self.in_flight -= 1
            self.on_link_flow(event)


class Consumer(Handler):
    """Checks each message, and accepts those for which `accepts(number)` holds."""

    def __init__(self, client, ledger, accepts, second=False, limit=None):
        self.ledger = ledger
        self.accepts = accepts
        self.second = second
        self.limit = limit
        self.numbers = []
        self.awaiting = {}
        self.at_end = False
        self.link = client.container.create_receiver(
            client.connection,
            ledger.address,
            name=unique("in"),
            handler=self,
            options=SettleSecond() if second else None,
        )
        self.link.flow(limit or WINDOW)

    def on_delivery(self, event):
        delivery = event.delivery
        if delivery.readable and not delivery.partial:
            message = Message()
            message.decode(self.link.recv(delivery.pending))
            self.link.advance()
            if not self.limit:
                self.link.flow(1)
            self.receive(message, delivery)
        elif delivery.settled and delivery in self.awaiting:
            number = self.awaiting.pop(delivery)
            if delivery.remote_state not in (Delivery.RELEASED, Delivery.MODIFIED):
                self.ledger.done.add(number)
            delivery.settle()

    def receive(self, message, delivery):
        if message.id == END:
            self.at_end = True
            return
        number, problems = int(message.id), self.ledger.problems
        if number >= self.ledger.sent or bytes(message.body) != body_of(number):
            problems.append(f"{number} is damaged")
        if number in self.ledger.done:
            problems.append(f"{number} came back after its acceptance was confirmed")
        if self.numbers and number <= self.numbers[-1]:
            problems.append(f"{number} came after {self.numbers[-1]}")
        self.numbers.append(number)
        if self.accepts(number):
            self.ledger.acked.add(number)
            delivery.update(Delivery.ACCEPTED)
            if self.second:
                self.awaiting[delivery] = number
            else:
                delivery.settle()


class Client(Handler):
    def __init__(self, node):
        self.gone = False
        self.container = Container()
        self.container.timeout = 0.01
        self.container.start()
        self.connection = self.container.connect(
            node.url, handler=self, reconnect=False, allowed_mechs="ANONYMOUS"
        )

    def on_connection_remote_close(self, event):
        event.connection.close()

    def on_transport_tail_closed(self, _event):
        self.gone = True

    on_transport_error = on_transport_tail_closed

    def wait(self, condition, what):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert not self.gone, f"disconnected while waiting for {what}"
            assert time.monotonic() < deadline, f"timed out waiting for {what}"
            self.container.process()

    def close(self):
        self.connection.close()
        self.wait(lambda: self.connection.state & Endpoint.REMOTE_CLOSED, "close")

    def work_until_signal(self, node, number, delay):
        """Keeps the load going while another thread signals the node."""
        timer = threading.Timer(delay, node.process.send_signal, [number])
        timer.start()
        try:
            self.wait(lambda: self.gone, "the node to stop")
        finally:
            timer.cancel()
        return node.process.wait(PATIENCE_S)


def fill(node, ledger, count):
    client = Client(node)
    client.wait(Producer(client, ledger, count).finished, "the producer")
    assert len(ledger.stored) == ledger.sent
    client.close()


def read_back(node, ledger):
    """Reads the whole queue, up to a marker sent now, and audits it."""
    client = Client(node)
    sender = client.container.create_sender(client.connection, ledger.address)
    sender.send(Message(id=END, body=END, durable=True))
    consumer = Consumer(client, ledger, accepts=lambda _number: True)
    acked_before = set(ledger.acked)
    client.wait(lambda: consumer.at_end, "the end of the queue")
    client.close()
    ledger.acked = acked_before
    ledger.audit(consumer.numbers)
    return consumer.numbers


def run_round(node, ledger, number, delay, consume):
    client, stored, done = Client(node), len(ledger.stored), len(ledger.done)
    Producer(client, ledger, MOST_PER_ROUND)
    client.wait(lambda: len(ledger.stored) > stored, "a first acceptance")
    if consume:
        # Holding some back leaves gaps among the finished messages.
        Consumer(client, ledger, accepts=lambda n: n % 50 != 3, second=True)
        client.wait(lambda: len(ledger.done) > done, "a first confirmation")
    return client.work_until_signal(node, number, delay)


@pytest.fixture
def delays():
    seed = int(os.environ.get("CRASH_SEED", random.randrange(2**32)))
    print(f"CRASH_SEED={seed}")
    chance = random.Random(seed)
    return [chance.uniform(0, 0.5) for _ in range(ROUNDS)]


@pytest.mark.parametrize("consume", [False, True], ids=["backlog", "with-consumer"])
def test_kill_under_load_keeps_every_promise(start_node, delays, consume):
    """Accepted messages stay, whole and in order; finished ones stay away."""
    node = start_node()
    ledger = Ledger(node.queue())
    for delay in delays:
        status = run_round(node, ledger, signal.SIGKILL, delay, consume)
        assert status == -signal.SIGKILL, "the node stopped before it was killed"
        node.start()
    read_back(node, ledger)


def test_messages_held_by_a_consumer_return_in_place_after_a_kill(start_node):
    node = start_node()
    ledger = Ledger(node.queue())
    fill(node, ledger, 300)
    client = Client(node)
    Consumer(client, ledger, accepts=lambda n: n % 2, second=True, limit=200)
    client.wait(lambda: len(ledger.done) == 100, "the confirmations")
    node.crash_and_restart()
    node.crash_and_restart()
    assert read_back(node, ledger) == [*range(0, 200, 2), *range(200, 300)]


def test_a_queue_that_was_emptied_before_a_kill_takes_new_messages(start_node):
    node = start_node()
    ledger = Ledger(node.queue())
    for _ in range(3):
        fill(node, ledger, 100)
        client = Client(node)
        Consumer(client, ledger, accepts=lambda _number: True, second=True)
        client.wait(lambda: len(ledger.done) == ledger.sent, "the confirmations")
        node.crash_and_restart()
    fill(node, ledger, 50)
    node.crash_and_restart()
    assert read_back(node, ledger) == list(range(300, 350))


def test_sigterm_loses_nothing_and_repeats_nothing(start_node):
    """A clean stop also remembers acceptances that nobody asked it to confirm."""
    node = start_node()
    ledger = Ledger(node.queue())
    fill(node, ledger, 1000)
    client = Client(node)
    consumer = Consumer(client, ledger, accepts=lambda n: n < 400, limit=500)
    client.wait(lambda: len(consumer.numbers) == 500, "the deliveries")
    # Proton writes a close after pending dispositions; its echo shows they were read.
    client.close()
    idle = Client(node)
    idle.wait(lambda: idle.connection.state & Endpoint.REMOTE_ACTIVE, "open")
    assert idle.work_until_signal(node, signal.SIGTERM, 0) == 0
    node.start()
    assert read_back(node, ledger) == list(range(400, 1000))


def test_sigterm_under_load_exits_cleanly_and_keeps_every_promise(start_node, delays):
    node = start_node()
    ledger = Ledger(node.queue())
    for delay in delays[:3]:
        assert run_round(node, ledger, signal.SIGTERM, delay, consume=True) == 0
        node.start()
    read_back(node, ledger)
