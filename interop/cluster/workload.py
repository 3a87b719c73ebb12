"""Clients that keep a cluster busy through its faults, and record a history of it."""

import contextlib
import itertools
import random
import threading
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import checker
from features import reader
from raw_peer import (
    MESSAGE_ANNOTATIONS,
    RELEASED,
    SECOND,
    Composite,
    Connection,
    Described,
    Symbol,
    ULong,
    message,
)
from test_transactions import Controller

ORDERS, STREAM, LEDGERS = "orders", "events", ["invoices", "receipts"]
CONFIG = f"""
[[queue]]
name = "{ORDERS}"
max_deliveries = 1000000

[[stream]]
name = "{STREAM}"
"""
START = Symbol("rabbitmq:stream-offset-spec")
SIZES = [0] * 20 + [200] * 20 + [3_000] * 9 + [70_000]
# Some clients soon try another member. Others stay to hear what an old leader says.
PATIENCES_S = [1, 1, 1.5, 5]
PACE_S = 0.02
# More than the answers that can be on their way when a fault begins.
ROUNDS_OF_PROGRESS = 8


class Outage(Exception):
    """The member closed the connection, or said nothing for too long."""


class Visit(Connection):
    """Tells an outage, which is expected, from a breach of the protocol."""

    def __init__(self, member, patience):
        super().__init__(member)
        self.patience = patience

    def wait(self, ready, what):
        deadline = time.monotonic() + self.patience
        while not (result := ready()):
            if self.eof or self.ended or (left := deadline - time.monotonic()) <= 0:
                raise Outage(what)
            self.pump(left)
        return result

    def session(self):
        return self.login().open().begin()


def name_of(address, body):
    label = body.partition(b" ")[0][:40].decode(errors="replace")
    return f"{address}/{label}#{zlib.crc32(body):08x}"


class Worker:
    """Each job is a generator that yields, after each round, whether it got work done."""

    def __init__(self, history, name, seed):
        self.history, self.record = history, history.append
        self.chance = random.Random(f"{seed} {name}")
        self.labels = (f"{name}.{number}" for number in itertools.count())
        self.offset = 0

    def visit(self, cluster, job):
        """Does the job at one member after another, and yields after each round."""
        while True:
            member = self.chance.choice(list(cluster))
            patience = self.chance.choice(PATIENCES_S)
            if member.is_running():
                with contextlib.suppress(Outage, OSError):
                    visit = Visit(member, patience)
                    with visit.socket:
                        yield from job(self, visit)
            yield False

    def send(self, link, txn=None, state=None):
        padding = self.chance.randbytes(self.chance.choice(SIZES))
        body = f"{next(self.labels)} ".encode() + padding
        name = name_of(link.local.target.address, body)
        self.record(checker.Sending(name, txn))
        return name, link.send(message(body), state=state)

    def send_some(self, link):
        sent = [self.send(link) for _ in range(self.chance.randint(1, 8))]
        for name, delivery in sent:
            assert link.outcome(delivery) == "accepted", delivery.state
            self.record(checker.Accepted(name))
        return name

    def take(self, link, count):
        """Draining leaves no credit, so each message is known to follow its request."""
        asked_at, address = len(self.history), link.local.source.address
        taken = [(name_of(address, it.body), it) for it in link.drain(count)]
        self.history.extend([checker.Received(name, asked_at) for name, _ in taken])
        return taken

    def produce(self, visit, address=ORDERS):
        link = visit.session().sender(address)
        while True:
            yield self.send_some(link)

    def append(self, visit):
        return self.produce(visit, STREAM)

    def consume(self, visit, address=ORDERS, most=6, releases=0.1):
        session = visit.session()
        link = session.receiver(address, rcv_settle_mode=SECOND)
        while True:
            settling = []
            for name, delivery in self.take(link, most):
                if self.chance.random() < releases:
                    link.settle(delivery, RELEASED)
                else:
                    self.record(checker.Settling(name))
                    session.dispose(delivery.id, settled=False)
                    settling.append((name, delivery))
            for name, delivery in settling:
                link.wait(lambda it=delivery: it.settled, "the node to settle")
                assert delivery.outcome == "accepted", delivery.state
                self.record(checker.Settled(name))
            yield settling

    def transact(self, visit):
        """Turns an order into a message in each ledger and one in the stream."""
        controller = Controller(visit)
        senders = [controller.session.sender(it) for it in [*LEDGERS, STREAM]]
        while True:
            # A rollback may leave the order with its link, so each round has its own.
            orders = controller.session.receiver(ORDERS, handle=len(senders) + 1)
            while not (taken := self.take(orders, 1)):
                yield False
            [(name, delivery)] = taken
            txn, txn_id = next(self.labels), controller.declare()
            self.record(checker.Settling(name, txn))
            controller.retire(txn_id, delivery)
            state = Composite("transactional-state", txn_id=txn_id)
            for link in senders:
                self.send(link, txn, state)
            if commits := self.chance.random() > 0.1:
                self.record(checker.Committing(txn))
            controller.discharge(txn_id, fail=not commits)
            if commits:
                self.record(checker.Committed(txn))
            orders.detach()
            yield commits

    def read(self, visit, is_final=False):
        """Goes back a little on each connection, to see the same offsets again."""
        self.offset = max(0, self.offset - self.chance.randint(0, 50))
        start = {START: Described(START, ULong(self.offset))}
        link = reader(visit.session(), STREAM, filter=start)
        while True:
            names = []
            for delivery in link.drain(200):
                offset = delivery.section(MESSAGE_ANNOTATIONS)["x-stream-offset"]
                names.append(name_of(STREAM, delivery.body))
                self.record(checker.Read(names[-1], offset, is_final))
                self.offset = offset + 1
                link.settle(delivery)
            yield names


