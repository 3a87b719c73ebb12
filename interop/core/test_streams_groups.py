"""A stream's consumer groups, with Proton clients as their members."""

import time

import pytest
from proton import Delivery
from proton.handlers import TransactionHandler

import test_streams
from clients import settle
from test_queue_settings import fail
from test_streams import (
    STREAM,
    at,
    drain,
    entries,
    keyed,
    logged_gap,
    numbered,
    offset,
    replay,
)

GROUP = f"{STREAM}/groups/billing"
KEYS = 12

start = test_streams.start


def spread(numbers):
    return [keyed(f"k{number % KEYS}", number) for number in numbers]


def by_key(numbers):
    return [[it for it in numbers if it % KEYS == key] for key in range(KEYS)]


def keys(member):
    return {it.message.group_id for it in member.received}


def total(members):
    return sum(len(member.received) for member in members)


def join(rig, credit=0, **options):
    """A member on a connection of its own, whose credit the node has heard of."""
    client = rig.network.connect()
    member = client.consume(GROUP, credit, **options)
    client.consume(STREAM).close()
    return member


def accept(deliveries):
    for received in deliveries:
        settle(received, Delivery.ACCEPTED)


def test_each_group_gets_every_message_and_its_members_share_them(start):
    rig = start()
    members = [join(rig, 10, work=True) for _ in range(3)]
    rig.client.send(STREAM, *range(300))
    rig.network.wait(lambda: total(members) >= 300, "every message")
    assert sorted(it for one in members for it in drain(one)) == numbered(range(300))
    assert all(member.received for member in members)
    assert replay(rig.client, address=f"{STREAM}/groups/audit") == numbered(range(300))
    assert replay(rig.client) == numbered(range(300))


def test_start_applies_only_to_a_new_group(start):
    rig = start()
    rig.client.send(STREAM, *range(10))
    rig.client.consume(GROUP, options=at(6)).close()
    rig.crash_and_restart()
    assert replay(rig.client, address=GROUP) == numbered(range(6, 10))


def test_each_key_stays_in_order_with_one_member_and_all_members_work(start):
    rig = start()
    members = [join(rig, 20, work=True) for _ in range(3)]
    rig.client.send(STREAM, *spread(range(600)))
    rig.network.wait(lambda: total(members) >= 600, "every message")
    assert all(keys(member) for member in members)
    assert sum(len(keys(member)) for member in members) == KEYS
    assert by_key([it for one in members for it in one.bodies]) == by_key(range(600))


@pytest.mark.parametrize("is_clean", [True, False], ids=["detach", "lost"])
def test_held_key_waits_while_others_go_on_until_its_member_leaves(start, is_clean):
    rig = start()
    rig.client.send(STREAM, *spread(range(120)))
    client = rig.network.connect()
    slow = client.consume(GROUP)
    assert slow.take().message.body == 0
    other = join(rig, 20, work=True)
    other.expect(110)
    assert "k0" not in keys(other)

    (slow.close if is_clean else client.die)()
    assert other.expect(120)[110].message.delivery_count == (0 if is_clean else 1)
    assert by_key(other.bodies) == by_key(range(120))


def test_newcomer_gets_its_share_of_keys_once_they_are_settled(start):
    rig = start()
    old = join(rig, KEYS)
    rig.client.send(STREAM, *spread(range(KEYS)))
    old.expect(KEYS)
    new = join(rig, 100, work=True)
    rig.client.send(STREAM, *spread(range(KEYS, 120)))
    assert drain(new) == []

    accept(old.received)
    old.link.flow(200)
    new.link.flow(200)
    rig.network.wait(lambda: total([old, new]) >= 120, "every message")
    assert len(keys(new)) == KEYS // 2
    assert by_key(old.bodies + new.bodies) == by_key(range(120))


def test_drain_gives_all_that_the_stream_has_and_then_ends(start):
    rig = start()
    member = rig.client.consume(GROUP)
    assert drain(member) == []
    for number in range(10):
        rig.client.send(STREAM, number)
        assert drain(member, 1) == numbered(range(number + 1))
    accept(member.received)
    member.close()
    # More than a group is given ahead of its members, and all of it on disk.
    rig.client.send(STREAM, *["x" * 30_000] * 200)
    rig.crash_and_restart()
    found = drain(rig.client.consume(GROUP))
    assert [number for number, _ in found] == list(range(10, 210))


def test_failure_is_retried_ahead_of_its_key_and_ends_in_the_dead_letters(start):
    rig = start('max_deliveries = 3\nretry_delay = { first = "50ms", max = "50ms" }')
    rig.client.send(STREAM, keyed("a", "bad"), keyed("a", "next"))
    member = rig.client.consume(GROUP)
    received = member.take()
    for failures in (1, 2):
        before = fail(received)
        received = member.take()
        assert time.time() - before >= 0.05
        assert (offset(received), received.message.delivery_count) == (0, failures)
    fail(received)
    assert member.take().message.body == "next"
    assert rig.client.consume(f"{GROUP}/$DeadLetterQueue").take().message.body == "bad"

    other = rig.client.consume(f"{STREAM}/groups/audit").take().message
    assert (other.body, other.delivery_count) == ("bad", 0)
    assert replay(rig.client) == [(0, "bad"), (1, "next")]


