"""Durable subscriptions on one topic. Each gets a backlog, then messages one at a time."""

from concurrent.futures import ThreadPoolExecutor

from bench.gauges import MIB, peak_resident_bytes, stored_bytes
from bench.generator import Figures
from bench.scale.clients import api, await_count, await_messages, load, restart_seconds
from bench.scale.table import LINEAR, Column, Row, at_both_sizes, cpu, memory, seconds
from bench.topics import fresh_node
from harness import Node

TOPIC = "topic://events"
SUBSCRIPTIONS = "events/Subscriptions/s{}"
BACKLOG = 10_000
SINGLES = 200


def config(count: int) -> str:
    tables = "".join(f'[[topic.subscription]]\nname = "s{it}"\n' for it in range(count))
    return f'[[topic]]\nname = "events"\n{tables}'


def store(node: Node) -> Figures:
    return load(node, TOPIC, only="send", count=BACKLOG)


def drain(node: Node, count: int, messages: int = BACKLOG) -> Figures:
    figures = load(node, SUBSCRIPTIONS, only="subscribers", links=count, count=messages)
    await_messages(node, 0)
    return figures


def send_singly(node: Node, count: int) -> Figures:
    """The sender's figures, with the CPU time from the consumers' first attach."""
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(drain, node, count, SINGLES)
        await_count("consumers", lambda: api(node, "overview")["consumers"], count)
        singles = load(node, TOPIC, only="send", count=SINGLES, window=1)
        return singles | {"cpu_s": reading.result()["cpu_s"]}


def measure(count: int) -> Column:
    with fresh_node(config(count)) as node:
        column = {
            cpu(f"storing {BACKLOG:,} messages of 128 bytes"): store(node)["cpu_s"],
            memory("peak resident"): peak_resident_bytes(node) / MIB,
            Row("data directory, MiB", growth=LINEAR): stored_bytes(node) / MIB,
            seconds("from kill -9 to the first delivery"): restart_seconds(
                node, SUBSCRIPTIONS.format(0)
            ),
        }
        draining, singles = drain(node, count), send_singly(node, count)
        return column | {
            Row("draining them all, deliveries/s"): count
            * BACKLOG
            / draining["seconds"],
            cpu("draining them all"): draining["cpu_s"],
            Row("sending one at a time to waiting consumers, msg/s"): singles["rate"],
            cpu(f"{SINGLES} of those"): singles["cpu_s"],
            memory("peak resident since the restart"): peak_resident_bytes(node) / MIB,
        }


def run(scale: float) -> list[str]:
    return at_both_sizes("Subscriptions on a topic", measure, 1_000 * scale, rounds=5)
