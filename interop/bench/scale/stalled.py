"""Messages pass through a queue whose oldest ones are held, beside the same run with none held.

One consumer has stopped reading its socket, with credit to spare. The one that takes the traffic
leaves its first message unsettled, and settles all the others.
"""

import socket
import time
from typing import Any

from bench.gauges import MIB, await_space, peak_resident_bytes, stored_bytes
from bench.generator import Figures
from bench.operations import repeating
from bench.scale.clients import (
    Client,
    api,
    await_messages,
    expect,
    load,
    restart_seconds,
)
from bench.scale.table import FLAT_TIME, Column, Row, at_both_sizes, memory
from bench.topics import fresh_node
from harness import Node
from raw_peer import frame, message

QUEUE = "orders"
# More than the buffers of a socket hold.
BAIT = 100_000
# Room for the held messages, and for deleted ones that are too few to be worth a compaction.
MOST_DISK_MIB = 24
HEARTBEAT_S = 30
# Where the load generator puts a message's number in its body.
SEQUENCE = slice(-12, -8)


def locked(node: Node) -> int:
    return int(api(node, f"queues/{QUEUE}")["depth"]["locked"])


def stall(node: Node, client: Client) -> Any:
    """Returns a connection that is full of deliveries. The queue has no other messages."""
    load(node, QUEUE, only="send", count=BAIT)
    session = client.session()
    session.connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    session.receiver(QUEUE, credit=2**31 - 1)
    held = 0
    while held == 0 or held != locked(node):
        held = locked(node)
        time.sleep(1)
    expect("the socket is full", held < BAIT, True)
    expect("purged", api(node, f"queues/{QUEUE}/purge", {})["count"], BAIT - held)
    return session.connection


def purge_bait(node: Node, client: Client) -> Any:
    """The same backlog comes and goes with no consumer, since it sets the peak of memory."""
    load(node, QUEUE, only="send", count=BAIT)
    expect("purged", api(node, f"queues/{QUEUE}/purge", {})["count"], BAIT)
    return client.connect()


def traffic(count: int, is_hindered: bool) -> Figures:
    with fresh_node() as node, Client(node) as client:
        idler = (stall if is_hindered else purge_bait)(node, client)
        held = locked(node) if is_hindered else 0
        with repeating(lambda: idler.write(frame()), HEARTBEAT_S, HEARTBEAT_S):
            figures = load(node, QUEUE, count=count, hold=int(is_hindered))
            if not is_hindered:
                client.session().sender(QUEUE).put(message(b"for the restart"))
            await_space(node, MOST_DISK_MIB * MIB)
        expect("held by the stalled consumer", locked(node), held)
        figures["peak"], figures["disk"] = peak_resident_bytes(node), stored_bytes(node)
        figures["restart"] = restart_seconds(node, QUEUE)
        await_messages(node, held + 1)
        if is_hindered:
            deliveries = client.consume(QUEUE, held + 1)
            numbers = [int.from_bytes(it.body[SEQUENCE]) for it in deliveries]
            expect("the held messages", numbers, [*range(held), 0])
        return figures


def measure(count: int) -> Column:
    free, held = traffic(count, is_hindered=False), traffic(count, is_hindered=True)
    return {
        Row("rate with none held, msg/s"): free["rate"],
        Row("rate behind the held ones, msg/s"): held["rate"],
        Row("time, as a multiple of that with none held", FLAT_TIME): free["rate"]
        / held["rate"],
        Row("CPU time, as such a multiple", FLAT_TIME): held["cpu_us"] / free["cpu_us"],
        memory("peak resident with none held"): free["peak"] / MIB,
        memory("peak resident behind the held ones"): held["peak"] / MIB,
        Row("the second, as a multiple of the first", FLAT_TIME): held["peak"]
        / free["peak"],
        Row("data directory afterwards with none held, MiB", MOST_DISK_MIB): free[
            "disk"
        ]
        / MIB,
        Row("data directory with the held ones, MiB", MOST_DISK_MIB): held["disk"]
        / MIB,
        Row("from kill -9 to a delivery with none held, s"): free["restart"],
        Row("the same with the held ones, s", 2, FLAT_TIME, noise=0.2): held["restart"],
    }


def run(scale: float) -> list[str]:
    return at_both_sizes(
        "Messages that pass a stalled consumer and an unsettled one",
        measure,
        10_000_000 * scale,
    )
