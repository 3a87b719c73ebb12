"""A link that a peer serves, two nodes away."""

import pytest
from proton import Message

from clients import Network
from features import selecting, tagged, take_all
from operations_support import path_of
from peers_support import peer, table
from raw_peer import (
    ACCEPTED,
    FAILED,
    REJECTED,
    RELEASED,
    SECOND,
    SETTLED,
    Composite,
    bodies,
    message,
    numbered,
    pattern,
)
from routes_support import cpu_ticks, end_of, start_chain


@pytest.fixture
def chain(new_node):
    return start_chain(new_node, table("queue", name="c.small", max_length=1))


def test_a_chain_routes_both_ways_and_stores_nothing_on_the_way(chain):
    a, b, c = chain
    words = [f"m{number}" for number in range(1500)]
    for near, far in (a, c), (c, a):
        network, address = Network(near.url), f"{far.name}.q"
        client = network.connect()
        client.send(address, *(Message(body=it, durable=True) for it in words))
        assert far.depth(address) == len(words)
        for node in near, b:
            assert node.api.request("GET", path_of("queues", address)).status == 404
        assert client.remaining(address) == words
        far.wait_for_depth(address, 0)
        network.close()


def test_the_far_queue_locks_only_what_the_client_asked_for(chain, client_of):
    a, _, c = chain
    client_of(c).fill("c.q", numbered(10))
    link = client_of(a).session().receiver("c.q", credit=3)
    assert bodies(link.take_exactly(3)) == numbered(3)
    rest = client_of(c).session().receiver("c.q")
    assert take_all(rest) == numbered(10)[3:]
    link.flow(5)
    assert link.echo(0).link_credit == 0
    link.connection.idle()
    client_of(c).fill("c.q", [b"later"])
    assert take_all(rest) == [b"later"]


def test_a_drain_gets_all_that_is_there_and_no_more(chain, client_of):
    a, _, c = chain
    link = client_of(a).session().receiver("c.q")
    sender = client_of(c).session().sender("c.q")
    for count in [0, 1, 1200, 0, 2] + [1, 0, 300] * 5:
        sender.put(*map(message, numbered(count)))
        assert take_all(link) == numbered(count)
    sender.put(*map(message, numbered(3)))
    assert bodies(link.drain(2)) == numbered(2)
    assert bodies(link.drain(2)) == [b"m2"]


def test_credit_outlives_a_drain_that_is_called_off(chain, client_of):
    a, _, c = chain
    link = client_of(a).session().receiver("c.q")
    sender = client_of(c).session().sender("c.q")
    for _ in range(50):
        link.flow(1, drain=True)
        link.flow(1)
        while not link.echo(1).link_credit:
            pass
        sender.put(message(b"x"))
        link.settle(link.take_one())


def test_a_selector_passes(chain, client_of):
    session = client_of(chain[0]).session()
    session.sender("c.q").put(tagged(b"no", n=1), tagged(b"yes", n=2))
    source = Composite("source", address="c.q", filter=selecting("n = 2"))
    link = session.receiver(None, source=source)
    assert link.remote.source.filter
    assert take_all(link) == [b"yes"]


def test_each_outcome_does_what_it_does_at_the_far_node(chain, client_of):
    a, _, c = chain
    states = [ACCEPTED, REJECTED, RELEASED, FAILED, None]

    def fates(node, queue, **source):
        client_of(c).fill(queue, numbered(len(states)))
        source = Composite("source", address=queue, **source)
        link = client_of(node).session().receiver(None, len(states), source=source)
        for delivery, state in zip(link.take(len(states)), states, strict=True):
            link.settle(delivery, state)
        return sorted((it.body, it.header.delivery_count) for it in link.drain(9))

    assert fates(a, "c.1") == fates(c, "c.2")
    assert fates(a, "c.3", default_outcome=FAILED) == [
        (b"m2", 0),
        (b"m3", 1),
        (b"m4", 1),
    ]


