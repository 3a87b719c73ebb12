"""A client comes back for a link: after losing its connection, or the node."""

import pytest

from harness import unique
from raw_peer import ACCEPTED, Client, assert_works, bodies, message, numbered

STOLEN = "amqp:link:stolen"
steals = pytest.mark.node_only("checks the node's link stealing")


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


def two_sessions(client, place):
    """Both are of one container."""
    container = unique("container")
    first = client.connect(container_id=container).begin()
    if place == "same-connection":
        return first, first.connection.begin()
    return first, client.connect(container_id=container).begin()


def assert_stolen(link):
    assert link.wait(lambda: link.ended, "detach").error.condition == STOLEN
    link.detach()


@steals
@pytest.mark.parametrize("place", ["same-connection", "other-connection"])
def test_second_receiver_steals_the_link_and_gets_its_messages(client, queue, place):
    """2.6.1: the error is the older link's alone."""
    client.fill(queue, [b"held"])
    first, second = two_sessions(client, place)
    older = first.receiver(queue, name="link", credit=5)
    older.take_one()
    newer = second.receiver(queue, name="link", credit=5)
    assert_stolen(older)
    client.fill(queue, [b"later"])
    assert bodies(newer.take_exactly(2)) == [b"held", b"later"]
    assert_works(first, client.broker.queue())


@steals
@pytest.mark.parametrize("place", ["same-connection", "other-connection"])
def test_second_sender_steals_the_link(client, queue, place):
    """2.6.1"""
    first, second = two_sessions(client, place)
    older = first.sender(queue, name="link")
    older.put(message(b"older"))
    newer = second.sender(queue, name="link")
    assert_stolen(older)
    newer.put(message(b"newer"))
    assert bodies(client.consume(queue, 2)) == [b"older", b"newer"]


@steals
def test_stolen_link_can_be_stolen_again(client, queue):
    """The first link's end must not make the broker forget the second."""
    first, second = two_sessions(client, "other-connection")
    oldest, older = first.sender(queue, name="link"), second.sender(queue, name="link")
    assert_stolen(oldest)
    newest = first.sender(queue, name="link")
    assert_stolen(older)
    newest.put(message(b"newest"))


def test_other_containers_do_not_steal(client, queue):
    """2.6.1: a name is unique only between two containers."""
    links = [client.session().sender(queue, name="link") for _ in range(2)]
    for link in links:
        link.put(message(b"still attached"))
        assert not link.ended


def test_link_in_the_other_direction_does_not_steal(client, queue):
    """2.6.1: a name is unique only in one direction."""
    first, second = two_sessions(client, "other-connection")
    sender = first.sender(queue, name="link")
    receiver = second.receiver(queue, name="link", credit=1)
    sender.put(message(b"both attached"))
    assert receiver.take_one().body == b"both attached"


@pytest.mark.node_only("checks how the node resumes links")
def test_receivers_unsettled_map_is_answered_with_none_and_redelivery(client, queue):
    """2.6.13: the broker keeps nothing of the old link, so its deliveries start afresh."""
    client.fill(queue, numbered(3))
    first, second = two_sessions(client, "other-connection")
    older = first.receiver(queue, name="link", credit=2)
    held = older.take(2)
    older.detach(closed=False)
    unsettled = {held[0].tag: ACCEPTED, held[1].tag: None}
    newer = second.receiver(queue, name="link", credit=5, unsettled=unsettled)
    assert not newer.remote.unsettled
    assert not newer.remote.incomplete_unsettled
    assert bodies(newer.take_exactly(3)) == numbered(3)


@pytest.mark.node_only("checks how the node resumes links")
def test_senders_unsettled_map_is_answered_with_none_so_it_sends_again(client, queue):
    """2.6.13"""
    link = client.session().sender(queue, unsettled={b"in doubt": None})
    assert not link.remote.unsettled
    link.put(message(b"again"), delivery_tag=b"in doubt")
    assert bodies(client.consume(queue, 1)) == [b"again"]


def test_message_that_was_unsettled_in_a_crash_has_a_delivery_count_of_one(start_node):
    """3.2.1: the consumer may have acted on it, and must be able to tell."""
    node = start_node()
    with Client(node) as client:
        client.fill("orders", [b"in doubt"])
        first = client.session().receiver("orders", credit=1).take_one()
        assert first.header.delivery_count == 0
        node.crash_and_restart()
        (again,) = client.consume("orders", 1)
    assert again.body == b"in doubt"
    assert again.header.delivery_count == 1
    assert not again.header.first_acquirer


@steals
def test_thief_gets_what_the_stolen_link_held_before_anything_else(client, queue):
    """Its flow comes with its attach, as from a client that reconnects."""
    client.fill(queue, numbered(6))
    first, second = two_sessions(client, "other-connection")
    first.receiver(queue, name="link", credit=3).take(3)
    newer = second.receiver(queue, name="link", credit=6, wait=False)
    assert bodies(newer.take(6)) == numbered(6)
