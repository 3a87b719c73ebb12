"""What a real RabbitMQ exports, the node imports, and the same publishes reach the same queues.

It is one check, so that RabbitMQ starts once however pytest shares out the work.
"""

import contextlib
import json
import time

import pytest
from proton import Message, int32, symbol
from proton.reactor import AtMostOnce
from proton.utils import BlockingConnection

from bench.rabbitmq_server import rabbitmq
from harness import HOST
from rabbitmq_admin import MANAGEMENT, Paired

FLAG = "--rabbitmq-definitions"
PATIENCE_S = 20
VHOSTS = ("/", "shop")


def policy(name, pattern, apply_to, priority, definition):
    keys = {"name": name, "pattern": pattern, "priority": priority}
    return keys | {"vhost": "/", "apply-to": apply_to, "definition": definition}


# What AMQP cannot declare, RabbitMQ reads as it starts.
SEED = {
    "vhosts": [
        {"name": "/"},
        {"name": "shop", "metadata": {"default_queue_type": "quorum"}},
        {"name": "empty"},
    ],
    "users": [{"name": "guest", "password": "guest", "tags": ["administrator"]}],
    "permissions": [
        {"user": "guest", "vhost": it, "configure": ".*", "write": ".*", "read": ".*"}
        for it in VHOSTS
    ],
    "policies": [
        policy("cap", "^cap", "queues", 1, {"max-length": 2, "dead-letter-exchange": "dead"}),
        policy("roomy", "^capped.roomy$", "classic_queues", 5, {"max-length": 3}),
        policy("spare", "^picky$", "exchanges", 0, {"alternate-exchange": "lost"}),
    ],
}  # fmt: skip

# Name, type, other fields
EXCHANGES = {
    "/": [
        ("orders", "direct", {"arguments": {"alternate-exchange": "lost"}}),
        ("events", "topic", {}),
        ("documents", "headers", {}),
        ("broadcast", "fanout", {}),
        ("inner", "topic", {"internal": True}),
        ("picky", "direct", {}),
        ("lost", "fanout", {}),
        ("dead", "fanout", {}),
    ],
    "shop": [("orders", "fanout", {})],
}
QUEUE_ARGUMENTS = {
    "billing": {"x-queue-type": "quorum", "x-delivery-limit": int32(5)},
    "capped.own": {"x-max-length": 1},
}
# Source, destination (an exchange if it starts with >), key, arguments
BINDINGS = {
    "/": [
        ("orders", "billing", "paid", {}),
        ("orders", "shipping", "paid", {}),
        ("orders", "shipping", "", {}),
        ("orders", ">events", "paid", {}),
        ("events", "audit", "#", {}),
        ("events", "europe", "*.eu.*", {}),
        ("events", "europe", "order.eu.#", {}),
        ("events", ">inner", "order.#", {}),
        ("inner", "created", "#.created", {}),
        ("inner", ">events", "#", {}),
        ("documents", "reports", "", {"x-match": "all", "kind": "pdf", "year": int32(7)}),
        ("documents", "either", "", {"x-match": "any", "kind": "pdf", "urgent": True}),
        ("documents", "either", "", {"ratio": 0.5}),
        ("broadcast", "capped", "ignored", {}),
        ("broadcast", "capped.roomy", "", {}),
        ("broadcast", "audit", "", {}),
        ("picky", "capped.own", "yes", {}),
        ("amq.topic", "audit", "built.*", {}),
        ("lost", "unrouted", "", {}),
        ("dead", "overflow", "", {}),
    ],
    "shop": [("orders", "billing", "", {}), ("amq.direct", "returns", "back", {})],
}  # fmt: skip
# Address, application properties
PUBLISHES = {
    "/": [
        *[(f"orders{key}", {}) for key in ("/paid", "/Paid", "/other", "")],
        *[(f"events/{key}", {}) for key in ("order.eu.created", "order.us.created")],
        *[(f"events/{key}", {}) for key in ("order.eu", "user.eu.left", "order", "a..b")],
        ("documents", {"kind": "pdf", "year": 7}),
        ("documents", {"kind": "pdf", "year": "7"}),
        ("documents", {"urgent": True}),
        ("documents", {"ratio": 0.5}),
        ("documents", {"kind": "zip"}),
        *[(f"broadcast/{number}", {}) for number in range(5)],
        *[(f"picky/{key}", {}) for key in ("yes", "no", "yes")],
        *[(f"amq.topic/{key}", {}) for key in ("built.in", "built.in.not")],
    ],
    "shop": [("orders/any", {}), ("amq.direct/back", {}), ("amq.direct/forth", {})],
}  # fmt: skip
# Three from `capped` and one from `capped.own`. The policy of `capped.roomy` keeps none.
DEAD_LETTERS = 4


def queues(vhost):
    return sorted({it for _, it, _, _ in BINDINGS[vhost] if not it.startswith(">")})


