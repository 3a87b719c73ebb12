"""Measures what fan-out writes, what a selector's scan costs others, and what delays hold.

    make bench-topics ARGS="selector delay --count 2000000"

It exits with 1 if a figure misses its bound.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proton import Message
from proton.reactor import Selector
from proton.utils import BlockingConnection

from bench.gauges import MIB, peak_resident_bytes
from bench.generator import Figures, run_load
from harness import Node, unique

SUBSCRIPTIONS = 50
FAN_OUT = {"count": 2_000, "size": 65_536, "window": 64}
MOST_WRITTEN_RATIO = 4

PROBE = {"count": 3_000, "rate": 1_000}
PROBE_ROUNDS = 3
# A queue that waited for whole scans would have a median latency of half a scan.
MOST_SHARE_OF_A_SCAN = 0.05

MEMORY_LIMIT = 64 * MIB
# Every message must be stored before the first is due.
SLOWEST_FILL_RATE = 75_000
SCATTERS_MS = (0, 10_000)


@contextlib.contextmanager
def fresh_node(config: str = "") -> Iterator[Node]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "amqp10.toml"
        path.write_text(config)
        node = Node(folder, "--config", path).start()
        try:
            yield node
        finally:
            node.kill()


def load(node: Node, address: str, **flags: int | str) -> Figures:
    return run_load(node.port, node.process.pid, address, flags)


def written_bytes(node: Node) -> int:
    counters = Path(f"/proc/{node.process.pid}/io").read_text()
    return int(counters.partition("\nwrite_bytes:")[2].split()[0])


def fan_out(_count: int) -> bool:
    names = [f"s{index}" for index in range(SUBSCRIPTIONS)]
    tables = "".join(f'[[topic.subscription]]\nname = "{name}"\n' for name in names)
    sent = FAN_OUT["count"] * FAN_OUT["size"]
    with fresh_node(f'[[topic]]\nname = "events"\n{tables}') as node:

        def drain(name: str) -> Figures:
            return load(node, f"events/Subscriptions/{name}", only="receive", **FAN_OUT)

        before = written_bytes(node)
        load(node, "topic://events", only="send", **FAN_OUT)
        stored = (written_bytes(node) - before) / sent
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(drain, names))
        drained = (written_bytes(node) - before) / sent
    if stored < 1:
        sys.exit("the kernel did not count the writes: put TMPDIR on a real disk")
    print(
        f"fan-out   {sent / MIB:,.0f} MiB to {SUBSCRIPTIONS} subscriptions wrote"
        f" {stored:.2f} x its bytes, and {drained:.2f} x once all had drained it"
    )
    return drained < MOST_WRITTEN_RATIO


def scan(connection: BlockingConnection) -> float:
    """The seconds that a new consumer takes to get the needle, which it puts back."""
    started = time.monotonic()
    receiver = connection.create_receiver(
        "haystack", credit=0, name=unique("scan"), options=Selector("kind = 'needle'")
    )
    with contextlib.closing(receiver):
        if receiver.receive().body != "needle":
            sys.exit("the selector let another message through")
        return time.monotonic() - started


def median_run(runs: list[Figures]) -> Figures:
    return {key: sorted(run[key] for run in runs)[len(runs) // 2] for key in runs[0]}


def selector(count: int) -> bool:
    with (
        fresh_node() as node,
        contextlib.closing(BlockingConnection(node.url, timeout=120)) as connection,
        ThreadPoolExecutor(1) as pool,
    ):
        load(node, "haystack", only="send", count=count - 1)
        needle = Message(body="needle", properties={"kind": "needle"})
        connection.create_sender("haystack").send(needle)
        quiet, busy, scans = [], [], []
        for _ in range(PROBE_ROUNDS):
            quiet.append(load(node, "other", **PROBE))
            probe = pool.submit(load, node, "other", **PROBE)
            while not probe.done():
                scans.append(scan(connection))
            busy.append(probe.result())
    before, during = median_run(quiet), median_run(busy)
    scan_s = sorted(scans)[len(scans) // 2]
    print(f"selector  finds the last of {count:,} in {scan_s:.2f} s; another queue's")
    for name in ("p50", "p99", "max"):
        was, became = before[f"{name}_us"] / 1000, during[f"{name}_us"] / 1000
        print(
            f"          {name} latency is {was:.2f} ms before the scans"
            f" and {became:.2f} ms during them: {became / was:.1f} x"
        )
    return (during["p50_us"] - before["p50_us"]) / 1e6 < scan_s * MOST_SHARE_OF_A_SCAN


def delay(count: int) -> bool:
    peaks = []
    for scatter in SCATTERS_MS:
        with fresh_node(f"memory_limit = {MEMORY_LIMIT}") as node:
            due = time.time() + 1 + count / SLOWEST_FILL_RATE
            flags = {"count": count, "not-before": int(due * 1000), "scatter": scatter}
            load(node, "later", only="send", **flags)
            if time.time() >= due:
                sys.exit("messages came due before the last was stored")
            waiting = peak_resident_bytes(node)
            # The generator gives up on a broker that is silent for long.
            time.sleep(max(0, due - time.time() - 5))
            late = load(node, "later", only="receive", **flags)
            peaks.append(peak_resident_bytes(node))
        print(
            f"delay     {count:,} due within {scatter / 1000:.0f} s: peak resident"
            f" {waiting / MIB:.0f} MiB when stored and {peaks[-1] / MIB:.0f} MiB when"
            f" delivered, of {MEMORY_LIMIT / MIB:.0f}; late by"
            f" {late['p50_us'] / 1e6:.2f} s (p50), {late['max_us'] / 1e6:.2f} s (max)"
        )
    return max(peaks) <= MEMORY_LIMIT


MEASURES: dict[str, Callable[[int], bool]] = {
    "fan-out": fan_out,
    "selector": selector,
    "delay": delay,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "measures", nargs="*", default=list(MEASURES), help=", ".join(MEASURES)
    )
    parser.add_argument(
        "--count", type=int, default=1_000_000, help="messages to scan, and to delay"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - set(MEASURES):
        parser.error(f"no such measure: {', '.join(sorted(unknown))}")
    missed = [it for it in arguments.measures if not MEASURES[it](arguments.count)]
    if missed:
        sys.exit(f"over its bound: {', '.join(missed)}")


if __name__ == "__main__":
    main()
