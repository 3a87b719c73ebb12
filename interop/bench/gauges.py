"""What a running node takes of memory, CPU time and disk."""

import contextlib
import time
from pathlib import Path

from harness import Node

MIB = 1 << 20
SPACE_TIMEOUT_S = 60
# Of the disk space of messages that are gone.
MOST_SHARE_LEFT = 0.05


def status_bytes(node: Node, field: str) -> int:
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def resident_bytes(node: Node) -> int:
    return status_bytes(node, "VmRSS")


def peak_resident_bytes(node: Node) -> int:
    return status_bytes(node, "VmHWM")


def cpu_seconds(node: Node) -> float:
    """By the clock that `clock_getcpuclockid` names on Linux. `/proc` counts in steps of 10 ms."""
    return time.clock_gettime(~node.process.pid << 3 | 2)


def stored_bytes(node: Node) -> int:
    total = 0
    for path in node.data.rglob("*"):
        # A compaction may delete a file between the listing and the look.
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def await_space(node: Node, most_bytes: float) -> float:
    """The seconds until the data directory is that small, or until the wait is given up."""
    started = time.monotonic()
    while stored_bytes(node) > most_bytes:
        if time.monotonic() - started > SPACE_TIMEOUT_S:
            break
        time.sleep(0.1)
    return time.monotonic() - started
