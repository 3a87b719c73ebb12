"""Measures what scraping, listing and purging cost the traffic that goes on meanwhile.

    make bench-operations ARGS="scrape --rounds 100"

It exits with 1 if a figure misses its bound. The scraper, the lister and the load generator
share the node's cores, so their own work counts too.
"""

import argparse
import contextlib
import http.client
import json
import math
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from bench.compare import WORKLOADS
from bench.gauges import cpu_seconds
from bench.generator import PHASE_TIMEOUT_S, Figures, run_load
from bench.topics import PROBE, PROBE_ROUNDS, fresh_node, load, median_run
from harness import Node

TRAFFIC, BACKLOG = "traffic", "backlog"
PIPELINED = WORKLOADS["pipelined"]

SCRAPED_QUEUES = 1_000
SCRAPE_PERIOD_S = 1.0
TIMED_SCRAPES = 200
MOST_SCRAPE_COST = 0.03

# Work that held a lock from start to end would miss both by far.
MOST_P99_MS = 100
LEAST_RATE_SHARE = 1 / 3


def fetch(node: Node, path: str, body: object = None) -> bytes:
    with contextlib.closing(
        http.client.HTTPConnection(node.host, node.http_port, timeout=60)
    ) as connection:
        if body is None:
            connection.request("GET", path)
        else:
            connection.request("POST", path, json.dumps(body))
        response = connection.getresponse()
        content = response.read()
    if response.status != 200:
        sys.exit(f"{path}: {response.status} {content.decode()}")
    return content


def queues(count: int) -> str:
    """A config with that many, of which one is for the traffic."""
    names = [TRAFFIC, *(f"service-{index:05}.orders" for index in range(count - 1))]
    return "".join(f'[[queue]]\nname = "{name}"\n' for name in names)


def rate(node: Node, count: int) -> float:
    return load(node, TRAFFIC, count=count, size=PIPELINED["size"])["rate"]


@contextlib.contextmanager
def repeating(
    work: Callable[[], object], period_s: float = 0, delay_s: float = 0
) -> Iterator[list[float]]:
    """Runs `work` in the background, and collects the seconds that each run takes."""
    done, times = threading.Event(), list[float]()

    def repeat() -> None:
        due = time.monotonic() + delay_s
        while not done.wait(max(0, due - time.monotonic())):
            started, due = time.monotonic(), due + period_s
            work()
            times.append(time.monotonic() - started)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield times
        finally:
            done.set()
        running.result()


def scrape(arguments: argparse.Namespace) -> bool:
    rates: dict[bool, list[float]] = {False: [], True: []}
    with fresh_node(queues(SCRAPED_QUEUES)) as node:

        def once() -> bytes:
            return fetch(node, "/metrics")

        page, cpu = once(), cpu_seconds(node)
        for _ in range(TIMED_SCRAPES):
            once()
        cpu = (cpu_seconds(node) - cpu) / TIMED_SCRAPES
        rate(node, arguments.traffic)
        for number in range(arguments.rounds):
            # A run lasts only a few periods, so the scrapes fall elsewhere in each.
            phase = SCRAPE_PERIOD_S * (number + 0.5) / arguments.rounds
            for is_scraped in (True, False) if number % 2 else (False, True):
                scraper = repeating(once, SCRAPE_PERIOD_S, phase)
                with scraper if is_scraped else contextlib.nullcontext():
                    rates[is_scraped].append(rate(node, arguments.traffic))
    series = sum(not line.startswith(b"#") for line in page.splitlines())
    logs = [math.log(b / a) for a, b in zip(rates[False], rates[True], strict=True)]
    cost = 1 - math.exp(statistics.mean(logs))
    margin = 2 * statistics.stdev(logs) / math.sqrt(len(logs))
    print(
        f"scrape   {SCRAPED_QUEUES:,} queues are {series:,} series and"
        f" {len(page) / 1e6:.1f} MB, and take the node {cpu * 1000:.1f} ms of CPU\n"
        f"         pipelined runs at {statistics.median(rates[False]):,.0f} msg/s, and at"
        f" {statistics.median(rates[True]):,.0f} with a scrape every second\n"
        f"         that costs {cost:.1%} +/- {margin:.1%} (two standard errors,"
        f" over {len(logs)} pairs of runs)"
    )
    if abs(cost - MOST_SCRAPE_COST) < margin:
        print(f"         too noisy to tell from {MOST_SCRAPE_COST:.0%}: raise --rounds")
    return cost + margin < MOST_SCRAPE_COST


