"""An empty node: how soon it serves, and what it holds while idle. It has only one size."""

import statistics
import tempfile
import time

from bench.gauges import MIB, resident_bytes, status_bytes
from bench.scale.clients import Client, expect, idle_cpu_percent
from bench.scale.table import Column, Row, report
from harness import Node
from raw_peer import message

STARTS = 5


def start_ms(node: Node) -> float:
    started = time.monotonic()
    with Client(node.start()) as client:
        client.session()
        return (time.monotonic() - started) * 1000


def measure(is_new: bool) -> Column:
    with tempfile.TemporaryDirectory() as folder:
        nodes = [Node(f"{folder}/{start if is_new else 0}") for start in range(STARTS)]
        if not is_new:
            start_ms(nodes[0])
            nodes[0].kill()
        times = []
        for node in nodes:
            try:
                times.append(start_ms(node))
                if node is nodes[-1]:
                    column = idle(node)
            finally:
                node.kill()
    start = Row(f"from the start to a session, median of {STARTS}, ms", under=100)
    return {start: statistics.median(times)} | column


def idle(node: Node) -> Column:
    column = {
        Row("idle, % of a core", under=1): idle_cpu_percent(node),
        Row("resident, MiB", under=30): resident_bytes(node) / MIB,
        Row("of which not mapped from files, MiB"): status_bytes(node, "RssAnon") / MIB,
    }
    with Client(node) as client:
        expect("the body", client.round_trip("first", message(b"hello")).body, b"hello")
    return column


def run(_scale: float) -> list[str]:
    return report(
        "An empty node; its data directory is",
        {"new": measure(True), "used": measure(False)},
    )
