"""Queue arguments and direct replies, through RabbitMQ's Python client."""

from urllib.parse import unquote

import pytest
from rabbitmq_amqp_python_client import (
    AmqpMessageRejectedException,
    ConsumerOptions,
    ConsumerSettleStrategy,
    symbol,
)

from rabbitmq_support import Classic, both_kinds, deaths

NODE_FLAGS = ("--identify-as", "rabbitmq")


class TestQueueBehaviour:
    def test_requeued_work_comes_back_with_its_annotations(self, app):
        queue = app.queue()
        app.send(queue, "ticket")
        inbox = app.consume(queue, action=None)
        inbox.expect(1)
        inbox.delivery_context.requeue_with_annotations(
            inbox.received[0], {symbol("x-opt-waiting-for"): "spare part"}
        )
        inbox.expect(2)
        inbox.delivery_context.requeue(inbox.received[1])
        message = inbox.expect(3)[2]
        assert message.annotations["x-opt-waiting-for"] == "spare part"
        assert message.delivery_count == 0

    @both_kinds
    def test_a_full_queue_dead_letters_its_oldest_by_default(self, app, kind):
        dead, settings = app.dead_letters()
        queue = app.queue(kind, max_len=3, **settings)
        app.send(queue, *"12345")
        dropped, kept = app.consume(dead), app.consume(queue)
        assert [deaths(m)[0]["reason"] for m in dropped.expect(2)] == ["maxlen"] * 2
        kept.expect(3)
        assert (dropped.bodies, kept.bodies) == (list("12"), list("345"))

    @pytest.mark.parametrize(
        "limit", [{"max_len": 3}, {"max_len_bytes": 3500}], ids=str
    )
    def test_reject_publish_pushes_back_until_there_is_room(self, app, limit):
        queue = app.queue(Classic, overflow_behaviour="reject-publish", **limit)
        bodies = [digit * 1000 for digit in "12345"]
        app.send(queue, *bodies[:3])
        with pytest.raises(AmqpMessageRejectedException):
            app.send(queue, bodies[3])
        inbox = app.consume(queue)
        inbox.expect(3)
        app.idle()
        app.send(queue, bodies[4])
        inbox.expect(4)
        assert inbox.bodies == bodies[:3] + bodies[4:]

    def test_a_priority_queue_serves_the_highest_first(self, app):
        queue = app.queue(Classic, max_priority=5)
        for body, priority in [("1a", 1), ("3", 3), ("5", 5), ("1b", 1), ("9", 9)]:
            app.send(queue, body, priority=priority)
        inbox = app.consume(queue)
        inbox.expect(5)
        assert inbox.bodies == ["5", "9", "3", "1a", "1b"], "9 counts as the maximum"

    @both_kinds
    def test_a_standby_takes_over_from_the_single_active_consumer(self, app, kind):
        queue = app.queue(kind, single_active_consumer=True)
        active = app.consume(queue, action=None)
        app.idle(0.1)
        standby = app.consume(queue)
        app.send(queue, *"1234")
        active.expect(4)
        active.delivery_context.accept(active.received[0])
        app.idle()
        assert standby.bodies == []
        active.close()
        standby.expect(3)
        app.send(queue, "5")
        standby.expect(4)
        assert standby.bodies == list("2345")

    def test_direct_reply_to_reaches_only_the_caller(self, app):
        requests = app.queue()
        options = ConsumerOptions(ConsumerSettleStrategy.DirectReplyTo)
        callers = {name: app.consume(None, None, options) for name in ("ana", "rui")}
        app.idle(0.1)  # A reply that finds no credit is dropped.
        for name, caller in callers.items():
            app.send(requests, name, id=name, reply_to=caller.consumer.address)
        for request in app.consume(requests).expect(2):
            app.publish(request.reply_to, "paid", correlation_id=request.id)
        for name, caller in callers.items():
            assert [reply.correlation_id for reply in caller.expect(1)] == [name]
        name = unquote(callers["ana"].consumer.address.removeprefix("/queues/"))
        assert not app.is_missing(name)
        callers["ana"].close()
        app.wait(lambda: app.is_missing(name), "the reply queue to go")
