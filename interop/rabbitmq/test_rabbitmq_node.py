"""Virtual hosts, restarts, and clients that speak AMQP 0-9-1."""

import json
import socket

import pytest
from proton import ConnectionException
from proton.utils import BlockingConnection
from rabbitmq_amqp_python_client import (
    ExchangeToExchangeBindingSpecification,
    ExchangeType,
    ValidationCodeException,
)

from rabbitmq_support import (
    App,
    Classic,
    Quorum,
    Stream,
    deaths,
    exchange_address,
    text,
)

NODE_FLAGS = ("--identify-as", "rabbitmq")


def test_virtual_hosts_share_nothing(start_node, tmp_path):
    definitions = tmp_path / "definitions.json"
    definitions.write_text(json.dumps({"vhosts": [{"name": "eu/west"}]}))
    node = start_node(*NODE_FLAGS, "--rabbitmq-definitions", definitions)
    default, west = App(node), App(node, "eu%2Fwest")
    name = west.bound_queue("amq.fanout", "")
    assert default.is_missing(name)
    assert not default.routes(exchange_address("amq.fanout"), "astray")
    default.management.declare_queue(Classic(name))
    default.send(name, "default")
    west.publish(exchange_address("amq.fanout"), "west")
    assert (default.remaining(name), west.remaining(name)) == (["default"], ["west"])


def test_an_unknown_virtual_host_is_refused_by_name(start_node):
    with pytest.raises(
        ConnectionException, match='amqp:not-found.*virtual host "typo"'
    ):
        BlockingConnection(start_node().url, virtual_host="vhost:typo").create_sender(
            "orders"
        )


@pytest.mark.parametrize(
    ("flags", "hostname", "product"),
    [
        ((), "localhost", "amqp10"),
        ((), "vhost:/", "RabbitMQ"),
        (NODE_FLAGS, "localhost", "RabbitMQ"),
    ],
)
def test_the_node_says_it_is_rabbitmq_only_when_asked(
    start_node, flags, hostname, product
):
    connection = BlockingConnection(start_node(*flags).url, virtual_host=hostname)
    assert connection.conn.remote_properties["product"] == product
    connection.close()


def test_topology_and_messages_survive_a_kill(start_node):
    node = start_node(*NODE_FLAGS)
    app = App(node)
    dead, settings = app.dead_letters()
    work, stream = app.queue(max_len=2, **settings), app.queue(Stream)
    spare = app.exchange(ExchangeType.fanout)
    strays = app.bound_queue(spare, "")
    front = app.exchange(ExchangeType.topic, arguments={"alternate-exchange": spare})
    back = app.exchange(ExchangeType.direct)
    app.management.bind(ExchangeToExchangeBindingSpecification(front, back, "os.*"))
    app.bind(back, work, "os.new")
    app.management.unbind(app.bind(front, work, "unbound"))
    exclusive, deleted = app.queue(Classic, is_exclusive=True), app.queue()
    app.bind(front, exclusive, "unbound")
    app.management.delete_queue(deleted)
    app.publish(exchange_address(front, "os.new"), "before")

    node.crash_and_restart()
    app = App(node)
    assert app.is_missing(exclusive) and app.is_missing(deleted)
    assert app.management.queue_info(stream).queue_type.value == "stream"
    app.management.declare_queue(Quorum(work, max_len=2, **settings))
    with pytest.raises(ValidationCodeException):
        app.management.declare_queue(Quorum(work))
    for key in ("os.new", "os.new", "unbound"):
        app.publish(exchange_address(front, key), key)
    (message,) = app.consume(dead).expect(1)
    (death,) = deaths(message)
    assert (text(message), death["reason"], death["exchange"]) == (
        "before",
        "maxlen",
        front,
    )
    assert app.remaining(strays) == ["unbound"]


def test_an_amqp_0_9_1_client_gets_the_1_0_header_and_the_log_says_why(start_node):
    node = start_node()
    with socket.create_connection((node.host, node.port), timeout=10) as client:
        client.sendall(b"AMQP\x00\x00\x09\x01")
        assert client.makefile("rb").read() in (
            b"AMQP\x00\x01\x00\x00",
            b"AMQP\x03\x01\x00\x00",
        )
    assert "speaks AMQP 0-9-1, which this node does not" in node.log.read_text()
