"""Session windows, transfer ids and handles."""

import pytest

from raw_peer import (
    UINT_MAX,
    Client,
    Composite,
    assert_works,
    bodies,
    message,
    numbered,
    pattern,
    serial,
)


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


def echo(session):
    seen = len(session.flows)
    session.flow(echo=True)
    return session.wait(lambda: session.flows[seen:], "an echoed flow")[-1]


@pytest.mark.parametrize("window", [0, 3])
def test_broker_stops_at_the_incoming_window(client, queue, window):
    """2.5.6: link credit is not enough, and a flow without a handle resumes delivery."""
    client.fill(queue, numbered(8))
    session = client.session(incoming_window=window)
    link = session.receiver(queue, credit=100)
    first = link.take_exactly(window)
    session.flow(window=100)
    assert bodies(first + link.take(8 - window)) == numbered(8)


def test_broker_stops_at_the_window_in_the_middle_of_a_message(client, queue):
    """2.5.6: the window counts transfer frames, not deliveries."""
    client.fill(queue, [pattern(5000)])
    connection = client.connect(max_frame_size=512)
    session = connection.begin(incoming_window=2)
    link = session.receiver(queue, credit=1)
    link.wait(lambda: session.window == 0, "two frames")
    connection.idle()
    assert link.partial.frames == 2
    for _ in range(100):
        session.flow(window=1)
        link.wait(lambda: session.window == 0, "one more frame")
        if link.inbox:
            break
    assert link.take_one().body == pattern(5000)


def test_window_is_measured_from_next_incoming_id(client, queue):
    """2.5.6: frames that crossed with a flow are charged to its window."""
    client.fill(queue, numbered(10))
    session = client.session(incoming_window=3)
    start = session.next_incoming_id
    link = session.receiver(queue, credit=100)
    link.take(3)
    session.flow(window=0, next_incoming_id=start, incoming_window=1)  # not 1 - 3
    link.take_exactly(0)
    session.flow(window=2, next_incoming_id=start, incoming_window=5)
    link.take_exactly(2)


@pytest.mark.parametrize(
    "most",
    [
        2**31 - 1,
        pytest.param(
            UINT_MAX, marks=pytest.mark.node_only("RabbitMQ fails above 2**31 - 1")
        ),
    ],
)
def test_largest_window_and_credit(client, queue, most):
    """2.5.6, 2.6.7: clients use the largest int or uint to mean unlimited."""
    client.fill(queue, numbered(3))
    session = client.session(incoming_window=most, outgoing_window=most)
    link = session.receiver(queue, credit=most)
    assert bodies(link.take(3)) == numbered(3)


def test_closed_window_holds_up_only_its_own_session(client, broker, queue):
    """2.5.6: flow control is per session."""
    client.fill(queue, numbered(3))
    connection = client.connect()
    connection.begin(incoming_window=1).receiver(queue, credit=10).take(1)
    assert_works(connection.begin(), broker.queue())


@pytest.mark.node_only("RabbitMQ ignores a session's echo")
def test_session_echo_counts_frames(client, queue):
    """2.7.4, 2.5.6: next-incoming-id starts at our begin and grows with each frame."""
    session = client.session(next_outgoing_id=1000)
    session.sender(queue).put(message(pattern(1000)), chunk=300)
    assert session.next_outgoing_id == 1004
    session.connection.idle()
    assert echo(session).next_incoming_id == 1004


def test_transfer_ids_and_delivery_ids_wrap_around(client, queue):
    """2.8.10: they are serial numbers, and a client may start anywhere."""
    session = client.session(next_outgoing_id=UINT_MAX - 2)
    session.sender(queue).put(*map(message, numbered(8)))
    assert session.next_delivery_id == serial(UINT_MAX + 6) == 5
    assert bodies(client.consume(queue, 8)) == numbered(8)


def test_broker_keeps_renewing_window_and_credit(client, queue):
    """2.5.6, 2.6.7: a sender that obeys both is never left stuck."""
    link = client.session().sender(queue)
    for body in numbered(2500):
        link.send(message(body), chunk=8, settled=True)
    link.put(message(b"last"))
    assert bodies(client.consume(queue, 2501)) == [*numbered(2500), b"last"]


def test_end_closes_one_session_and_its_links(client, broker, queue):
    """2.5.2: the consumer of an ended session gets nothing; other sessions go on."""
    connection = client.connect()
    ending, staying = connection.begin(), connection.begin()
    ending.receiver(queue, credit=10)
    assert ending.end().error is None
    assert_works(staying, queue)


def test_broker_stays_within_the_clients_handle_max(client, queue):
    """2.7.2, 2.6.2: with two handles allowed, detached ones have to be used again."""
    session = client.session(handle_max=1)
    session.sender(queue, handle=1)
    for _ in range(5):
        assert session.receiver(queue, handle=0).detach().error is None


@pytest.mark.node_only("RabbitMQ ends the session where the spec says close")
def test_brokers_handle_max_is_usable_and_enforced(client, queue):
    """2.7.2: the highest handle works; one above it is a framing error."""
    session = client.session()
    highest = session.remote.handle_max
    session.sender(queue, handle=highest).put(message(b"high"))
    if highest < UINT_MAX:
        session.sender(queue, handle=highest + 1, wait=False)
        error = session.connection.wait_error()
        assert error == ("close", "amqp:connection:framing-error")


@pytest.mark.node_only("RabbitMQ attaches a second link on the same handle")
def test_handle_in_use(client, queue):
    """2.7.3, 2.8.17: the text asks for a close, the error is a session's; either does."""
    session = client.session()
    session.sender(queue, handle=0)
    session.sender(queue, handle=0, wait=False)
    scope, condition = session.connection.wait_error()
    assert scope in ("close", "end")
    assert condition == "amqp:session:handle-in-use"


def test_flow_on_an_unattached_handle_ends_only_that_session(client, queue):
    """2.7.4, 2.5.4: and what follows on it is discarded until our end."""
    connection = client.connect()
    session, other = connection.begin(), connection.begin()
    session.flow(handle=9, delivery_count=0, link_credit=1)
    assert connection.wait_error() == ("end", "amqp:session:unattached-handle")
    session.flow(echo=True)
    session.end()
    assert_works(other, queue)


def test_transfer_on_an_unattached_handle(client):
    """2.8.17: the message is not dropped in silence."""
    session = client.session()
    fields = {"delivery_id": 0, "delivery_tag": b"t", "message_format": 0}
    session.send(Composite("transfer", handle=9, **fields), message(b"astray"))
    session.next_outgoing_id += 1
    scope, condition = session.connection.wait_error()
    assert scope in ("close", "end")
    assert condition == "amqp:session:unattached-handle"
