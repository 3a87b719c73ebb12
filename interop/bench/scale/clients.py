"""What the scenarios ask of a node: bulk from the load generator, the rest frame by frame."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import raw_peer
from bench.gauges import cpu_seconds
from bench.generator import PHASE_TIMEOUT_S, Figures, run_load
from bench.operations import fetch
from harness import Node

PATIENCE_S = 60
IDLE_S = 3


class Connection(raw_peer.Connection):  # type: ignore[misc]
    """Waits longer than a test would, so that a slow node gives a figure and not an error."""

    def wait(
        self, ready: Callable[[], Any], what: str, timeout: float = PATIENCE_S
    ) -> Any:
        return super().wait(ready, what, timeout)


class Client(raw_peer.Client):  # type: ignore[misc]
    def socket(self, encoder: Any = raw_peer.encode) -> Connection:
        connection = Connection(self.broker, encoder)
        self.connections.append(connection)
        return connection


def load(node: Node, address: str, **flags: int | str) -> Figures:
    """Adds `cpu_s`, the node's CPU time over the whole run."""
    before = cpu_seconds(node)
    figures = run_load(node.port, node.process.pid, address, flags, PHASE_TIMEOUT_S)
    return figures | {"cpu_s": cpu_seconds(node) - before}


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: expected {wanted!r:.200}, and found {found!r:.200}")


def api(node: Node, path: str, body: object = None) -> Any:
    return json.loads(fetch(node, f"/api/v1/{path}", body))


def await_count(what: str, count: Callable[[], int], wanted: int) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while (found := count()) != wanted and time.monotonic() < deadline:
        time.sleep(0.05)
    expect(what, found, wanted)


def await_messages(node: Node, wanted: int) -> None:
    await_count("messages", lambda: api(node, "overview")["depth"]["messages"], wanted)


def restart_seconds(node: Node, address: str) -> float:
    """From `kill -9` to a delivery. That is not settled, so it goes back."""
    started = time.monotonic()
    node.crash_and_restart()
    with Client(node) as client:
        link = client.session().receiver(address, credit=1)
        link.take_one()
        seconds = time.monotonic() - started
        link.connection.close()
    return seconds


def idle_cpu_percent(node: Node) -> float:
    before = cpu_seconds(node)
    time.sleep(IDLE_S)
    return (cpu_seconds(node) - before) / IDLE_S * 100
