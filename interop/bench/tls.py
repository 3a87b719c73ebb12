"""Runs a workload on one node, over TCP and over TLS in turn, and prints the medians.

    make bench-tls ARGS="kilobyte --rounds 9"

The load generator encrypts too, on the same cores. So the rate shows the cost at both ends,
and the node's CPU time its own.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from bench.compare import WORKLOADS
from bench.generator import Figures, run_load
from harness import unique
from tls_node import TlsNode

FIGURES = {
    "rate": "msg/s",
    "cpu_us": "node CPU us/msg",
    "load_cpu_us": "load CPU us/msg",
}


def measure(node: TlsNode, workload: str, is_encrypted: bool) -> Figures:
    flags: dict[str, int | str] = dict(WORKLOADS[workload])
    flags["count"] = int(flags["count"]) * int(flags.pop("boost", 1))
    address = unique("q") + ("-{}" if flags.pop("spread", False) else "")
    if is_encrypted:
        flags["ca"] = str(node.ca)
    port = node.tls_port if is_encrypted else node.port
    return run_load(port, node.process.pid, address, flags)


def alternate(workload: str, rounds: int) -> tuple[list[Figures], list[Figures]]:
    """Each round's figures without TLS, and with it. They take turns at going first."""
    runs: dict[bool, list[Figures]] = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        node = TlsNode(Path(folder)).start()
        try:
            for number in range(rounds):
                for is_encrypted in (True, False) if number % 2 else (False, True):
                    runs[is_encrypted].append(measure(node, workload, is_encrypted))
        finally:
            node.kill()
    return runs[False], runs[True]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workload", nargs="?", default="pipelined", choices=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    runs = alternate(arguments.workload, arguments.rounds)
    print(f"{arguments.workload:16} {'TCP':>12} {'TLS':>12}  ratio  in each round")
    for key, label in FIGURES.items():
        plain, encrypted = ([figures[key] for figures in side] for side in runs)
        ratios = [tls / tcp for tcp, tls in zip(plain, encrypted, strict=True)]
        tcp, tls = statistics.median(plain), statistics.median(encrypted)
        each = " ".join(f"{ratio:.2f}" for ratio in ratios)
        print(f"{label:16} {tcp:12,.2f} {tls:12,.2f} {tls / tcp:6.2f}  {each}")


if __name__ == "__main__":
    main()
