"""Peers and direct addresses in the API, the metrics and the commands."""

import json

import pytest

from commands_support import Commands, fields, table
from metrics_support import Scrape
from operations_support import Api, eventually, path_of
from peers_support import peer
from raw_peer import Client

DIRECT = '[[direct]]\nname = "pricing"\n[[direct]]\nname = "stock"\n'
# With no URL, it stays down until it dials.
ABSENT = peer(
    "depot", push={"parcels": "in"}, pull={"out": "returns"}, route=["depot.*"]
)


def user(name, rights):
    return f'[[user]]\nname = "{name}"\npassword = "pw-{name}"\n{rights}\n'


def publish(node, count, name, kind="queues"):
    for _ in range(count):
        Api(node).post(path_of(kind, name, "messages"), {"body": "x"})


def moves(node, name):
    return {it["from"]: it for it in Api(node).get(f"/peers/{name}")["moves"]}


@pytest.fixture
def lone(start_configured):
    return start_configured(f'name = "shop"\n{ABSENT}{DIRECT}')


@pytest.fixture
def hq(start_configured):
    rights = 'send = ["orders", "hq.*"]\nreceive = ["commands"]'
    return start_configured(f'name = "hq"\n{user("shop", rights)}')


@pytest.fixture
def shop(start_configured, hq):
    """One push runs, and head office refuses the other."""
    url = f"amqp://shop:pw-shop@{hq.host}:{hq.port}"
    pushes, pulls = {"outbox": "orders", "gossip": "payroll"}, {"commands": "commands"}
    node = start_configured(
        'name = "shop"\n' + peer("hq", url, pushes, pulls, route=["hq.*"])
    )
    publish(node, 3, "outbox")
    publish(node, 2, "gossip")

    def has_settled():
        now = moves(node, "hq")
        is_moved = (now["outbox"]["moved"], now["outbox"]["lag"]) == (3, 0)
        return (
            is_moved
            and now["gossip"]["last_error"]
            and now["commands"]["state"] == "up"
        )

    eventually(has_settled, "one push to finish and the other to fail")
    return node


def test_a_peer_shows_each_push_and_pull_and_no_password(shop, hq):
    with Client(shop) as client:
        client.session().sender("hq.audit")
        [shown] = Api(shop).all("/peers")
    assert (shown["state"], shown["address"]) == ("up", f"{hq.host}:{hq.port}")
    assert (shown["routes"], shown["routed_links"], shown["lag"]) == (["hq.*"], 1, 2)
    assert "amqp10" in shown["product"]
    outbox, gossip, commands = map(
        moves(shop, "hq").get, ["outbox", "gossip", "commands"]
    )
    assert (outbox["state"], outbox["guarantee"]) == ("up", "exactly-once")
    assert (gossip["guarantee"], gossip["lag"]) == (None, 2)
    assert (
        "payroll" in gossip["last_error"] and gossip["last_error_at"] >= shown["since"]
    )
    assert (commands["direction"], commands["lag"]) == ("pull", None)

    hq.kill()
    eventually(
        lambda: Api(shop).get("/peers/hq")["last_error"], "the peer to be missed"
    )
    shown = Api(shop).get("/peers/hq")
    assert shown["state"] != "up" and shown["connection"] is None
    assert shown["dials"] == [f"{hq.host}:{hq.port}"]
    assert "pw-shop" not in json.dumps(shown) + str(Scrape(shop).samples)


def test_lag_counts_a_group_and_creates_nothing(
    start_configured,
):
    pushes = '{from = "a", to = "x"}, {from = "log/groups/g", to = "z"}'
    node = start_configured(
        f'[[stream]]\nname = "log"\n[[peer]]\nname = "p"\npush = [{pushes}]'
    )
    api = Api(node)
    publish(node, 2, "a")
    publish(node, 3, "log", "streams")
    shown = api.get("/peers/p")
    assert ([it["lag"] for it in shown["moves"]], shown["lag"]) == ([2, 3], 5)
    # A group with no members has been handed nothing, and so has no age.
    assert [it["oldest_seconds"] is None for it in shown["moves"]] == [False, True]
    assert not any(it["lagging"] for it in shown["moves"])
    api.delete("/queues/a")
    assert [it["lag"] for it in api.get("/peers/p")["moves"]] == [None, 3]
    assert api.refusal("GET", "/queues/a")[0] == 404


