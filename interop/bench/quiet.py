"""Keeps the work that one broker puts off out of the next one's turn."""

import os
import time
from pathlib import Path

WINDOW_S = 0.5
# Of one core. Idle brokers use a little for their timers.
MOST_BUSY = 0.1


def busy_seconds() -> float:
    """The time that all cores have spent working or waiting for a disk."""
    user, nice, system, _idle, iowait, irq, softirq = (
        int(ticks) for ticks in Path("/proc/stat").read_text().split()[1:8]
    )
    return (user + nice + system + iowait + irq + softirq) / os.sysconf("SC_CLK_TCK")


def wait_for_quiet(limit_s: float) -> bool:
    """Whether the machine went quiet in time, with nothing left to write to its disks."""
    deadline = time.monotonic() + limit_s
    while time.monotonic() < deadline:
        before = busy_seconds()
        os.sync()
        time.sleep(WINDOW_S)
        if busy_seconds() - before <= MOST_BUSY * WINDOW_S:
            return True
    return False
