"""Ten minutes of paced, mixed load, in rounds. Most clients come and go with each round.

Caches fill and compactions begin in the first tenths, so the last three are compared with the
second to the fourth.
"""

import contextlib
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from bench.gauges import MIB, cpu_seconds, resident_bytes, stored_bytes
from bench.generator import Figures
from bench.operations import repeating
from bench.scale.clients import Client, api, await_count, await_messages, expect, load
from bench.scale.table import FLAT_TIME, MEMORY_LIMIT_MIB, Column, Row, report
from bench.scale.visitors import Resident, abandon, redeliver
from bench.topics import fresh_node
from harness import Node

ROUND_S = 5
STREAM_LENGTH = 20_000
CONFIG = f"""
[[topic]]
name = "events"
subscription = [{{ name = "s0" }}, {{ name = "s1", selector = "tenant = 'eu'" }}]

[[stream]]
name = "clicks"
max_length = {STREAM_LENGTH}
"""


def paced(rate: int, **flags: int | str) -> dict[str, int | str]:
    return {"rate": rate, "count": rate * ROUND_S, **flags}


# The first one's latency is reported.
LOADS = [
    ("orders", paced(2_000)),
    ("tenant-{}", paced(100, producers=4, size=1024)),
    ("topic://events", paced(500, source="events/Subscriptions/s0")),
    ("events/Subscriptions/s1", paced(500, only="receive")),
    ("stream://clicks", paced(1_000, source="clicks/groups/billing", size=512)),
    ("large", paced(1, size=2_000_000)),
]

MEMORY = Row("most resident, MiB", MEMORY_LIMIT_MIB, growth=1.1, noise=8)
# It swings by far more with each flush, and a span may miss the highest point.
DISK = Row("largest data directory, MiB", growth=1.25, noise=16)
P50 = Row(
    "p50 latency of a queue, median of the rounds, ms", growth=FLAT_TIME, noise=0.5
)
P99 = Row("p99 latency, the same, ms", growth=2, noise=10)
CPU = Row("the node's work, % of a core", growth=FLAT_TIME)


def one_round(node: Node, pool: ThreadPoolExecutor) -> Figures:
    started, cpu = time.monotonic(), cpu_seconds(node)
    runs = [pool.submit(load, node, address, **flags) for address, flags in LOADS]
    memory = disk = 0
    while not all(run.done() for run in runs):
        memory, disk = max(memory, resident_bytes(node)), max(disk, stored_bytes(node))
        time.sleep(0.25)
    probe, *_ = [run.result() for run in runs]
    share = (cpu_seconds(node) - cpu) / (time.monotonic() - started)
    return probe | {"memory": memory, "disk": disk, "cpu": share}


def summary(rounds: list[Figures]) -> Column:
    return {
        MEMORY: max(it["memory"] for it in rounds) / MIB,
        DISK: max(it["disk"] for it in rounds) / MIB,
        P50: statistics.median(it["p50_us"] for it in rounds) / 1000,
        P99: statistics.median(it["p99_us"] for it in rounds) / 1000,
        CPU: statistics.mean(it["cpu"] for it in rounds) * 100,
    }


def check_nothing_is_left(node: Node) -> None:
    await_count("connections", lambda: api(node, "overview")["connections"], 0)
    await_messages(node, 0)
    kept = api(node, "streams/clicks")["depth"]["messages"]
    expect("messages in the stream", kept, STREAM_LENGTH)
    expect("subscriptions", api(node, "overview")["subscriptions"], 2)
    expect(
        "temporary queues",
        [it for it in api(node, "queues")["items"] if not it["durable"]],
        [],
    )


def run(scale: float) -> list[str]:
    seconds, tenths = 600 * scale, list[list[Figures]]()
    print(
        f"\nMixed load for {seconds:.0f} s: resident MiB, disk MiB, p50 ms, p99 ms, % of a core"
    )
    with fresh_node(CONFIG) as node, ThreadPoolExecutor(len(LOADS)) as pool:
        with contextlib.ExitStack() as stack:
            resident = Resident(stack.enter_context(Client(node)))
            visitors = [
                stack.enter_context(repeating(resident.transact, period_s=0.2)),
                stack.enter_context(repeating(lambda: redeliver(node), period_s=0.5)),
                stack.enter_context(repeating(lambda: abandon(node), period_s=1)),
            ]
            started = time.monotonic()
            for tenth in range(1, 11):
                rounds = [one_round(node, pool)]
                while time.monotonic() - started + ROUND_S / 2 < seconds * tenth / 10:
                    rounds.append(one_round(node, pool))
                tenths.append(rounds)
                cells = "".join(f"{it:10.1f}" for it in summary(rounds).values())
                print(f"  to {time.monotonic() - started:4.0f} s{cells}", flush=True)
        check_nothing_is_left(node)
    transactions, redeliveries, vanishings = map(len, visitors)
    print(
        f"  {3 * transactions:,} transactions, {redeliveries + vanishings:,} lost clients"
    )
    early, late = (
        [it for tenth in span for it in tenth] for span in (tenths[1:4], tenths[7:])
    )
    return report(
        "Mixed load, in the tenths",
        {"2 to 4": summary(early), "8 to 10": summary(late)},
    )
