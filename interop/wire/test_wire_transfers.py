"""Deliveries of several frames, settle modes and disposition ranges."""

import time

import pytest

from raw_peer import (
    DATA,
    FIRST,
    MIXED,
    RELEASED,
    SECOND,
    SETTLED,
    UNSETTLED,
    Client,
    bodies,
    message,
    numbered,
    pattern,
    section,
    serial,
)


@pytest.fixture
def client(broker):
    with Client(broker) as client:
        yield client


@pytest.fixture
def queue(broker):
    return broker.queue()


def test_frames_may_cut_a_message_anywhere_or_carry_nothing(client, queue):
    """2.6.14: one byte a frame, with an empty first and last frame."""
    link = client.session().sender(queue)
    delivery = link.start(b"", more=True)
    for byte in message(b"in crumbs", message_id="id"):
        link.transfer(bytes([byte]), more=True)
    link.transfer(b"")
    assert link.outcome(delivery) == "accepted"
    assert bodies(client.consume(queue, 1)) == [b"in crumbs"]


def test_continuation_frames_may_repeat_the_id_and_tag(client, queue):
    """2.7.5: a repeated delivery-id does not start a new delivery."""
    link = client.session().sender(queue)
    payload = message(pattern(300))
    delivery = link.start(payload[:100], more=True)
    same = {
        "delivery_id": delivery.id,
        "delivery_tag": delivery.tag,
        "message_format": 0,
    }
    link.transfer(payload[100:200], more=True, **same)
    link.transfer(payload[200:], **same)
    assert link.outcome(delivery) == "accepted"
    assert bodies(client.consume(queue, 1)) == [pattern(300)]


def test_deliveries_on_two_links_may_interleave(client, broker):
    """2.6.14: reassembly is per link, and the later delivery may finish first."""
    session = client.session()
    queues = [broker.queue(), broker.queue()]
    one, two = map(session.sender, queues)
    first, second = message(b"1" * 300), message(b"2" * 300)
    early = one.start(first[:100], more=True)
    late = two.start(second[:100], more=True)
    one.transfer(first[100:200], more=True)
    two.transfer(second[100:])
    assert two.outcome(late) == "accepted"
    assert early.outcome != "accepted"
    one.transfer(first[200:])
    assert one.outcome(early) == "accepted"
    assert bodies(client.consume(queues[0], 1)) == [b"1" * 300]
    assert bodies(client.consume(queues[1], 1)) == [b"2" * 300]


@pytest.mark.parametrize("more", [False, True])
@pytest.mark.node_only("RabbitMQ ignores the aborted flag")
def test_aborted_delivery_is_discarded(client, queue, more):
    """2.6.14, 2.7.5: even if its bytes make a whole message; aborted outranks more."""
    link = client.session().sender(queue)
    link.start(message(b"withdrawn"), more=True)
    link.transfer(section(DATA, b"ignored"), aborted=True, more=more)
    link.put(message(b"kept"))
    assert bodies(client.consume(queue, 1)) == [b"kept"]


def test_unfinished_delivery_dies_with_its_link(client, queue):
    """2.6.14, 2.6.6: nothing of it reaches the queue or the handle's next link."""
    session = client.session()
    link = session.sender(queue, handle=0)
    link.start(message(b"unfinished"), more=True)
    link.detach()
    session.sender(queue, handle=0).put(message(b"whole"))
    assert bodies(client.consume(queue, 1)) == [b"whole"]


def test_presettled_messages_sent_just_before_close_arrive(client, queue):
    """2.6.12, 2.4.3: frames take effect in order, so a clean close loses none."""
    link = client.session().sender(queue, snd_settle_mode=SETTLED)
    for body in numbered(20):
        link.send(message(body), settled=True)
    assert link.connection.close().error is None
    assert bodies(client.consume(queue, 20)) == numbered(20)


def test_mixed_mode_keeps_order_and_settles_the_unsettled(client, queue):
    """2.8.2, 2.6.12: the sender chooses for each delivery."""
    link = client.session().sender(queue, snd_settle_mode=MIXED)
    sent = [
        link.send(message(b), settled=n % 2 == 0) for n, b in enumerate(numbered(6))
    ]
    for delivery in sent[1::2]:
        assert link.outcome(delivery) == "accepted"
        assert delivery.settled
    assert bodies(client.consume(queue, 6)) == numbered(6)


