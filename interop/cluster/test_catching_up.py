"""A member that was away gets what it missed, and can then lead."""

import random
import re
from pathlib import Path

import pytest

from members_support import SNAPSHOT, Traffic, drain, fill, make_leader, start_whole
from raw_peer import numbered
from routes_support import peak_memory

MIB = 1 << 20
MEMORY_LIMIT = 64 * MIB


def size_of(folder):
    total = 0
    for path in folder.iterdir():
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            continue
    return total


def peak_heap(member):
    """Without the program's own pages, which a debug build has many more of."""
    status = Path(f"/proc/{member.process.pid}/status").read_text()
    return peak_memory(member) - (int(re.search(r"RssFile:\s*(\d+)", status)[1]) << 10)


def test_a_short_absence_is_made_up_from_the_log(new_cluster):
    cluster = start_whole(new_cluster())
    leader, (away, _) = cluster.leader(), cluster.followers()
    cluster.wait(lambda: SNAPSHOT in away.logged(), "its first snapshot")
    away.kill()
    snapshots = away.logged().count(SNAPSHOT)
    fill(leader, "q", numbered(500))
    cluster.start()
    assert drain(make_leader(cluster, away), "q") == numbered(500)
    assert away.logged().count(SNAPSHOT) == snapshots


@pytest.mark.timeout(120)
def test_a_long_absence_is_made_up_from_a_snapshot_larger_than_memory(new_cluster):
    config = f"memory_limit = {MEMORY_LIMIT}"
    cluster = start_whole(new_cluster(config=config, log_size="2MiB"))
    leader, (away, third) = cluster.leader(), cluster.followers()
    away.kill()
    snapshots = away.logged().count(SNAPSHOT)
    noise = random.Random(1)
    bulk = [noise.randbytes(MIB // 8) for _ in range(72 * 8)]
    for start in range(0, len(bulk), 64):
        fill(leader, "bulk", bulk[start : start + 64])
    for member in leader, third:
        log = member.data / "raft"
        cluster.wait(lambda log=log: size_of(log) < 24 * MIB, f"a trimmed {log}")

    with Traffic([leader, third]).running() as traffic:
        away.start()
        cluster.wait(lambda: away.logged().count(SNAPSHOT) > snapshots, "a snapshot")
    peaks = {member: peak_heap(member) for member in cluster}
    make_leader(cluster, away)
    traffic.assert_kept(away)
    is_whole = drain(away, "bulk") == bulk
    assert is_whole
    assert max(peaks.values()) < MEMORY_LIMIT, peaks
