"""Attaching, refusing and detaching links, and link credit."""

import pytest

from raw_peer import (
    UINT_MAX,
    Client,
    Composite,
    Described,
    Symbol,
    assert_works,
    bodies,
    message,
    numbered,
    pattern,
    serial,
)

DYNAMIC_CAPABILITIES = [
    pytest.param(("temporary-queue",), id="temporary-queue"),
    pytest.param(
        None, id="plain", marks=pytest.mark.node_only("RabbitMQ needs a capability")
    ),
]


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


def test_attach_is_answered_with_the_brokers_terminus(client, queue):
    """2.6.3: clients read a missing source or target as a refusal."""
    session = client.session()
    sender, receiver = session.sender(queue), session.receiver(queue)
    assert sender.remote.target.address == queue
    assert receiver.remote.source.address == queue


@pytest.mark.parametrize(
    "source", [None, Composite("source")], ids=["no-source", "no-address"]
)
def test_refusal_is_an_attach_without_a_terminus_then_a_detach(client, queue, source):
    """2.6.3: the error is the link's alone, so the session lives on."""
    session = client.session()
    link = session.receiver(None, source=source, wait=False)
    assert session.wait(lambda: link.ended, "detach").error
    assert link.remote.source is None
    link.detach()
    assert_works(session, queue)


def test_unknown_filter_is_not_claimed(client, queue):
    """3.5.3: the answer lists the filters in force, so it leaves this one out or refuses."""
    name = Symbol("example:no-such-filter")
    source = Composite("source", address=queue, filter={name: Described(name, "x")})
    link = client.session().receiver(queue, source=source)
    assert link.remote.source is None or name not in (link.remote.source.filter or {})


def test_non_closing_detach_and_attach_again(client, queue):
    """2.6.4: a link may be detached and then attached under the same name."""
    session = client.session()
    assert session.receiver(queue, name="again").detach(closed=False).error is None
    client.fill(queue, [b"later"])
    assert session.receiver(queue, name="again", credit=1).take_one().body == b"later"


def test_credit_limits_deliveries_and_settling_does_not_renew_it(client, queue):
    """2.6.7: only a flow gives credit."""
    client.fill(queue, numbered(6))
    link = client.session().receiver(queue)
    link.take_exactly(0)
    link.flow(2)
    for delivery in link.take(2):
        link.settle(delivery)
    link.take_exactly(0)
    link.flow(3)
    assert bodies(link.take_exactly(3)) == numbered(5)[2:]


def test_credit_is_a_level_not_an_increment(client, queue):
    """2.6.7: three flows of two allow two deliveries."""
    link = client.session().receiver(queue)
    link.flow(2)
    link.flow(2)
    link.echo(2)
    client.fill(queue, numbered(6))
    link.take_exactly(2)


def test_credit_is_measured_from_the_flows_delivery_count(client, queue):
    """2.6.7: deliveries that crossed with a flow are charged to it, down to zero."""
    client.fill(queue, numbered(10))
    link = client.session().receiver(queue)
    start = link.delivery_count
    link.flow(3)
    link.take(3)
    link.flow(0, delivery_count=start, link_credit=1)  # not 1 - 3
    link.take_exactly(0)
    link.flow(2, delivery_count=start, link_credit=5)
    link.take_exactly(2)


@pytest.mark.parametrize("reduced", [0, 2])
def test_credit_can_be_reduced(client, queue, reduced):
    """2.6.10: once the echo is back the lower credit holds, and others get the rest."""
    link = client.session().receiver(queue, credit=100)
    link.flow(reduced, echo=True)
    link.wait(lambda: link.flows and link.flows[-1].link_credit == reduced, "the echo")
    client.fill(queue, numbered(5))
    link.take_exactly(reduced)
    client.consume(queue, 5 - reduced)


@pytest.mark.parametrize("waiting", [0, 3])
def test_drain_sends_what_is_there_and_uses_up_the_rest(client, queue, waiting):
    """2.6.7, 2.6.8: delivery-count advances by the whole credit, and a flow says so."""
    client.fill(queue, numbered(waiting))
    link = client.session().receiver(queue)
    start = link.delivery_count
    assert bodies(link.drain(10)) == numbered(waiting)
    assert link.flows[-1].delivery_count == serial(start + 10)
    assert link.flows[-1].link_credit == 0
    client.fill(queue, [b"after"])
    link.take_exactly(0)
    link.flow(1)
    assert link.take_one().body == b"after"


def test_echo_on_a_receiving_link(client, queue):
    """2.7.4: the answer gives the broker's view, and does not ask for an echo back."""
    client.fill(queue, numbered(2))
    link = client.session().receiver(queue, credit=5)
    link.take(2)
    answer = link.echo()
    assert answer.delivery_count == serial(link.remote.initial_delivery_count + 2)
    assert answer.link_credit == 3
    assert not answer.echo


