"""Measures a push against one node alone, and a direct address against a durable queue.

    make bench-peers ARGS="--rounds 9"

A push is `pipelined`, produced at one node and consumed at another. Both nodes and the
load generator share this machine's cores and disk. It fails if a bound is missed.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from bench.compare import WORKLOADS
from bench.generator import run_load
from harness import Node

LEAST_PUSH_RATIO = 0.5
Flags = dict[str, int | str]


@contextlib.contextmanager
def running(node: Node) -> Iterator[Node]:
    try:
        yield node.start()
    finally:
        node.kill()


def configured(folder: Path, settings: str) -> Node:
    node = Node(folder, "--config", folder / "amqp10.toml")
    (folder / "amqp10.toml").write_text(settings)
    return node


def pair(folder: Path) -> tuple[Node, Node]:
    """The first pushes `outbox` to `orders` of the second. Neither has started."""
    far = Node(folder / "far")
    push = 'push = [{ from = "outbox", to = "orders" }]'
    settings = f'[[peer]]\nname = "far"\nurl = "{far.url}"\n{push}'
    return configured(folder / "near", settings), far


def load(node: Node, address: str, flags: Flags, figure: str = "rate") -> float:
    return run_load(node.port, node.process.pid, address, flags)[figure]


def alone(folder: Path, flags: Flags) -> float:
    with running(Node(folder)) as node:
        return load(node, "orders", flags)


def pushed(folder: Path, flags: Flags) -> float:
    near, far = pair(folder)
    with running(far), running(near):
        source: Flags = {"source": "orders", "source-port": far.port}
        return load(near, "outbox", flags | source)


def drained(folder: Path, flags: Flags) -> float:
    """The backlog is on disk, and its node has just started."""
    near, far = pair(folder)
    with running(near):
        load(near, "outbox", flags | {"only": "send"})
    with running(far), running(near):
        return load(far, "orders", flags | {"only": "receive"})


def queued(folder: Path, flags: Flags) -> float:
    with running(Node(folder)) as node:
        return load(node, "orders", flags, "p99_us")


def direct(folder: Path, flags: Flags) -> float:
    with running(configured(folder, '[[direct]]\nname = "pricing"')) as node:
        return load(node, "pricing", flags, "p99_us")


def compare(
    cases: Mapping[str, Callable[[Path, Flags], float]],
    workload: str,
    arguments: argparse.Namespace,
) -> list[float]:
    """Prints each case's median, and returns those as ratios of the first."""
    flags: Flags = dict(WORKLOADS[workload])
    count = int(flags["count"]) * int(flags.pop("boost", 1))
    flags["count"] = round(count * arguments.scale)
    runs: dict[str, list[float]] = {label: [] for label in cases}
    for number in range(arguments.rounds):
        for label in reversed(list(cases)) if number % 2 else cases:
            with tempfile.TemporaryDirectory() as folder:
                runs[label].append(cases[label](Path(folder), flags))
    base, ratios = next(iter(runs.values())), []
    print(f"{workload:28} {'median':>12}  ratio  in each round")
    for label, figures in runs.items():
        median = statistics.median(figures)
        ratios.append(median / statistics.median(base))
        each = " ".join(f"{a / b:.2f}" for a, b in zip(figures, base, strict=True))
        print(f"{label:28} {median:12,.0f} {ratios[-1]:6.2f}  {each}", flush=True)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="of the message counts")
    arguments = parser.parse_args()
    rates = {
        "one node, msg/s": alone,
        "a push, msg/s": pushed,
        "a pushed backlog, msg/s": drained,
    }
    latencies = {"a durable queue, p99 us": queued, "a direct address, p99 us": direct}
    _, push_ratio, _ = compare(rates, "pipelined", arguments)
    _, direct_ratio = compare(latencies, "paced", arguments)
    bounds = {
        f"a push has {LEAST_PUSH_RATIO} of the rate": push_ratio >= LEAST_PUSH_RATIO,
        "a direct address has the lower p99": direct_ratio < 1,
    }
    for bound, is_met in bounds.items():
        print(f"{'met' if is_met else 'MISSED'}: {bound}")
    sys.exit(not all(bounds.values()))


if __name__ == "__main__":
    main()
