"""Measures whether memory, or the time to accept a session, grows with their number.

    make bench-sessions ARGS="--count 2000000"

The same backlog is dealt to few sessions and to many. It exits with 1 if a figure misses its bound.
"""

import argparse
import sys

from bench.gauges import MIB, peak_resident_bytes
from bench.generator import Figures
from bench.topics import MEMORY_LIMIT, fresh_node, load

FEW, MANY = 1_000, 100_000
# A search through the sessions would take a hundred times as long.
MOST_RATIO = 3
CONFIG = f"""
memory_limit = "{MEMORY_LIMIT // MIB}MiB"

[[queue]]
name = "orders"
requires_group = true
"""
ROWS = {
    "peak_mib": "peak resident, MiB",
    "rate": "filling, msg/s",
    "next_p50_us": "accepting the next session, p50 us",
    "next_p99_us": "accepting the next session, p99 us",
    "next_first_p50_us": "to its first message, p50 us",
    "next_first_p99_us": "to its first message, p99 us",
    "named_first_p50_us": "to a named session's first message, p50 us",
    "named_first_p99_us": "to a named session's first message, p99 us",
}


def measure(sessions: int, count: int) -> Figures:
    with fresh_node(CONFIG) as node:
        filling = load(node, "orders", only="send", sessions=sessions, count=count)
        times = load(node, "orders", only="sessions", sessions=sessions, count=count)
        return {**filling, **times, "peak_mib": peak_resident_bytes(node) / MIB}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--count", type=int, default=1_000_000, help="messages to queue"
    )
    count = parser.parse_args().count
    few, many = measure(FEW, count), measure(MANY, count)
    print(f"{f'{count:,} messages; sessions:':44}{FEW:10,}{MANY:10,}     ratio")
    for key, label in ROWS.items():
        print(
            f"{label:44}{few[key]:10,.0f}{many[key]:10,.0f}{many[key] / few[key]:10.2f}"
        )
    if max(few["peak_mib"], many["peak_mib"]) > MEMORY_LIMIT / MIB:
        sys.exit("over memory_limit")
    if many["next_p50_us"] > MOST_RATIO * few["next_p50_us"]:
        sys.exit("the time to accept the next session grows with their number")


if __name__ == "__main__":
    main()