@pytest.mark.node_only("RabbitMQ ignores a sender's echo")
def test_echo_on_a_sending_link(client, queue):
    """2.7.4: the broker answers as a receiver too."""
    link = client.session().sender(queue, initial_delivery_count=40)
    link.put(*map(message, numbered(2)))
    link.connection.idle()
    assert link.echo().delivery_count == 42


def test_clients_delivery_count_wraps_around(client, queue):
    """2.6.7, 2.8.10: the broker's credit is counted from where the sender starts."""
    link = client.session().sender(queue, initial_delivery_count=UINT_MAX - 2)
    link.put(*map(message, numbered(8)))
    assert link.flows[0].delivery_count in (None, UINT_MAX - 2)
    assert bodies(client.consume(queue, 8)) == numbered(8)


def test_brokers_delivery_count_wraps_around(client, queue):
    """2.6.7, 2.8.10: drains take the count to the edge, then deliveries cross it."""
    link = client.session().receiver(queue)
    for _ in range(4):
        if gap := serial(UINT_MAX - 1 - link.delivery_count):
            link.drain(min(gap, 2**30))
    assert link.delivery_count == UINT_MAX - 1
    client.fill(queue, numbered(8))
    link.flow(4)
    assert bodies(link.take_exactly(4)) == numbered(4)
    assert link.echo().delivery_count == 2


@pytest.mark.parametrize("capabilities", DYNAMIC_CAPABILITIES)
def test_dynamic_source_gets_an_address_that_others_can_send_to(client, capabilities):
    """3.5.3: the broker makes a node and names it in its attach."""
    source = Composite("source", dynamic=True, capabilities=capabilities)
    link = client.session().receiver(None, source=source, credit=1)
    assert link.remote.source.address
    client.fill(link.remote.source.address, [b"reply"])
    assert link.take_one().body == b"reply"


@pytest.mark.parametrize("capabilities", DYNAMIC_CAPABILITIES)
def test_dynamic_target_gets_an_address_that_can_be_read(client, capabilities):
    """3.5.4: likewise for a sender."""
    session = client.session()
    target = Composite("target", dynamic=True, capabilities=capabilities)
    link = session.sender(None, target=target)
    link.put(message(b"note"))
    reader = session.receiver(link.remote.target.address, credit=1)
    assert reader.take_one().body == b"note"


def test_anonymous_relay_routes_each_message_by_its_to_field(client, broker):
    """Anonymous Terminus 1.0, section 2: a target without an address."""
    queues = [broker.queue(), broker.queue()]
    for queue in queues:
        client.fill(queue, [])
    connection = client.connect(desired_capabilities=("ANONYMOUS-RELAY",))
    assert "ANONYMOUS-RELAY" in connection.remote.offered_capabilities
    link = connection.begin().sender(None)
    link.put(*(message(b"%d" % n, to=queues[n % 2]) for n in range(4)))
    assert bodies(client.consume(queues[0], 2)) == [b"0", b"2"]
    assert bodies(client.consume(queues[1], 2)) == [b"1", b"3"]


def test_anonymous_relay_refuses_a_message_without_a_to_field(client, queue):
    """Anonymous Terminus 1.0, section 2.2.2: a rejection or a link error, no more."""
    session = client.session()
    source = Composite("source", outcomes=("amqp:accepted:list", "amqp:rejected:list"))
    link = session.sender(None, source=source)
    delivery = link.send(message(b"for nobody"))
    link.wait(lambda: delivery.outcome or link.ended, "a refusal")
    assert delivery.outcome == "rejected" or (link.ended and link.ended.error)
    assert_works(session, queue)


@pytest.mark.node_only("RabbitMQ ends the whole session for this link error")
def test_message_over_the_brokers_max_message_size_is_refused(client, queue):
    """2.7.3, 2.8.18: with message-size-exceeded, and nothing of it is kept."""
    link = client.session().sender(queue)
    limit = link.remote.max_message_size
    if not 0 < limit <= 128 << 20:
        pytest.skip("the broker announces no limit that is quick to reach")
    delivery, connection = link.send(message(bytes(limit + 1))), link.connection
    connection.wait(lambda: connection.errors or delivery.outcome, "a refusal")
    if connection.errors:
        assert connection.errors[0] == ("detach", "amqp:link:message-size-exceeded")
    else:
        assert delivery.outcome == "rejected"
    client.consume(queue, 0)


def test_message_over_the_clients_max_message_size_is_not_sent_or_lost(client, queue):
    """2.7.3: the broker may pass it over or report an error; it stays in the queue."""
    client.fill(queue, [pattern(5000)])
    link = client.session().receiver(queue, credit=1, max_message_size=1000)
    link.take_exactly(0)
    link.connection.drop()
    assert bodies(client.consume(queue, 1)) == [pattern(5000)]
