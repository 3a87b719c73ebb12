"""Dead-letter exchanges, through RabbitMQ's Python client."""

import time

import pytest
from rabbitmq_amqp_python_client import (
    AmqpMessageRejectedException,
    ExchangeType,
    OffsetSpecification,
    OutcomeState,
    StreamConsumerOptions,
    symbol,
)

from harness import unique
from rabbitmq_support import (
    Classic,
    Quorum,
    Stream,
    both_kinds,
    deaths,
    exchange_address,
    ms,
    queue_address,
    text,
)

NODE_FLAGS = ("--identify-as", "rabbitmq")


class TestDeadLetters:
    @both_kinds
    def test_a_discarded_message_arrives_whole_with_its_history(self, app, kind):
        dead, settings = app.dead_letters()
        exchange, work = app.exchange(ExchangeType.topic), app.queue(kind, **settings)
        app.bind(exchange, work, "os.*")
        app.publish(
            exchange_address(exchange, "os.created"),
            "malformed",
            id="os-7",
            application_properties={"asset": "pump-3"},
        )
        app.consume(work, action="discard")
        message = app.consume(dead).expect(1)[0]
        assert (text(message), message.id) == ("malformed", "os-7")
        assert message.application_properties == {"asset": "pump-3"}
        (death,) = deaths(message)
        assert (death["queue"], death["exchange"]) == (work, exchange)
        assert (death["reason"], death["count"]) == ("rejected", 1)
        assert list(death["routing-keys"].elements) == ["os.created"]
        assert abs(death["last-time"] / 1000 - time.time()) < 60
        for which in ("first", "last"):
            assert message.annotations[f"x-{which}-death-queue"] == work
            assert message.annotations[f"x-{which}-death-reason"] == "rejected"
            assert message.annotations[f"x-{which}-death-exchange"] == exchange

    def test_the_consumers_own_reason_reaches_the_dead_letter_queue(self, app):
        dead, settings = app.dead_letters()
        work = app.queue(**settings)
        app.send(work, "charge")
        inbox = app.consume(work, action=None)
        inbox.expect(1)
        inbox.delivery_context.discard_with_annotations(
            inbox.received[0], {symbol("x-opt-reason"): "card expired"}
        )
        message = app.consume(dead).expect(1)[0]
        assert message.annotations["x-opt-reason"] == "card expired"

    @both_kinds
    def test_queue_and_message_ttl_dead_letter_with_no_consumer(self, app, kind):
        dead, settings = app.dead_letters()
        by_queue = app.queue(kind, message_ttl=ms(200), **settings)
        by_message = app.queue(kind, message_ttl=ms(60_000), **settings)
        app.send(by_queue, by_queue, ttl=60)
        app.send(by_message, by_message, ttl=0.2)
        app.wait_for_counts(dead, messages=2, consumers=0)
        app.idle(0.4)  # The old TTL must not expire it a second time.
        for message in app.consume(dead).expect(2):
            (death,) = deaths(message)
            assert (death["queue"], death["reason"]) == (text(message), "expired")

    @pytest.mark.node_only("RabbitMQ expires only the message at the head of a queue")
    def test_a_short_delay_does_not_wait_behind_a_long_one(self, app):
        due, settings = app.dead_letters()
        waiting = app.queue(**settings)
        app.send(waiting, "in an hour", ttl=3600)
        app.send(waiting, "now", ttl=0.2)
        assert text(app.consume(due).expect(1)[0]) == "now"

    def test_retry_with_delay_counts_attempts_and_ends_in_a_parking_queue(self, app):
        work, delay, parked = unique("work"), unique("delay"), app.queue()
        for name, following, ttl in [(work, delay, None), (delay, work, ms(300))]:
            app.management.declare_queue(
                Quorum(
                    name,
                    message_ttl=ttl,
                    dead_letter_exchange="",
                    dead_letter_routing_key=following,
                )
            )
        inbox = app.consume(work, action=None)
        app.send(work, "charge 981")
        message = inbox.expect(1)[0]
        for failures in (1, 2, 3):
            failed_at = time.monotonic()
            inbox.delivery_context.discard(inbox.received[-1])
            message = inbox.expect(failures + 1)[-1]
            assert time.monotonic() - failed_at >= 0.29
            assert [(d["queue"], d["reason"], d["count"]) for d in deaths(message)] == [
                (delay, "expired", failures),
                (work, "rejected", failures),
            ]
        app.send(parked, text(message))
        inbox.delivery_context.accept(inbox.received[-1])
        app.idle(0.5)
        assert len(inbox.received) == 4
        assert app.remaining(parked) == ["charge 981"]

    @pytest.mark.parametrize(
        "argument",
        [
            "x-delivery-limit",
            pytest.param(
                "x-deliver-limit",
                marks=pytest.mark.node_only(
                    "RabbitMQ ignores the name that the client's deliver_limit sends"
                ),
            ),
        ],
    )
    def test_a_message_that_keeps_failing_is_dead_lettered(self, app, argument):
        (dead, settings), work = app.dead_letters(), unique("q")
        arguments = {
            "x-queue-type": "quorum",
            "x-dead-letter-exchange": settings["dead_letter_exchange"],
            "x-dead-letter-routing-key": settings["dead_letter_routing_key"],
            argument: 2,
        }
        app.management.request(
            {"arguments": arguments}, queue_address(work), "PUT", [201]
        )
        app.send(work, "poison")
        inbox = app.consume(work, action=None)
        for attempt in range(3):
            assert inbox.expect(attempt + 1)[-1].delivery_count == attempt
            delivery = inbox.received[-1].delivery
            delivery.local.failed = True
            delivery.update(OutcomeState.MODIFIED)
            delivery.settle()
        message = app.consume(dead).expect(1)[0]
        assert deaths(message)[0]["reason"] == "delivery_limit"
        assert len(inbox.received) == 3

    def test_reject_publish_dlx_refuses_the_newest_and_dead_letters_it(self, app):
        dead, settings = app.dead_letters()
        queue = app.queue(
            Classic, max_len=1, overflow_behaviour="reject-publish-dlx", **settings
        )
        app.send(queue, "kept")
        with pytest.raises(AmqpMessageRejectedException):
            app.send(queue, "refused")
        (message,) = app.consume(dead).expect(1)
        assert (text(message), deaths(message)[0]["reason"]) == ("refused", "maxlen")
        assert text(app.consume(queue).expect(1)[0]) == "kept"

    def test_a_dead_letter_keeps_all_its_keys_unless_the_queue_gives_one(self, app):
        entry, exchange = (
            app.exchange(ExchangeType.fanout),
            app.exchange(ExchangeType.direct),
        )
        queues = {key: app.bound_queue(exchange, key) for key in ("own", "cc", "given")}
        for key in (None, "given"):
            settings = {
                "dead_letter_exchange": exchange,
                "dead_letter_routing_key": key,
            }
            app.bind(entry, app.queue(Classic, message_ttl=ms(1), **settings), "")
        app.publish(
            exchange_address(entry, "own"), "late", annotations={symbol("x-cc"): ["cc"]}
        )
        for queue in queues.values():
            app.wait_for_counts(queue, messages=1, consumers=0)
        assert [app.remaining(queue) for queue in queues.values()] == [["late"]] * 3

    def test_a_circle_with_no_rejection_ends_after_one_round(self, app):
        exchanges = [app.exchange(ExchangeType.fanout) for _ in range(2)]
        audit = app.bound_queue(exchanges[0], "")
        app.bind(exchanges[1], audit, "")
        circle = [
            app.queue(Classic, message_ttl=ms(1), dead_letter_exchange=x)
            for x in exchanges
        ]
        for exchange, queue in zip(exchanges, reversed(circle), strict=True):
            app.bind(exchange, queue, "")
        app.send(circle[0], "round")
        inbox = app.consume(audit)
        inbox.expect(2)
        app.idle()
        histories = [[death["queue"] for death in deaths(m)] for m in inbox.expect(2)]
        assert histories == [circle[:1], circle[::-1]]

    def test_a_circle_that_a_consumer_drives_never_ends(self, app):
        work = unique("work")
        app.declare(
            {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": work}, work
        )
        app.send(work, "again")
        inbox = app.consume(work, action="discard")
        for rounds in range(270):  # A message's hops are counted in one byte.
            message = inbox.expect(rounds + 1)[rounds]
        assert [(d["queue"], d["count"]) for d in deaths(message)] == [(work, 269)]

    def test_a_dead_letter_that_is_sent_again_starts_a_new_history(self, app):
        parked, settings = app.dead_letters()
        work = app.queue(Classic, **settings)
        delay = app.queue(
            Classic,
            message_ttl=ms(1),
            dead_letter_exchange="",
            dead_letter_routing_key=work,
        )
        app.send(work, "charge", ttl=0.01)
        (dead,) = app.consume(parked).expect(1)
        app.send(delay, text(dead), annotations=dead.annotations)
        (message,) = app.consume(work).expect(1)
        assert [death["queue"] for death in deaths(message)] == [delay]
        assert message.annotations["x-first-death-queue"] == delay

    def test_dead_letters_can_be_kept_in_a_stream(self, app):
        stream = app.queue(Stream)
        work = app.queue(dead_letter_exchange="", dead_letter_routing_key=stream)
        app.send(work, "malformed")
        app.consume(work, action="discard")
        reader = app.consume(
            stream, options=StreamConsumerOptions(OffsetSpecification.first)
        )
        assert deaths(reader.expect(1)[0])[0]["queue"] == work
