"""Many durable queues, which a client creates by sending a message to each."""

from bench.gauges import MIB, cpu_seconds, peak_resident_bytes, resident_bytes
from bench.scale.clients import (
    api,
    await_messages,
    expect,
    idle_cpu_percent,
    load,
    restart_seconds,
)
from bench.scale.table import (
    FLAT_TIME,
    Column,
    Row,
    at_both_sizes,
    cpu,
    memory,
    seconds,
)
from bench.topics import fresh_node

QUEUES = "service-{}.orders"
ONE = QUEUES.format(0)
# Enough for a flush, and for eight: RocksDB compacts after four.
FIRST_TRAFFIC, TRAFFIC = 500_000, 2_000_000


def measure(count: int) -> Column:
    with fresh_node() as node:
        empty = resident_bytes(node)
        creating = load(node, QUEUES, only="spread", links=count)
        column = {
            seconds("creating them, with a message each"): creating["seconds"],
            cpu("creating them"): creating["cpu_s"],
            memory("peak resident", under=None): peak_resident_bytes(node) / MIB,
            seconds("from kill -9 to the first delivery"): restart_seconds(node, ONE),
            cpu("restarting"): cpu_seconds(node),
            Row("idle, % of a core", under=5): idle_cpu_percent(node),
            memory("resident after the restart", under=None): resident_bytes(node)
            / MIB,
            Row("for each queue, KiB"): (resident_bytes(node) - empty) / count / 1024,
        }
        expect("queues", api(node, "overview")["queues"], count)
        draining = load(node, QUEUES, only="gather", links=count)
        await_messages(node, 0)
        first = load(node, ONE, count=FIRST_TRAFFIC)
        traffic = load(node, ONE, count=TRAFFIC)
        return column | {
            cpu("taking the message of each"): draining["cpu_s"],
            cpu("first traffic, which has their changes flushed"): first["cpu_us"]
            * FIRST_TRAFFIC
            / 1e6,
            Row("later traffic on one of them, msg/s"): traffic["rate"],
            Row("for each of its messages, CPU us", growth=FLAT_TIME): traffic[
                "cpu_us"
            ],
            memory("peak resident since the restart", under=None): peak_resident_bytes(
                node
            )
            / MIB,
        }


def run(scale: float) -> list[str]:
    return at_both_sizes("Queues", measure, 100_000 * scale, rounds=3)
