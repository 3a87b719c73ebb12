"""Each job on one node, beside a tenth of it on each of ten: does size itself cost CPU time?

One small run is a poor measure of that. It ends before the node has written its tables, is served
from memory, and reuses the pages that the run before it freed. Here the nodes stop cleanly after
each phase, so both sides write all that is left. Start-up is left out, since ten nodes would pay
for it ten times. They still pay the job's other fixed costs ten times, so the middle column takes
nine times the cost of its least size off theirs.
"""

import contextlib
import resource
from collections.abc import Callable
from dataclasses import dataclass

from bench.gauges import cpu_seconds
from bench.scale import connections, subscriptions
from bench.scale.clients import Client, expect, load
from bench.scale.queues import QUEUES
from bench.scale.table import Column, Row, medians, report
from bench.topics import MEMORY_LIMIT, fresh_node
from harness import Node

ROUNDS = 3
PARTS = 10
# A message needs two connections.
LEAST_SIZE = 2
# Two runs of the same job differ by about this much.
MOST_RATIO = 1.1

# It gets the size.
Phase = Callable[[Node, int], object]


@dataclass(frozen=True)
class Job:
    size: int
    phases: list[Phase]
    config: Callable[[int], str] = lambda _: ""


def connect_and_carry(node: Node, count: int) -> None:
    with Client(node) as client:
        connections.carry(node, connections.connect(client, count))


JOBS = {
    "a backlog": Job(
        10_000_000,
        [
            lambda node, count: load(node, "backlog", only="send", count=count),
            lambda node, count: load(node, "backlog", only="receive", count=count),
        ],
    ),
    "connections": Job(10_000, [connect_and_carry]),
    "queues": Job(
        100_000,
        [
            lambda node, count: load(node, QUEUES, only="spread", links=count),
            lambda node, count: load(node, QUEUES, only="gather", links=count),
        ],
    ),
    "subscriptions": Job(
        1_000,
        [
            lambda node, _: subscriptions.store(node),
            subscriptions.drain,
            subscriptions.send_singly,
        ],
        subscriptions.config,
    ),
    "a large message": Job(
        100_000_000,
        [lambda node, size: load(node, "large", count=1, size=size)],
        lambda _: f"memory_limit = {MEMORY_LIMIT}",
    ),
}


def cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_of_phase(nodes: list[Node], phase: Phase, size: int) -> float:
    """Leaves the nodes stopped."""
    before = 0.0
    for node in nodes:
        before += cpu_seconds(node if node.alive() else node.start())
        phase(node, size)
    before += cpu_of_ended_children()
    for node in nodes:
        node.process.terminate()
        expect("the exit status", node.process.wait(), 0)
    return cpu_of_ended_children() - before


def cpu_of_job(job: Job, size: int, count: int) -> float:
    """Each of `count` nodes does it at that size."""
    with contextlib.ExitStack() as stack:
        config = job.config(size)
        nodes = [stack.enter_context(fresh_node(config)) for _ in range(count)]
        return sum(cpu_of_phase(nodes, phase, size) for phase in job.phases)


def one_round(job: Job, size: int) -> tuple[float, float, float]:
    fixed = cpu_of_job(job, LEAST_SIZE, PARTS - 1)
    divided = cpu_of_job(job, size // PARTS, PARTS)
    return divided, divided - fixed, cpu_of_job(job, size, 1)


def run(scale: float) -> list[str]:
    connections.allow_every_file()
    columns: dict[str, Column] = {"ten nodes": {}, "less fixed": {}, "one node": {}}
    for name, job in JOBS.items():
        row = Row(f"{name}, CPU s", growth=MOST_RATIO)
        size = round(job.size * scale)
        rounds = [[{row: cpu} for cpu in one_round(job, size)] for _ in range(ROUNDS)]
        for column, runs in zip(
            columns.values(), zip(*rounds, strict=True), strict=True
        ):
            column |= medians(runs)
    return report("The same job", columns)