def test_stuck_members_key_goes_to_another_after_the_lock_timeout(start):
    rig = start('lock_timeout = "500ms"')
    rig.client.send(STREAM, keyed("a", 0), keyed("a", 1))
    join(rig).take()
    other = join(rig, 10, work=True)
    assert other.expect(2)[0].message.delivery_count == 1
    assert entries(other) == numbered([0, 1])


@pytest.mark.parametrize("is_attached", [True, False], ids=["slow", "away"])
def test_group_behind_retention_goes_on_from_the_oldest_and_is_logged(
    start, is_attached
):
    rig = start("max_length = 10")
    member = rig.client.consume(GROUP)
    rig.client.send(STREAM, 0)
    accept([member.take()])
    if not is_attached:
        member.close()
    rig.client.send(STREAM, *range(1, 50))
    assert drain(rig.client.consume(GROUP)) == numbered(range(40, 50))
    # The warning is given at most once a second, so it may have only the first loss.
    assert logged_gap(rig, GROUP) in (range(1, 40) if is_attached else [39])


class Steps(TransactionHandler):
    def __init__(self):
        self.seen = []

    def on_transaction_declared(self, _event):
        self.seen.append("declared")

    def on_transaction_committed(self, _event):
        self.seen.append("committed")

    def on_transaction_aborted(self, _event):
        self.seen.append("aborted")


@pytest.mark.parametrize("ending", ["committed", "aborted", "undecided"])
def test_transaction_settles_in_a_group_and_publishes_or_does_neither(start, ending):
    rig = start()
    client, steps, output = rig.client, Steps(), "stream://totals"
    client.send(STREAM, *range(2))
    client.send(output, "opening")
    received = client.consume(GROUP).take()
    transaction = client.container.declare_transaction(client.connection, steps)
    rig.network.wait(lambda: steps.seen, "the declaration")
    transaction.accept(received.delivery)
    sent = transaction.send(client.senders[output], keyed(None, "total"))
    rig.network.wait(lambda: sent.remote_state, "the node to hold the message")
    assert replay(client, address=output) == [(0, "opening")]
    if ending != "undecided":
        transaction.discharge(failed=ending == "aborted")
        rig.network.wait(lambda: ending in steps.seen, "the discharge")

    rig.crash_and_restart()
    totals, left = ([(1, "total")], [1]) if ending == "committed" else ([], [0, 1])
    assert replay(rig.client, address=output) == [(0, "opening"), *totals]
    assert drain(rig.client.consume(GROUP)) == numbered(left)


def test_group_resumes_after_kills_with_nothing_lost_and_each_key_in_order(start):
    rig, sent = start(), 0
    stored, finished, lives = set(), set(), []

    def work(members):
        """Accepts what has come, and notes the order over all the members."""
        for member in members:
            for received in member.received[member.taken :]:
                lives[-1].append((offset(received), received.message.body))
                settle(received, Delivery.ACCEPTED)
                member.link.flow(1)
            member.taken = len(member.received)
        return len(lives[-1])

    for _ in range(3):
        lives.append([])
        members = [join(rig, 25) for _ in range(3)]
        rig.client.send(STREAM, *spread(range(sent, sent + 400)))
        stored.update(range(sent, sent + 400))
        in_flight = rig.client.post(STREAM, *spread(range(sent + 400, sent + 500)))
        rig.network.wait(lambda them=members: work(them) >= 250, "some work")
        # What a member has settled before a confirmed detach must stay settled.
        members[0].close()
        assert not finished & {body for _, body in lives[-1]}
        finished.update(members[0].bodies[: members[0].taken])
        in_flight += rig.client.post(STREAM, *spread(range(sent + 500, sent + 600)))
        rig.network.step()
        stored.update(sent + 400 + n for n, it in enumerate(in_flight) if it.settled)
        sent += 600
        rig.crash_and_restart()

    log = replay(rig.client)
    assert [number for number, _ in log] == list(range(len(log)))
    assert stored <= {body for _, body in log}
    rest = drain(rig.client.consume(GROUP))
    assert finished and not finished & {body for _, body in rest}

    done = []
    for life in [*lives, rest]:
        bodies = [body for _, body in life]
        assert set(life) <= set(log)
        assert by_key(bodies) == by_key(sorted(set(bodies)))
        done += bodies
    assert by_key(dict.fromkeys(done)) == by_key([body for _, body in log])


def test_keys_of_a_member_that_asks_for_no_more_go_to_the_others(start):
    rig = start()
    busy, sated = join(rig, 100, work=True), join(rig, 1)
    rig.client.send(STREAM, *spread(range(1)))
    rig.client.send(STREAM, *spread(range(1, KEYS)))
    rig.network.wait(lambda: sated.received, "the one message that it asked for")
    accept(sated.received)
    rig.client.send(STREAM, *spread(range(KEYS, 100)))
    rig.network.wait(lambda: total([busy, sated]) == 100, "every message")
    assert len(sated.received) == 1
