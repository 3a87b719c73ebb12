"""Data directories on their way into a cluster, and out of one."""

import json

import pytest

from members_support import drain, failed_start, fill, make_leader, start_whole
from operations_support import run
from raw_peer import numbered


def alone(member):
    member.config.write_text("")
    return member


def give_data(cluster, member, bodies):
    fill(alone(member).start(), "q", bodies)
    # What is only in its journal must come along too.
    member.kill()
    return cluster.configure(member)


@pytest.mark.parametrize("name", ["a", "c"])
def test_a_lone_nodes_data_becomes_the_clusters(new_cluster, name):
    cluster = new_cluster()
    first = give_data(cluster, cluster[name], numbered(100))
    assert start_whole(cluster).leader() is first
    first.stop()
    assert drain(cluster.leader(cluster.others(first)), "q") == numbered(100)


@pytest.mark.parametrize("is_founded", [False, True])
def test_a_second_member_with_data_is_refused_and_keeps_it(new_cluster, is_founded):
    cluster = new_cluster()
    first = give_data(cluster, cluster["a"], [b"first"])
    second = give_data(cluster, cluster["b"], [b"second"])
    first.start()
    if is_founded:
        cluster["c"].start()
        cluster.wait_until_ready()
    assert "only a cluster's first member may bring data" in failed_start(second)
    assert drain(alone(second).start(), "q") == [b"second"]
    second.wipe()
    cluster.configure(second)
    assert drain(cluster.start()["b"], "q") == [b"first"]


def test_a_members_directory_can_be_checked_and_serves_only_that_member(new_cluster):
    cluster = start_whole(new_cluster())
    leader, (member, third) = cluster.leader(), cluster.followers()
    fill(leader, "q", numbered(10))
    member.stop()
    third.kill()
    leader.stop()
    for it in cluster:
        run(it, "store", "check", "--data-dir", it.data)
    assert "belongs to a member of a cluster" in failed_start(alone(member))
    cluster.configure(member, name=third.name)
    assert f'belongs to the member "{member}"' in failed_start(member)
    cluster.configure(member)
    assert drain(make_leader(cluster.start(), member), "q") == numbered(10)


def test_a_backup_restores_to_a_lone_node_and_founds_a_cluster(new_cluster, tmp_path):
    old, archive = new_cluster().start(), tmp_path / "backup.tar"
    follower = old.followers()[0]
    fill(follower, "q", numbered(100))
    run(follower, "store", "backup", archive)
    old.close()

    new, lone = new_cluster("xyz"), alone(new_cluster("a")["a"])
    for node in lone, new["y"]:
        run(node, "store", "restore", archive, "--data-dir", node.data)
    assert drain(lone.start(), "q") == numbered(100)
    fill(start_whole(new)["x"], "q", [b"new"])
    new["y"].stop()
    assert drain(new.leader(new.others(new["y"])), "q") == [*numbered(100), b"new"]


def test_a_killed_survivor_is_detached_with_all_that_its_log_holds(new_cluster):
    cluster = start_whole(new_cluster())
    survivor = cluster.leader()
    fill(survivor, "q", numbered(100))
    for member in survivor, *cluster.others(survivor):
        member.kill()
    run(survivor, "store", "detach", "--data-dir", survivor.data)
    run(survivor, "store", "check", "--data-dir", survivor.data)
    for member in cluster.others(survivor):
        member.wipe()
    assert drain(cluster.start().leader(), "q") == numbered(100)


def test_a_conflict_with_the_config_does_not_stop_a_leader(new_cluster, tmp_path):
    ends = {"source": "amq.direct", "destination": "gone", "destination_type": "queue"}
    file = tmp_path / "definitions.json"
    file.write_text(json.dumps({"bindings": [{"vhost": "/", **ends}]}))
    leader = new_cluster(flags=("--rabbitmq-definitions", str(file))).start().leader()
    leader.wait_for_log("serving without all the entities of the config files")
    fill(leader, "q", numbered(10))
    assert drain(leader, "q") == numbered(10)
