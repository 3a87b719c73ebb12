"""Measures a stream's replay and seeks, what its groups write, and what retention frees.

    make bench-streams ARGS="--count 2000000"

It exits with 1 if a figure misses its bound.
"""

import argparse
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.compare import WORKLOADS, measure
from bench.gauges import MIB, MOST_SHARE_LEFT, await_space, stored_bytes
from bench.topics import fresh_node, load, written_bytes
from harness import Node

STREAM = "stream://clicks"
ROUNDS = 3
MOST_SEEK_RATIO = 2
GROUPS = 20
# One copy of the bodies for one of the groups would be 1.
MOST_SHARE_FOR_GROUPS = 0.5
RETENTION = '[[stream]]\nname = "clicks"\nmax_age = "1s"\n'


@dataclass
class Stream:
    node: Node
    count: int
    # Times, in milliseconds, between which it was being filled.
    began: int
    ended: int


def fill(node: Node, count: int) -> Stream:
    began = time.time()
    rate = load(node, STREAM, only="send", count=count)["rate"]
    print(f"fill       {count:,} messages at {rate:,.0f} msg/s")
    # A time after the last message would wait for the next, so stop well short of it.
    return Stream(
        node, count, int(began * 1000), int(began * 1000 + 900 * count / rate)
    )


def restart_cold(node: Node) -> None:
    """Neither the node nor the kernel has any of the data in memory afterwards."""
    node.kill()
    for path in node.data.rglob("*.sst"):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    node.start()


def settle(node: Node) -> None:
    """Waits for a second in which the node writes nothing."""
    for _ in range(120):
        before = written_bytes(node)
        time.sleep(1)
        if written_bytes(node) == before:
            return
    sys.exit("the node goes on writing with no traffic")


def replay(stream: Stream) -> bool:
    replays, queues = [], []
    for _ in range(ROUNDS):
        restart_cold(stream.node)
        flags = {"only": "receive", "start": "first"}
        replays.append(load(stream.node, STREAM, count=stream.count, **flags)["rate"])
        with fresh_node() as node:
            run = measure("node", node.port, node.process.pid, WORKLOADS["pipelined"])
            queues.append(run["rate"])
    rate, pipelined = statistics.median(replays), statistics.median(queues)
    print(
        f"replay     {rate:,.0f} msg/s from disk, and {pipelined:,.0f} msg/s"
        f" for the pipelined queue: {rate / pipelined:.2f} x"
    )
    return rate >= pipelined


def seek_us(stream: Stream, by: str) -> float:
    restart_cold(stream.node)
    times = {"from": stream.began, "to": stream.ended} if by == "time" else {}
    return load(stream.node, STREAM, only="seeks", count=stream.count, **times)[
        "p50_us"
    ]


def seek(small: Stream, large: Stream, by: str) -> bool:
    rounds = [(seek_us(small, by), seek_us(large, by)) for _ in range(ROUNDS)]
    few = statistics.median(micros for micros, _ in rounds) / 1000
    many = statistics.median(micros for _, micros in rounds) / 1000
    print(
        f"seek       by {by}: {few:.2f} ms in {small.count:,} messages,"
        f" and {many:.2f} ms in {large.count:,}: {many / few:.2f} x"
    )
    return many <= MOST_SEEK_RATIO * few


def groups(stream: Stream) -> bool:
    node = stream.node

    def read(index: int) -> None:
        load(node, f"clicks/groups/g{index}", only="receive", count=stream.count)

    settle(node)
    size, before = stored_bytes(node), written_bytes(node)
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(read, range(GROUPS)))
    settle(node)
    written, grown = written_bytes(node) - before, stored_bytes(node) - size
    if written == 0:
        sys.exit("the kernel did not count the writes: put TMPDIR on a real disk")
    print(
        f"groups     {GROUPS} read a stream of {size / MIB:,.0f} MiB. That wrote"
        f" {written / MIB:,.1f} MiB ({written / size:.2f} x), and the data directory"
        f" grew by {grown / MIB:,.1f} MiB ({grown / size:.2f} x)"
    )
    return max(written, grown) < MOST_SHARE_FOR_GROUPS * size


def retention(stream: Stream) -> bool:
    node = stream.node
    node.kill()
    full = stored_bytes(node)
    (node.folder / "amqp10.toml").write_text(RETENTION)
    seconds = await_space(node.start(), MOST_SHARE_LEFT * full)
    left = stored_bytes(node)
    print(
        f"retention  {full / MIB:,.0f} MiB on disk fell to {left / MIB:,.0f} MiB"
        f" in {seconds:.1f} s, with no traffic"
    )
    return left <= MOST_SHARE_LEFT * full


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--count",
        type=int,
        default=10_000_000,
        help="messages in the large stream; the small one has a tenth",
    )
    count = parser.parse_args().count
    with fresh_node() as one, fresh_node() as other:
        small, large = fill(one, count // 10), fill(other, count)
        settle(other)
        held = {
            "replay": replay(large),
            "seek by offset": seek(small, large, "offset"),
            "seek by time": seek(small, large, "time"),
            "groups": groups(small),
            "retention": retention(large),
        }
    if missed := [name for name, holds in held.items() if not holds]:
        sys.exit(f"over its bound: {', '.join(missed)}")


if __name__ == "__main__":
    main()