def test_receiver_that_asks_for_presettled_gets_each_message_once(client, queue):
    """2.8.2, 2.6.12: at most once, so nothing comes back when the link goes."""
    client.fill(queue, numbered(3))
    link = client.session().receiver(queue, credit=3, snd_settle_mode=SETTLED)
    assert link.remote.snd_settle_mode == SETTLED
    assert all(delivery.settled for delivery in link.take(3))
    link.detach()
    client.consume(queue, 0)


def test_unsettled_deliveries_have_distinct_tags(client, queue):
    """2.6.12: a tag is unique among a link's unsettled deliveries."""
    client.fill(queue, numbered(300))
    link = client.session().receiver(queue, credit=300)
    assert link.remote.snd_settle_mode in (UNSETTLED, MIXED)
    deliveries = link.take(300)
    assert not any(delivery.settled for delivery in deliveries)
    assert len({delivery.tag for delivery in deliveries}) == 300


@pytest.mark.node_only("RabbitMQ refuses rcv-settle-mode second")
def test_receiver_in_mode_second_is_settled_by_the_broker(client, queue):
    """2.8.3, 2.6.12: the receiver gives its outcome and waits for the sender to settle."""
    client.fill(queue, numbered(3))
    link = client.session().receiver(queue, credit=3, rcv_settle_mode=SECOND)
    deliveries = link.take(3)
    link.session.dispose(deliveries[0].id, deliveries[2].id, settled=False)
    link.wait(lambda: all(d.settled for d in deliveries), "the broker to settle")
    link.detach()
    client.consume(queue, 0)


@pytest.mark.node_only("RabbitMQ refuses rcv-settle-mode second")
def test_sender_asking_for_mode_second_gets_the_mode_that_was_answered(client, queue):
    """2.7.3, 2.8.3: the broker may answer first; if second, it lets the sender settle."""
    link = client.session().sender(queue, rcv_settle_mode=SECOND)
    delivery = link.send(message(b"once"))
    assert link.outcome(delivery) == "accepted"
    assert delivery.settled == (link.remote.rcv_settle_mode == FIRST)
    if not delivery.settled:
        link.session.dispose(delivery.id, role=False)
    link.put(message(b"next"))
    assert bodies(client.consume(queue, 2)) == [b"once", b"next"]


def test_disposition_range_is_inclusive(client, queue):
    """2.7.6: it settles first, last and all between, and nothing outside."""
    client.fill(queue, numbered(6))
    link = client.session().receiver(queue, credit=6)
    deliveries = link.take(6)
    link.session.dispose(deliveries[1].id, deliveries[4].id)
    link.detach()
    assert sorted(bodies(client.consume(queue, 2))) == [b"m0", b"m5"]


def test_disposition_range_spans_links(client, broker):
    """2.7.6: delivery ids belong to the session."""
    queues = [broker.queue(), broker.queue()]
    session, deliveries = client.session(), []
    for queue in queues:
        client.fill(queue, numbered(2))
        deliveries += session.receiver(queue, credit=2).take(2)
    session.dispose(deliveries[0].id, deliveries[3].id)
    session.end()
    for queue in queues:
        client.consume(queue, 0)


def test_huge_disposition_range_across_the_wrap_is_quick(client, queue):
    """2.7.6, 2.8.10: the cost follows the unsettled deliveries, not the range."""
    client.fill(queue, numbered(3))
    link = client.session().receiver(queue, credit=3)
    last = link.take(3)[1].id
    started = time.monotonic()
    for _ in range(20):
        link.session.dispose(serial(last - 2**31 + 10), last)
    assert link.detach().error is None
    assert time.monotonic() - started < 2
    assert bodies(client.consume(queue, 1)) == [b"m2"]


def test_second_disposition_of_a_settled_delivery_changes_nothing(client, queue):
    """2.6.12: a settled delivery is forgotten, and an outcome is final."""
    client.fill(queue, [b"done"])
    link = client.session().receiver(queue, credit=5)
    delivery = link.take_one()
    link.settle(delivery)
    link.settle(delivery, RELEASED)
    link.take_exactly(0)
    assert link.detach().error is None
    client.consume(queue, 0)


@pytest.mark.node_only("RabbitMQ fails on a sender's disposition")
def test_disposition_as_sender_leaves_received_deliveries_alone(client, queue):
    """2.7.6: each direction numbers its own deliveries, and role says which is meant."""
    client.fill(queue, [b"held"])
    session = client.session()
    link = session.receiver(queue, credit=1)
    session.next_delivery_id = link.take_one().id
    sent = session.sender(queue).send(message(b"sent"))
    session.dispose(sent.id, role=False)
    assert session.end().error is None
    assert sorted(bodies(client.consume(queue, 2))) == [b"held", b"sent"]
