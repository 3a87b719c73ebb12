"""Each limit refuses what is over it, names itself, and leaves the rest working."""

import time

import pytest

from features import reader, refusal, take_all
from raw_peer import (
    TIMEOUT_S,
    Client,
    Composite,
    Symbol,
    assert_works,
    message,
    pattern,
)
from test_transactions import Controller

OVER_LIMIT = "amqp:resource-limit-exceeded"
USERS = """
[[user]]
name = "ann"
password = "secret"
send = ["*"]
receive = ["*"]

[[user]]
name = "bob"
password = "secret"
max_connections = 2
"""


@pytest.fixture
def limited(start_node, tmp_path):
    """`limited(text)` gives a client of a node whose config is `[limits]` and that text."""
    clients = []

    def start(text):
        config = tmp_path / "amqp10.toml"
        config.write_text(f"[limits]\n{text}")
        clients.append(Client(start_node("--config", config)))
        return clients[-1]

    yield start
    for client in clients:
        client.__exit__()


def log_in(client, name):
    return client.socket().login("PLAIN", f"\0{name}\0secret".encode())


def assert_names(error, limit, condition=OVER_LIMIT):
    assert error.condition == condition
    assert limit in error.description


def assert_closed(connection, limit, condition=OVER_LIMIT):
    close = connection.wait(lambda: connection.ended, "close")
    assert_names(close.error, limit, condition)


def assert_logged(node, words):
    deadline = time.monotonic() + TIMEOUT_S
    while words not in node.log.read_text():
        assert time.monotonic() < deadline, node.log.read_text()
        time.sleep(0.02)


def rejection(link, payload):
    delivery = link.send(payload)
    assert link.outcome(delivery) == "rejected"
    return delivery.state.error


def test_a_connection_too_many_is_refused_until_another_closes(limited):
    client = limited("connections = 2")
    first, second = client.connect(), client.connect()
    assert_closed(client.connect(), "limits.connections = 2")
    assert_works(second.begin(), "orders")
    first.close()
    assert_works(client.session(), "orders")


def test_each_user_has_a_limit_of_their_own(limited):
    client = limited("connections_per_user = 1" + USERS)
    first = log_in(client, "ann").open()
    assert_closed(log_in(client, "ann").open(), "limits.connections_per_user = 1")
    for _ in range(2):
        log_in(client, "bob").open().begin()
    assert_closed(log_in(client, "bob").open(), "max_connections = 2")
    first.close()
    assert_works(log_in(client, "ann").open().begin(), "orders")


def test_idle_strangers_make_way_for_users(limited):
    client = limited("connections = 2\nconnections_before_login = 2" + USERS)
    pooled = log_in(client, "ann")
    oldest, silent, newest = client.connect(), client.socket(), client.connect()
    assert_closed(oldest, "limits.connections_before_login = 2")
    assert_works(log_in(client, "ann").open().begin(), "orders")
    silent.wait_eof()
    newest.begin()
    assert_works(pooled.open().begin(), "orders")
    assert_logged(client.broker, "limits.connections_before_login = 2")


def test_only_those_who_have_not_logged_in_run_out_of_time(limited):
    client = limited('login_timeout = "2s"' + USERS)
    pooled = log_in(client, "ann")
    silent, without_token = client.socket(), client.connect()
    assert_closed(without_token, "limits.login_timeout = 2s")
    silent.wait_eof()
    assert_works(pooled.open().begin(), "orders")


def test_an_open_node_times_out_the_handshake_alone(limited):
    client = limited('login_timeout = "1s"')
    pooled, silent = client.socket().login(), client.socket()
    silent.wait_eof()
    assert_logged(client.broker, "limits.login_timeout = 1s")
    assert_works(pooled.open().begin(), "orders")


def test_sessions(limited):
    connection = limited("sessions = 2").connect()
    assert connection.remote.channel_max == 1
    connection.begin()
    assert_works(connection.begin(), "orders")
    connection.begin(wait=False)
    assert_closed(connection, "limits.sessions = 2", "amqp:connection:framing-error")