def probe(node: Node, count: int) -> Figures:
    """The latency of paced traffic, and the rate of pipelined traffic."""
    return load(node, TRAFFIC, **PROBE) | {"rate": rate(node, count)}


def compare(before: Figures, during: Figures) -> bool:
    for name in ("p50", "p99", "max"):
        was, became = before[f"{name}_us"] / 1000, during[f"{name}_us"] / 1000
        print(
            f"         {name} latency is {was:.2f} ms before, and {became:.2f} during"
        )
    share = during["rate"] / before["rate"]
    print(
        f"         the rate is {before['rate']:,.0f} msg/s before, and"
        f" {during['rate']:,.0f} during: {share:.0%}"
    )
    return during["p99_us"] / 1000 < MOST_P99_MS and share >= LEAST_RATE_SHARE


def list_queues(node: Node, count: int) -> None:
    listed, after = 0, ""
    while True:
        page = fetch(node, f"/api/v1/queues?limit=1000{after}")
        # Parsing all of it would keep this client busier than the node.
        listed += page.count(b'"kind":"queue"')
        following = json.loads(page.rpartition(b'"next":')[2].removesuffix(b"}"))
        if following is None:
            break
        after = f"&after={quote(following, safe='')}"
    if listed != count:
        sys.exit(f"listed {listed:,} of {count:,} queues")


def listing(arguments: argparse.Namespace) -> bool:
    quiet, busy, times = [], [], []
    with fresh_node(queues(arguments.queues)) as node:
        for _ in range(PROBE_ROUNDS):
            quiet.append(probe(node, arguments.traffic))
            with repeating(lambda: list_queues(node, arguments.queues)) as some:
                busy.append(probe(node, arguments.traffic))
            times += some
    print(
        f"listing  {arguments.queues:,} queues takes {statistics.median(times):.2f} s."
        " Done back to back, for another queue"
    )
    return compare(median_run(quiet), median_run(busy))


def purge_backlog(node: Node, count: int) -> float:
    started, purged, resume = time.monotonic(), 0, None
    while True:
        path = f"/api/v1/queues/{BACKLOG}/purge"
        swept = json.loads(fetch(node, path, {"resume": resume}))
        purged, resume = purged + swept["count"], swept["resume"]
        if resume is None:
            break
    if purged != count:
        sys.exit(f"purged {purged:,} of {count:,} messages")
    return time.monotonic() - started


def purge(arguments: argparse.Namespace) -> bool:
    """One purge is for the rate, and tells how long the probe of the next has to last."""
    count, burst = arguments.count, max(1, arguments.traffic // 5)
    with fresh_node() as node, ThreadPoolExecutor(1) as pool:

        def fill() -> None:
            flags = {"only": "send", "count": count}
            run_load(node.port, node.process.pid, BACKLOG, flags, PHASE_TIMEOUT_S)

        fill()
        before = median_run([probe(node, burst) for _ in range(PROBE_ROUNDS)])
        purging, rates = pool.submit(purge_backlog, node, count), list[float]()
        while not (rates and purging.done()):
            rates.append(rate(node, burst))
        seconds = purging.result()

        fill()
        purging = pool.submit(purge_backlog, node, count)
        paced = math.ceil(seconds * PROBE["rate"])
        during = load(node, TRAFFIC, count=paced, rate=PROBE["rate"])
        print(
            f"purge    {count:,} messages take {purging.result():.1f} s beside paced traffic,"
            f" and {seconds:.1f} s beside pipelined. For another queue"
        )
    # The last run outlasted the purge.
    return compare(before, during | {"rate": statistics.median(rates[:-1] or rates)})


MEASURES: dict[str, Callable[[argparse.Namespace], bool]] = {
    "scrape": scrape,
    "listing": listing,
    "purge": purge,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "measures", nargs="*", default=list(MEASURES), help=", ".join(MEASURES)
    )
    for flag, default, meaning in (
        ("--rounds", 60, "pairs of runs with and without scrapes, at least 2"),
        ("--traffic", PIPELINED["count"] * PIPELINED["boost"], "messages in a run"),
        ("--queues", 10_000, "queues to list"),
        ("--count", 10_000_000, "messages to purge"),
    ):
        parser.add_argument(flag, type=int, default=default, help=meaning)
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - set(MEASURES):
        parser.error(f"no such measure: {', '.join(sorted(unknown))}")
    if arguments.rounds < 2:
        parser.error("--rounds must be at least 2")
    if missed := [it for it in arguments.measures if not MEASURES[it](arguments)]:
        sys.exit(f"over its bound: {', '.join(missed)}")


if __name__ == "__main__":
    main()
