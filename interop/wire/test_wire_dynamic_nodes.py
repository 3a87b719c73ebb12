"""When a dynamic node is deleted, under each lifetime policy (3.5.9 to 3.5.13)."""

import pytest

from raw_peer import Client, Composite, Described, Symbol, ULong, message

pytestmark = pytest.mark.node_only("checks the node's lifetime policies")

ON_CLOSE, ON_NO_LINKS, ON_NO_MESSAGES, ON_NO_LINKS_OR_MESSAGES = range(0x2B, 0x2F)


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


def create(client, policy):
    """The link that made a node, with no credit, and the node's address."""
    properties = {Symbol("lifetime-policy"): Described(ULong(policy), [])}
    source = Composite("source", dynamic=True, dynamic_node_properties=properties)
    link = client.session().receiver(None, source=source)
    return link, link.remote.source.address


def assert_exists(client, address):
    """Attaches and detaches, so it is for nodes that such a visit must not delete."""
    link = client.session().sender(address)
    assert link.remote.target, "the node is gone"
    assert link.detach().error is None


def assert_gone(client, address):
    session = client.session()
    for attach in (session.sender, session.receiver):
        link = attach(address)
        assert not (link.remote.source if link.local.role else link.remote.target)
        assert (
            link.wait(lambda link=link: link.ended, "detach").error.condition
            == "amqp:not-found"
        )
        link.detach()


def accept_next(link):
    """Returns once the broker has seen the outcome."""
    link.flow(1)
    link.settle(link.take_one())
    link.connection.begin()


@pytest.mark.parametrize("leave", ["detach", "close"])
def test_delete_on_close_follows_the_link_that_made_the_node(client, leave):
    """3.5.10: whatever other links and messages the node has."""
    creator, address = create(client, ON_CLOSE)
    other = client.session().sender(address)
    other.put(message(b"unread"))
    assert_exists(client, address)
    creator.detach() if leave == "detach" else creator.connection.close()
    assert_gone(client, address)
    assert (
        other.wait(lambda: other.ended, "detach").error.condition
        == "amqp:resource-deleted"
    )


def test_delete_on_close_follows_a_lost_connection(client):
    creator, address = create(client, ON_CLOSE)
    other = client.session().receiver(address)
    creator.connection.drop()
    other.wait(lambda: other.ended, "detach")
    assert_gone(client, address)


def test_delete_on_no_links_waits_for_the_last_link(client):
    """3.5.11: whatever messages the node has."""
    creator, address = create(client, ON_NO_LINKS)
    other = client.session().sender(address)
    creator.detach()
    other.put(message(b"unread"))
    assert_exists(client, address)
    other.detach()
    assert_gone(client, address)


def test_delete_on_no_messages_waits_for_the_last_message(client):
    """3.5.12: once its maker has gone, and whatever other links the node has."""
    creator, address = create(client, ON_NO_MESSAGES)
    client.fill(address, [b"first", b"last"])
    creator.detach()
    reader = client.session().receiver(address)
    accept_next(reader)
    assert_exists(client, address)
    accept_next(reader)
    reader.wait(lambda: reader.ended, "detach")
    assert_gone(client, address)


def test_delete_on_no_messages_keeps_an_empty_node_for_the_link_that_made_it(client):
    """3.5.12"""
    creator, address = create(client, ON_NO_MESSAGES)
    client.fill(address, [b"only"])
    accept_next(creator)
    assert_exists(client, address)
    creator.detach()
    assert_gone(client, address)


def test_delete_on_no_links_or_messages_waits_until_it_has_neither(client):
    """3.5.13"""
    creator, address = create(client, ON_NO_LINKS_OR_MESSAGES)
    client.fill(address, [b"kept without links"])
    creator.detach()
    reader = client.session().receiver(address)
    accept_next(reader)
    client.fill(address, [b"kept without messages"])
    accept_next(reader)
    reader.detach()
    assert_gone(client, address)
