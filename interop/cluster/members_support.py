"""Clients, traffic and stops for the checks of a cluster's members."""

import itertools
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from cluster_support import PATIENCE_S
from cluster_voters import wait_for_voters
from harness import HOST
from operations_support import eventually
from raw_peer import Client, message

SNAPSHOT = "took a snapshot from the leader"


def fill(node, queue, bodies):
    with Client(node) as client:
        client.fill(queue, bodies)


def drain(node, queue):
    """Takes every message that the queue holds, and gives their bodies."""
    with Client(node) as client:
        left, bodies = node.depth(queue), []
        link = client.session().receiver(queue)
        while len(bodies) < left:
            link.flow(count := min(left - len(bodies), 100))
            for delivery in link.take(count):
                bodies.append(delivery.body)
                link.settle(delivery)
        link.connection.close()
        return bodies


def make_leader(cluster, wanted):
    """Kills the leader while only `wanted` has the last entry, so no other can win."""
    leader = cluster.leader()
    if leader is not wanted:
        (third,) = cluster.others(leader, wanted)
        third.kill()
        fill(leader, "last-entry", [b""])
        leader.kill()
        third.start()
    return cluster.leader([wanted])


def start_whole(cluster):
    """Starts a new cluster, and waits until every member's vote is committed."""
    fill(wait_for_voters(cluster.start()).leader(), "last-entry", [b""])
    return cluster


def failed_start(node):
    """What a node says as it refuses to run."""
    command = [
        os.environ["AMQP10_BIN"], "serve", "--data-dir", node.data,
        "--listen", f"{HOST}:0", "--http", "off", "--config", node.config,
    ]  # fmt: skip
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 1, done.stderr
    return done.stderr


class Traffic:
    """Sends numbers to a queue, and moves to the next member when one fails it."""

    QUEUE = "traffic"

    def __init__(self, members):
        self.members, self.sent, self.accepted = list(members), [], []
        self._stop = threading.Event()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(1) as pool:
            producer = pool.submit(self._produce)
            try:
                self.wait_for_more()
                yield self
                self.wait_for_more()
            finally:
                self._stop.set()
                producer.result()

    def wait_for_more(self):
        wanted = len(self.accepted) + 50
        eventually(lambda: len(self.accepted) >= wanted, "more traffic")

    def assert_kept(self, node):
        found = drain(node, self.QUEUE)
        assert not set(self.accepted) - set(found), "accepted messages are lost"
        assert not set(found) - set(self.sent), "messages have appeared"
        assert found == sorted(set(found), key=int), "messages are repeated or swapped"

    def _produce(self):
        for member in itertools.cycle(self.members):
            if self._stop.wait(0.02):
                return
            with suppress(AssertionError, OSError), Client(member) as client:
                link = client.session().sender(self.QUEUE)
                while not self._stop.wait(0.01):
                    bodies = [b"%d" % (len(self.sent) + n) for n in range(10)]
                    self.sent += bodies
                    for body, it in [(b, link.send(message(b))) for b in bodies]:
                        if link.outcome(it) == "accepted":
                            self.accepted.append(body)