def test_peers_need_monitor_and_a_direct_address_needs_sight(start_configured):
    users = user("watcher", 'monitor = true\nvirtual_hosts = ["*"]') + user(
        "till", 'send = ["pricing"]'
    )
    node = start_configured(users + ABSENT + peer("hq") + DIRECT)
    watcher, till = Api(node, "watcher", "pw-watcher"), Api(node, "till", "pw-till")
    assert [it["name"] for it in watcher.all("/peers", limit=1)] == ["depot", "hq"]
    assert [it["name"] for it in watcher.all("/direct", limit=1)] == [
        "pricing",
        "stock",
    ]
    assert watcher.refusal("GET", "/peers/nobody") == (404, 'there is no peer "nobody"')
    for path in "/peers", "/peers/depot", "/peers/nobody":
        assert till.refusal("GET", path)[0] == 403
    assert [it["name"] for it in till.all("/direct")] == ["pricing"]
    assert till.refusal("POST", "/queues/depot.in/messages", {})[0] == 403
    assert (watcher.get("/overview")["peers"], till.get("/overview")["peers"]) == (2, 0)
    scrape = Scrape(node, "till", "pw-till")
    assert scrape.select("amqp10_peer_up") == []
    assert [it.labels for it in scrape.select("amqp10_direct_senders")] == [
        {"address": "pricing"}
    ]


@pytest.mark.parametrize(
    "name, words",
    [("pricing", "is a direct address"), ("depot.in", 'routed to the peer "depot"')],
)
def test_a_name_that_is_not_stored_here_says_so(lone, name, words):
    for method, rest, status in (
        ("PUT", "", 409),
        ("POST", "/messages", 409),
        ("GET", "", 404),
    ):
        refusal = Api(lone).refusal(method, f"/queues/{name}{rest}")
        assert refusal[0] == status and words in refusal[1], refusal


def test_metrics_have_each_push_and_pull(shop):
    scrape, outbox, gossip = Scrape(shop), {"to": "orders"}, {"to": "payroll"}
    assert scrape.value("amqp10_peer_up", peer="hq") == 1
    assert scrape.value("amqp10_peer_lag", peer="hq") == 2
    assert scrape.value("amqp10_move_moved_total", **outbox) == 3
    assert scrape.value("amqp10_move_exactly_once", **outbox) == 1
    assert scrape.value("amqp10_move_up", **gossip) == 0
    assert scrape.value("amqp10_move_lag", **gossip) == 2
    assert scrape.value("amqp10_move_up", direction="pull") == 1
    assert scrape.select("amqp10_move_lag", direction="pull") == []


def test_commands_show_a_push_that_is_refused(shop):
    amqp10 = Commands(shop)
    [row] = amqp10.table("peer", "list")
    assert [row[it] for it in ("NAME", "STATE", "MOVING", "LAG")] == [
        "hq",
        "up",
        "2 of 3",
        "2",
    ]
    assert "payroll" in row["LAST ERROR"]
    head, rest = amqp10("peer", "show", "hq").split("\nPushes and pulls\n")
    assert fields(head)["routes"] == "hq.*"
    assert (table(rest)[0]["GUARANTEE"], table(rest)[0]["MOVED"]) == (
        "exactly-once",
        "3",
    )
    assert "the push from gossip to payroll is down" in amqp10("status")
    assert 'no peer "nobody"' in amqp10.error("peer", "show", "nobody")


def test_commands_show_a_peer_that_is_down_and_direct_addresses(lone):
    amqp10 = Commands(lone)
    assert "Peers in trouble" in amqp10("status")
    assert [(it["name"], it["state"]) for it in amqp10.json("status")["peers"]] == [
        ("depot", "down")
    ]
    with Client(lone) as client:
        client.session().receiver("pricing", credit=5)
        eventually(
            lambda: Api(lone).all("/direct")[0]["credit"], "the receiver's credit"
        )
        row = amqp10.table("direct", "list")[0]
        assert (row["NAME"], row["RECEIVERS"], row["CREDIT"]) == ("pricing", "1", "5")
        assert Scrape(lone).value("amqp10_direct_credit", address="pricing") == 5
