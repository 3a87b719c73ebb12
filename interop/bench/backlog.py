"""Fills a queue, kills the node, restarts it and drains the queue, watching memory and time.

    make bench-backlog ARGS="--count 2000000"

The drain fails if a message is lost, repeated, reordered or damaged.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from pathlib import Path

from proton.utils import BlockingConnection

from bench.generator import run_load
from harness import Node

QUEUE = "backlog"
MIB = 1 << 20
PHASE_TIMEOUT_S = 1800
SPACE_TIMEOUT_S = 60
MOST_SHARE_LEFT = 0.05


def peak_resident_bytes(node: Node) -> int:
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def stored_bytes(node: Node) -> int:
    total = 0
    for path in node.data.rglob("*"):
        # A compaction may delete a file between the listing and the look.
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def await_space(node: Node, label: str, full: int) -> bool:
    """Whether nearly all of `full` bytes come back while no client is connected."""
    started = time.monotonic()
    while (left := stored_bytes(node)) > MOST_SHARE_LEFT * full:
        if time.monotonic() - started > SPACE_TIMEOUT_S:
            break
        time.sleep(0.1)
    print(
        f"{label:10} {full / MIB:,.0f} MiB on disk fell to {left / MIB:,.0f} MiB"
        f" in {time.monotonic() - started:.1f} s, with no traffic"
    )
    return left <= MOST_SHARE_LEFT * full


def run_phase(node: Node, side: str, count: int, size: int) -> None:
    flags: dict[str, int | str] = {"only": side, "count": count, "size": size}
    figures = run_load(node.port, node.process.pid, QUEUE, flags, PHASE_TIMEOUT_S)
    print(
        f"{side:8} {figures['rate']:10,.0f} msg/s"
        f"   peak resident {peak_resident_bytes(node) / MIB:,.0f} MiB"
        f"   data directory {stored_bytes(node) / MIB:,.0f} MiB",
        flush=True,
    )


def seconds_to_first_delivery(node: Node) -> float:
    """Starts the node and takes one message, unsettled, so that it goes back for the drain."""
    started = time.monotonic()
    node.start()
    with contextlib.closing(BlockingConnection(node.url, timeout=60)) as connection:
        connection.create_receiver(QUEUE, credit=1).receive()
        return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--count", type=int, default=10_000_000, help="messages to queue"
    )
    parser.add_argument("--size", type=int, default=128, help="bytes in each body")
    arguments = parser.parse_args()
    print(f"{arguments.count:,} messages of {arguments.size} bytes", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        node = Node(folder).start()
        try:
            run_phase(node, "send", arguments.count, arguments.size)
            node.kill()
            full = stored_bytes(node)
            seconds = seconds_to_first_delivery(node)
            print(f"kill -9  {seconds:10.2f} s to the first delivery", flush=True)
            run_phase(node, "receive", arguments.count, arguments.size)
            if not await_space(node, "drained", full):
                sys.exit("the drained queue keeps its disk space")
        finally:
            node.kill()


if __name__ == "__main__":
    main()
