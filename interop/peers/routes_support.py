"""What the checks of routes, direct addresses and replies share."""

import re
from pathlib import Path

from peers_support import peer
from raw_peer import Composite, Symbol

ERROR = Composite("error", condition="app:no", description="not today")
NOTED = {Symbol("x-why"): "busy"}
OUTCOMES = [
    Composite("accepted"),
    Composite("rejected", error=ERROR),
    Composite("released"),
    Composite("modified", undeliverable_here=True, message_annotations=NOTED),
]


def start_chain(new_node, *at_c):
    """a dials b, which dials c. Each serves the addresses that begin with its name."""
    a, b, c = map(new_node, "abc")
    c.configure(*at_c, peer("b", route=["a.*", "b.*"])).start()
    b.configure(
        peer("a", route=["a.*"]), peer("c", c.url, route=["c.*"], expose=["a.*", "b.*"])
    ).start()
    a.configure(peer("b", b.url, route=["b.*", "c.*"], expose=["a.*"])).start()
    return a, b, c


def end_of(link, seconds=5):
    """The error with which the node ends or refuses a link."""
    return link.connection.wait(lambda: link.ended, "a detach", seconds).error


def cpu_ticks(node):
    fields = (
        Path(f"/proc/{node.process.pid}/stat").read_text().rpartition(")")[2].split()
    )
    return int(fields[11]) + int(fields[12])


def peak_memory(node):
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10
