"""What each outcome, or the lack of one, does to a message."""

import pytest

from raw_peer import (
    ACCEPTED,
    DATA,
    FAILED,
    MESSAGE_ANNOTATIONS,
    REJECTED,
    RELEASED,
    Client,
    Composite,
    Symbol,
    bodies,
    message,
    numbered,
    section,
)

NOT_HERE = Composite("modified", undeliverable_here=True)
OUTCOMES = tuple(
    f"amqp:{kind}:list" for kind in ("accepted", "rejected", "released", "modified")
)
WAYS_TO_LEAVE = {
    "detach": lambda link: link.detach(),
    "end": lambda link: link.session.end(),
    "close": lambda link: link.connection.close(),
    "connection-loss": lambda link: link.connection.drop(),
}


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


def acquire(client, queue, **source):
    """A link with no credit left, and the one delivery that it holds."""
    client.fill(queue, [b"subject"])
    source = Composite("source", address=queue, outcomes=OUTCOMES, **source)
    link = client.session().receiver(queue, credit=1, source=source)
    return link, link.take_one()


@pytest.mark.parametrize("outcome", [ACCEPTED, REJECTED], ids=["accepted", "rejected"])
def test_accepted_and_rejected_messages_leave_the_queue(client, queue, outcome):
    """3.4.2, 3.4.3: neither is delivered again."""
    link, delivery = acquire(client, queue)
    assert delivery.header.delivery_count == 0
    link.settle(delivery, outcome)
    link.detach()
    client.consume(queue, 0)


@pytest.mark.parametrize(
    ("outcome", "counts"),
    [
        pytest.param(RELEASED, [0, 0], id="released"),
        pytest.param(Composite("modified"), [0, 0], id="modified"),
        pytest.param(FAILED, [1, 2], id="delivery-failed"),
    ],
)
def test_only_delivery_failed_raises_delivery_count(client, queue, outcome, counts):
    """3.4.4, 3.4.5, 3.2.1: the message comes again, and not as first-acquirer."""
    link, delivery = acquire(client, queue)
    for count in counts:
        link.settle(delivery, outcome)
        link.flow(1)
        delivery = link.take_one()
        assert delivery.body == b"subject"
        assert delivery.header.delivery_count == count


@pytest.mark.parametrize("outcome", [RELEASED, FAILED], ids=["released", "failed"])
def test_first_acquirer_is_false_for_the_next_link(client, queue, outcome):
    """3.2.1: whatever the producer wrote there."""
    client.session().sender(queue).put(message(b"x", header={"first_acquirer": True}))
    link = client.session().receiver(queue, credit=1)
    link.settle(link.take_one(), outcome)
    [again] = client.consume(queue, 1)
    assert not again.header.first_acquirer
    assert again.header.durable


def test_undeliverable_here_is_not_sent_to_that_link_again(client, queue):
    """3.4.5: and it does not block the messages behind it."""
    link, delivery = acquire(client, queue)
    link.settle(delivery, NOT_HERE)
    link.flow(5)
    client.fill(queue, [b"behind"])
    assert bodies(link.take_exactly(1)) == [b"behind"]


@pytest.mark.node_only("RabbitMQ dead-letters the message")
def test_undeliverable_here_stays_available_to_other_links(client, queue):
    """3.4.5: modified hands the message back; only this link is ruled out."""
    link, delivery = acquire(client, queue)
    link.settle(delivery, NOT_HERE)
    assert bodies(client.consume(queue, 1)) == [b"subject"]


def test_modified_merges_its_annotations_into_the_message(client, queue):
    """3.4.5: same keys are replaced, new ones added, the rest kept."""
    kept, changed, added = map(Symbol, ["x-opt-kept", "x-opt-changed", "x-opt-added"])
    bare = section(DATA, b"subject")
    annotations = section(MESSAGE_ANNOTATIONS, {kept: "old", changed: "old"})
    session = client.session()
    session.sender(queue).put(annotations + bare)
    link = session.receiver(queue, credit=2)
    update = {changed: "new", added: "new"}
    link.settle(link.take_one(), Composite("modified", message_annotations=update))
    again = link.take_one()
    assert again.section(MESSAGE_ANNOTATIONS).items() >= {kept: "old", **update}.items()
    assert again.bare == bare


@pytest.mark.node_only("RabbitMQ gives the message up on this state")
def test_received_is_not_an_outcome(client, queue):
    """3.4.1, 3.3: the message stays with this link, hidden from others."""
    link, delivery = acquire(client, queue)
    progress = Composite("received", section_number=0, section_offset=0)
    link.session.dispose(delivery.id, state=progress, settled=False)
    client.consume(queue, 0)
    link.settle(delivery, RELEASED)
    assert link.detach().error is None
    assert bodies(client.consume(queue, 1)) == [b"subject"]


@pytest.mark.parametrize("way", WAYS_TO_LEAVE)
def test_unsettled_messages_go_to_a_waiting_consumer(client, queue, way):
    """3.3, 3.5.3, 3.2.1: a consumer that leaves takes nothing with it."""
    client.fill(queue, numbered(3))
    leaving = client.session().receiver(queue, credit=3)
    leaving.take(3)
    waiting = client.session().receiver(queue, credit=10)
    WAYS_TO_LEAVE[way](leaving)
    again = waiting.take_exactly(3)
    assert sorted(bodies(again)) == numbered(3)
    assert not any(delivery.header.first_acquirer for delivery in again)


@pytest.mark.parametrize(
    "way",
    [
        "detach",
        pytest.param(
            "connection-loss",
            marks=pytest.mark.node_only(
                "RabbitMQ promises released but counts a failure"
            ),
        ),
    ],
)
@pytest.mark.parametrize("wish", [RELEASED, FAILED], ids=["released", "failed"])
def test_default_outcome_in_the_brokers_attach_is_the_one_applied(
    client, queue, wish, way
):
    """3.5.3, 2.6.3: the broker may answer with another default, but must keep to it."""
    link, _ = acquire(client, queue, default_outcome=wish)
    promised = link.remote.source.default_outcome
    WAYS_TO_LEAVE[way](link)
    [again] = client.consume(queue, 1)
    if promised is None:
        assert again.header.delivery_count in (0, 1)
    else:
        failed = promised.kind == "modified" and promised.delivery_failed
        assert again.header.delivery_count == (1 if failed else 0)


@pytest.mark.node_only("checks the node's bound")
def test_annotations_that_multiply_over_a_range_end_the_link(client, queue):
    """Each message would store its own copy. The messages go back unchanged."""
    client.fill(queue, numbered(200))
    link = client.session().receiver(queue, credit=200)
    held = link.take(200)
    state = Composite("modified", message_annotations={Symbol("x-opt-a"): "a" * 60_000})
    link.session.dispose(held[0].id, last=held[-1].id, state=state)
    error = link.wait(lambda: link.ended, "detach").error
    assert error.condition == "amqp:resource-limit-exceeded"
    assert bodies(client.consume(queue, 200)) == numbered(200)
