"""A reply finds a temporary address on another node."""

import pytest

from peers_support import peer, table
from raw_peer import PROPERTIES, Composite, message
from routes_support import end_of, start_chain


def temporary(session):
    return session.receiver(None, source=Composite("source", dynamic=True))


def exchange(asker, server, to, source, by_relay):
    """A request to `to` is taken from `source` and answered. Returns the reply's link."""
    inbox, requests = temporary(asker), server.receiver(source, 1)
    sender = asker.sender(None if by_relay else to)
    sent = sender.send(message(b"?", to=to, reply_to=inbox.remote.source.address))
    requests.settle(request := requests.take_one())
    assert sender.outcome(sent) == "accepted"
    address = request.section(PROPERTIES).reply_to
    replier = server.sender(None if by_relay else address)
    replier.put(message(b"!", to=address))
    assert [it.body for it in inbox.drain(1)] == [b"!"]
    return inbox, replier


@pytest.mark.parametrize("by_relay", [False, True], ids=["fixed", "relay"])
@pytest.mark.parametrize("step", [1, -1], ids=["from-a", "from-c"])
def test_a_reply_goes_back_along_a_chain(new_node, client_of, by_relay, step):
    near, _, far = start_chain(new_node)[::step]
    asker, server = client_of(near).session(), client_of(far).session()
    queue = f"{far.name}.q"
    inbox, replier = exchange(asker, server, queue, queue, by_relay)
    address = inbox.remote.source.address
    inbox.detach()
    if by_relay:
        late = server.sender(None)
        assert late.outcome(late.send(message(b"late", to=address))) == "rejected"
    else:
        assert end_of(replier).condition == "amqp:resource-deleted"


@pytest.mark.parametrize("by_relay", [False, True], ids=["fixed", "relay"])
def test_a_direct_address_answers_across_nodes(new_node, client_of, by_relay):
    a, _, c = start_chain(new_node, table("direct", name="c.d"))
    exchange(client_of(a).session(), client_of(c).session(), "c.d", "c.d", by_relay)


def test_a_server_may_take_its_requests_by_a_route(new_node, client_of):
    a, _, c = start_chain(new_node)
    exchange(client_of(a).session(), client_of(c).session(), "b.q", "b.q", True)


@pytest.mark.parametrize("move", ["push", "pull"])
def test_a_request_may_have_been_moved(new_node, client_of, move):
    b = new_node("b").start()
    a = new_node("a").configure(peer("b", b.url, **{move: {"out": "in"}})).start()
    near, far = (a, b) if move == "push" else (b, a)
    for by_relay in False, True:
        asker, server = client_of(near).session(), client_of(far).session()
        exchange(asker, server, "out", "in", by_relay)


def test_one_relay_answers_many_requesters_as_a_jms_server_does(new_node, client_of):
    a, _, c = start_chain(new_node)
    asker, server = client_of(a).session(), client_of(c).session()
    sender, requests, relay = (
        asker.sender("c.q"),
        server.receiver("c.q"),
        server.sender(None),
    )
    for number in range(50):
        target = Composite("target", dynamic=True, capabilities="temporary-queue")
        address = asker.sender(None, target=target).remote.target.address
        sender.put(message(b"%d" % number, reply_to=address))
        [request] = requests.drain(1)
        requests.settle(request)
        relay.put(message(request.body, to=request.section(PROPERTIES).reply_to))
        assert [it.body for it in asker.receiver(address).drain(1)] == [b"%d" % number]
