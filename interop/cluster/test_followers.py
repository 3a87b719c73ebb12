"""A client of a follower is served as if it had reached the leader."""

import socket
import ssl
from contextlib import closing

import pytest

from cluster_support import Cluster
from harness import HOST, unique
from operations_support import Api
from raw_peer import Client, assert_works, message, pattern
from security_support import (
    AUTH,
    EVERYTHING,
    ClosedNode,
    Denied,
    Peer,
    description,
    password,
    plain,
    sas,
    user,
)
from test_transport import WebSocketStream, dial
from tls_node import KEY_PAIR, make_certificates

OWN = {right: ["q-*"] for right in EVERYTHING}
USERS = user("admin", **EVERYTHING) + user("billing", **OWN)
# Not the address that members dial from.
CLIENT_HOST = "127.0.0.2"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        for member in cluster:
            make_certificates(member.folder)
            member.tls_port = member.reserve_port()
            listener = f"""[[listener]]
                address = "{HOST}:{member.tls_port}"
                tls = {{ {KEY_PAIR}, client_ca = "ca.pem" }}"""
            cluster.configure(member, USERS + listener)
        yield cluster.start()
        assert all(it.alive() and "panicked" not in it.logged() for it in cluster)


@pytest.fixture
def follower(cluster):
    return cluster.followers()[0]


@pytest.fixture
def client(follower):
    with Client(follower) as client:
        yield client


def api(member, name="admin"):
    return Api(member, name, password(name))


def over(client, stream):
    connection = client.socket()
    connection.socket.close()
    connection.socket = stream
    return connection


def tls(member, has_certificate=False):
    context = ssl.create_default_context(cafile=member.folder / "ca.pem")
    if has_certificate:
        pair = (member.folder / it for it in ("client.pem", "client.key"))
        context.load_cert_chain(*pair)
    return context.wrap_socket(dial(member.tls_port), server_hostname="localhost")


def log_in(connection):
    login = f"\0billing\0{password('billing')}".encode()
    return connection.login("PLAIN", login).open()


def assert_is_billing(connection):
    peer = Peer(connection)
    assert_works(peer.session, unique("q"))
    with pytest.raises(Denied, match="billing"):
        peer.send("forbidden")


def test_a_user_keeps_its_rights_and_no_more(client):
    assert_is_billing(log_in(client.socket()))
    assert plain(client.socket(), "billing", "a wrong guess") == AUTH


def test_a_certificate_that_only_the_follower_trusts_names_the_user(client, follower):
    connection = over(client, tls(follower, has_certificate=True))
    assert_is_billing(connection.login("EXTERNAL").open())
    assert "EXTERNAL" not in over(client, tls(follower)).mechanisms()


def test_every_member_shows_the_clients_own_address(cluster, client, follower):
    stream = socket.create_connection((HOST, follower.port), 5, (CLIENT_HOST, 0))
    log_in(over(client, stream))
    address = "{}:{}".format(*stream.getsockname())
    for member in cluster:
        shown = {it["peer"]: it["user"] for it in api(member).all("/connections")}
        assert shown[address] == "billing"


@pytest.mark.parametrize(
    ("transport", "size"),
    [
        pytest.param(lambda it: dial(it.port), 20_000_000, id="tcp"),
        pytest.param(lambda it: WebSocketStream(dial(it.port)), 1_000_000, id="ws"),
        pytest.param(lambda it: WebSocketStream(tls(it)), 1_000_000, id="wss"),
    ],
)
def test_a_large_message_arrives_whole(client, follower, transport, size):
    session = log_in(over(client, transport(follower))).begin()
    queue, body = unique("q"), pattern(size)
    session.sender(queue).put(message(body))
    is_whole = session.receiver(queue, credit=1).take_one().body == body
    assert is_whole
    assert session.connection.close().error is None


def test_the_api_acts_on_the_leader_with_the_callers_rights(cluster, follower):
    path = f"/queues/{unique('q')}"
    api(follower, "billing").put(path, {"max_deliveries": 3})
    api(follower, "billing").post(f"{path}/messages", {"body": "hello"})
    assert [api(member).bodies(path) for member in cluster] == [["hello"]] * 3
    assert api(follower, "billing").refusal("PUT", "/queues/forbidden", {})[0] == 403
    assert Api(follower).refusal("GET", path)[0] == 401


def test_azures_admin_api_acts_on_the_leader_with_the_callers_rights(cluster, follower):
    def atom(member, method, path, token, body=None):
        return ClosedNode.http(member, method, path, token, body)

    queue, token = unique("q"), sas("billing")
    body = description("Queue", "<MaxDeliveryCount>7</MaxDeliveryCount>")
    assert atom(follower, "PUT", queue, token, body)[0] == 201
    for member in cluster:
        assert "<MaxDeliveryCount>7<" in atom(member, "GET", queue, token)[1]
    assert atom(follower, "PUT", "forbidden", token, body)[0] == 401
    assert atom(follower, "DELETE", queue, None)[0] == 401


def places(connection):
    listed = connection.remote.properties["failover-server-list"]
    return sorted((it["network-host"], it["port"]) for it in listed)


def test_the_failover_list_has_each_members_port_of_the_same_kind(
    cluster, client, follower
):
    in_the_clear = log_in(client.socket())
    assert places(in_the_clear) == sorted((HOST, it.port) for it in cluster)
    encrypted = log_in(over(client, tls(follower)))
    assert places(encrypted) == sorted((HOST, it.tls_port) for it in cluster)


def test_the_failover_list_has_what_members_advertise(new_cluster):
    cluster = new_cluster()
    cluster.configure(cluster["a"], advertise="amqp://a.example:1001")
    cluster.configure(cluster["b"], advertise=["amqps://b.example", "amqp://b.example"])
    wanted = [(HOST, cluster["c"].port), ("a.example", 1001), ("b.example", 5672)]
    for member in cluster.start():
        with Client(member) as client:
            assert places(client.connect()) == wanted
