"""Pushes to and pulls from a real RabbitMQ: in order, and at least once."""

import os

import pytest

from bench.rabbitmq_server import rabbitmq
from harness import HOST, unique
from operations_support import eventually
from peers_support import Relay, peer
from rabbitmq_admin import declare_queue

pytestmark = [
    pytest.mark.timeout(180),
    pytest.mark.skipif(
        "RABBITMQ_PREFIX" not in os.environ, reason="needs RABBITMQ_PREFIX"
    ),
]
GUEST = {"user": "guest", "password": "guest"}
SENT = [f"m{number:05}" for number in range(3000)]


@pytest.fixture(scope="module")
def rabbit(tmp_path_factory):
    with rabbitmq(tmp_path_factory.mktemp("peer") / "rabbitmq") as server:
        yield server


def new_queue(rabbit, kind, name=None):
    name = name or unique("q")
    declare_queue(f"amqp://{HOST}:{rabbit.port}", name, kind)
    return f"/queues/{name}"


def fail_midway(relay, way, fault):
    """Lets some messages go that way, and then some whose outcomes are lost."""
    relay.ration(way, 30_000)
    relay.mend()
    eventually(lambda: relay.is_holding, "some messages to pass", 60)
    relay.black_hole(Relay.BACK if way == Relay.OUT else Relay.OUT)
    relay.ration(way, 500)
    eventually(lambda: relay.is_holding, "a few more to pass")
    fault()
    relay.cut()
    relay.ration(way)


# One check, so that one worker starts one RabbitMQ.
def test_messages_go_there_and_back_through_faults(rabbit, new_node, relay_to):
    def restart():
        rabbit.control("stop_app")
        rabbit.control("start_app")

    for kind, fault in ("quorum", restart), ("classic", lambda: None):
        queue, relay = new_queue(rabbit, kind), relay_to(rabbit)
        relay.cut(refuse=True)
        shop = new_node("shop")
        shop.configure(peer("rabbit", relay.url, {"outbox": queue}, **GUEST)).start()
        shop.send("outbox", *SENT)
        fail_midway(relay, Relay.OUT, fault)
        eventually(lambda it=shop: it.depth("outbox") == 0, "an empty outbox", 60)
        assert shop.depth("outbox", "dead") == 0
        shop.send("outbox", "end")
        shop.wait_for_depth("outbox", 0)
        shop.kill()

        relay.cut(refuse=True)
        hq = new_node("hq")
        hq.configure(peer("rabbit", relay.url, pull={queue: "in"}, **GUEST)).start()
        fail_midway(relay, Relay.BACK, hq.crash_and_restart)
        eventually(lambda it=hq: "end" in it.api.bodies("/queues/in"), "the end", 60)
        arrived = hq.receive("in", hq.depth("in"))
        assert list(dict.fromkeys(arrived)) == [*SENT, "end"]

    # RabbitMQ's refusals are logged, and a link that it refuses holds up no other.
    url, absent = f"amqp://{HOST}:{rabbit.port}", unique("q")
    moves = {"waiting": f"/queues/{absent}", "outbox": new_queue(rabbit, "classic")}
    wrong = peer("wrong", url, user="guest", password="wrong")
    shop = (
        new_node("shop").configure(wrong, peer("rabbit", url, moves, **GUEST)).start()
    )
    shop.send("waiting", "a")
    shop.send("outbox", "b")
    shop.wait_for_depth("outbox", 0)
    shop.wait_for_log("amqp:not-found")
    shop.wait_for_log("login")
    new_queue(rabbit, "classic", absent)
    shop.wait_for_depth("waiting", 0)
    assert shop.depth("waiting", "dead") == 0
