"""Prints the table of `make bench`, and judges the node's rows."""

from bench.generator import Figures

# Multiples of RabbitMQ's figure: the least rate, or for `paced` the most p99 latency.
REQUIRED = {
    "pipelined": 20,
    "kilobyte": 8,
    "large": 1.6,
    "synchronous": 3.2,
    "lone": 2.3,
    "paced": 0.5,
    "transient": 14,
}
ROW = "{:9} {:11} {:7} {:>9} {:>10} {:>8} {:>8} {:>10} {:>8} {:>9}  {}"
HEADINGS = (
    "client", "workload", "broker", "msg/s", "CPU us/msg", "p50 us", "p99 us",
    "x RabbitMQ", "required", "x Artemis", "",
)  # fmt: skip


def print_row(*cells: str) -> None:
    print(ROW.format(*cells).rstrip(), flush=True)


def report(client: str, workload: str, medians: dict[str, Figures]) -> list[str]:
    """Prints a row for each target, and gives the bounds that the node misses."""
    is_latency = workload == "paced"
    key, label = ("p99_us", "p99") if is_latency else ("rate", "rate")
    required = REQUIRED[workload] if client == "generator" else None
    bound = f"{'<=' if is_latency else '>='} {required}" if required else ""
    rabbitmq = medians.get("quorum") or medians.get("classic")
    all_misses = []
    for target, figures in medians.items():
        to_rabbitmq, to_artemis = (
            figures[key] / peer[key] if peer and peer is not figures else None
            for peer in (rabbitmq, medians.get("artemis"))
        )
        is_node, misses = target == "node", []
        if is_node and required and to_rabbitmq is not None:
            if to_rabbitmq > required if is_latency else to_rabbitmq < required:
                misses.append(f"{to_rabbitmq:.3f} times RabbitMQ's, not {bound}")
        if is_node and to_artemis is not None:
            if to_artemis >= 1 if is_latency else to_artemis <= 1:
                misses.append(f"{to_artemis:.3f} times Artemis's, which it must beat")
        print_row(
            client,
            workload,
            target,
            f"{figures['rate']:,.0f}",
            f"{figures['cpu_us']:.2f}",
            cell(figures["p50_us"] or None, ",.0f"),
            cell(figures["p99_us"] or None, ",.0f"),
            cell(to_rabbitmq, ".2f"),
            bound if is_node else "",
            cell(to_artemis if is_node else None, ".2f"),
            "MISSED" if misses else "",
        )
        all_misses += [f"{workload} ({client}): the {label} is {it}" for it in misses]
    return all_misses


def cell(value: float | None, layout: str) -> str:
    return "" if value is None else format(value, layout)
