"""The cluster in the API, the metrics and the commands."""

import re

import pytest

from commands_support import Commands, fields, table
from metrics_support import Scrape
from operations_support import Api

RIGHTS = {
    "admin": 'manage = ["*"]\nreceive = ["*"]',
    "keeper": 'manage = ["*"]',
    "watcher": "monitor = true",
    "writer": 'send = ["orders"]',
}
USERS = "".join(
    f'[[user]]\nname = "{name}"\npassword = "pw-{name}"\n{rights}\n'
    for name, rights in RIGHTS.items()
)
CHANGES = [
    ("PUT", "/cluster/members/d", {"address": "no port"}, 400),
    ("DELETE", "/cluster/members/nobody", None, 404),
    ("POST", "/cluster/step-down", {"to": "nobody"}, 404),
]


def roles(status):
    return {it["name"]: it["role"] for it in status["members"]}


def formed(cluster, *login):
    """Starts it, and gives the leader and the followers once all know that all vote."""

    def all_vote(member):
        members = Api(member, *login).get("/cluster")["members"]
        return all(it["reachable"] and it["role"] != "joining" for it in members)

    cluster.start()
    cluster.wait(lambda: all(map(all_vote, cluster)), "every member to vote")
    return cluster.leader(), *cluster.followers()


def test_a_lone_node_says_that_it_is_in_no_cluster(start_node):
    node = start_node()
    assert Api(node).get("/overview")["in_cluster"] is False
    for method, path, body, _ in [("GET", "/cluster", None, None), *CHANGES]:
        status, cause = Api(node).refusal(method, path, body)
        assert status == 404 and "not in a cluster" in cause
    assert "not in a cluster" in Commands(node).error("cluster", "status")
    assert "cluster" not in Commands(node)("status")
    assert Scrape(node).select("amqp10_cluster_term") == []


def test_a_follower_tells_its_own_view_and_so_does_one_that_is_cut_off(new_cluster):
    cluster = new_cluster(relays=True)
    leader, follower, other = formed(cluster)
    status = follower.api.get("/cluster")
    assert (status["name"], status["leader"]) == (follower.name, leader.name)
    assert re.fullmatch("[0-9a-f]{16}", status["cluster"])
    assert status["cluster"] == leader.api.get("/cluster")["cluster"]
    assert follower.api.get("/overview")["in_cluster"] is True
    head, rest = Commands(follower)("cluster", "status").split("\nMembers\n")
    assert fields(head)["leader"] == leader.name
    assert {it["NAME"]: it["ROLE"] for it in table(rest)} == {
        leader.name: "leader",
        follower.name: "follower",
        other.name: "follower",
    }
    assert "No member of the cluster is in trouble" in Commands(follower)("status")

    ahead, behind = Scrape(leader), Scrape(follower)
    assert ahead.value("amqp10_cluster_is_leader") == 1
    assert ahead.select("amqp10_connections")
    assert behind.value("amqp10_cluster_is_leader") == 0
    assert behind.value("amqp10_cluster_has_leader") == 1
    assert behind.value("amqp10_cluster_term") == status["term"]
    assert behind.value("amqp10_cluster_applied_index") > 0
    assert behind.sum("amqp10_cluster_member_voter") == 3
    own = "process_", "amqp10_cluster_", "amqp10_build_info"
    assert all(it.name.startswith(own) for it in behind.samples)

    def seen(member, metric):
        return Scrape(member).value(f"amqp10_cluster_{metric}", member=follower.name)

    cluster.partition(follower)
    leader.send("orders", "one")
    cluster.wait(lambda: not follower.api.get("/cluster")["leader"], "no leader")
    assert Scrape(follower).value("amqp10_cluster_has_leader") == 0
    assert "NONE" in Commands(follower)("cluster", "status")
    cluster.wait(lambda: not seen(leader, "member_reachable"), "it to be missed")
    assert seen(leader, "member_behind_entries") > 0
    trouble = rf"Members in trouble\n.*\n *{follower.name} +out of reach"
    assert re.search(trouble, Commands(leader)("status"))
    cluster.heal()
    cluster.wait(lambda: not seen(leader, "member_behind_entries"), "it to catch up")


