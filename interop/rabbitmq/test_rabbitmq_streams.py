"""Streams and their filters, through RabbitMQ's Python client."""

from datetime import UTC, datetime

import pytest
from rabbitmq_amqp_python_client import (
    MessageProperties,
    OffsetSpecification,
    StreamConsumerOptions,
    StreamFilterOptions,
    symbol,
)
from rabbitmq_amqp_python_client.qpid.proton.utils import LinkDetached

from rabbitmq_support import Stream, text

NODE_FLAGS = ("--identify-as", "rabbitmq")


class TestStreams:
    @pytest.fixture
    def stream(self, app):
        return app.queue(Stream)

    @staticmethod
    def read(app, stream, offset=OffsetSpecification.first, **filters):
        options = StreamConsumerOptions(
            offset, StreamFilterOptions(**filters) if filters else None
        )
        return app.consume(stream, options=options)

    @pytest.fixture
    def payments(self, app, stream):
        """Gives the numbers of the stored payments that pass a filter."""
        for number, (subject, region, amount) in enumerate(
            [
                ("payment.authorized", "eu", 50),
                ("payment.refused", "eu", 900),
                ("payment.authorized", "br", 700),
                ("order.created", "br", 20),
                ("payment.authorized", None, 300),
                ("payment.authorized", "eu", 150),
            ]
        ):
            properties = {"amount": amount} | ({"region": region} if region else {})
            annotations = {symbol("x-stream-filter-value"): region} if region else None
            app.send(
                stream,
                str(number),
                subject=subject,
                application_properties=properties,
                annotations=annotations,
            )

        def passing(**filters):
            """Every filter below lets the last payment through."""
            inbox = self.read(app, stream, **filters)
            app.wait(lambda: "5" in inbox.bodies, "the last payment")
            return [int(body) for body in inbox.bodies]

        return passing

    def test_each_reader_gets_the_whole_history_with_offsets(self, app, stream):
        bodies = [str(number) for number in range(40)]
        app.send(stream, *bodies)
        for _ in range(2):
            inbox = self.read(app, stream)
            offsets = [m.annotations["x-stream-offset"] for m in inbox.expect(40)]
            assert (inbox.bodies, offsets) == (bodies, list(range(40)))
            inbox.close()

    def test_a_reader_starts_at_an_offset_the_last_or_the_next(self, app, stream):
        app.send(stream, *"01234")
        resumed = self.read(app, stream, 3)
        last = self.read(app, stream, OffsetSpecification.last)
        fresh = [self.read(app, stream, OffsetSpecification.next), app.consume(stream)]
        app.send(stream, "5")
        readers = [resumed, last, *fresh]
        app.wait(lambda: all("5" in r.bodies for r in readers), "the new message")
        assert resumed.bodies == list("345")
        assert last.bodies[-2:] == list("45")
        assert [reader.bodies for reader in fresh] == [["5"], ["5"]]

    def test_replay_from_a_point_in_time(self, app, stream):
        app.send(stream, "yesterday")
        app.idle(1.2)  # RabbitMQ rounds the requested time down to a second.
        since = datetime.now(UTC)
        app.idle(0.05)
        app.send(stream, "today")
        assert text(self.read(app, stream, since).expect(1)[0]) == "today"

    def test_filter_values_select_what_the_publisher_tagged(self, payments):
        assert payments(values=["eu", "us"]) == [0, 1, 5]
        assert payments(values=["eu"], match_unfiltered=True) == [0, 1, 4, 5]

    def test_property_filters_are_exact_and_combine(self, payments):
        authorized = MessageProperties(subject="payment.authorized")
        eu = {"region": "eu"}
        assert payments(application_properties=eu) == [0, 1, 5]
        assert payments(message_properties=authorized) == [0, 2, 4, 5]
        both = payments(message_properties=authorized, application_properties=eu)
        assert both == [0, 5]
        prefix = MessageProperties(subject="&p:payment.")
        assert payments(message_properties=prefix) == [0, 1, 2, 4, 5]

    def test_sql_filters(self, payments):
        for sql, expected in {
            "amount > 100 AND properties.subject LIKE '%.authorized'": [2, 4, 5],
            "region IN ('eu', 'us') AND amount * 2 <= 300": [0, 5],
            "region <> 'br'": [0, 1, 5],
            "region IS NULL OR amount = 150": [4, 5],
        }.items():
            assert payments(sql=sql) == expected, sql

    @pytest.mark.node_only("RabbitMQ drops a filter it cannot parse and sends it all")
    def test_a_mistyped_sql_filter_is_refused(self, app, stream):
        with pytest.raises(LinkDetached, match="amqp:invalid-field"):
            self.read(app, stream, sql="region = 'eu' AND")
