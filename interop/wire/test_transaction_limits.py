"""A transaction that cannot be applied whole says why, and leaves nothing behind."""

import pytest

from features import reader, take_all
from raw_peer import Client, Composite, message, pattern
from test_transactions import Controller

ROLLBACK = "amqp:transaction:rollback"
MIB = 1 << 20
CONFIG = """
memory_limit = "64MiB"

[[queue]]
name = "short"
max_length = 1
"""


@pytest.fixture
def controller(start_node, tmp_path):
    config = tmp_path / "amqp10.toml"
    config.write_text(CONFIG)
    with Client(start_node("--config", config)) as client:
        yield Controller(client)


def assert_commit_fails(controller, txn, words):
    """Nothing reaches `orders`, and the next transaction commits."""
    discharge = controller.request("discharge", txn_id=txn)
    assert controller.refusal(discharge) == ROLLBACK
    assert words in discharge.state.error.description
    txn = controller.declare()
    controller.post(txn, "orders", [b"next"])
    controller.discharge(txn)
    assert take_all(reader(controller.session, "orders")) == [b"next"]


def test_a_transaction_over_the_cap_is_refused_with_the_cap(controller):
    txn = controller.declare()
    sent = controller.post(txn, "orders", [pattern(MIB // 8)] * 72)
    outcomes = [delivery.state.outcome for delivery in sent]
    assert {outcome.kind for outcome in outcomes[:56]} == {"accepted"}
    assert {outcome.kind for outcome in outcomes[64:]} == {"rejected"}
    assert outcomes[-1].error.condition == "amqp:resource-limit-exceeded"
    assert f"{8 * MIB} bytes" in outcomes[-1].error.description
    assert_commit_fails(controller, txn, f"{8 * MIB} bytes")


def test_a_transfer_left_unfinished_fails_the_commit(controller):
    """4.4.4.1: and the rest of it, when it comes, is not taken for a plain message."""
    txn = controller.declare()
    controller.post(txn, "orders", [b"whole"])
    link, payload = controller.session.sender("orders"), message(b"cut in two")
    state = Composite("transactional-state", txn_id=txn)
    delivery = link.start(payload[:9], more=True, state=state)
    assert_commit_fails(controller, txn, "only in part")
    link.transfer(payload[9:])
    assert controller.refusal(delivery) == "amqp:transaction:unknown-id"


def test_an_aborted_transfer_does_not_fail_the_commit(controller):
    txn = controller.declare()
    link = controller.session.sender("orders")
    state = Composite("transactional-state", txn_id=txn)
    link.start(message(b"given up")[:9], more=True, state=state)
    link.transfer(aborted=True)
    controller.post(txn, "orders", [b"whole"])
    controller.discharge(txn)
    assert take_all(reader(controller.session, "orders")) == [b"whole"]


def test_one_full_queue_fails_the_whole_commit(controller):
    txn = controller.declare()
    controller.post(txn, "orders", [b"has room"])
    controller.post(txn, "short", [b"fits", b"does not"])
    assert_commit_fails(controller, txn, "short")
    assert take_all(reader(controller.session, "short")) == []
