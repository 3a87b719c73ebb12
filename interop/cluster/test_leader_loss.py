"""What clients see when the leader goes, and what the next one has."""

import time

import pytest

from cluster_support import PATIENCE_S, Member
from members_support import Traffic, drain, fill, start_whole
from operations_support import path_of
from raw_peer import REJECTED, Client, assert_works, message, numbered

FORCED = "amqp:connection:forced"
LEASE_S = 1.4


def assert_forced(connection):
    close = connection.wait(lambda: connection.ended, "close", PATIENCE_S)
    assert close.error.condition == FORCED


@pytest.mark.parametrize("fault", [Member.kill, Member.pause])
def test_a_followers_client_is_told_to_reconnect(new_cluster, fault):
    cluster = start_whole(new_cluster())
    leader, followers = cluster.leader(), cluster.followers()
    with Client(followers[0]) as client:
        session = client.session()
        session.sender("q").put(message(b"held"))
        session.receiver("q", credit=1).take_one()
        fault(leader)
        assert_forced(session.connection)
    cluster.leader(followers)
    assert drain(followers[0], "q") == [b"held"]


def test_a_member_that_is_cut_off_accepts_and_delivers_nothing(new_cluster):
    cluster = start_whole(new_cluster(relays=True))
    old, others = cluster.leader(), cluster.followers()
    fill(old, "q", [b"before"])
    with Client(old) as client:
        session = client.session()
        sender, receiver = session.sender("fresh"), session.receiver("fresh", credit=5)
        late = client.session().receiver("q")
        cluster.partition(old)
        delivery = sender.send(message(b"never stored"))
        new = cluster.leader(others)
        late.flow(5)
        assert_forced(session.connection)
        assert_forced(late.connection)
        assert not (delivery.state or receiver.inbox or late.inbox)
    assert old.api.fetch("GET", "/readyz").status == 503
    assert old.api.fetch("GET", "/healthz").status == 200
    fill(new, "q", [b"after"])
    cluster.heal()
    cluster.wait_until_ready()
    assert (drain(old, "q"), old.depth("fresh")) == ([b"before", b"after"], 0)


def test_a_follower_that_is_cut_off_says_so(new_cluster):
    cluster = start_whole(new_cluster(relays=True))
    leader, (lost, _) = cluster.leader(), cluster.followers()
    term = leader.last_term_led()
    with Client(lost) as client:
        connection = client.connect()
        cluster.partition(lost)
        assert_forced(connection)
    assert lost.api.fetch("GET", "/readyz").status == 503
    status, cause = lost.api.refusal("PUT", "/queues/q", {})
    assert status == 503 and "no leader" in cause
    cluster.heal()
    cluster.wait_until_ready()
    fill(lost, "q", [b"back"])
    assert (cluster.leader(), leader.last_term_led()) == (leader, term)


def test_a_cluster_of_one_keeps_its_leader_while_idle(new_cluster):
    member = new_cluster("a").start()["a"]
    with Client(member) as client:
        session = client.session()
        session.connection.idle(LEASE_S + 0.5)
        assert_works(session, "q")


def test_every_kind_of_state_passes_to_the_next_leader(new_cluster):
    cluster = start_whole(new_cluster())
    old, others = cluster.leader(), cluster.followers()
    audit = path_of("subscriptions", "events/Subscriptions/audit")
    old.api.put("/queues/orders", {"dedupe_window": "1h", "max_deliveries": 4})
    old.api.put("/queues/deleted", {})
    old.api.delete("/queues/deleted")
    old.api.put("/topics/events", {})
    old.api.put(audit, {"selector": "region = 'eu'"})
    old.api.put("/streams/history", {})
    fill(old, "history", numbered(3))

    def publish(member, body):
        news = ({"body": body, "properties": {"region": it}} for it in ("eu", "us"))
        member.send("topic://events", *news)

    def topology(member):
        entities = member.api.all("/entities")
        settings = member.api.get("/queues/orders")["settings"]
        return [it["name"] for it in entities], settings, member.api.all("/bindings")

    def scheduled(body, seconds):
        due = int((time.time() + seconds) * 1000)
        return {"body": body, "annotations": {"x-opt-delivery-time": due}}

    publish(old, "early")
    with Client(old) as client:
        session = client.session()
        orders = (message(it, message_id=it.decode()) for it in (b"done", b"dead"))
        session.sender("orders").put(*orders)
        link = session.receiver("orders", credit=2)
        done, dead = link.take(2)
        link.settle(done)
        link.settle(dead, REJECTED)
        session.connection.close()
    old.send("timed", scheduled("far", 3600), scheduled("soon", 2))
    before = topology(old)

    old.kill()
    new = cluster.leader(others)
    assert topology(new) == before and "deleted" not in before[0]
    publish(new, "late")
    assert new.api.bodies(audit) == ["early", "late"]
    with Client(new) as client:
        again = message(b"again", message_id="done"), message(b"new", message_id="new")
        client.session().sender("orders").put(*again)
        assert [it.body for it in client.consume("orders", 1)] == [b"new"]
        dead_letters = client.consume("orders/$DeadLetterQueue", 1)
        assert [it.body for it in dead_letters] == [b"dead"]
    assert new.receive("timed", 1) == ["soon"]
    assert new.api.bodies("/queues/timed", state="scheduled") == ["far"]
    fill(new, "history", [b"m3"])
    assert new.api.bodies("/streams/history") == ["m0", "m1", "m2", "m3"]


def test_a_rolling_restart_under_load_loses_nothing(new_cluster):
    cluster = start_whole(new_cluster())
    with Traffic(cluster).running() as traffic:
        for member in cluster:
            member.stop()
            traffic.wait_for_more()
            cluster.start()
    traffic.assert_kept(cluster.leader())


def test_killing_all_three_at_once_loses_nothing(new_cluster):
    cluster = start_whole(new_cluster())
    with Traffic(cluster).running() as traffic:
        for fault in Member.pause, Member.kill:
            for member in cluster:
                fault(member)
        cluster.start()
    traffic.assert_kept(cluster.leader())


def test_a_restarted_member_outwaits_any_lease_that_it_has_granted(new_cluster):
    """Alone, it has nothing else to wait for. A slow machine only lengthens the wait."""
    (member,) = cluster = new_cluster("a").start()
    member.kill()
    restarted = time.monotonic()
    cluster.start()
    assert time.monotonic() - restarted > LEASE_S
