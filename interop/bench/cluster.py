"""Measures three nodes beside a three-member quorum queue, and the gap when a leader dies.

    make bench-cluster ARGS="--rounds 5 --scale 1"

The workload is `pipelined`. All members and the load generator share this machine's cores
and disk. The CPU time is the leader's alone. It fails if a bound is missed.
"""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from proton import Message, ProtonException
from proton.utils import BlockingConnection

from bench.compare import WORKLOADS, measure
from bench.generator import Figures, run_load
from bench.rabbitmq_server import Server, rabbitmq_cluster
from cluster_support import PATIENCE_S, Cluster
from cluster_voters import wait_for_voters
from harness import HOST, unique
from rabbitmq_admin import declare_queue

MEMBERS = 3
LEAST_RATIO = 8
LONGEST_GAP_S = 5
QUORUM, LEADER = "quorum queue, at its leader", "nodes, at the leader"
FOLLOWER = "nodes, through a follower"


def on_quorum_queue(servers: list[Server], workload: dict[str, int]) -> Figures:
    """A quorum queue's first leader is the member at which it is declared."""
    leader, name = servers[0], unique("q")
    declare_queue(f"amqp://{HOST}:{leader.port}", name, "quorum")
    flags = {key: value for key, value in workload.items() if key != "boost"}
    wanted = {it.name: "leader" if it is leader else "follower" for it in servers}
    if (roles := leader.quorum_roles(name)) != wanted:
        raise RuntimeError(f"the quorum queue's members are {roles}, not {wanted}")
    return run_load(leader.port, leader.pid, f"/queues/{name}", flags)


def on_nodes(cluster: Cluster, workload: dict[str, int], is_direct: bool) -> Figures:
    leader = cluster.leader()
    door = leader if is_direct else cluster.others(leader)[0]
    return measure("node", door.port, leader.process.pid, workload)


def compare(cases: dict[str, Callable[[], Figures]], rounds: int) -> dict[str, float]:
    """Prints the medians, and gives each case's rate as a multiple of the first's."""
    runs: dict[str, list[Figures]] = {label: [] for label in cases}
    for number in range(rounds):
        for label in reversed(cases) if number % 2 else cases:
            runs[label].append(cases[label]())
    base, ratios = [run["rate"] for run in next(iter(runs.values()))], {}
    print(f"{'pipelined':28} {'msg/s':>10} {'CPU us/msg':>11}  ratio  in each round")
    for label, figures in runs.items():
        rates = [run["rate"] for run in figures]
        rate = statistics.median(rates)
        cpu = statistics.median(run["cpu_us"] for run in figures)
        ratios[label] = rate / statistics.median(base)
        each = " ".join(f"{a / b:.1f}" for a, b in zip(rates, base, strict=True))
        print(f"{label:28} {rate:10,.0f} {cpu:11.2f} {ratios[label]:6.1f}  {each}")
    return ratios


def send_one(url: str) -> None:
    """Returns once a durable message is accepted, on a new connection."""
    connection = BlockingConnection(url, timeout=PATIENCE_S, allowed_mechs="ANONYMOUS")
    with contextlib.closing(connection):
        connection.create_sender("gap").send(Message(body="here", durable=True))


def gap(cluster: Cluster) -> float:
    """Seconds from a SIGKILL of the leader until a survivor accepts a message."""
    leader = cluster.start().leader()
    survivor = cluster.others(leader)[0]
    send_one(survivor.url)

    def is_served() -> bool:
        with contextlib.suppress(ProtonException):
            send_one(survivor.url)
            return True
        return False

    start = time.monotonic()
    leader.kill()
    cluster.wait(is_served, "a message to be accepted")
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=0.5, help="of the message count")
    arguments = parser.parse_args()
    workload = dict(WORKLOADS["pipelined"])
    workload["count"] = round(workload["count"] * arguments.scale)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Cluster(Path(folder) / "nodes")) as cluster,
    ):
        with rabbitmq_cluster(Path(folder) / "rabbitmq", MEMBERS) as servers:
            wait_for_voters(cluster.start())
            cases = {
                QUORUM: lambda: on_quorum_queue(servers, workload),
                LEADER: lambda: on_nodes(cluster, workload, is_direct=True),
                FOLLOWER: lambda: on_nodes(cluster, workload, is_direct=False),
            }
            ratio = compare(cases, arguments.rounds)[LEADER]
        gaps = [gap(cluster) for _ in range(arguments.rounds)]
    print(
        "no service after each SIGKILL of the leader, s:", *(f"{s:.2f}" for s in gaps)
    )
    bounds = {
        f"{LEAST_RATIO} times the quorum queue's rate": ratio >= LEAST_RATIO,
        f"service is back within {LONGEST_GAP_S} s": max(gaps) <= LONGEST_GAP_S,
    }
    for bound, is_met in bounds.items():
        print(f"{'met' if is_met else 'MISSED'}: {bound}")
    sys.exit(not all(bounds.values()))


if __name__ == "__main__":
    main()
