"""The node is killed among commits, and each transaction is found whole or absent.

SIGKILL leaves the page cache alone; tests/cases/sync_topics.rs covers the sync.
CRASH_SEED chooses other transactions and other moments.
"""

import os
import random
import time
from collections import Counter
from dataclasses import dataclass

import pytest

from features import reader, tagged, take_all
from raw_peer import Client, Composite, message
from test_transactions import Controller

SEED = int(os.environ.get("CRASH_SEED", "1"))
KILLS = 15
CONNECTIONS = 3
TRANSACTIONS = 12
# Copied for each subscription, shared by them, a chunk of its own, and stored in pieces.
SIZES = [0, 0, 200, 200, 3_000, 3_000, 70_000, 300_000]
INBOX = "inbox"
QUEUES = ["orders", "invoices"]
EVERY, ODD = "events/Subscriptions/every", "events/Subscriptions/odd"
CONFIG = """
[[queue]]
name = "inbox"

[[topic]]
name = "events"
subscription = [{ name = "every" }, { name = "odd", selector = "odd" }]
"""


@dataclass
class Work:
    """One transaction. Each of its two sets holds (address, body)."""

    controller: Controller
    txn: bytes
    posted: set
    retired: set
    discharge: object = None

    def commit(self):
        self.discharge = self.controller.request("discharge", txn_id=self.txn)


def prepare(client, chance, name):
    """Leaves TRANSACTIONS open, each with work in every queue and subscription."""
    client.session().sender(INBOX).put(
        *(message(f"{name} in {n}".encode()) for n in range(2 * TRANSACTIONS))
    )
    desks = []
    for _ in range(CONNECTIONS):
        controller = Controller(client)
        senders = {it: controller.session.sender(it) for it in [*QUEUES, "events"]}
        desks.append((controller, senders, reader(controller.session, INBOX)))
    for number in range(TRANSACTIONS):
        controller, senders, inbox = chance.choice(desks)
        work = Work(controller, controller.declare(), set(), set())
        for delivery in inbox.drain(2):
            controller.retire(work.txn, delivery)
            work.retired.add((INBOX, delivery.body))
        assert len(work.retired) == 2
        state = Composite("transactional-state", txn_id=work.txn)
        for address, sender in senders.items():
            for part in range(chance.randint(2, 3)):
                label = f"{name}.{number} {address} {part} ".encode()
                body, odd = (
                    label + chance.randbytes(chance.choice(SIZES)),
                    part % 2 == 1,
                )
                sent = sender.send(tagged(body, odd=odd), state=state)
                places = [address] if address in QUEUES else [EVERY, ODD][: 1 + odd]
                work.posted |= {(place, body) for place in places}
        sender.outcome(sent)
        yield work


def kill_among_commits(node, works, chance):
    """At least one commit is confirmed, and one is never asked for."""
    chance.shuffle(works)
    confirmed = chance.randint(1, 3)
    for work in works[:confirmed]:
        work.controller.discharge(work.txn)
    for work in works[confirmed:-1]:
        time.sleep(chance.choice([0, 0, 0.0005]))
        work.commit()
    time.sleep(chance.random() ** 3 * 0.01)
    node.kill()
    for work in works[confirmed:-1]:
        work.controller.session.connection.wait_eof()
        assert work.discharge.outcome in (None, "accepted"), work.discharge.state
    return works[:confirmed] + [w for w in works if w.discharge and w.discharge.outcome]


def empty_everything(node):
    with Client(node) as client:
        session = client.session()
        found = Counter(
            (address, body)
            for address in [INBOX, *QUEUES, EVERY, ODD]
            for body in take_all(reader(session, address))
        )
        session.connection.close()
    assert set(found.values()) == {1}, "a message is there twice"
    return set(found)


def labels(messages):
    return sorted((address, body[:24]) for address, body in messages)


@pytest.mark.parametrize("seed", [SEED, SEED + 1])
def test_each_transaction_is_whole_or_absent_after_a_kill(start_node, tmp_path, seed):
    config = tmp_path / "amqp10.toml"
    config.write_text(CONFIG)
    node, chance = start_node("--config", config), random.Random(seed)
    fates = Counter()
    for kill in range(KILLS):
        with Client(node) as client:
            works = list(prepare(client, chance, kill))
            confirmed = kill_among_commits(node, works, chance)
        found = empty_everything(node.start())
        for work in works:
            left = found & (work.posted | work.retired)
            found -= left
            is_whole, is_absent = left == work.posted, left == work.retired
            assert is_whole or is_absent, f"kill {kill} tore one: {labels(left)}"
            if work in confirmed:
                assert is_whole, f"kill {kill} lost {labels(work.posted)}"
            elif work.discharge:
                fates["whole" if is_whole else "absent"] += 1
            else:
                assert is_absent, f"kill {kill} committed {labels(work.posted)}"
        assert not labels(found), "these are damaged, or were consumed before"
    print(f"commits that had no answer: {dict(fates)}")
