"""Measures whether time, memory or disk grow faster than the job, or pass their bounds.

    make bench-scale ARGS="connections queues --scale 0.1"

It exits with 1, and names each bound that is missed. It stops at once if a message is lost,
repeated, reordered or damaged.
"""

import argparse
import sys
from collections.abc import Callable

from bench.scale import (
    backlog,
    connections,
    divided,
    empty,
    large,
    mixed,
    queues,
    stalled,
    subscriptions,
)

# Each takes --scale, prints its figures, and returns the bounds that it misses.
SCENARIOS: dict[str, Callable[[float], list[str]]] = {
    "empty": empty.run,
    "backlog": backlog.run,
    "connections": connections.run,
    "queues": queues.run,
    "subscriptions": subscriptions.run,
    "large": large.run,
    "divided": divided.run,
    "stalled": stalled.run,
    "mixed": mixed.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "scenarios", nargs="*", default=list(SCENARIOS), help=", ".join(SCENARIOS)
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if arguments.scale < 0.1:
        parser.error("--scale must be at least 0.1")
    misses = [
        f"missed in {name}: {miss}"
        for name in arguments.scenarios
        for miss in SCENARIOS[name](arguments.scale)
    ]
    if misses:
        sys.exit("\n".join(misses))


if __name__ == "__main__":
    main()
