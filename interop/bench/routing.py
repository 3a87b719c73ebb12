"""Measures whether an exchange routes more slowly for the bindings that do not match.

    make bench-routing ARGS="topic --rounds 9"

Two nodes take turns, one with few bindings and one with many. In both, one binding matches.
It exits with 1 if the many give less than half the rate of the few.
"""

import argparse
import contextlib
import statistics
import sys
from collections.abc import Callable, Iterator

from proton import Message
from proton.reactor import AtMostOnce
from proton.utils import BlockingConnection

from bench.topics import fresh_node, load
from harness import Node
from rabbitmq_admin import MANAGEMENT, Paired

FEW, MANY = 10, 10_000
BINDINGS_PER_QUEUE = 10
LEAST_RATIO = 0.5
KEY = "orders.eu.created"
WANTED = "wanted"
# Each shares a start with the key, or begins with a wildcard, so it fails late.
PATTERNS = (
    "orders.*.k{}",
    "orders.eu.k{}.#",
    "*.k{}.created",
    "#.k{}",
    "orders.#.k{}.*",
)

Body = dict[str, object]


def by_headers(**wanted: str) -> Body:
    """The load generator's messages have the kind `created` and the tenant `eu`."""
    return {"arguments": {"x-match": "all", **wanted}}


def by_pattern(index: int) -> Body:
    return {"binding_key": PATTERNS[index % len(PATTERNS)].format(index)}


# For each type of exchange: the binding that matches, and the others by number.
EXCHANGES: dict[str, tuple[Body, Callable[[int], Body]]] = {
    "topic": ({"binding_key": "orders.*.created"}, by_pattern),
    "direct": ({"binding_key": KEY}, lambda index: {"binding_key": f"{KEY}{index}"}),
    "headers": (by_headers(tenant="eu"), lambda index: by_headers(tenant=f"t{index}")),
    # Every binding's first header matches, and only the second tells them apart.
    "headers-shared": (
        by_headers(kind="created", tenant="eu"),
        lambda index: by_headers(kind="created", tenant=f"t{index}"),
    ),
}


def requests(kind: str, bindings: int) -> Iterator[Message]:
    matching, other = EXCHANGES[kind]

    def bind(queue: str, rule: Body) -> Message:
        ends = {"source": kind, "destination_queue": queue}
        body = {"binding_key": "", "arguments": {}, **ends, **rule}
        return Message(subject="POST", address="/bindings", body=body)

    def put(path: str, **body: object) -> Message:
        return Message(subject="PUT", address=path, body={"durable": True, **body})

    yield put(f"/exchanges/{kind}", type=kind.partition("-")[0])
    yield put(f"/queues/{WANTED}")
    yield bind(WANTED, matching)
    for index in range(bindings - 1):
        queue = f"other-{index // BINDINGS_PER_QUEUE}"
        if index % BINDINGS_PER_QUEUE == 0:
            yield put(f"/queues/{queue}")
        yield bind(queue, other(index))


def declare(node: Node, kind: str, bindings: int) -> None:
    with contextlib.closing(BlockingConnection(node.url, timeout=30)) as connection:
        options = [Paired(), AtMostOnce()]
        sender = connection.create_sender(MANAGEMENT, name="pair", options=options)
        receiver = connection.create_receiver(MANAGEMENT, name="pair", options=options)
        for number, request in enumerate(requests(kind, bindings)):
            request.id, request.reply_to = str(number), "$me"
            sender.send(request)
            reply = receiver.receive()
            if reply.subject not in ("201", "204"):
                sys.exit(f"{request.address} gave {reply.subject}: {reply.body!r}")


def measure(kind: str, count: int, rounds: int) -> tuple[float, float]:
    """The median rates with few bindings and with many."""
    with fresh_node() as few, fresh_node() as many:
        declare(few, kind, FEW)
        declare(many, kind, MANY)
        address, source = f"/exchanges/{kind}/{KEY}", f"/queues/{WANTED}"
        rates = [
            load(node, address, source=source, count=count)["rate"]
            for node in (few, many) * rounds
        ]
    return statistics.median(rates[0::2]), statistics.median(rates[1::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "types", nargs="*", default=list(EXCHANGES), help=", ".join(EXCHANGES)
    )
    parser.add_argument("--count", type=int, default=300_000, help="messages a round")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.types) - set(EXCHANGES):
        parser.error(f"no such type of exchange: {', '.join(sorted(unknown))}")
    print(f"{'msg/s; bindings:':20}{FEW:10,}{MANY:10,}     ratio")
    slowed = []
    for kind in arguments.types:
        few, many = measure(kind, arguments.count, arguments.rounds)
        print(f"{kind:20}{few:10,.0f}{many:10,.0f}{many / few:10.2f}", flush=True)
        if many < LEAST_RATIO * few:
            slowed.append(kind)
    if slowed:
        sys.exit(f"bindings that do not match slow down: {', '.join(slowed)}")


if __name__ == "__main__":
    main()
