"""Declaring, inspecting and deleting, through RabbitMQ's Python client."""

import pytest
from rabbitmq_amqp_python_client import (
    AmqpMessageRejectedException,
    AMQPMessagingHandler,
    Environment,
    ExchangeSpecification,
    ExchangeToQueueBindingSpecification,
    ExchangeType,
    Message,
    QueueType,
    ValidationCodeException,
)
from rabbitmq_amqp_python_client.qpid.proton.utils import LinkDetached

from harness import unique
from rabbitmq_support import (
    Classic,
    Inbox,
    Quorum,
    Stream,
    exchange_address,
    ms,
    queue_address,
    text,
)

NODE_FLAGS = ("--identify-as", "rabbitmq")


class TestTopology:
    def test_the_readme_flow_works_with_public_calls_alone(self, broker):
        class Finished(Exception):
            pass

        class Handler(AMQPMessagingHandler):
            def on_amqp_message(self, event):
                self.delivery_context.accept(event)
                raise Finished(text(event.message))

        uri = f"amqp://guest:guest@{broker.host}:{broker.port}/"
        with Environment(uri) as environment:
            connection = environment.connection()
            connection.dial()
            management, name = connection.management(), unique("orders")
            management.declare_exchange(ExchangeSpecification(name))
            management.declare_queue(Quorum(name))
            binding = management.bind(
                ExchangeToQueueBindingSpecification(name, name, "created")
            )
            publisher = connection.publisher(exchange_address(name, "created"))
            publisher.publish(Message(body=b"order 981"))
            consumer = connection.consumer(queue_address(name), Handler())
            with pytest.raises(Finished, match="order 981"):
                consumer.run()
            consumer.close()
            publisher.close()
            management.unbind(binding)
            management.delete_queue(name)
            management.delete_exchange(name)
            management.close()

    def test_a_queue_reports_its_type_and_arguments(self, app):
        for kind, expected in [
            (Classic, QueueType.classic),
            (Quorum, QueueType.quorum),
            (Stream, QueueType.stream),
        ]:
            name = app.queue(kind, max_len_bytes=10_000_000)
            info = app.management.queue_info(name)
            assert (info.name, info.queue_type) == (name, expected)
            assert (info.is_durable, info.is_auto_delete) == (True, False)
            assert info.arguments["x-max-length-bytes"] == 10_000_000

    def test_replies_have_the_types_that_the_go_and_dotnet_clients_cast_to(self, app):
        address = queue_address(unique("q"))
        created = app.management.request({}, address, "PUT", [201])
        again = app.management.request({}, address, "PUT", [200])
        for body in (created.body, again.body):
            assert {type(key) for key in body} == {str}
            assert type(body["message_count"]).__name__ == "ulong"
            assert type(body["consumer_count"]).__name__ == "uint"
            assert {type(body[key]) for key in ("name", "type", "leader")} == {str}
            assert type(body["arguments"]) is dict
            assert [type(node) for node in body["replicas"].elements] == [str]
        properties = app.connection._conn.conn.remote_properties
        assert type(properties["node"]) is str, "the Java client requires it"

    def test_redeclaring_is_harmless_but_a_conflict_is_refused(self, app):
        name = app.queue(max_len=10)
        exchange = app.exchange(ExchangeType.topic)
        app.send(name, "kept")
        app.management.declare_queue(Quorum(name, max_len=10))
        with pytest.raises(ValidationCodeException, match="PreconditionFailed"):
            app.management.declare_queue(Quorum(name, max_len=11))
        with pytest.raises(ValidationCodeException, match="PreconditionFailed"):
            app.management.declare_exchange(ExchangeSpecification(exchange))
        assert app.remaining(name) == ["kept"]

    def test_depth_is_reported_and_a_purge_spares_work_in_progress(self, app):
        name = app.queue()
        app.send(name, "held")
        inbox = app.consume(name, action=None)
        inbox.expect(1)
        app.wait_for_counts(name, messages=0, consumers=1)
        assert app.management.purge_queue(name) == 0
        inbox.close()
        app.send(name, "a", "b")
        app.wait_for_counts(name, messages=3, consumers=0)
        assert app.management.purge_queue(name) == 3
        assert app.remaining(name) == []

    def test_deleting_a_queue_tells_its_consumer_and_drops_its_bindings(self, app):
        exchange = app.exchange(ExchangeType.fanout)
        name = app.bound_queue(exchange, "")
        app.send(name, "old")
        inbox = app.consume(name, action=None)
        inbox.expect(1)
        app.management.delete_queue(name)
        app.wait(lambda: inbox.error, "the detach")
        assert inbox.error == "amqp:resource-deleted"
        assert app.is_missing(name)
        app.management.declare_queue(Classic(name))
        assert not app.routes(exchange_address(exchange), "unbound")
        assert app.remaining(name) == []

    def test_a_mistyped_address_is_refused_and_the_connection_lives_on(self, app):
        typo = unique("typo")
        with pytest.raises(LinkDetached, match="amqp:not-found"):
            app.connection.publisher(queue_address(typo))
        with pytest.raises(LinkDetached, match="amqp:not-found"):
            app.connection.publisher(exchange_address(typo, "key"))
        with pytest.raises(LinkDetached, match="amqp:not-found"):
            app.connection.consumer(queue_address(typo), Inbox(app, None))
        with pytest.raises(AmqpMessageRejectedException):
            app.publish(exchange_address(typo, "key"), "lost")
        assert not app.routes(queue_address(typo), "lost")
        assert app.is_missing(typo)

    @pytest.mark.parametrize(
        "name",
        [
            pytest.param("orders/eu west;50%+", id="reserved"),
            pytest.param(
                "fila.manutenção",
                id="accented",
                marks=pytest.mark.node_only(
                    "the client leaves accented letters unescaped; RabbitMQ says 400"
                ),
            ),
        ],
    )
    def test_names_are_not_limited_to_url_characters(self, app, name):
        name = unique(name)
        app.management.declare_queue(Classic(name))
        binding = app.bind("amq.direct", name, name)
        app.publish(exchange_address("amq.direct", name), "routed")
        app.management.unbind(binding)
        assert not app.routes(exchange_address("amq.direct", name), "unbound")
        assert app.management.queue_info(name).name == name
        assert app.remaining(name) == ["routed"]

    def test_temporary_queues_clean_up_after_themselves(self, app):
        owner, exclusive = app.connect(), unique("q")
        owner.management().declare_queue(Classic(exclusive, is_exclusive=True))
        with pytest.raises(LinkDetached, match="amqp:resource-locked"):
            app.connection.consumer(queue_address(exclusive), Inbox(app, None))
        app.disconnect(owner)
        auto_delete = app.queue(Classic, is_auto_delete=True)
        app.consume(auto_delete).close()
        unused = app.queue(Classic, auto_expires=ms(300))
        app.idle(1.5)  # Asking after a queue counts as using it.
        assert app.is_missing(unused)
        for name in (exclusive, auto_delete):
            app.wait(lambda name=name: app.is_missing(name), f"{name} to go")
