"""Large messages pass through one queue, while another carries paced traffic.

The node has the least memory limit that it allows, which is less than one message of full size.
"""

from concurrent.futures import ThreadPoolExecutor

from bench.gauges import MIB, peak_resident_bytes
from bench.generator import Figures
from bench.operations import MOST_P99_MS
from bench.scale.clients import await_messages, load
from bench.scale.table import Column, Row, at_both_sizes, cpu, memory, seconds
from bench.topics import MEMORY_LIMIT, fresh_node, median_run

PROBE = {"count": 2_000, "rate": 1_000}
MESSAGES = 3


def measure(megabytes: int) -> Column:
    with (
        fresh_node(f"memory_limit = {MEMORY_LIMIT}") as node,
        ThreadPoolExecutor(1) as pool,
    ):

        def carry() -> list[Figures]:
            size = megabytes * 1_000_000
            return [load(node, "large", count=1, size=size) for _ in range(MESSAGES)]

        before, during = load(node, "other", **PROBE), list[Figures]()
        carrying = pool.submit(carry)
        while not (during and carrying.done()):
            during.append(load(node, "other", **PROBE))
        one = median_run(carrying.result())
        await_messages(node, 0)
        return {
            seconds(f"from sending to receiving, median of {MESSAGES}"): one["seconds"],
            cpu("the same, with the other queue's traffic"): one["cpu_s"],
            memory("peak resident", MEMORY_LIMIT / MIB): peak_resident_bytes(node)
            / MIB,
            Row("the other queue's p99 latency before, ms"): before["p99_us"] / 1000,
            Row("its worst p99 meanwhile, ms", MOST_P99_MS): max(
                it["p99_us"] for it in during
            )
            / 1000,
            Row("its longest wait meanwhile, ms"): max(it["max_us"] for it in during)
            / 1000,
        }


def run(scale: float) -> list[str]:
    return at_both_sizes("A large message, MB", measure, 100 * scale)
