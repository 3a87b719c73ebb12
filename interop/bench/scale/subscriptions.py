"""Durable subscriptions on one topic. Each gets a backlog, then messages one at a time."""

from concurrent.futures import ThreadPoolExecutor

from bench.gauges import MIB, peak_resident_bytes, stored_bytes
from bench.scale.clients import api, await_count, await_messages, load, restart_seconds
from bench.scale.table import LINEAR, Column, Row, at_both_sizes, cpu, memory, seconds
from bench.topics import fresh_node

TOPIC = "topic://events"
SUBSCRIPTIONS = "events/Subscriptions/s{}"
BACKLOG = 10_000
SINGLES = 200


def measure(count: int) -> Column:
    tables = "".join(f'[[topic.subscription]]\nname = "s{it}"\n' for it in range(count))
    with (
        fresh_node(f'[[topic]]\nname = "events"\n{tables}') as node,
        ThreadPoolExecutor(1) as pool,
    ):
        storing = load(node, TOPIC, only="send", count=BACKLOG)
        column = {
            cpu(f"storing {BACKLOG:,} messages of 128 bytes"): storing["cpu_s"],
            memory("peak resident"): peak_resident_bytes(node) / MIB,
            Row("data directory, MiB", growth=LINEAR): stored_bytes(node) / MIB,
            seconds("from kill -9 to the first delivery"): restart_seconds(
                node, SUBSCRIPTIONS.format(0)
            ),
        }
        readers: dict[str, int | str] = {"only": "subscribers", "links": count}
        draining = load(node, SUBSCRIPTIONS, count=BACKLOG, **readers)
        await_messages(node, 0)

        reading = pool.submit(load, node, SUBSCRIPTIONS, count=SINGLES, **readers)
        # The generator attaches a thousand at a time.
        await_count(
            "consumers", lambda: api(node, "overview")["consumers"], min(count, 1000)
        )
        singles = load(node, TOPIC, only="send", count=SINGLES, window=1)
        live = reading.result()
        await_messages(node, 0)
        return column | {
            Row("draining them all, deliveries/s"): count
            * BACKLOG
            / draining["seconds"],
            cpu("draining them all"): draining["cpu_s"],
            Row("sending one at a time to waiting consumers, msg/s"): singles["rate"],
            cpu(f"{SINGLES} of those"): live["cpu_s"],
            memory("peak resident since the restart"): peak_resident_bytes(node) / MIB,
        }


def run(scale: float) -> list[str]:
    return at_both_sizes("Subscriptions on a topic", measure, 1_000 * scale, rounds=5)
