"""Three members under load meet one fault after another, and keep their promises.

FAULT_SEED chooses the order of the faults, their victims and the clients' work, though
not how the processes interleave. Each of FAULT_ROUNDS has every fault once.
"""

import contextlib
import os
import random
import shutil
import time

import pytest

from checker import Rule, check
from workload import CONFIG, PRODUCERS, Workload

SEED = int(os.environ.get("FAULT_SEED", "1"))
ROUNDS = int(os.environ.get("FAULT_ROUNDS", "1"))
FOLLOWERS_IN_A_ROUND = 2
# From less than the leader's lease to about the time that an election takes.
STUMBLE_S = 1.0, 3.0
ALL_VOTE = 'the voters become {"a", "b", "c"}'


def times_all_got_votes(cluster):
    return sum(it.logged().count(ALL_VOTE) for it in cluster)


@contextlib.contextmanager
def kill(cluster, victim):
    victim.kill()
    yield
    victim.start()


@contextlib.contextmanager
def pause(cluster, victim):
    victim.pause()
    yield
    victim.resume()


@contextlib.contextmanager
def partition(cluster, victim):
    cluster.partition(victim)
    yield
    cluster.heal()


@contextlib.contextmanager
def mute(cluster, victim):
    for other in cluster.others(victim):
        cluster.block_bytes(victim, other)
    yield
    cluster.heal()


@contextlib.contextmanager
def deafen(cluster, victim):
    for other in cluster.others(victim):
        cluster.block_bytes(other, victim)
    yield
    cluster.heal()


@contextlib.contextmanager
def bar_dials(cluster, victim):
    for other in cluster.others(victim):
        cluster.block_dials(victim, other)
    yield
    cluster.heal()


@contextlib.contextmanager
def wipe(cluster, victim):
    victim.wipe()
    yield
    votes, logged = times_all_got_votes(cluster), len(victim.logged())
    victim.start()
    cluster.wait(lambda: times_all_got_votes(cluster) > votes, f"{victim} to vote")
    assert "took a snapshot" in victim.logged()[logged:]


FAULTS = [kill, pause, partition, mute, deafen, bar_dials, wipe]


def stumble(member, seconds):
    """A pause that ends by the clock, perhaps in the middle of an election."""
    member.pause()
    time.sleep(seconds)
    member.resume()


def kill_all(cluster):
    for member in cluster:
        member.process.kill()
    for member in cluster:
        member.kill()


@pytest.fixture
def cluster(new_cluster):
    cluster = new_cluster(relays=True, config=CONFIG, log_size="1MiB").start()
    cluster.wait(lambda: times_all_got_votes(cluster), "every member to vote")
    return cluster


def suffer(fault, cluster, load, victim):
    """The other two must serve while it lasts, and all three after it."""
    began, what = time.monotonic(), f"{fault.__name__} of {victim}"
    with fault(cluster, victim):
        leader = cluster.leader(among=cluster.others(victim))
        print(f"event {len(load.history)}: {what}, and {leader} leads", end=" ")
        print(f"after {time.monotonic() - began:.1f} s")
        load.wait_for_progress(f"during the {what}")
    cluster.wait_until_ready(*cluster)
    load.wait_for_progress(f"after the {what}")


def verdict(load, folder):
    history = load.finish()
    path = folder / "history.txt"
    path.write_text("".join(f"{now} {it}\n" for now, it in enumerate(history)))
    print(f"{path} has {load.tally()}")
    return check(history)


@pytest.mark.timeout(240 * ROUNDS)
def test_promises_hold_through_faults(cluster, tmp_path):
    chance, load = random.Random(SEED), Workload(cluster, SEED)
    with load.running():
        load.wait_for_progress("at the start")
        for _ in range(ROUNDS):
            plan = [(it, True) for it in FAULTS]
            plan += [(it, False) for it in chance.sample(FAULTS, FOLLOWERS_IN_A_ROUND)]
            chance.shuffle(plan)
            for fault, hits_leader in plan:
                victims = [cluster.leader()] if hits_leader else cluster.followers()
                suffer(fault, cluster, load, chance.choice(victims))
            stumble(cluster.leader(), chance.uniform(*STUMBLE_S))
            load.wait_for_progress("after the leader stumbled")
            kill_all(cluster)
            cluster.start()
            load.wait_for_progress("after all were killed")
    violations = verdict(load, tmp_path)
    assert not violations[:20], f"{len(violations)} in all, with seed {SEED}"
    assert all(it.alive() for it in cluster), cluster.logs()


@pytest.mark.timeout(120)
def test_the_checker_notices_when_every_disk_goes_back_in_time(cluster, tmp_path):
    load = Workload(cluster, SEED)
    with load.running(PRODUCERS):
        load.wait_for_progress("before the copy")
    kill_all(cluster)
    for member in cluster:
        shutil.copytree(member.data, member.folder / "older")
    cluster.start()
    with load.running():
        load.wait_for_progress("after the copy")
    kill_all(cluster)
    for member in cluster:
        member.wipe()
        (member.folder / "older").rename(member.data)
    cluster.start()
    broken = {it.rule for it in verdict(load, tmp_path)}
    assert broken == set(Rule) - {Rule.SENT}