def test_mode_second_is_settled_by_the_far_node(chain, client_of):
    a, _, c = chain
    client_of(c).fill("c.q", numbered(3))
    link = client_of(a).session().receiver("c.q", 3, rcv_settle_mode=SECOND)
    deliveries = link.take(3)
    link.session.dispose(deliveries[0].id, deliveries[2].id, settled=False)
    link.wait(lambda: all(it.settled for it in deliveries), "settlements")
    assert [it.outcome for it in deliveries] == ["accepted"] * 3
    c.crash_and_restart()
    client_of(c).consume("c.q", 0)


def test_presettled_messages_outlive_their_connection(chain, client_of):
    a, _, c = chain
    sender = client_of(a).session().sender("c.q", snd_settle_mode=SETTLED)
    for body in numbered(1000):
        sender.send(message(body), settled=True)
    sender.connection.close()
    c.wait_for_depth("c.q", 1000)
    link = client_of(a).session().receiver("c.q", 1000, snd_settle_mode=SETTLED)
    assert bodies(link.take(1000)) == numbered(1000)
    c.wait_for_depth("c.q", 0)


def test_the_far_nodes_errors_reach_the_client(new_node, client_of):
    small = table("queue", name="c.small", max_length=1)
    a, _, c = start_chain(new_node, "auto_create = false", small)
    session = client_of(a).session()
    for link in session.sender("c.none"), session.receiver("c.none"):
        assert end_of(link).condition == "amqp:not-found"
    sender = session.sender("c.small")
    sender.put(message(b"fits"))
    assert sender.outcome(extra := sender.send(message(b"extra"))) == "rejected"
    assert extra.state.error.condition == "amqp:resource-limit-exceeded"
    c.api.put("/queues/c.q", {})
    links = session.sender("c.q"), session.receiver("c.q", 1)
    c.api.delete("/queues/c.q")
    assert [end_of(it).condition for it in links] == ["amqp:resource-deleted"] * 2


def test_a_dead_clients_messages_come_back(chain, client_of):
    a, _, c = chain
    client_of(c).fill("c.q", numbered(3))
    link = client_of(a).session().receiver("c.q", 3)
    link.settle(link.take(3)[0])
    link.connection.drop()
    again = client_of(c).session().receiver("c.q", 9).take_exactly(2)
    assert bodies(again) == [b"m1", b"m2"]


def test_links_end_with_a_peer_and_wait_for_its_return(chain, client_of):
    a, b, c = chain
    session = client_of(a).session()
    links = session.sender("c.q"), session.receiver("c.q", 1)
    links[0].put(message(b"held"))
    links[1].take_one()
    b.kill()
    assert [end_of(it).condition for it in links] == ["amqp:link:detach-forced"] * 2
    link = session.receiver("c.q", wait=False)
    b.start()
    session.connection.wait(lambda: link.remote, "attach", 10)
    link.flow(1)
    assert link.take_one().body == b"held"


def test_a_link_to_a_peer_that_stays_down_is_refused(new_node, client_of):
    a = new_node("a").configure(peer("b", route=["b.*"])).start()
    session = client_of(a).session()
    link, relay = session.sender("b.q", wait=False), session.sender(None)
    delivery = relay.send(message(b"x", to="b.q"))
    before = cpu_ticks(a)
    assert "has not been connected" in end_of(link, 15).description
    assert (
        session.connection.wait(lambda: delivery.outcome, "an outcome", 15)
        == "released"
    )
    assert cpu_ticks(a) - before < 30


def test_a_loop_is_refused(new_node, client_of):
    a, b = new_node("a"), new_node("b")
    b.configure(peer("a", route=["x"])).start()
    a.configure(peer("b", b.url, route=["x"], expose=["x"])).start()
    session = client_of(a).session()
    for link in session.sender("x"), session.receiver("x"):
        assert "hop limit" in end_of(link).description
    relay = session.sender(None)
    assert relay.outcome(delivery := relay.send(message(b"", to="x"))) == "rejected"
    assert "hop limit" in delivery.state.error.description


def test_large_and_aborted_messages(chain, client_of):
    session, body = client_of(chain[0]).session(), pattern(20 << 20)
    sender = session.sender("c.q")
    for frames in 1, 40:
        sender.start(message(body)[:60_000], more=True)
        for _ in range(frames):
            sender.transfer(body[:60_000], more=True)
        sender.transfer(aborted=True)
    sender.put(message(body), message(b"after"))
    link = session.receiver("c.q", 5)
    session.connection.wait(lambda: len(link.inbox) == 2, "both", 40)
    assert bodies(link.take_exactly(2)) == [body, b"after"]


