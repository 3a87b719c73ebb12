"""Exactly once between nodes, while the line fails and either of them is killed."""

import random
import shutil
from dataclasses import dataclass

import pytest

from operations_support import eventually
from peers_support import PeerNode, Relay, peer

pytestmark = pytest.mark.timeout(300)


@dataclass
class Line:
    """Messages go from `outbox` at the origin to `orders` at the target."""

    origin: PeerNode
    target: PeerNode
    relay: Relay
    way: str  # that of the messages
    middle: PeerNode = None

    def fill(self, messages):
        self.relay.cut(refuse=True)
        for node in filter(None, [self.target, self.middle, self.origin]):
            node.start()
        self.origin.send("outbox", *messages)
        self.total = len(messages)
        self.relay.ration(self.way, 0)
        self.relay.mend()

    def let_pass(self, size):
        self.relay.ration(self.way, size)
        eventually(lambda: self.relay.is_holding, f"{size} bytes to pass", 60)

    def lose_outcomes(self, size):
        """The target stores more, and the origin does not learn of it."""
        self.relay.black_hole(Relay.BACK if self.way == Relay.OUT else Relay.OUT)
        self.relay.ration(self.way, size)
        eventually(lambda: sum(self.depths()) > self.total, "a message at both ends")

    def depths(self):
        return self.origin.depth("outbox"), self.target.depth("orders")

    def fail(self, victims):
        for node in victims:
            node.kill()
        self.relay.ration(self.way, 0)
        self.relay.cut()
        for node in victims:
            node.start()

    def torment(self, rounds, stride, seed):
        """Fails once in every `stride` bytes or so, which cannot go by unawaited."""
        chance = random.Random(seed)
        nodes = list(filter(None, [self.origin, self.target, self.middle]))
        # No victim is a cut.
        faults = [[], *([node] for node in nodes), nodes]
        progress = set()
        for number in range(rounds):
            self.let_pass(chance.randint(stride // 2, stride))
            more = chance.randint(stride // 8, stride // 2)
            if number // len(faults) % 2:
                self.relay.ration(self.way, more)
            else:
                self.lose_outcomes(more)
            self.fail(faults[number % len(faults)])
            left, arrived = self.depths()
            assert left > 0 and arrived < self.total, "the fault came too late"
            progress.add(arrived)
        assert len(progress) > rounds / 2, "the faults came with no progress between"
        self.finish()

    def finish(self):
        self.relay.ration(self.way)
        eventually(lambda: self.origin.depth("outbox") == 0, "an empty outbox", 120)
        assert self.origin.depth("outbox", "dead") == 0
        assert self.target.depth("orders") == self.total


@pytest.fixture
def line(request, new_node, relay_to):
    origin, target = new_node("shop"), new_node("hq")
    move = {"outbox": "orders"}
    if request.param == "pull":
        relay = relay_to(origin)
        target.configure(peer("shop", relay.url, pull=move))
        return Line(origin, target, relay, Relay.BACK)
    if request.param == "routed pull":
        relay, middle = relay_to(origin), new_node("region")
        middle.configure(peer("shop", relay.url, route=["outbox"]))
        target.configure(peer("region", middle.url, pull=move))
        return Line(origin, target, relay, Relay.BACK, middle)
    relay = relay_to(target)
    if request.param == "push":
        origin.configure(peer("hq", relay.url, push=move))
        return Line(origin, target, relay, Relay.OUT)
    middle = new_node("region").configure(peer("hq", relay.url, route=["orders"]))
    origin.configure(peer("region", middle.url, push=move))
    return Line(origin, target, relay, Relay.OUT, middle)


def bodies(count, prefix="m"):
    return [f"{prefix}{number:06}" for number in range(count)]


@pytest.mark.parametrize("line", ["push", "pull"], indirect=True)
def test_100_000_messages_arrive_once_and_in_order(line):
    sent = bodies(100_000)
    line.fill(sent)
    line.torment(rounds=24, stride=250_000, seed=9)
    [first] = line.target.api.get("/queues/orders/messages", limit=1)["items"]
    assert "message_id" not in first["message"]
    assert line.target.receive("orders", len(sent)) == sent


@pytest.mark.parametrize("line", ["routed push", "routed pull"], indirect=True)
def test_a_route_on_the_way_changes_nothing(line):
    sent = bodies(20_000)
    line.fill(sent)
    line.torment(rounds=10, stride=120_000, seed=10)
    assert line.target.receive("orders", len(sent)) == sent


@pytest.mark.parametrize("line", ["push", "pull"], indirect=True)
def test_priorities_delays_and_large_messages_arrive_once(line):
    chance, sent = random.Random(11), []
    for number, body in enumerate(bodies(6_000)):
        padding = chance.randbytes(150_000 if number % 200 == 0 else 200).hex()
        sent.append({"body": body + padding, "priority": chance.randrange(10)})
        if number % 7 == 3:
            delay = chance.randrange(1, 3000)
            sent[-1]["annotations"] = {"x-opt-delivery-delay": delay}
    line.fill(sent)
    line.torment(rounds=8, stride=1_000_000, seed=11)
    arrived = line.target.receive("orders", len(sent))
    assert sorted(arrived) == [it["body"] for it in sent]
    for priority in range(10):
        alike = (it for it in sent if it["priority"] == priority)
        prompt = {it["body"] for it in alike if "annotations" not in it}
        assert [it for it in arrived if it in prompt] == sorted(prompt)


@pytest.mark.parametrize("line", ["push", "pull"], indirect=True)
def test_an_origin_restored_from_an_older_copy_loses_no_new_message(line, tmp_path):
    origin, target, copy = line.origin, line.target, tmp_path / "copy"
    first, forgotten, new = (bodies(50, prefix) for prefix in "abc")
    line.fill(first)
    line.finish()
    origin.kill()
    shutil.copytree(origin.data, copy)
    origin.start().send("outbox", *forgotten)
    target.wait_for_depth("orders", 100)
    origin.kill()
    shutil.rmtree(origin.data)
    copy.rename(origin.data)
    # These take the numbers of the forgotten ones, which the target still has marked.
    origin.start().send("outbox", *new)
    origin.wait_for_depth("outbox", 0)
    assert target.api.bodies("/queues/orders") == first + forgotten + new