def test_links_count_over_all_sessions(limited):
    connection = limited("links = 2").connect()
    one, other = connection.begin(), connection.begin()
    first, second = one.sender("orders"), other.sender("orders")
    refused = other.sender("orders")
    assert_names(refusal(refused), "limits.links = 2")
    second.put(message(b"still works"))
    other.send(Composite("detach", handle=refused.local.handle, closed=True))
    first.detach()
    one.sender("orders").put(message(b"has room again"))


def test_frame_size(limited):
    client = limited('frame_size = "4KiB"')
    assert client.round_trip("orders", message(pattern(50_000))).body == pattern(50_000)
    connection = client.connect()
    assert connection.remote.max_frame_size == 4096
    connection.begin().sender("orders").start(message(pattern(5000)))
    assert_closed(
        connection, "limits.frame_size = 4096", "amqp:connection:framing-error"
    )


def test_no_way_of_creating_an_entity_passes_the_limit(limited):
    client = limited('entities = 3\n[[stream]]\nname = "clicks"\n[[topic]]\nname = "t"')
    session, dynamic = client.session(), Composite("source", dynamic=True)
    # With its binding, a subscription needs two places.
    assert_names(refusal(reader(session, "t/Subscriptions/s")), "limits.entities = 3")
    temporary = session.receiver(None, source=dynamic)
    for link in (
        session.sender("orders"),
        session.sender("topic://prices"),
        session.receiver(None, source=dynamic),
        reader(session, "t", capabilities=[Symbol("topic")]),
        reader(session, "clicks/groups/billing"),
    ):
        assert_names(refusal(link), "limits.entities = 3")
    temporary.detach()
    assert_works(session, "orders")
    assert take_all(reader(session, "orders/$DeadLetterQueue")) == []
    client.broker.crash_and_restart()
    assert_names(refusal(client.session().sender("more")), "limits.entities = 3")


def test_a_subscription_gives_its_places_back(limited):
    session = limited('entities = 3\n[[topic]]\nname = "t"').session()
    for _ in range(3):
        subscriber = reader(session, "t")
        assert_names(refusal(session.sender("orders")), "limits.entities = 3")
        session.sender("t").put(message(b"news"))
        assert take_all(subscriber) == [b"news"]
        subscriber.detach()


def test_a_full_host_refuses_new_messages_until_some_are_consumed(limited):
    client, limit = limited('disk_per_virtual_host = "8KiB"'), "virtual_host = 8192"
    client.fill("orders", [pattern(5000)])
    client.fill("invoices", [pattern(5000)])
    assert_names(rejection(client.session().sender("other"), message(b"no")), limit)
    client.broker.crash_and_restart()
    controller = Controller(client)
    session, txn = controller.session, controller.declare()
    controller.post(txn, "other", [b"no"])
    discharge = controller.request("discharge", txn_id=txn)
    assert controller.refusal(discharge) == "amqp:transaction:rollback"
    assert limit in discharge.state.error.description

    orders = session.receiver("orders", credit=1)
    orders.settle(orders.take_one(), Composite("rejected"))
    dead = session.receiver("orders/$DeadLetterQueue", credit=1)
    letter, sender = dead.take_one(), session.sender("other")
    assert_names(rejection(sender, message(b"no")), limit)
    dead.settle(letter)
    dead.detach()
    sender.put(message(b"yes"))
    assert take_all(reader(session, "other")) == [b"yes"]


def test_a_deleted_queue_gives_its_bytes_back(limited):
    session = limited('disk_per_virtual_host = "8KiB"').session()
    temporary = session.receiver(None, source=Composite("source", dynamic=True))
    session.sender(temporary.remote.source.address).put(message(pattern(9000)))
    sender = session.sender("orders")
    assert_names(rejection(sender, message(b"no")), "limits.disk_per_virtual_host")
    temporary.detach()
    sender.put(message(b"yes"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sessions = 0", "`sessions`: expected 1 to 65535"),
        ('frame_size = "1MiB"', "`frame_size`: expected at most 128KiB"),
        ('login_timeout = "2h"', "`login_timeout`: expected at most 1h"),
        ("conections = 1", "did you mean `connections`?"),
    ],
)
def test_a_bad_limit_stops_the_start(limited, text, words):
    with pytest.raises(RuntimeError) as failure:
        limited(text)
    assert words in str(failure.value)
