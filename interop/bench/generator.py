"""Runs the load generator that LOAD_BIN names, which is built from load/."""

import json
import os
import subprocess
from collections.abc import Mapping

Figures = dict[str, float]
# For a run of millions of messages.
PHASE_TIMEOUT_S = 1800


def run_load(
    port: int,
    pid: int,
    address: str,
    flags: Mapping[str, int | str],
    timeout_s: int = 300,
    program: str = "LOAD_BIN",
) -> Figures:
    """`pid` is the broker's, whose CPU time is measured. `program` names a variable."""
    command = [os.environ[program]]
    for name, value in {"port": port, "pid": pid, "address": address, **flags}.items():
        command += [f"--{name}", str(value)]
    done = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, timeout=timeout_s
    )
    figures: Figures = json.loads(done.stdout)
    return figures
