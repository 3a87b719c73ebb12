"""The checker passes what a sound cluster may do, and catches each planted fault."""

import pytest

from checker import (
    Accepted,
    Committed,
    Committing,
    Read,
    Received,
    Rule,
    Sending,
    Settled,
    Settling,
    check,
)

LATE = 1000  # credit that was given after every confirmation


def put(message):
    return [Sending(message), Accepted(message)]


def consumed(message, asked_at=0):
    return [Received(message, asked_at), Settling(message), Settled(message)]


def final(*messages):
    return [Read(it, offset, is_final=True) for offset, it in enumerate(messages)]


def opened(txn="t"):
    """It takes `order`, and sends `x` and `y`."""
    sends = [Sending(it if txn == "t" else txn + it, txn) for it in "xy"]
    return [Received("order", 0), Settling("order", txn), *sends]


OPEN = [*put("order"), *opened()]
IN_DOUBT = [*OPEN, Committing("t")]
COMMITTED = [*IN_DOUBT, Committed("t")]
BOTH = [*consumed("x"), *consumed("y")]

SOUND = {
    "consumed": [*put("m"), *consumed("m")],
    "an unanswered send is lost": [Sending("m"), Received("m", 0)],
    "an unanswered send is kept": [Sending("m"), *consumed("m")],
    "an unanswered settlement holds": [*put("m"), Received("m", 0), Settling("m")],
    "an unanswered settlement is undone": [
        *put("m"),
        Received("m", 0),
        Settling("m"),
        *consumed("m", LATE),
    ],
    "an old delivery is read late": [*put("m"), *consumed("m"), Received("m", 4)],
    "committed": [*COMMITTED, *BOTH],
    "an unanswered commit holds": [*IN_DOUBT, *BOTH],
    "an unanswered commit is undone": [*IN_DOUBT, *consumed("order", LATE)],
    "rolled back": [*OPEN, *consumed("order", LATE)],
    "read twice": [*put("m"), Read("m", 0), *final("m")],
}

PLANTED = {
    "never delivered": (put("m"), {Rule.KEPT}),
    "delivered, not settled, and gone": ([*put("m"), Received("m", 0)], {Rule.KEPT}),
    "missing from the stream": ([*put("m"), *put("n"), *final("n")], {Rule.KEPT}),
    "invented in a queue": (consumed("m"), {Rule.SENT}),
    "invented in the stream": (final("m"), {Rule.SENT}),
    "a commit without its sends": (COMMITTED, {Rule.WHOLE}),
    "half of an unanswered commit": ([*IN_DOUBT, *consumed("x")], {Rule.WHOLE}),
    "sends without a commit": ([*OPEN, *BOTH], {Rule.WHOLE}),
    "a settlement without its sends": (IN_DOUBT, {Rule.KEPT}),
    "sends without their settlement": (
        [*IN_DOUBT, *BOTH, *consumed("order")],
        {Rule.WHOLE, Rule.GONE},
    ),
    "back after settling": ([*put("m"), *consumed("m"), Received("m", 5)], {Rule.GONE}),
    "back after a commit": ([*COMMITTED, *BOTH, Received("order", LATE)], {Rule.GONE}),
    "settled twice": ([*put("m"), *consumed("m"), *consumed("m")], {Rule.GONE}),
    "taken by two transactions": (
        [*COMMITTED, *BOTH, *opened("u"), Committing("u"), *final("ux", "uy")],
        {Rule.GONE},
    ),
    "an offset is used again": (
        [Sending("m"), Read("m", 0), *put("n"), *final("n")],
        {Rule.OFFSET},
    ),
    "two offsets for a message": ([*put("m"), *final("m", "m")], {Rule.OFFSET}),
    "an offset is taken back": ([Sending("m"), Read("m", 0)], {Rule.OFFSET}),
    "a gap": ([*put("m"), Read("m", 1, is_final=True)], {Rule.OFFSET}),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_history_passes(name):
    assert check(SOUND[name]) == []


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_is_caught(name):
    history, rules = PLANTED[name]
    assert {it.rule for it in check(history)} == rules
