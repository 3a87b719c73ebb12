"""Addresses that hand a sender's messages to a receiver."""

import threading

import pytest

from features import selecting
from peers_support import table
from raw_peer import SECOND, SETTLED, Composite, bodies, message, numbered, pattern
from routes_support import OUTCOMES, end_of, peak_memory


@pytest.fixture
def node(new_node):
    return new_node("n").configure(table("direct", name="d")).start()


@pytest.fixture
def session(node, client_of):
    """Each call gives one on a connection of its own."""
    return client_of(node).session


def wait_for_credit(link, credit):
    link.wait(lambda: link.credit == credit, f"a credit of {credit}")


def test_a_sender_has_credit_only_while_a_receiver_has(session):
    sender, receiver = session().sender("d"), session().receiver("d")
    sender.connection.idle()
    assert sender.credit == 0
    for credit in 5, 2, 0, 7:
        receiver.flow(credit)
        wait_for_credit(sender, credit)
    assert receiver.drain(7) == []
    sender.connection.idle()
    assert sender.credit == 0
    receiver.flow(1)
    wait_for_credit(sender, 1)
    receiver.connection.drop()
    wait_for_credit(sender, 0)


def test_work_is_balanced(session):
    receivers = [session().receiver("d", 100) for _ in range(3)]
    sender = session().sender("d")
    wait_for_credit(sender, 300)
    for body in numbered(30):
        sender.send(message(body))
    taken = [it for link in receivers for it in bodies(link.take_exactly(10))]
    assert sorted(taken) == sorted(numbered(30))


@pytest.mark.parametrize("is_settled", [True, False], ids=["first", "second"])
def test_the_sender_learns_the_receivers_own_outcome(session, is_settled):
    receiver = session().receiver(
        "d", 9, rcv_settle_mode=None if is_settled else SECOND
    )
    sender = session().sender("d")
    for state in OUTCOMES:
        sent, taken = sender.send(message(b"x")), receiver.take_one()
        receiver.session.dispose(taken.id, state=state, settled=is_settled)
        assert sender.outcome(sent) == state.kind and sent.settled
        for name, value in state.fields.items():
            assert repr(getattr(sent.state, name)) == repr(value)
        receiver.wait(lambda it=taken: is_settled or it.settled, "a settlement")


def test_a_receiver_that_leaves_modifies_what_it_had_and_releases_the_rest(session):
    receiver, sender = (
        session(incoming_window=1).receiver("d", 2),
        session().sender("d"),
    )
    seen, unseen = sender.send(message(b"1")), sender.send(message(b"2"))
    receiver.take_one()
    receiver.connection.drop()
    assert sender.outcome(seen) == "modified" and seen.state.delivery_failed
    assert sender.outcome(unseen) == "released"


def test_an_idle_sender_keeps_no_credit_from_a_busy_one(session):
    idle, busy = session().sender("d"), session().sender("d")
    receiver = session().receiver("d")
    for sender in [busy] * 50 + [idle, busy]:
        receiver.flow(1)
        sender.connection.wait(lambda it=sender: it.echo().link_credit, "credit")
        sent = sender.send(message(b"x"))
        receiver.settle(receiver.take_one())
        assert sender.outcome(sent) == "accepted"


def test_either_side_may_be_presettled(session):
    receiver, sender = (
        session().receiver("d", 1, snd_settle_mode=SETTLED),
        session().sender("d"),
    )
    sender.put(message(b"taken"))
    assert receiver.take_one().settled
    receiver.detach()
    receiver = session().receiver("d", 1)
    sent = sender.send(message(b"fired"), settled=True)
    receiver.settle(taken := receiver.take_one())
    sender.connection.idle()
    assert (taken.body, taken.settled, sent.state) == (b"fired", False, None)


def test_what_cannot_be_applied_is_refused(session):
    for fields in {"filter": selecting("n = 1")}, {"distribution_mode": "copy"}:
        link = session().receiver(
            None, source=Composite("source", address="d", **fields)
        )
        assert end_of(link).condition == "amqp:not-allowed"


def test_the_relay_reaches_it(session):
    relay = session().sender(None)
    assert relay.outcome(relay.send(message(b"early", to="d"))) == "released"
    receiver = session().receiver("d", 1)
    sent = relay.send(message(b"x", to="d"))
    receiver.settle(receiver.take_one())
    assert relay.outcome(sent) == "accepted"


def test_a_receiver_that_takes_nothing_is_passed_over(session):
    session(incoming_window=0).receiver("d", 1000)
    sender = session().sender("d")
    for body in numbered(20):
        sender.send(message(body))
    worker = session().receiver("d")
    for body in numbered(20):
        worker.flow(1)
        assert worker.take_one().body == body


def test_memory_is_bounded_while_a_receiver_does_not_read(node, session):
    session().receiver("d", 100_000, snd_settle_mode=SETTLED)
    sender, before = session().sender("d"), peak_memory(node)
    payload, count = message(pattern(4000)), 0
    wait_for_credit(sender, sender.echo().link_credit)
    while sender.credit > 0 or sender.connection.idle(0.5) or sender.credit > 0:
        sender.send(payload, settled=True)
        assert (count := count + 1) < 10_000
    assert peak_memory(node) - before < 24 << 20
    worker = session().receiver("d", 100_000)
    worker.take(300)
    sender.wait(lambda: sender.credit > 0, "credit")


def test_a_receiver_that_stops_within_a_large_message_is_dismissed(session):
    stalled, sender = session(incoming_window=1).receiver("d", 1), session().sender("d")
    sent = sender.send(message(pattern(3 << 20)))
    stalled.wait(lambda: stalled.partial, "the first frame")
    worker = session().receiver("d", 1)
    assert end_of(stalled, 30).condition == "amqp:resource-limit-exceeded"
    assert sender.outcome(sent) == "modified"
    sender.send(message(b"next"))
    assert worker.take_one().body == b"next"


def test_large_and_aborted_messages(session):
    receiver, sender = session().receiver("d", 5), session().sender("d")
    sender.start(b"", more=True)
    for _ in range(10):
        sender.transfer(bytes(60_000), more=True)
    sender.transfer(aborted=True)
    body = pattern(20 << 20)
    writer = threading.Thread(target=sender.send, args=[message(body)])
    writer.start()
    receiver.connection.wait(lambda: receiver.inbox, "the message", 40)
    writer.join()
    assert bodies(receiver.take_exactly(1)) == [body]
