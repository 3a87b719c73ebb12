"""Idle connections with a link each, before and after each has carried a message.

Half are producers, and half are consumers with credit. Each pair has a queue of its own, which
costs more than sharing one.
"""

import resource
from typing import Any

from bench.gauges import MIB, cpu_seconds, peak_resident_bytes, resident_bytes
from bench.scale.clients import (
    Client,
    api,
    await_count,
    await_messages,
    expect,
    idle_cpu_percent,
)
from bench.scale.table import Column, Row, at_both_sizes, cpu, memory
from bench.topics import fresh_node
from harness import Node
from raw_peer import message, pattern

MOST_MIB = 200
CREDIT = 100
# Enough to show a buffer that a connection keeps.
FILLER = pattern(16 * 1024)


# A queue, with its producer and its consumer.
Pair = tuple[str, Any, Any]


def connect(client: Client, count: int) -> list[Pair]:
    queues = [f"q{index}" for index in range(count // 2)]
    producers = [client.session().sender(queue) for queue in queues]
    consumers = [client.session().receiver(queue, CREDIT) for queue in queues]
    return list(zip(queues, producers, consumers, strict=True))


def carry(node: Node, pairs: list[Pair]) -> None:
    for queue, producer, _ in pairs:
        producer.send(message(queue.encode() + FILLER))
    for queue, producer, consumer in pairs:
        expect("the outcome", producer.outcome(producer.session.sent[0]), "accepted")
        delivery = consumer.take_one()
        expect("the body", delivery.body, queue.encode() + FILLER)
        consumer.settle(delivery)
    await_messages(node, 0)


def measure(count: int) -> Column:
    with fresh_node() as node, Client(node) as client:
        empty = resident_bytes(node)
        pairs = connect(client, count)
        connected, opening = resident_bytes(node), cpu_seconds(node)
        carry(node, pairs)
        carrying = cpu_seconds(node) - opening

        column = {
            cpu("connecting"): opening,
            memory("resident when connected", MOST_MIB): connected / MIB,
            Row("for each connection, KiB"): (connected - empty) / count / 1024,
            cpu("a message of 16 KiB through each"): carrying,
            Row("idle after that, % of a core", under=5): idle_cpu_percent(node),
            memory("resident after that", MOST_MIB): resident_bytes(node) / MIB,
        }
        expect("connections", api(node, "overview")["connections"], 2 * len(pairs))
        before = cpu_seconds(node)
        for connection in client.connections:
            connection.drop()
        await_count("connections", lambda: api(node, "overview")["connections"], 0)
        return column | {
            cpu("losing them all"): cpu_seconds(node) - before,
            memory("peak resident", under=None): peak_resident_bytes(node) / MIB,
        }


def allow_every_file() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


def run(scale: float) -> list[str]:
    allow_every_file()
    return at_both_sizes("Connections with a link each", measure, 10_000 * scale)
