"""The rules that the table of routes cannot express."""

import json
import re

import pytest

from features import take_all
from harness import unique
from raw_peer import PROPERTIES, Composite, message, section
from routes import DEAD
from security_support import (
    EVERYTHING,
    Denied,
    Peer,
    attached,
    deliver,
    description,
    sas,
    user,
)

DEFINITIONS = json.dumps({"vhosts": [{"name": "shop"}, {"name": "bank"}]})
CONFIG = "".join(
    [
        user("admin", virtual_hosts=["*"], **EVERYTHING),
        user("home", **EVERYTHING),
        user("shopper", virtual_hosts=["sh*"], **EVERYTHING),
        user("idle"),
        user("team", send=["team.*", "exact"], receive=["team.*"], manage=["team.*"]),
        user("auditor", receive=["*/Subscriptions/audit", f"orders-*{DEAD}"]),
        user("european", receive=["*.eu"], manage=["*.eu"]),
        user("bridge", send=["*"], impersonate=True),
    ]
)


@pytest.fixture
def admin(client):
    return Peer.log_in(client, "admin")


@pytest.fixture
def team(client):
    return Peer.log_in(client, "team")


def test_a_pattern_matches_the_whole_name_in_its_own_case(team):
    for name in ("exact", "team.", "team.a.b/c"):
        team.send(name)
    for name in ("exactly", "inexact", "Exact", "team", "teams", "my.team.a", "TEAM.a"):
        with pytest.raises(Denied, match=re.escape(name)):
            team.send(name)


def test_another_case_does_not_lead_azure_to_a_forbidden_entity(client, admin):
    name = unique("TEAM.secret")
    admin.send(name)
    peer = Peer.with_token(client, sas("team"))
    with pytest.raises(Denied):
        peer.receiver(name.lower())
    with pytest.raises(Denied):
        peer.azure(name.lower(), "peek-message", {"from-sequence-number": 0})
    assert client.broker.http("DELETE", name.lower(), sas("team"))[0] in (401, 404)
    assert take_all(admin.receiver(name)) == [b"hello"]


def test_a_refusal_does_not_tell_whether_the_entity_exists(admin, team):
    present, absent = unique("q"), unique("q")
    admin.send(present)
    for name in (present, absent):
        with pytest.raises(Denied):
            team.receiver(f"/queues/{name}")
        with pytest.raises(Denied):
            team.rabbitmq("GET", f"/queues/{name}")


def test_a_relay_goes_on_after_a_denied_message(admin, team):
    mine, theirs = unique("team.q"), unique("q")
    relay = team.sender(None)
    for _ in range(2):
        deliver(relay, message(b"mine", to=mine))
        with pytest.raises(Denied):
            deliver(relay, message(b"theirs", to=theirs))
    assert take_all(admin.receiver(mine)) == [b"mine", b"mine"]
    assert take_all(admin.receiver(theirs)) == []


def test_a_child_can_be_granted_alone(client, admin):
    auditor, topic, queue = (
        Peer.log_in(client, "auditor"),
        unique("t"),
        unique("orders"),
    )
    admin.receiver(f"{topic}/Subscriptions/audit").detach()
    admin.send(topic)
    admin.send(queue)
    assert take_all(auditor.receiver(f"{topic}/Subscriptions/audit")) == [b"hello"]
    auditor.receiver(f"{topic}/Subscriptions/audit{DEAD}")
    auditor.receiver(queue + DEAD)
    for address in (topic, f"{topic}/Subscriptions/other", queue):
        with pytest.raises(Denied):
            auditor.receiver(address)


@pytest.mark.parametrize("child", ["Subscriptions", "groups"])
def test_a_child_named_to_fit_a_pattern_does_not_open_its_parent(client, admin, child):
    parent = unique("secret")
    admin.sender(f"{'stream' if child == 'groups' else 'topic'}://{parent}")
    with pytest.raises(Denied):
        Peer.log_in(client, "european").receiver(f"{parent}/{child}/mine.eu")


def test_nor_does_one_that_is_made_over_http(node, admin):
    topic = unique("secret")
    admin.sender(f"topic://{topic}")
    path, body = f"{topic}/Subscriptions/mine.eu", description("Subscription")
    assert node.http("PUT", path, sas("european"), body)[0] == 401


def test_nor_does_a_subscription_whose_jms_name_fits(client, admin):
    topic = unique("secret")
    admin.sender(f"topic://{topic}")
    peer = Peer.log_in(client, "european", container_id="mine.eu")
    with pytest.raises(Denied):
        peer.receiver(topic, {"name": "mine.eu"}, durable=2)


@pytest.mark.parametrize("pattern", ["#", "*.a", "#.team.a", "team.#", "*"])
def test_a_wildcard_must_lie_within_the_users_patterns(team, pattern):
    """`team.#` matches the topic `team`, which `team.*` does not allow."""
    team.receiver("topic://team.*")
    with pytest.raises(Denied):
        team.receiver(f"topic://{pattern}")
    with pytest.raises(Denied):
        team.receiver(f"{pattern}/Subscriptions/all")


