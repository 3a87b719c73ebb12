"""Fills a queue, kills the node, restarts it and drains the queue."""

from bench.gauges import (
    MIB,
    MOST_SHARE_LEFT,
    await_space,
    peak_resident_bytes,
    stored_bytes,
)
from bench.scale.clients import await_messages, load, restart_seconds
from bench.scale.table import Column, Row, at_both_sizes, cpu, memory, seconds
from bench.topics import fresh_node

QUEUE = "backlog"


def measure(count: int) -> Column:
    with fresh_node() as node:
        filling = load(node, QUEUE, only="send", count=count)
        peak, full = peak_resident_bytes(node), stored_bytes(node)
        restart = restart_seconds(node, QUEUE)
        draining = load(node, QUEUE, only="receive", count=count)
        await_messages(node, 0)
        waited = await_space(node, MOST_SHARE_LEFT * full)
        return {
            Row("filling, msg/s"): filling["rate"],
            cpu("filling"): filling["cpu_s"],
            memory("peak resident while filling"): peak / MIB,
            Row("data directory when full, MiB"): full / MIB,
            seconds("from kill -9 to the first delivery", under=2): restart,
            Row("draining, msg/s"): draining["rate"],
            cpu("draining"): draining["cpu_s"],
            memory("peak resident while draining"): peak_resident_bytes(node) / MIB,
            Row("disk space that stays, %", under=MOST_SHARE_LEFT * 100): stored_bytes(
                node
            )
            / full
            * 100,
            Row("until the rest is back, s"): waited,
        }


def run(scale: float) -> list[str]:
    return at_both_sizes("Queued messages of 128 bytes", measure, 10_000_000 * scale)