def test_rights_and_user_ids_are_checked_at_each_node(new_node, client_of):
    def user(name, *patterns, **keys):
        rights = {"send": list(patterns), "receive": list(patterns)}
        return table("user", name=name, password="secret-word", **rights, **keys)

    b = new_node("b").configure(user("a", "b.both", "b.peer")).start()
    way = peer("b", b.url, user="a", password="secret-word", route=["b.*"])
    a = new_node("a").configure(user("ann", "b.both", "b.ann"), way).start()
    socket = client_of(a).socket().login("PLAIN", b"\0ann\0secret-word")
    session = socket.open().begin()
    for address in "b.peer", "b.ann":
        for link in session.sender(address), session.receiver(address):
            assert end_of(link).condition == "amqp:unauthorized-access"
    for link in session.sender("b.both"), session.sender(None):
        # The first node refuses the one name, and the second the other.
        for name in b"a", b"ann":
            delivery = link.send(message(b"", to="b.both", user_id=name))
            assert link.outcome(delivery) == "rejected"
            assert delivery.state.error.condition == "amqp:unauthorized-access"
        link.put(message(b"fine", to="b.both"))
    assert take_all(session.receiver("b.both")) == [b"fine"] * 2


def test_a_node_that_was_dialled_reaches_only_what_is_exposed(new_node, client_of):
    b = new_node("b").configure(peer("a", route=["a.*"])).start()
    new_node("a").configure(peer("b", b.url, expose=["a.open"])).start()
    session = client_of(b).session()
    session.sender("a.open").put(message(b"x"))
    assert end_of(session.sender("a.shut")).condition == "amqp:unauthorized-access"


def test_nodes_are_idle_while_links_wait(new_node, client_of):
    nodes = start_chain(
        new_node, table("direct", name="c.d"), table("direct", name="c.e")
    )
    client = client_of(nodes[0])
    session, shut = client.session(), client.session(incoming_window=0)
    session.sender("c.full").put(*map(message, numbered(5)))
    shut.receiver("c.full", 5)
    client_of(nodes[2]).session(incoming_window=0).receiver("c.e", 5)
    session.sender("c.e").send(message(b"waits"))
    session.sender("c.d")
    session.receiver("c.empty", 5)
    before = sum(map(cpu_ticks, nodes))
    session.connection.idle(1)
    assert sum(map(cpu_ticks, nodes)) - before < 15


@pytest.fixture
def login(new_node, client_of):
    """Logs in at a node with users, which routes to an open one."""
    users = [
        table("user", name=name, password="secret-word", send=["*"], receive=[pattern])
        for name, pattern in [("ann", "b.ann"), ("bob", "b.bob.*")]
    ]
    way = peer("b", new_node("b").start().url, route=["b.*"])
    a = new_node("a").configure(*users, way).start()

    def begin(name):
        socket = client_of(a).socket().login("PLAIN", f"\0{name}\0secret-word".encode())
        return socket.open(container_id="app").begin()

    return begin


def subscribe(session, topic, **fields):
    source = Composite("source", address=f"topic://{topic}", durable=2)
    return session.receiver(None, source=source, **fields)


def test_a_route_does_not_move_anothers_subscription(login):
    ann = login("ann")
    subscribe(ann, "b.ann", name="s").detach(closed=False)
    ann.sender("topic://b.ann").put(message(b"kept"))
    refusal = end_of(subscribe(login("bob"), "b.bob.news", name="s"))
    assert refusal.condition == "amqp:unauthorized-access"
    assert "a route cannot move it" in refusal.description
    assert take_all(subscribe(ann, "b.ann", name="s")) == [b"kept"]


@pytest.mark.parametrize("capabilities", [None, ["topic"]])
def test_a_routed_wildcard_needs_the_right_to_all_that_it_matches(login, capabilities):
    source = Composite("source", address="b.bob.#", capabilities=capabilities)
    link = login("bob").receiver(None, source=source)
    assert end_of(link).condition == "amqp:unauthorized-access"