@pytest.mark.parametrize("capability", [None, "rabbitmq:volatile-queue"])
def test_anyone_replies_to_a_temporary_queue_but_only_its_maker_reads(
    client, team, capability
):
    replies = Peer.log_in(client, "idle").receiver(
        None, dynamic=True, capabilities=capability
    )
    address = replies.remote.source.address
    team.send(address)
    team.send(None, to=address)
    for stranger in (team, Peer.log_in(client, "idle")):
        with pytest.raises(Denied):
            stranger.receiver(address)
    assert take_all(replies) == [b"hello", b"hello"]


def test_a_temporary_queue_cannot_be_reached_through_management(client, team):
    replies = Peer.log_in(client, "idle").receiver(None, dynamic=True)
    address = replies.remote.source.address
    team.send(address)
    path = "/queues/" + address.replace("/", "%2F")
    for attempt in (
        lambda: team.azure(address, "peek-message", {"from-sequence-number": 0}),
        lambda: team.rabbitmq("DELETE", f"{path}/messages"),
        lambda: team.rabbitmq("DELETE", path),
    ):
        with pytest.raises(Denied):
            attempt()
    assert take_all(replies) == [b"hello"]


def test_jms_reads_the_temporary_queue_that_its_connection_made(client):
    peer = Peer.log_in(client, "idle")
    maker = peer.sender(None, dynamic=True, capabilities="temporary-queue")
    maker.put(message(b"reply"))
    reader = peer.receiver(maker.remote.target.address, capabilities="temporary-queue")
    assert take_all(reader) == [b"reply"]


@pytest.mark.parametrize("is_relayed", [False, True])
@pytest.mark.parametrize("prefix", ["", "/queue/"])
def test_a_user_id_must_be_the_login(client, admin, is_relayed, prefix):
    queue = unique("team.q")

    def send(name, user_id):
        address = None if is_relayed else prefix + queue
        Peer.log_in(client, name).send(address, to=prefix + queue, user_id=user_id)

    send("team", b"team")
    for forged in (b"admin", b"Team", b"team\0", b"\xff"):
        with pytest.raises(Denied, match="user-id"):
            send("team", forged)
    send("bridge", b"admin")
    stored = admin.receiver(queue).drain(10)
    assert [it.section(PROPERTIES).user_id for it in stored] == [b"team", b"admin"]


def test_a_user_id_is_checked_in_batches_schedules_and_large_messages(client, admin):
    queue, peer = unique("team.q"), Peer.with_token(client, sas("team"))
    forged = message(b"forged", user_id=b"admin")
    batch = section(0x75, message(b"honest")) + section(0x75, forged)
    for attempt in (
        lambda: deliver(peer.sender(queue), batch, message_format=0x80013700),
        lambda: peer.azure(
            queue, "schedule-message", {"messages": [{"message": forged}]}
        ),
        lambda: deliver(peer.sender(queue), message(bytes(600_000), user_id=b"admin")),
    ):
        with pytest.raises(Denied, match="user-id"):
            attempt()
    assert take_all(admin.receiver(queue)) == []


@pytest.mark.parametrize(
    ("name", "allowed"),
    [("home", {"/"}), ("shopper", {"shop"}), ("admin", {"/", "shop", "bank"})],
)
def test_a_user_enters_only_its_virtual_hosts(client, name, allowed):
    for host in ("/", "shop", "bank"):
        if host in allowed:
            Peer.log_in(client, name, hostname=f"vhost:{host}").send(unique("q"))
        else:
            with pytest.raises(Denied):
                Peer.log_in(client, name, hostname=f"vhost:{host}")


def test_an_unknown_virtual_host_looks_like_a_forbidden_one(client):
    with pytest.raises(Denied):
        Peer.log_in(client, "home", hostname="vhost:absent")


def test_http_needs_a_token_and_the_default_virtual_host(node):
    for token in (
        None,
        "nonsense",
        sas("admin", key="wrong"),
        sas("admin", lifetime=-600),
    ):
        for path in ("$Resources/queues", "$namespaceinfo", "anything"):
            assert node.http("GET", path, token)[0] == 401
    assert node.http("GET", "anything", sas("shopper"))[0] == 401


def test_http_lists_only_what_may_be_managed(node, admin):
    mine, theirs = unique("team.a"), unique("other")
    for kind in ("queue", "topic"):
        for name in (mine, theirs):
            admin.sender(f"{kind}://{name}")
        status, feed = node.http("GET", f"$Resources/{kind}s", sas("team"))
        assert status == 200 and mine in feed and theirs not in feed


def test_a_connection_with_no_token_can_do_nothing(client):
    peer = Peer(client.socket().login().open())
    coordinator = Composite("coordinator")
    for attempt in (
        lambda: peer.receiver(None, dynamic=True),
        lambda: peer.send("q"),
        lambda: peer.send(None, to="q"),
        lambda: peer.rabbitmq("PUT", "/queues/q", {}),
        lambda: peer.azure("q", "peek-message", {"from-sequence-number": 0}),
        lambda: attached(peer.session.sender(None, target=coordinator)),
    ):
        with pytest.raises(Denied):
            attempt()


def test_another_user_cannot_steal_a_link(client, admin):
    queue = unique("q")
    owner = Peer.log_in(client, "home", container_id=queue)
    link = owner.receiver(queue, {"name": "orders"})
    thief = Peer.log_in(client, "team", container_id=queue)
    thief.receiver(unique("team.q"), {"name": "orders"})
    admin.send(queue)
    assert take_all(link) == [b"hello"]
