"""A scenario's figures at two sizes, and the bounds that they must keep."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

# The node's default.
MEMORY_LIMIT_MIB = 256
# The most that a figure may be multiplied by when the job is ten times as large. Times get half
# as much again: they vary that much between runs, and a quadratic cost would give 100.
LINEAR = 10
LINEAR_TIME = 15
FLAT_TIME = 1.5


@dataclass(frozen=True)
class Row:
    label: str
    under: float | None = None
    growth: float | None = None
    # A difference that is too small to measure, and does not count as growth.
    noise: float = 0


Column = dict[Row, float]


def memory(label: str, under: float | None = MEMORY_LIMIT_MIB) -> Row:
    return Row(f"{label}, MiB", under, LINEAR)


def cpu(label: str) -> Row:
    return Row(f"{label}, CPU s", growth=LINEAR_TIME, noise=0.2)


def seconds(label: str, under: float | None = None) -> Row:
    return Row(f"{label}, s", under, LINEAR_TIME, noise=0.5)


def show(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


def misses(row: Row, values: list[float]) -> Iterator[str]:
    if row.under is not None and max(values) >= row.under:
        yield f"{row.label} is {show(max(values))}, and must be under {row.under:g}"
    first, last = values[0], values[-1]
    if row.growth is not None and last > row.growth * first + row.noise:
        yield f"{row.label} grows from {show(first)} to {show(last)}, over {row.growth:g} times"


def report(title: str, columns: dict[str, Column]) -> list[str]:
    """Prints the columns under their headings, and returns the bounds that they miss."""
    print(f"\n{title:60}{''.join(f'{it:>12}' for it in columns)}{'under':>8}")
    missed = []
    for row in next(iter(columns.values())):
        values = [column[row] for column in columns.values()]
        found = list(misses(row, values))
        cells = "".join(f"{show(value):>12}" for value in values)
        bound = "" if row.under is None else f"{row.under:g}"
        line = f"  {row.label:58}{cells}{bound:>8}{'  MISSED' if found else ''}"
        print(line.rstrip(), flush=True)
        missed += found
    return missed


def medians(runs: Sequence[Column]) -> Column:
    return {row: statistics.median(run[row] for run in runs) for row in runs[0]}


def at_both_sizes(
    title: str, measure: Callable[[int], Column], full: float, rounds: int = 1
) -> list[str]:
    """The sizes take turns."""
    sizes = (round(full / 10), round(full))
    runs = zip(*([measure(size) for size in sizes] for _ in range(rounds)), strict=True)
    columns = {f"{size:,}": medians(it) for size, it in zip(sizes, runs, strict=True)}
    return report(title, columns)
