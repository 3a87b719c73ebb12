"""A queue grows at night, and the person on call sets it right with the commands alone."""

import json

from proton import Condition, Delivery, Message

from clients import settle
from commands_support import Commands, fields, table
from operations_support import eventually

ORDERS = 40
PREFETCH = 3
# The worker hangs on this one, and rejects those in a currency that it does not know.
POISON = 17
FOREIGN = [4, 9, 12]


def order(number):
    currency = "CHF" if number in FOREIGN else "EUR"
    body = {
        "order": number,
        "total": None if number == POISON else 25,
        "currency": currency,
    }
    return Message(body=json.dumps(body), id=f"order-{number}", durable=True)


def work_until_stuck(consumer):
    """Gives the numbers of the orders that it has billed."""
    billed = []
    for index in range(ORDERS):
        received = consumer.expect(index + 1)[index]
        body = json.loads(received.message.body)
        if body["total"] is None:
            consumer.expect(index + PREFETCH)
            return billed
        if body["currency"] == "EUR":
            settle(received, Delivery.ACCEPTED)
            billed.append(body["order"])
        else:
            cause = Condition("billing:currency", f"no rate for {body['currency']}")
            settle(received, Delivery.REJECTED, condition=cause)
        consumer.link.flow(1)


def test_the_stuck_consumer_is_found_and_every_order_is_billed_once(broker, network):
    amqp10 = Commands(broker)
    shop = network.connect()
    mailer = network.connect().consume("emails", credit=10, work=True)
    shop.send("emails", "welcome")
    mailer.expect(1)
    worker = network.connect()
    shop.send("orders", *map(order, range(1, 21)))
    billed = work_until_stuck(worker.consume("orders", credit=PREFETCH))
    shop.send("orders", *map(order, range(21, ORDERS + 1)))

    # What is wrong, and who is to blame?
    def alarming_status():
        network.step()
        text = amqp10("status", "--stalled", "200ms")
        return "Stalled consumers" in text and text

    _, entities, stalled = eventually(alarming_status, "a stalled consumer").split(
        "\n\n"
    )
    [queue] = table(entities.split("\n", 1)[1])
    assert [queue[it] for it in ("NAME", "READY", "LOCKED", "DEAD")] == [
        "orders",
        "21",
        "3",
        "3",
    ]
    [blamed] = table(stalled.split("\n", 1)[1])
    assert (blamed["ADDRESS"], blamed["CONTAINER"]) == (
        "orders",
        worker.container.container_id,
    )
    stuck, producer = amqp10.table("queue", "consumers", queue["NAME"])
    assert (stuck["CONNECTION"], stuck["CREDIT"]) == (blamed["CONNECTION"], "0")
    assert (stuck["SEQUENCES"], producer["ROLE"]) == ("17,18,19", "producer")

    # What is it stuck on, and why did the others die?
    first_held = stuck["SEQUENCES"].split(",")[0]
    failing = amqp10("queue", "get", "orders", first_held)
    assert (
        fields(failing)["message_id"] == f"order-{POISON}"
        and '"total": null' in failing
    )
    dead = amqp10.table("queue", "peek", "orders", "--dead")
    assert [row["ID"] for row in dead] == [f"order-{number}" for number in FOREIGN]
    assert all("no rate for CHF" in row["DESCRIPTION"] for row in dead)

    # The repair.
    amqp10("connection", "close", stuck["CONNECTION"], "--reason", "stuck on order-17")
    eventually(lambda: network.step() or worker.failure, "the worker to be told")
    assert "stuck on order-17" in worker.failure.description
    worker.die()
    fixed = network.connect().consume("orders", credit=PREFETCH, work=True)
    assert (
        amqp10("queue", "redrive", "orders")
        == "sent 3 dead letters back to the queue orders\n"
    )
    fixed.expect(ORDERS - len(billed))
    billed += [json.loads(body)["order"] for body in fixed.bodies]
    assert sorted(billed) == list(range(1, ORDERS + 1))

    def is_calm():
        network.step()
        return amqp10("status").endswith(
            "No message is waiting\n\nNo consumer is stalled\n"
        )

    eventually(is_calm, "the queue to be empty")