class Request(Message):
    def encode(self):
        """Proton leaves out a null body, and RabbitMQ needs the section."""
        return super().encode() + (b"\x00\x53\x77\x40" if self.body is None else b"")


class Client:
    def __init__(self, port, vhost):
        self.vhost = vhost
        self.connection = BlockingConnection(
            f"amqp://guest:guest@{HOST}:{port}",
            timeout=PATIENCE_S,
            allowed_mechs="PLAIN",
            virtual_host=f"vhost:{vhost}",
        )
        pair = {"name": "pair", "options": [Paired(), AtMostOnce()]}
        self.requests = self.connection.create_sender(MANAGEMENT, **pair)
        self.replies = self.connection.create_receiver(MANAGEMENT, credit=9, **pair)

    def close(self):
        self.connection.close()

    def ask(self, method, path, body=None):
        fields = {"address": path, "subject": method, "body": body}
        self.requests.send(Request(id="1", reply_to="$me", **fields))
        reply = self.replies.receive()
        assert reply.subject.startswith("2"), (path, reply.body)
        return reply.body

    def build(self):
        for name, kind, fields in EXCHANGES[self.vhost]:
            self.ask("PUT", f"/exchanges/{name}", {"type": kind, **fields})
        for name in queues(self.vhost):
            arguments = QUEUE_ARGUMENTS.get(name, {}) if self.vhost == "/" else {}
            self.ask("PUT", f"/queues/{name}", {"arguments": arguments})
        for source, destination, key, arguments in BINDINGS[self.vhost]:
            kind = "exchange" if destination.startswith(">") else "queue"
            binding = {"source": source, "binding_key": key, "arguments": arguments}
            binding[f"destination_{kind}"] = destination.lstrip(">")
            self.ask("POST", "/bindings", binding)

    def publish(self):
        sender = self.connection.create_sender(None, name="relay")
        outcomes = []
        for number, (address, properties) in enumerate(PUBLISHES[self.vhost]):
            message = Message(
                address=f"/exchanges/{address}", properties=properties, body=number
            )
            outcomes.append(sender.send(message, error_states=[]).remote_state)
        return outcomes

    def await_dead_letters(self):
        deadline = time.monotonic() + PATIENCE_S
        while self.ask("GET", "/queues/overflow")["message_count"] < DEAD_LETTERS:
            assert time.monotonic() < deadline, "the dead letters did not come"

    def empty(self, queue):
        """The queue's type, and the number, exchange and key of each message in it."""
        receiver = self.connection.create_receiver(f"/queues/{queue}", credit=0)
        receiver.link.drain(100)
        self.connection.wait(lambda: receiver.link.credit == 0)
        found = []
        while receiver.fetcher.has_message:
            message = receiver.fetcher.pop()
            route = [
                message.annotations[symbol(f"x-{it}")]
                for it in ("exchange", "routing-key")
            ]
            receiver.accept()
            found.append((message.body, *route))
        return self.ask("GET", f"/queues/{queue}")["type"], sorted(found)


def observe(port):
    seen = {}
    for vhost in VHOSTS:
        with contextlib.closing(Client(port, vhost)) as client:
            seen[vhost, "the outcomes"] = client.publish()
            if vhost == "/":
                client.await_dead_letters()
            seen |= {(vhost, queue): client.empty(queue) for queue in queues(vhost)}
    return seen


@pytest.mark.timeout(180)
def test_the_same_publishes_reach_the_same_queues(start_node, tmp_path):
    seed, export = tmp_path / "seed.json", tmp_path / "definitions.json"
    seed.write_text(json.dumps(SEED))
    with rabbitmq(tmp_path / "rabbitmq", f"load_definitions = {seed}\n") as peer:
        for vhost in VHOSTS:
            with contextlib.closing(Client(peer.port, vhost)) as client:
                client.build()
        peer.control("export_definitions", export)
        expected = observe(peer.port)
    assert all(expected[vhost, it][1] for vhost in VHOSTS for it in queues(vhost))
    assert len(expected["/", "overflow"][1]) == DEAD_LETTERS

    # The export has the bindings of the internal exchange, but not the exchange.
    with pytest.raises(RuntimeError, match='no exchange "inner".*leaves internal'):
        start_node(FLAG, export)
    inner = tmp_path / "inner.json"
    exchange = {"vhost": "/", "name": "inner", "type": "topic", "internal": True}
    inner.write_text(json.dumps({"exchanges": [exchange]}))

    node = start_node(FLAG, export, FLAG, inner)
    assert observe(node.port) == expected
    assert 'user "guest"' in node.log.read_text()
    assert "unknown key" not in node.log.read_text()

    # A second import adds nothing, and the first needs no file to last.
    node.kill()
    node.start().kill()
    node.flags = []
    node.start()
    Client(node.port, "empty").close()
    assert observe(node.port) == expected