PRODUCERS = [Worker.produce, Worker.append]
JOBS = [*PRODUCERS, Worker.consume, Worker.transact, Worker.read]


class Workload:
    def __init__(self, cluster, seed):
        self.cluster, self.seed = cluster, seed
        self.history = []
        self._rounds = []  # the job of each round that got work done
        self._running = {}
        self._numbers = itertools.count()

    @contextlib.contextmanager
    def running(self, jobs=JOBS):
        """Two workers for each job."""
        stop = threading.Event()

        def work(worker, job):
            for is_done in worker.visit(self.cluster, job):
                if is_done:
                    self._rounds.append(job)
                if stop.wait(PACE_S):
                    return

        with ThreadPoolExecutor(2 * len(jobs)) as pool:
            self._running = {
                pool.submit(work, self._worker(), it): it for it in 2 * jobs
            }
            try:
                yield
            finally:
                stop.set()
        for future in self._running:
            future.result()

    def wait_for_progress(self, when):
        """Until the cluster has confirmed new work of every job that runs."""
        start = len(self._rounds)

        def has_progressed(job):
            for future in self._running:
                if future.done():
                    future.result()
            return self._rounds[start:].count(job) >= ROUNDS_OF_PROGRESS

        for job in dict.fromkeys(self._running.values()):
            what = f"progress in {job.__name__} {when}"
            self.cluster.wait(lambda job=job: has_progressed(job), what)

    def finish(self):
        """Empties the queues and reads the whole stream, as the checker needs."""
        for queue in [ORDERS, *LEDGERS]:
            self._work_until(
                lambda worker, visit, it=queue: worker.consume(visit, it, 200, 0),
                lambda taken, it=queue: (
                    taken == [] and not self.cluster.leader().depth(it)
                ),
                f"{queue} to be empty",
            )
        last = self._work_until(Worker.append, bool, "a last message in the stream")
        self._work_until(
            lambda worker, visit: worker.read(visit, is_final=True),
            lambda names: names and last in names,
            "the end of the stream",
        )
        return self.history

    def tally(self):
        return dict(Counter(type(it).__name__ for it in self.history))

    def _worker(self):
        return Worker(self.history, f"w{next(self._numbers)}", self.seed)

    def _work_until(self, job, is_enough, what):
        """The result of the round that was enough. A longer history gets more time."""
        seconds = 30 + len(self.history) / 1000
        with contextlib.closing(self._worker().visit(self.cluster, job)) as rounds:
            [result] = self.cluster.wait(
                lambda: is_enough(it := next(rounds)) and [it], what, seconds
            )
        return result