def test_a_fourth_is_added_and_a_follower_and_the_leader_are_removed(new_cluster):
    cluster = new_cluster()
    leader, follower, other = formed(cluster)
    leader.send("orders", "kept")
    fourth, amqp10 = cluster.configure(cluster.new_member("d")), Commands(follower)
    assert 'cannot add "d"' in amqp10.error("cluster", "add", "d", fourth.address)
    fourth.start()
    assert roles(amqp10.json("cluster", "add", "d", fourth.address))["d"] == "follower"

    assert other.name not in roles(amqp10.json("cluster", "remove", other.name))
    other.stop()
    status = amqp10.json("cluster", "remove", leader.name)
    assert set(roles(status)) == {follower.name, "d"}
    assert status["leader"] in roles(status)
    leader.stop()
    assert fourth.receive("orders", 1) == ["kept"]


@pytest.mark.parametrize("place", [0, 1], ids=["leader", "follower"])
def test_a_member_is_removed_through_its_own_port(new_cluster, place):
    cluster = new_cluster()
    member = formed(cluster)[place]
    said = Commands(member)("cluster", "remove", member.name, "--timeout", "20s")
    assert f"removed {member.name}: stop it once no other member lists it" in said
    rest = cluster.leader(among=cluster.others(member))
    cluster.wait(lambda: len(roles(rest.api.get("/cluster"))) == 2, "two members")


def test_what_would_stop_the_cluster_is_refused(new_cluster):
    cluster = new_cluster()
    leader, follower, dead = formed(cluster)
    dead.kill()
    reached = "amqp10_cluster_member_reachable"
    cluster.wait(lambda: Scrape(leader).sum(reached) == 2, "it to be missed")
    error = Commands(follower).error
    assert "the cluster would stop" in error("cluster", "remove", follower.name)
    assert "cannot take the lead" in error("cluster", "step-down", "--to", dead.name)
    assert "leads already" in error("cluster", "step-down", "--to", leader.name)
    assert "cannot name a member" in error("cluster", "add", "a b", dead.address)
    assert len(roles(leader.api.get("/cluster"))) == 3


def test_the_leader_steps_down_and_that_is_no_restart(new_cluster):
    cluster = new_cluster()
    first, follower, second = formed(cluster)
    started = [Scrape(it).value("process_start_time_seconds") for it in cluster]
    status = Commands(follower).json("cluster", "step-down", "--to", second.name)
    assert status["leader"] == second.name
    said = Commands(second)("cluster", "step-down")
    assert said == f"{cluster.leader().name} leads, in the place of {second.name}\n"
    assert cluster.leader() in (first, follower)
    assert [Scrape(it).value("process_start_time_seconds") for it in cluster] == started


def test_rights_are_the_same_on_every_member(new_cluster):
    for member in formed(new_cluster(config=USERS), "watcher", "pw-watcher")[:2]:
        api = {name: Api(member, name, f"pw-{name}") for name in RIGHTS}
        for path in "/api/v1/cluster", "/metrics":
            assert member.api.fetch("GET", path).status == 401
            assert Api(member, "watcher", "wrong").fetch("GET", path).status == 401
            site = {"Origin": "http://elsewhere.example"}
            assert api["watcher"].fetch("GET", path, headers=site).status == 403
        assert api["writer"].refusal("GET", "/cluster")[0] == 403
        assert Scrape(member, "watcher", "pw-watcher").select("amqp10_cluster_term")
        samples = Scrape(member, "writer", "pw-writer").samples
        assert not [it for it in samples if re.match("process|amqp10_cluster", it.name)]
        for method, path, body, status in CHANGES:
            assert api["admin"].refusal(method, path, body)[0] == status
            for name in "keeper", "watcher", "writer":
                assert api[name].refusal(method, path, body)[0] == 403
        url = f"http://writer:pw-writer@{member.host}:{member.http_port}"
        assert Commands(member, AMQP10_API=url).json("status")["cluster"] is None
