"""The clients of the mixed load that transact, fail and vanish. Each checks what it gets."""

import socket
import struct
import uuid
from typing import Any

from bench.scale.clients import Client, expect
from harness import Node
from raw_peer import FAILED, REJECTED, Composite, bodies, message, pattern
from test_transactions import Controller

BATCH = 10
# More than the node keeps in memory of a message that is arriving.
HALF_MESSAGE = message(pattern(4 << 20))[: 2 << 20]


def fresh_bodies() -> list[bytes]:
    return [uuid.uuid4().bytes * 16 for _ in range(BATCH)]


def vanish(connection: Any) -> None:
    """Resets the connection, as a client that is killed with unread input does."""
    connection.socket.setsockopt(
        socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
    )
    connection.drop()


class Resident:
    """Stays connected throughout, so that anything left behind on a connection adds up."""

    def __init__(self, client: Client) -> None:
        self.controller = Controller(client)
        self.sender = self.controller.session.sender("ledger")
        self.receiver = self.controller.session.receiver("ledger")

    def transact(self) -> None:
        """Sends in a transaction that fails and in one that commits, and receives in a third."""
        for fails in (True, False):
            txn, sent = self.controller.declare(), fresh_bodies()
            state = Composite("transactional-state", txn_id=txn)
            for body in sent:
                self.sender.send(message(body), state=state)
            self.controller.discharge(txn, fail=fails)
        self.receiver.flow(BATCH)
        txn, deliveries = self.controller.declare(), self.receiver.take(BATCH)
        expect("committed messages", bodies(deliveries), sent)
        for delivery in deliveries:
            self.controller.retire(txn, delivery)
        self.controller.discharge(txn)


def redeliver(node: Node) -> None:
    """Messages fail, are lost with their consumer, are rejected, and leave as dead letters."""
    sent = fresh_bodies()
    with Client(node) as client:
        client.fill("retries", sent)
        for attempt, outcome in enumerate((FAILED, None, REJECTED)):
            link = client.session().receiver("retries", credit=BATCH)
            deliveries = link.take(BATCH)
            expect("redelivered messages", sorted(bodies(deliveries)), sorted(sent))
            expect(
                "delivery counts",
                {it.header.delivery_count for it in deliveries},
                {attempt},
            )
            if outcome is None:
                vanish(link.connection)
            else:
                link.session.dispose(deliveries[0].id, deliveries[-1].id, outcome)
                link.connection.close()
        dead = client.consume("retries/$DeadLetterQueue", BATCH)
        expect("dead letters", sorted(bodies(dead)), sorted(sent))


def abandon(node: Node) -> None:
    """Vanishes with a subscription, a temporary queue, a transaction and half a message."""
    with Client(node) as client:
        controller = Controller(client)
        session = controller.session
        session.receiver("topic://events", credit=BATCH)
        temporary = session.receiver(None, source=Composite("source", dynamic=True))
        session.sender(temporary.remote.source.address).put(
            *map(message, fresh_bodies())
        )
        controller.post(controller.declare(), "ledger", fresh_bodies())
        sender = session.sender("large")
        sender.start(HALF_MESSAGE[: sender.largest_chunk], more=True)
        for at in range(sender.largest_chunk, len(HALF_MESSAGE), sender.largest_chunk):
            sender.transfer(HALF_MESSAGE[at : at + sender.largest_chunk], more=True)
        sender.echo()
        vanish(session.connection)
